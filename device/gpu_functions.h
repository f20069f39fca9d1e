// The half of a GPU back end in which CUDA and HIP differ only in their names. A back end includes this once, after
// it has defined:
//     EITHER(cuda, hip)    picks its own name
//     DRIVER               its table of functions
//     CHECK(result, name)  turns a result into a status
//     HANDLED(result)      the result, of a call whose failure is not the application's concern
//     STREAM(stream)       a caller's stream, as the driver wants it
#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/util/system.h"
#include "device/device.h"

#define QUOTED(name) #name
#define CALL_NAMED(function, ...) CHECK(DRIVER.function(__VA_ARGS__), QUOTED(function))
#define CALL(cuda, hip, ...) CALL_NAMED(EITHER(cuda, hip), __VA_ARGS__)
#define CALL_UNCHECKED(cuda, hip, ...) HANDLED(DRIVER.EITHER(cuda, hip)(__VA_ARGS__))

enum {
    RELAXED_CAPTURE = EITHER(GJ_CU_STREAM_CAPTURE_MODE_RELAXED, GJ_hipStreamCaptureModeRelaxed),
    NOT_SUPPORTED = EITHER(GJ_CU_ERROR_NOT_SUPPORTED, GJ_hipErrorNotSupported),
    MOST_URGENT = -100 // the driver takes the nearest priority that it has
};

static const double LONGEST_QUEUEING = 0.01; // seconds

typedef struct gpu_device {
    gj_device base;
    bool reaches_pageable;
    void *context; // CUDA's primary one
    void *pool;    // NULL on a device that has none, such as a vGPU
    void *start, *stop;
    atomic_bool is_queueing; // timed work
} gpu_device;

static void exchange_capture_mode(int *mode) {
    CALL_UNCHECKED(cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode, mode);
}

static gemm_jit_status create_stream(bool is_urgent, void **stream) {
    unsigned non_blocking = EITHER(GJ_CU_STREAM_NON_BLOCKING, GJ_hipStreamNonBlocking);
    return CALL(cuStreamCreateWithPriority, hipStreamCreateWithPriority, stream, non_blocking,
                is_urgent ? MOST_URGENT : 0);
}

static void destroy_stream(void *stream) {
    if (stream)
        CALL_UNCHECKED(cuStreamDestroy_v2, hipStreamDestroy, stream);
}

static void destroy_event(void *event) {
    if (event)
        CALL_UNCHECKED(cuEventDestroy_v2, hipEventDestroy, event);
}

static gemm_jit_status create_timed_event(void **event) {
    return CALL(cuEventCreate, hipEventCreateWithFlags, event, 0);
}

static gemm_jit_status seconds_between(void *earlier, void *later, double *seconds) {
    float milliseconds = 0;
    GJ_TRY(CALL(cuEventElapsedTime, hipEventElapsedTime, &milliseconds, earlier, later));
    *seconds = milliseconds * 1e-3;
    return GEMM_JIT_OK;
}

static gemm_jit_status create_resources(gpu_device *device) {
    GJ_TRY(create_stream(false, &device->base.stream));
    GJ_TRY(create_stream(false, &device->base.service_stream));
    GJ_TRY(create_timed_event(&device->start));
    GJ_TRY(create_timed_event(&device->stop));
    GJ_TRY(create_timed_event(&device->base.step_start));
    GJ_TRY(create_timed_event(&device->base.step_end));
    // A pool of our own, which never makes one stream wait for another in order to reuse memory.
    typedef EITHER(gj_cu_pool_properties, gj_hip_pool_properties) pool_properties;
    pool_properties properties = {.allocation_type =
                                      EITHER(GJ_CU_MEM_ALLOCATION_TYPE_PINNED, GJ_hipMemAllocationTypePinned),
                                  .location_type = EITHER(GJ_CU_MEM_LOCATION_TYPE_DEVICE, GJ_hipMemLocationTypeDevice),
                                  .location_id = device->base.index};
    int waits =
        EITHER(GJ_CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, GJ_hipMemPoolReuseAllowInternalDependencies);
    void *pool;
    int result = CALL_UNCHECKED(cuMemPoolCreate, hipMemPoolCreate, &pool, &properties);
    if (result == NOT_SUPPORTED)
        return GEMM_JIT_OK;
    GJ_TRY(CHECK(result, "creating a memory pool"));
    device->pool = pool;
    return CALL(cuMemPoolSetAttribute, hipMemPoolSetAttribute, device->pool, waits, &(int){0});
}

static void destroy_resources(gpu_device *device) {
    if (device->pool)
        CALL_UNCHECKED(cuMemPoolDestroy, hipMemPoolDestroy, device->pool);
    destroy_event(device->start);
    destroy_event(device->stop);
    destroy_event(device->base.step_start);
    destroy_event(device->base.step_end);
    destroy_stream(device->base.stream);
    destroy_stream(device->base.service_stream);
}

