// The cuda back end. It works in each device's primary context, as the CUDA runtime and PyTorch do.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda/driver.h"
#include "device/device.h"

typedef struct cuda_device {
    gj_device base;
    int index;
    bool reaches_pageable;
    void *context, *pool, *start, *stop;
} cuda_device;

static gemm_jit_status count_devices(int *count) {
    GJ_TRY(gj_cuda_start());
    *count = gj_cuda.device_count;
    return GEMM_JIT_OK;
}

static gemm_jit_status device_of_stream(void *stream, int *index) {
    GJ_TRY(gj_cuda_start());
    *index = 0;
    if (gj_cuda.device_count == 1)
        return GEMM_JIT_OK;
    void *context;
    int result = gj_cuda.cuStreamGetCtx(stream, &context);
    if (result == GJ_CU_ERROR_INVALID_CONTEXT) // a default stream, on a thread that has chosen no device
        return GEMM_JIT_OK;
    GJ_TRY(gj_cuda_check(result, "cuStreamGetCtx"));
    GJ_TRY(GJ_CUDA(cuCtxPushCurrent_v2, context));
    gemm_jit_status status = GJ_CUDA(cuCtxGetDevice, index);
    gj_cuda.cuCtxPopCurrent_v2(&context);
    return status;
}

static gemm_jit_status enter(gj_device *base, bool relax, gj_entry *entry) {
    cuda_device *device = (cuda_device *)base;
    void *current;
    GJ_TRY(GJ_CUDA(cuCtxGetCurrent, &current));
    *entry = (gj_entry){current != device->context, relax, GJ_CU_STREAM_CAPTURE_MODE_RELAXED};
    if (entry->switched)
        GJ_TRY(GJ_CUDA(cuCtxPushCurrent_v2, device->context));
    if (relax)
        gj_cuda.cuThreadExchangeStreamCaptureMode(&entry->capture_mode);
    return GEMM_JIT_OK;
}

static void leave(const gj_entry *entry) {
    int mode = entry->capture_mode;
    void *context;
    if (entry->relaxed)
        gj_cuda.cuThreadExchangeStreamCaptureMode(&mode);
    if (entry->switched)
        gj_cuda.cuCtxPopCurrent_v2(&context);
}

static int attribute(const cuda_device *device, int which) {
    int value = 0;
    gj_cuda.cuDeviceGetAttribute(&value, which, device->index);
    return value;
}

