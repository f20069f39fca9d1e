// The cuda back end. It works in each device's primary context, as the CUDA runtime and PyTorch do, and in
// its green contexts, which share its modules and memory.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda/driver.h"

#define EITHER(cuda, hip) cuda
#define DRIVER gj_cuda
#define CHECK gj_cuda_check
#define HANDLED(result) (result)
#define STREAM(stream) (stream)
#include "device/gpu_functions.h"
#include "device/gpu_sharing.h"

enum {
    FIRST_WITH_DEPENDENT_LAUNCH_IN_GRAPHS = 12030
};

static gemm_jit_status count_devices(int *count) {
    GJ_TRY(gj_cuda_start());
    *count = gj_cuda.device_count;
    return GEMM_JIT_OK;
}

// NULL unless the stream belongs to one.
static void *green_context_of(void *stream) {
    void *green;
    return gj_cuda.has_green_contexts && gj_cuda.cuStreamGetGreenCtx(stream, &green) == GJ_CU_SUCCESS ? green : NULL;
}

// A default stream belongs to the thread's current context, and so to NULL if there is none.
static gemm_jit_status context_of(void *stream, void **context) {
    int result = gj_cuda.cuStreamGetCtx(stream, context);
    void *green = result == GJ_CU_ERROR_NOT_SUPPORTED ? green_context_of(stream) : NULL; // as early drivers answer
    if (green)
        return GJ_CUDA(cuCtxFromGreenCtx, context, green);
    if (result != GJ_CU_ERROR_INVALID_CONTEXT)
        return gj_cuda_check(result, "cuStreamGetCtx");
    *context = NULL;
    return GEMM_JIT_OK;
}

static gemm_jit_status device_of_context(void *context, int *index) {
    *index = 0;
    if (!context || gj_cuda.device_count == 1)
        return GEMM_JIT_OK;
    GJ_TRY(GJ_CUDA(cuCtxPushCurrent_v2, context));
    gemm_jit_status status = GJ_CUDA(cuCtxGetDevice, index);
    gj_cuda.cuCtxPopCurrent_v2(&context);
    return status;
}

static gemm_jit_status device_of_stream(void *stream, int *index) {
    void *context = NULL;
    GJ_TRY(gj_cuda_start());
    if (gj_cuda.device_count > 1)
        GJ_TRY(context_of(stream, &context));
    return device_of_context(context, index);
}

static gemm_jit_status partition_of_stream(const gj_device *device, void *stream, int *sms) {
    void *context;
    int index;
    *sms = 0;
    GJ_TRY(context_of(stream, &context));
    if (!context || context == ((const gpu_device *)device)->context)
        return GEMM_JIT_OK;
    GJ_TRY(device_of_context(context, &index));
    if (index != device->index) // a default stream then means this device's, and any other fails at its launch
        return GEMM_JIT_OK;
    void *green = green_context_of(stream);
    if (!green)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "the stream belongs to a CUDA context from cuCtxCreate; use the device's "
                                             "primary context, or a green one");
    gj_cu_resource resource;
    GJ_TRY(GJ_CUDA(cuGreenCtxGetDevResource, green, &resource, GJ_CU_DEV_RESOURCE_TYPE_SM));
    *sms = (int)resource.sms;
    return GEMM_JIT_OK;
}

// A green context must stay current, or the caller's default stream would turn into the primary context's.
static bool is_in_green_context(const gj_device *device) {
    int sms;
    return device->is_partition && partition_of_stream(device, NULL, &sms) == GEMM_JIT_OK && sms;
}

static gemm_jit_status enter(gj_device *base, bool relax, gj_entry *entry) {
    gpu_device *device = (gpu_device *)base;
    void *current;
    GJ_TRY(GJ_CUDA(cuCtxGetCurrent, &current));
    *entry = (gj_entry){current != device->context && !is_in_green_context(base), relax, RELAXED_CAPTURE, 0};
    if (entry->switched)
        GJ_TRY(GJ_CUDA(cuCtxPushCurrent_v2, device->context));
    if (relax)
        exchange_capture_mode(&entry->capture_mode);
    return GEMM_JIT_OK;
}

static void leave(const gj_entry *entry) {
    void *context;
    if (entry->relaxed)
        exchange_capture_mode(&(int){entry->capture_mode});
    if (entry->switched)
        gj_cuda.cuCtxPopCurrent_v2(&context);
}