static gemm_jit_status identify(gj_device *device) {
    GJ_TRY(CALL(cuDeviceGetPCIBusId, hipDeviceGetPCIBusId, device->bus_id, sizeof device->bus_id, device->index));
    for (char *letter = device->bus_id; *letter; letter++)
        *letter = (char)tolower(*letter);
    return CALL(cuDeviceGetUuid_v2, hipDeviceGetUuid, device->uuid, device->index);
}

// `describe` fills in the machine and the driver's version, and readies the device to be entered.
static gemm_jit_status open_gpu(const gj_backend *backend, int index, gemm_jit_status (*describe)(gpu_device *),
                                gj_device **opened) {
    int count;
    GJ_TRY(backend->count_devices(&count));
    if (index < 0 || index >= count)
        return GJ_FAIL(GEMM_JIT_NO_DEVICE, "device is %d, but the %s back end has %d", index, backend->name, count);
    gpu_device *device = calloc(1, sizeof *device);
    if (!device)
        return GJ_FAIL_MEMORY();
    *device = (gpu_device){.base.backend = backend, .base.index = index};
    gj_entry entry;
    gemm_jit_status status = describe(device);
    if (!status)
        status = identify(&device->base);
    if (!status)
        status = backend->enter(&device->base, true, &entry);
    if (!status) {
        status = create_resources(device);
        backend->leave(&entry);
    }
    if (status)
        backend->close(&device->base);
    else
        *opened = &device->base;
    return status;
}

static gemm_jit_status allocate(gj_device *device, size_t bytes, void *stream, void **memory) {
    void *pool = ((gpu_device *)device)->pool;
    if (device->tunes_in_host_memory && stream == device->stream)
        return device->backend->allocate_fixed(true, bytes, memory);
    return pool ? CALL(cuMemAllocFromPoolAsync, hipMallocFromPoolAsync, memory, bytes, pool, STREAM(stream))
                : CALL(cuMemAlloc_v2, hipMalloc, memory, bytes);
}

// Without pools nothing is freed in a stream's order, nor is pinned memory, so the host waits for the stream.
static void release(void *memory, void *stream) {
    if (!memory || CALL_UNCHECKED(cuMemFreeAsync, hipFreeAsync, memory, STREAM(stream)) == 0)
        return;
    CALL_UNCHECKED(cuStreamSynchronize, hipStreamSynchronize, STREAM(stream));
    if (CALL_UNCHECKED(cuMemFree_v2, hipFree, memory) != 0)
        CALL_UNCHECKED(cuMemFreeHost, hipHostFree, memory);
}

static gemm_jit_status set_bytes(void *memory, int value, size_t bytes, void *stream) {
    return CALL(cuMemsetD8Async, hipMemsetD8Async, memory, (unsigned char)value, bytes, STREAM(stream));
}

static gemm_jit_status synchronize(void *stream) {
    return CALL(cuStreamSynchronize, hipStreamSynchronize, STREAM(stream));
}

static void drain(void) {
    CALL_UNCHECKED(cuCtxSynchronize, hipDeviceSynchronize, );
}

static gemm_jit_status count_free_bytes(size_t *bytes) {
    size_t total;
    return CALL(cuMemGetInfo_v2, hipMemGetInfo, bytes, &total);
}

static bool has_attribute(const void *memory, int attribute, void *value) {
    return CALL_UNCHECKED(cuPointerGetAttribute, hipPointerGetAttribute, value, attribute, memory) == 0;
}

static bool is_mapped(const void *memory) {
    void *address;
    int attribute = EITHER(GJ_CU_POINTER_ATTRIBUTE_DEVICE_POINTER, GJ_HIP_POINTER_ATTRIBUTE_DEVICE_POINTER);
    return has_attribute(memory, attribute, &address);
}

static bool can_reach(gj_device *device, const void *memory) {
    return ((gpu_device *)device)->reaches_pageable || is_mapped(memory);
}

static gemm_jit_status load(const void *code, size_t size, void **module) {
    (void)size;
    return CALL(cuModuleLoadData, hipModuleLoadData, module, code);
}

static void unload(void *module) {
    CALL_UNCHECKED(cuModuleUnload, hipModuleUnload, module);
}