static gemm_jit_status describe(cuda_device *device) {
    gj_machine *machine = &device->base.machine;
    GJ_TRY(GJ_CUDA(cuDeviceGetName, machine->name, sizeof machine->name, device->index));
    int major = attribute(device, GJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    int minor = attribute(device, GJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (major < 8)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s is sm_%d%d, and gemm-jit needs sm_80 or later", machine->name, major,
                       minor);
    snprintf(machine->target, sizeof machine->target, "sm_%d%d%s", major, minor, major == 9 ? "a" : "");
    machine->sms = attribute(device, GJ_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    int64_t transfers = INT64_C(2000) * attribute(device, GJ_CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    machine->memory_bytes_per_second =
        transfers * attribute(device, GJ_CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
    device->reaches_pageable = attribute(device, GJ_CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    return GEMM_JIT_OK;
}

static gemm_jit_status create_resources(cuda_device *device) {
    GJ_TRY(GJ_CUDA(cuStreamCreate, &device->base.stream, GJ_CU_STREAM_NON_BLOCKING));
    GJ_TRY(GJ_CUDA(cuStreamCreate, &device->base.service_stream, GJ_CU_STREAM_NON_BLOCKING));
    GJ_TRY(GJ_CUDA(cuEventCreate, &device->start, 0));
    GJ_TRY(GJ_CUDA(cuEventCreate, &device->stop, 0));
    // A pool of our own, which never makes one stream wait for another in order to reuse memory.
    gj_cu_pool_properties properties = {.allocation_type = GJ_CU_MEM_ALLOCATION_TYPE_PINNED,
                                        .location_type = GJ_CU_MEM_LOCATION_TYPE_DEVICE,
                                        .location_id = device->index};
    GJ_TRY(GJ_CUDA(cuMemPoolCreate, &device->pool, &properties));
    return GJ_CUDA(cuMemPoolSetAttribute, device->pool, GJ_CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
                   &(int){0});
}

static void close_device(gj_device *base) {
    cuda_device *device = (cuda_device *)base;
    gj_entry entry;
    if (device->context && enter(base, true, &entry) == GEMM_JIT_OK) {
        if (device->pool)
            gj_cuda.cuMemPoolDestroy(device->pool);
        if (device->start)
            gj_cuda.cuEventDestroy_v2(device->start);
        if (device->stop)
            gj_cuda.cuEventDestroy_v2(device->stop);
        if (base->stream)
            gj_cuda.cuStreamDestroy_v2(base->stream);
        if (base->service_stream)
            gj_cuda.cuStreamDestroy_v2(base->service_stream);
        leave(&entry);
        gj_cuda.cuDevicePrimaryCtxRelease_v2(device->index);
    }
    free(device);
}

static gemm_jit_status prepare(cuda_device *device) {
    GJ_TRY(describe(device));
    GJ_TRY(GJ_CUDA(cuDevicePrimaryCtxRetain, &device->context, device->index));
    gj_entry entry;
    GJ_TRY(enter(&device->base, true, &entry));
    gemm_jit_status status = create_resources(device);
    leave(&entry);
    return status;
}

static gemm_jit_status open_device(int index, int threads, gj_device **opened) {
    (void)threads;
    GJ_TRY(gj_cuda_start());
    if (index < 0 || index >= gj_cuda.device_count)
        return GJ_FAIL(GEMM_JIT_NO_DEVICE, "device is %d, but the cuda back end has %d", index, gj_cuda.device_count);
    cuda_device *device = calloc(1, sizeof *device);
    if (!device)
        return GJ_FAIL_MEMORY();
    device->base.backend = &gj_cuda_backend;
    device->index = index;
    gemm_jit_status status = prepare(device);
    if (status)
        close_device(&device->base);
    else
        *opened = &device->base;
    return status;
}

static gemm_jit_status allocate(gj_device *device, size_t bytes, void *stream, void **memory) {
    return GJ_CUDA(cuMemAllocFromPoolAsync, memory, bytes, ((cuda_device *)device)->pool, stream);
}

static void release(void *memory, void *stream) {
    if (memory)
        gj_cuda.cuMemFreeAsync(memory, stream);
}

static gemm_jit_status set_bytes(void *memory, int value, size_t bytes, void *stream) {
    return GJ_CUDA(cuMemsetD8Async, memory, (unsigned char)value, bytes, stream);
}

static gemm_jit_status copy(void *to, const void *from, size_t bytes, void *stream) {
    return GJ_CUDA(cuMemcpyAsync, to, from, bytes, stream);
}

static gemm_jit_status synchronize(void *stream) {
    return GJ_CUDA(cuStreamSynchronize, stream);
}

static void drain(void) {
    gj_cuda.cuCtxSynchronize();
}

static bool can_reach(gj_device *device, const void *memory) {
    void *address;
    return ((cuda_device *)device)->reaches_pageable ||
           gj_cuda.cuPointerGetAttribute(&address, GJ_CU_POINTER_ATTRIBUTE_DEVICE_POINTER, memory) == GJ_CU_SUCCESS;
}

static gemm_jit_status load(const void *code, size_t size, void **module) {
    (void)size;
    return GJ_CUDA(cuModuleLoadData, module, code);
}

static void unload(void *module) {
    gj_cuda.cuModuleUnload(module);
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

static gemm_jit_status encode_map(const gj_tensor_map *map, void *encoded) {
    const unsigned box[] = {(unsigned)map->box[0], (unsigned)map->box[1], 1}, unit_steps[] = {1, 1, 1};
    int type = GJ_CU_TENSOR_MAP_DATA_TYPE_UINT8 + map->element_bytes / 2;
    int swizzle = map->swizzle_bytes < 32 ? 0 : GJ_CU_TENSOR_MAP_SWIZZLE_32B + map->swizzle_bytes / 64;
    int promotion = map->promotion_bytes < 64 ? 0 : GJ_CU_TENSOR_MAP_L2_PROMOTION_L2_64B + map->promotion_bytes / 128;
    GJ_TRY(GJ_CUDA(cuTensorMapEncodeTiled, encoded, type, 3, (const void *)(uintptr_t)map->address, map->size,
                   map->stride_bytes, box, unit_steps, 0, swizzle, promotion, 0));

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
    gj_cu_launch_attribute attributes[2];
    gj_cu_launch_config config = configure(shape, grid, attributes);
    config.stream = stream;
    return GJ_CUDA(cuLaunchKernelEx, &config, function, &parameters, NULL);
}

static gemm_jit_status identify_stream(void *stream, gj_stream_identity *identity) {
    int capturing;
    GJ_TRY(GJ_CUDA(cuStreamGetCaptureInfo_v2, stream, &capturing, &identity->capture, NULL, NULL, NULL));
    if (capturing == GJ_CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        // Asking a capturing stream for its id would end the capture. Within one capture its handle serves.
        identity->stream = (uintptr_t)stream;
        return GEMM_JIT_OK;
    }
    if (capturing != GJ_CU_STREAM_CAPTURE_STATUS_NONE)
        return GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "the stream's capture has been invalidated");
    unsigned long long id;
    GJ_TRY(GJ_CUDA(cuStreamGetId, stream, &id));
    *identity = (gj_stream_identity){.stream = id};
    return GEMM_JIT_OK;
}

static gemm_jit_status watch_capture(void *stream, void (*ended)(void *user), void *user) {
    int capturing;
    void *graph, *object;
    gemm_jit_status status = GJ_CUDA(cuStreamGetCaptureInfo_v2, stream, &capturing, NULL, &graph, NULL, NULL);
    if (!status)
        status = GJ_CUDA(cuUserObjectCreate, &object, user, ended, 1, GJ_CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (status) {
        ended(user);
        return status;
    }
    status = GJ_CUDA(cuGraphRetainUserObject, graph, object, 1, GJ_CU_GRAPH_USER_OBJECT_MOVE);
    if (status)
        gj_cuda.cuUserObjectRelease(object, 1);
    return status;
}

static gemm_jit_status record(gj_device *device, gj_enqueue enqueue, void *user, void **replay) {
    GJ_TRY(GJ_CUDA(cuStreamBeginCapture_v2, device->stream, GJ_CU_STREAM_CAPTURE_MODE_RELAXED));
    gemm_jit_status status = enqueue(user);
    void *graph = NULL;
    int result = gj_cuda.cuStreamEndCapture(device->stream, &graph);
    if (!status)
        status = gj_cuda_check(result, "cuStreamEndCapture");
    if (!status)
        status = GJ_CUDA(cuGraphInstantiateWithFlags, replay, graph, 0);
    if (graph)
        gj_cuda.cuGraphDestroy(graph);
    return status;
}

static gemm_jit_status time_replay(gj_device *base, void *replay, double *seconds) {
    cuda_device *device = (cuda_device *)base;
    float milliseconds;
    // An untimed replay goes ahead, so that the timed one finds the device busy and its own launches queued.
    GJ_TRY(GJ_CUDA(cuGraphLaunch, replay, base->stream));
    GJ_TRY(GJ_CUDA(cuEventRecord, device->start, base->stream));
    GJ_TRY(GJ_CUDA(cuGraphLaunch, replay, base->stream));
    GJ_TRY(GJ_CUDA(cuEventRecord, device->stop, base->stream));
    GJ_TRY(GJ_CUDA(cuEventSynchronize, device->stop));
    GJ_TRY(GJ_CUDA(cuEventElapsedTime, &milliseconds, device->start, device->stop));
    *seconds = milliseconds * 1e-3;
    return GEMM_JIT_OK;
}

static void discard_replay(void *replay) {
    gj_cuda.cuGraphExecDestroy(replay);
}

const gj_backend gj_cuda_backend = {
    .id = GEMM_JIT_BACKEND_CUDA,
    .name = "cuda",
    .count_devices = count_devices,
    .device_of_stream = device_of_stream,
    .open = open_device,
    .close = close_device,
    .enter = enter,
    .leave = leave,
    .allocate = allocate,
    .release = release,
    .set_bytes = set_bytes,
    .copy = copy,
    .synchronize = synchronize,
    .drain = drain,
    .can_reach = can_reach,
    .load = load,
    .unload = unload,
    .find_function = find_function,
    .encode_map = encode_map,
    .launch = launch,
    .identify_stream = identify_stream,
    .watch_capture = watch_capture,
    .record = record,
    .time_replay = time_replay,
    .discard_replay = discard_replay,
};