static int attribute(const gpu_device *device, int which) {
    int value = 0;
    gj_cuda.cuDeviceGetAttribute(&value, which, device->base.index);
    return value;
}

static gemm_jit_status describe(gpu_device *device) {
    gj_machine *machine = &device->base.machine;
    GJ_TRY(GJ_CUDA(cuDeviceGetName, machine->name, sizeof machine->name, device->base.index));
    int major = attribute(device, GJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    int minor = attribute(device, GJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (major < 8)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s is sm_%d%d, and gemm-jit needs sm_80 or later", machine->name, major,
                       minor);
    gj_set_cuda_target(machine, major, minor);
    machine->sms = attribute(device, GJ_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    int64_t transfers = INT64_C(2000) * attribute(device, GJ_CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    machine->memory_bytes_per_second =
        transfers * attribute(device, GJ_CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
    device->reaches_pageable = attribute(device, GJ_CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    device->base.driver_version = gj_cuda.version;
    return GJ_CUDA(cuDevicePrimaryCtxRetain, &device->context, device->base.index);
}

static void close_device(gj_device *base) {
    gpu_device *device = (gpu_device *)base;
    gj_entry entry;
    if (device->context && enter(base, true, &entry) == GEMM_JIT_OK) {
        destroy_resources(device);
        leave(&entry);
        gj_cuda.cuDevicePrimaryCtxRelease_v2(device->base.index);
    }
    free(device);
}

static gemm_jit_status open_device(int index, int threads, gj_device **opened) {
    (void)threads;
    return open_gpu(&gj_cuda_backend, index, describe, opened);
}

static gemm_jit_status copy(void *to, const void *from, size_t bytes, void *stream) {
    return GJ_CUDA(cuMemcpyAsync, to, from, bytes, stream);
}

static gemm_jit_status copy_rows(gj_rows to, gj_rows from, void *stream) {
    if (is_one_run(to, from))
        return copy(to.data, from.data, from.width * from.count, stream);
    gj_cu_rows_copy rows = {
        .from = {.memory_type = GJ_CU_MEMORYTYPE_UNIFIED, .address = from.data, .pitch = from.pitch},
        .to = {.memory_type = GJ_CU_MEMORYTYPE_UNIFIED, .address = to.data, .pitch = to.pitch},
        .width = from.width,
        .count = from.count};
    return GJ_CUDA(cuMemcpy2DAsync_v2, &rows, stream);
}

static gj_cu_launch_config configure(const gj_launch_shape *shape, int64_t grid, gj_cu_launch_attribute attributes[2]) {
    gj_cu_launch_config config = {.grid = {(unsigned)grid, 1, 1},
                                  .block = {(unsigned)shape->threads, 1, 1},
                                  .shared_bytes = (unsigned)shape->shared_bytes,
                                  .attributes = attributes};
    if (shape->cluster > 1)
        attributes[config.attribute_count++] = (gj_cu_launch_attribute){
            .id = GJ_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.words = {(unsigned)shape->cluster, 1, 1}};
    if (shape->dependent)
        attributes[config.attribute_count++] = (gj_cu_launch_attribute){
            .id = GJ_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, .value.words = {1}};
    return config;
}

static gemm_jit_status find_function(gj_device *device, void *module, const char *name, const gj_launch_shape *shape,
                                     void **function, int *resident) {
    GJ_TRY(GJ_CUDA(cuModuleGetFunction, function, module, name));
    GJ_TRY(GJ_CUDA(cuFuncSetAttribute, *function, GJ_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                   shape->shared_bytes));
    if (shape->cluster > 1) {
        // A cluster lives in one GPC, so some SMs may be left over.
        gj_cu_launch_attribute attributes[2];
        gj_launch_shape alone = {shape->threads, shape->shared_bytes, shape->cluster, false};
        gj_cu_launch_config config = configure(&alone, shape->cluster, attributes);
        GJ_TRY(GJ_CUDA(cuOccupancyMaxActiveClusters, resident, *function, &config));
        *resident *= shape->cluster;
    } else {
        GJ_TRY(GJ_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, resident, *function, shape->threads,
                       (size_t)shape->shared_bytes));
        *resident *= device->machine.sms;
    }
    return *resident ? GEMM_JIT_OK : GJ_FAIL(GEMM_JIT_UNSUPPORTED, "the kernel %s does not fit on the device", name);
}

typedef struct dimensions {
    unsigned count, box[4];
    uint64_t size[4], stride_bytes[3];
} dimensions;

static dimensions dimensions_of(const gj_tensor_map *map) {
    unsigned columns = (unsigned)map->box[0], rows = (unsigned)map->box[1];
    const uint64_t *size = map->size, *stride = map->stride_bytes;
    if (map->interleaves_halves)
        return (dimensions){4,
                            {columns, 2, rows / 2, 1},
                            {size[0], 2, size[1] / 2, size[2]},
                            {size[1] / 2 * stride[0], stride[0], stride[1]}};
    return (dimensions){3, {columns, rows, 1}, {size[0], size[1], size[2]}, {stride[0], stride[1]}};
}

static gemm_jit_status encode_map(const gj_tensor_map *map, void *encoded) {
    const dimensions tensor = dimensions_of(map);
    const unsigned unit_steps[] = {1, 1, 1, 1};
    int type = map->rounds_to_tf32 ? GJ_CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                   : GJ_CU_TENSOR_MAP_DATA_TYPE_UINT8 + map->element_bytes / 2;
    int swizzle = map->swizzle_bytes < 32 ? 0 : GJ_CU_TENSOR_MAP_SWIZZLE_32B + map->swizzle_bytes / 64;
    int promotion = map->promotion_bytes < 64 ? 0 : GJ_CU_TENSOR_MAP_L2_PROMOTION_L2_64B + map->promotion_bytes / 128;
    GJ_TRY(GJ_CUDA(cuTensorMapEncodeTiled, encoded, type, tensor.count, (const void *)(uintptr_t)map->address,
                   tensor.size, tensor.stride_bytes, tensor.box, unit_steps, 0, swizzle, promotion, 0));

    // Drivers up to 13.1 set a bit that NVIDIA's own kernels clear again for tensors under 128 KiB.
    uint64_t span = map->size[0] * (uint64_t)map->element_bytes + (map->size[1] - 1) * map->stride_bytes[0] +
                    (map->size[2] - 1) * map->stride_bytes[1];
    if (gj_cuda.version <= 13010 && span < (128 << 10))
        ((uint64_t *)encoded)[1] &= ~(UINT64_C(1) << 21);
    return GEMM_JIT_OK;
}

static gemm_jit_status launch(gj_device *device, void *function, const gj_launch_shape *shape, int64_t grid,
                              void *parameters, void *stream) {
    (void)device;
    gj_launch_shape allowed = *shape;
    if (shape->dependent && gj_cuda.version < FIRST_WITH_DEPENDENT_LAUNCH_IN_GRAPHS) {
        uint64_t capture;
        GJ_TRY(find_capture(stream, &capture, NULL));
        allowed.dependent = !capture;
    }
    gj_cu_launch_attribute attributes[2];
    gj_cu_launch_config config = configure(&allowed, grid, attributes);
    config.stream = stream;
    return GJ_CUDA(cuLaunchKernelEx, &config, function, &parameters, NULL);
}

static gemm_jit_status identify_stream(void *stream, gj_stream_identity *identity) {
    GJ_TRY(find_capture(stream, &identity->capture, NULL));
    // Within one capture a stream's handle serves, and asking for its id might end the capture.
    unsigned long long id = (uintptr_t)stream;
    if (!identity->capture)
        GJ_TRY(GJ_CUDA(cuStreamGetId, stream, &id));
    identity->stream = id;
    return GEMM_JIT_OK;
}

const gj_backend gj_cuda_backend = {
    .id = GEMM_JIT_BACKEND_CUDA,
    .name = "cuda",
    .count_devices = count_devices,
    .device_of_stream = device_of_stream,
    .open = open_device,
    .close = close_device,
    .partition_of_stream = partition_of_stream,
    .enter = enter,
    .leave = leave,
    .copy = copy,
    .find_function = find_function,
    .encode_map = encode_map,
    .launch = launch,
    .identify_stream = identify_stream,
    .copy_rows = copy_rows,
    GPU_FUNCTIONS,
    GPU_SHARING_FUNCTIONS,
};