// `capture` is 0 if the stream is not being captured. `graph` may be NULL.
static gemm_jit_status find_capture(void *stream, uint64_t *capture, void **graph) {
    int state;
    GJ_TRY(CALL(cuStreamGetCaptureInfo_v2, hipStreamGetCaptureInfo_v2, STREAM(stream), &state, capture, graph, NULL,
                NULL));
    if (state == EITHER(GJ_CU_STREAM_CAPTURE_STATUS_NONE, GJ_hipStreamCaptureStatusNone))
        *capture = 0;
    else if (state == EITHER(GJ_CU_STREAM_CAPTURE_STATUS_ACTIVE, GJ_hipStreamCaptureStatusActive))
        ++*capture; // an id may be 0
    else
        return GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "the stream's capture has been invalidated");
    return GEMM_JIT_OK;
}

static gemm_jit_status watch_capture(void *stream, void (*ended)(void *user), void *user) {
    uint64_t capture;
    void *graph, *object;
    gemm_jit_status status = find_capture(stream, &capture, &graph);
    if (!status)
        status = CALL(cuUserObjectCreate, hipUserObjectCreate, &object, user, ended, 1,
                      EITHER(GJ_CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, GJ_hipUserObjectNoDestructorSync));
    if (status) {
        ended(user);
        return status;
    }
    status = CALL(cuGraphRetainUserObject, hipGraphRetainUserObject, graph, object, 1,
                  EITHER(GJ_CU_GRAPH_USER_OBJECT_MOVE, GJ_hipGraphUserObjectMove));
    if (status)
        CALL_UNCHECKED(cuUserObjectRelease, hipUserObjectRelease, object, 1);
    return status;
}

static gemm_jit_status record(gj_device *device, gj_enqueue enqueue, void *user, void **replay) {
    GJ_TRY(CALL(cuStreamBeginCapture_v2, hipStreamBeginCapture, device->stream, RELAXED_CAPTURE));
    gemm_jit_status status = enqueue(user);
    void *graph = NULL;
    int result = CALL_UNCHECKED(cuStreamEndCapture, hipStreamEndCapture, device->stream, &graph);
    if (!status)
        status = CHECK(result, "ending a capture");
    if (!status)
        status = CALL(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, replay, graph, 0);
    if (graph)
        CALL_UNCHECKED(cuGraphDestroy, hipGraphDestroy, graph);
    return status;
}

static gemm_jit_status queue_replay(gj_device *base, void *replay) {
    gpu_device *device = (gpu_device *)base;
    // An untimed replay goes ahead, so that the timed one finds the device busy and its own launches queued.
    GJ_TRY(CALL(cuGraphLaunch, hipGraphLaunch, replay, base->stream));
    GJ_TRY(CALL(cuEventRecord, hipEventRecord, device->start, base->stream));
    GJ_TRY(CALL(cuGraphLaunch, hipGraphLaunch, replay, base->stream));
    return CALL(cuEventRecord, hipEventRecord, device->stop, base->stream);
}

// On a thread of the driver's. It gives up in time, as a launch may itself be waiting for room in the stream.
static void wait_until_queued(void *user) {
    gpu_device *device = user;
    for (double limit = gj_now() + LONGEST_QUEUEING; atomic_load(&device->is_queueing) && gj_now() < limit;)
        usleep(1);
}

static gemm_jit_status queue_behind_host(gpu_device *device, gj_enqueue enqueue, void *user) {
    void *stream = STREAM(device->base.stream);
    GJ_TRY(CALL(cuLaunchHostFunc, hipLaunchHostFunc, stream, wait_until_queued, device));
    GJ_TRY(CALL(cuEventRecord, hipEventRecord, device->start, stream));
    GJ_TRY(enqueue(user));
    return CALL(cuEventRecord, hipEventRecord, device->stop, stream);
}

static gemm_jit_status queue_timed(gj_device *base, gj_enqueue enqueue, void *user) {
    gpu_device *device = (gpu_device *)base;
    atomic_store(&device->is_queueing, true);
    gemm_jit_status status = queue_behind_host(device, enqueue, user);
    atomic_store(&device->is_queueing, false);
    return status;
}

static gemm_jit_status read_time(gj_device *base, double *seconds) {
    const gpu_device *device = (gpu_device *)base;
    return seconds_between(device->start, device->stop, seconds);
}

static void discard_replay(void *replay) {
    CALL_UNCHECKED(cuGraphExecDestroy, hipGraphExecDestroy, replay);
}

// For the back end's table.
#define GPU_FUNCTIONS                                                                                                  \
    .allocate = allocate, .release = release, .set_bytes = set_bytes, .synchronize = synchronize, .drain = drain,      \
    .can_reach = can_reach, .load = load, .unload = unload, .watch_capture = watch_capture, .record = record,          \
    .queue_replay = queue_replay, .queue_timed = queue_timed, .read_time = read_time,                                  \
    .count_free_bytes = count_free_bytes, .seconds_between = seconds_between, .discard_replay = discard_replay
