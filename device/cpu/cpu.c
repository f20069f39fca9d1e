// The cpu back end. A kernel is a C function in a shared object, called once for each block of its grid with a
// private buffer that stands in for shared memory.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/util/integers.h"
#include "core/util/libraries.h"
#include "core/util/pool.h"
#include "core/util/system.h"
#include "core/util/text.h"
#include "device/cpu/host.h"
#include "device/cpu/sharing.h"

enum {
    ALIGNMENT = 256,
    MOST_DEVICES = 64
};

typedef void (*cpu_kernel)(const void *parameters, int64_t block, int64_t blocks, void *shared);

typedef struct cpu_device {
    gj_device base;
    pthread_mutex_t running; // one launch at a time has the cores
    gj_pool *pool;
    char *shared;
    size_t shared_bytes; // for each worker
    double timed_seconds;
} cpu_device;

typedef struct cpu_module {
    void *library;
    int file; // the loader tells libraries apart by path, so this number must not be reused while it is loaded
} cpu_module;

typedef struct cpu_launch {
    const cpu_device *device;
    cpu_kernel kernel;
    const void *parameters;
    int64_t blocks;
} cpu_launch;

typedef struct cpu_replay {
    gj_enqueue enqueue;
    void *user;
} cpu_replay;

static gemm_jit_status count_devices(int *count) {
    const char *text = gj_environment("GEMM_JIT_CPU_DEVICES");
    int64_t wanted = 1;
    if (text && (!gj_parse_integer(text, &wanted) || wanted < 1 || wanted > MOST_DEVICES))
        return GJ_INVALID("GEMM_JIT_CPU_DEVICES is '%s': it must be from 1 to %d", text, MOST_DEVICES);
    *count = (int)wanted;
    return GEMM_JIT_OK;
}

static gemm_jit_status device_of_stream(void *stream, int *index) {
    (void)stream;
    *index = 0;
    return GEMM_JIT_OK;
}

static gemm_jit_status open_device(int index, int threads, gj_device **opened) {
    int count;
    GJ_TRY(count_devices(&count));
    if (index < 0 || index >= count)
        return GJ_FAIL(GEMM_JIT_NO_DEVICE, "device is %d, but the cpu back end has %d", index, count);
    cpu_device *device = calloc(1, sizeof *device);
    if (device)
        device->pool = gj_pool_create(threads);
    if (!device || !device->pool) {
        free(device);
        return GJ_FAIL_MEMORY();
    }
    pthread_mutex_init(&device->running, NULL);
    device->base.backend = &gj_cpu_backend;
    device->base.index = index;
    device->base.machine.sms = threads;
    gj_describe_host(&device->base.machine);
    *opened = &device->base;
    return GEMM_JIT_OK;
}

static void close_device(gj_device *base) {
    cpu_device *device = (cpu_device *)base;
    gj_pool_destroy(device->pool);
    pthread_mutex_destroy(&device->running);
    free(device->shared);
    free(device);
}

static gemm_jit_status enter(gj_device *device, bool relax, gj_entry *entry) {
    (void)device;
    *entry = (gj_entry){.relaxed = relax};
    return GEMM_JIT_OK;
}

static void leave(const gj_entry *entry) {
    (void)entry;
}

static gemm_jit_status allocate(gj_device *device, size_t bytes, void *stream, void **memory) {
    (void)device, (void)stream;
    *memory = aligned_alloc(ALIGNMENT, (size_t)gj_round_up((int64_t)bytes, ALIGNMENT));
    return *memory ? GEMM_JIT_OK : GJ_FAIL_MEMORY();
}

static void release(void *memory, void *stream) {
    (void)stream;
    free(memory);
}

static gemm_jit_status set_bytes(void *memory, int value, size_t bytes, void *stream) {
    (void)stream;
    memset(memory, value, bytes);
    return GEMM_JIT_OK;
}

static gemm_jit_status copy(void *to, const void *from, size_t bytes, void *stream) {
    (void)stream;
    memcpy(to, from, bytes);
    return GEMM_JIT_OK;
}

static gemm_jit_status synchronize(void *stream) {
    (void)stream;
    return GEMM_JIT_OK;
}

static void drain(void) {
}

// Most of what the system calls used is its cache of files, which it gives up on demand.
static gemm_jit_status count_free_bytes(size_t *bytes) {
    *bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) / 2;
    return GEMM_JIT_OK;
}

static bool can_reach(gj_device *device, const void *memory) {
    (void)device;
    // The kernel reads the byte for us, and reports what would otherwise be a fault.
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return true;
    bool faulted = write(ends[1], memory, 1) < 0 && errno == EFAULT;
    close(ends[0]);
    close(ends[1]);
    return !faulted;
}

typedef struct file_path {
    char text[32];
} file_path;

