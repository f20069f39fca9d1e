#include "tests/device/cuda_stand_in.h"

#include <stdio.h>
#include <stdlib.h>

#include "device/cuda/driver.h"

#define GIVE(place, value) (*(place) = (value), GJ_CU_SUCCESS)

stand_in_driver stand_in;
static stand_in_context *pushed_over[8];
static int depth;

static stand_in_context *context_of(const stand_in_stream *stream) {
    return stream ? stream->context : stand_in.current;
}

// clang-format off
int cuDeviceGetCount(int *count) { return GIVE(count, 1); }
int cuDevicePrimaryCtxRetain(stand_in_context **context) { return GIVE(context, &stand_in.primary); }
int cuCtxGetCurrent(stand_in_context **context) { return GIVE(context, stand_in.current); }
int cuCtxPopCurrent_v2(void) { return GIVE(&stand_in.current, pushed_over[--depth]); }
int cuCtxFromGreenCtx(void **context, void *green) { return GIVE(context, green); }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks) { return GIVE(blocks, 1); }
int cuStreamSynchronize(void) { return GIVE(&stand_in.stream_waits, stand_in.stream_waits + 1); }
int cuMemPoolCreate(void **pool) { return stand_in.lacks_pools ? GJ_CU_ERROR_NOT_SUPPORTED : GIVE(pool, &stand_in); }
// clang-format on

int cuDriverGetVersion(int *version) {
    const char *given = getenv("GEMM_JIT_TEST_CUDA_VERSION");
    return GIVE(version, given ? (int)strtol(given, NULL, 10) : 13000);
}

int cuDeviceGetName(char *name, int size) {
    snprintf(name, (size_t)size, "Stand-in GPU");
    return GJ_CU_SUCCESS;
}

int cuDeviceGetAttribute(int *value, int which) {
    static const int values[] = {
        [GJ_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132, [GJ_CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS] = 1};
    const char *given = getenv("GEMM_JIT_TEST_CAPABILITY");
    int capability = given ? (int)strtol(given, NULL, 10) : 90;
    return GIVE(value, which == GJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? capability / 10
                       : which == GJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? capability % 10
                                                                                  : values[which]);
}

int cuCtxPushCurrent_v2(stand_in_context *context) {
    pushed_over[depth++] = stand_in.current;
    return GIVE(&stand_in.current, context);
}

int cuStreamGetCtx(const stand_in_stream *stream, stand_in_context **context) {
    if (stream && stream->context->green_sms && stand_in.knows_no_context_of_green_stream)
        return GJ_CU_ERROR_NOT_SUPPORTED;
    return context_of(stream) ? GIVE(context, context_of(stream)) : GJ_CU_ERROR_INVALID_CONTEXT;
}

int cuStreamGetGreenCtx(const stand_in_stream *stream, stand_in_context **green) {
    stand_in_context *context = context_of(stream);
    return GIVE(green, context && context->green_sms ? context : NULL);
}

int cuGreenCtxGetDevResource(const stand_in_context *green, gj_cu_resource *resource) {
    return GIVE(&resource->sms, (unsigned)green->green_sms);
}

int cuStreamGetCaptureInfo_v2(void *stream, int *state, uint64_t *id) {
    (void)stream;
    *id = 0;
    return GIVE(state, stand_in.is_capturing ? GJ_CU_STREAM_CAPTURE_STATUS_ACTIVE : GJ_CU_STREAM_CAPTURE_STATUS_NONE);
}

int cuMemAlloc_v2(void **memory, size_t bytes) {
    stand_in.live_allocations++;
    return GIVE(memory, malloc(bytes));
}

int cuMemFree_v2(void *memory) {
    stand_in.live_allocations--;
    free(memory);
    return GJ_CU_SUCCESS;
}

int cuMemAllocFromPoolAsync(void **memory, size_t bytes) {
    return stand_in.lacks_pools ? GJ_CU_ERROR_NOT_SUPPORTED : cuMemAlloc_v2(memory, bytes);
}

int cuMemFreeAsync(void *memory) {
    return stand_in.lacks_pools ? GJ_CU_ERROR_NOT_SUPPORTED : cuMemFree_v2(memory);
}

int cuLaunchKernelEx(const gj_cu_launch_config *config) {
    stand_in.launch.context = context_of(config->stream);
    stand_in.launch.grid = config->grid[0];
    stand_in.launch.is_dependent = false;
    for (unsigned i = 0; i < config->attribute_count; i++)
        stand_in.launch.is_dependent |=
            config->attributes[i].id == GJ_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    return GJ_CU_SUCCESS;
}