static file_path path_of(const cpu_module *module) {
    file_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", module->file);
    return path;
}

static gemm_jit_status load(const void *code, size_t size, void **loaded) {
    cpu_module *module = calloc(1, sizeof *module);
    if (!module)
        return GJ_FAIL_MEMORY();
    module->file = memfd_create("gemm-jit", MFD_CLOEXEC);
    if (module->file < 0 || write(module->file, code, size) != (ssize_t)size)
        gj_set_message("cannot hold a kernel in memory: %s", strerror(errno));
    else if (!(module->library = gj_open_library((const char *const[]){path_of(module).text, NULL})))
        gj_set_message("cannot load a kernel: %s", gemm_jit_last_error());
    if (module->library) {
        *loaded = module;
        return GEMM_JIT_OK;
    }
    if (module->file >= 0)
        close(module->file);
    free(module);
    return GEMM_JIT_DEVICE_ERROR;
}

static void unload(void *loaded) {
    cpu_module *module = loaded;
    gj_close_library(module->library);
    // The loader keeps some libraries for good, and would take the next file with that number for this one.
    if (!dlopen(path_of(module).text, RTLD_NOW | RTLD_NOLOAD))
        close(module->file);
    free(module);
}

static gemm_jit_status find_function(gj_device *device, void *module, const char *name, const gj_launch_shape *shape,
                                     void **function, int *resident) {
    (void)shape;
    *resident = device->machine.sms;
    *function = dlsym(((cpu_module *)module)->library, name);
    return *function ? GEMM_JIT_OK : GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, "the binary has no kernel '%s'", name);
}

static bool reserve_shared(cpu_device *device, size_t bytes) {
    if (device->shared && bytes <= device->shared_bytes)
        return true;
    free(device->shared);
    device->shared_bytes = (bytes / ALIGNMENT + 1) * ALIGNMENT;
    device->shared = aligned_alloc(ALIGNMENT, device->shared_bytes * (size_t)device->base.machine.sms);
    return device->shared != NULL;
}

static void run_block(void *user, int64_t block, int worker) {
    const cpu_launch *launch = user;
    char *shared = launch->device->shared + (size_t)worker * launch->device->shared_bytes;
    launch->kernel(launch->parameters, block, launch->blocks, shared);
}

static gemm_jit_status launch(gj_device *base, void *function, const gj_launch_shape *shape, int64_t grid,
                              void *parameters, void *stream) {
    (void)stream;
    cpu_device *device = (cpu_device *)base;
    cpu_launch job = {.device = device, .parameters = parameters, .blocks = grid};
    memcpy(&job.kernel, &function, sizeof function);
    pthread_mutex_lock(&device->running);
    bool reserved = reserve_shared(device, (size_t)shape->shared_bytes);
    if (reserved)
        gj_pool_run(device->pool, grid, run_block, &job);
    pthread_mutex_unlock(&device->running);
    return reserved ? GEMM_JIT_OK : GJ_FAIL_MEMORY();
}

static gemm_jit_status identify_stream(void *stream, gj_stream_identity *identity) {
    (void)stream;
    *identity = (gj_stream_identity){0};
    return GEMM_JIT_OK;
}

static gemm_jit_status record(gj_device *device, gj_enqueue enqueue, void *user, void **recorded) {
    (void)device;
    cpu_replay *replay = malloc(sizeof *replay);
    if (!replay)
        return GJ_FAIL_MEMORY();
    *replay = (cpu_replay){enqueue, user};
    *recorded = replay;
    return GEMM_JIT_OK;
}

static gemm_jit_status queue_timed(gj_device *device, gj_enqueue enqueue, void *user) {
    double start = gj_now();
    GJ_TRY(enqueue(user));
    ((cpu_device *)device)->timed_seconds = gj_now() - start;
    return GEMM_JIT_OK;
}

static gemm_jit_status queue_replay(gj_device *device, void *recorded) {
    const cpu_replay *replay = recorded;
    return queue_timed(device, replay->enqueue, replay->user);
}

static gemm_jit_status read_time(gj_device *device, double *seconds) {
    *seconds = ((const cpu_device *)device)->timed_seconds;
    return GEMM_JIT_OK;
}

const gj_backend gj_cpu_backend = {
    .id = GEMM_JIT_BACKEND_CPU,
    .name = "cpu",
    .is_host = true,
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
    .count_free_bytes = count_free_bytes,
    .can_reach = can_reach,
    .load = load,
    .unload = unload,
    .find_function = find_function,
    .launch = launch,
    .identify_stream = identify_stream,
    .record = record,
    .queue_replay = queue_replay,
    .queue_timed = queue_timed,
    .read_time = read_time,
    .discard_replay = free,
    CPU_SHARING_FUNCTIONS,
};
