// Stands in for the HIP runtime and for hiprtc: a gfx942 whose kernels run in the simulator. Work is done when it
// is queued, unless its stream is being captured.
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <memory>
#include <mutex>
#include <unistd.h>
#include <utility>

#include "tests/sim/compile.hpp"
#include "tests/sim/lanes.hpp"

extern "C" {
#include "codegen/compilers/rtc.h"
#include "device/device.h"
#include "device/hip/runtime.h"
}

namespace {

constexpr int INVALID_VALUE = 1, LAUNCH_FAILURE = 719;
constexpr size_t MEMORY_BYTES = size_t(1) << 36;
using Clock = std::chrono::steady_clock;
thread_local int current_device, last_error;

struct Graph {
    std::vector<std::function<int()>> work;
    std::vector<std::shared_ptr<void>> user_objects;
};

struct Stream {
    Graph *capture = nullptr;
    uint64_t capture_id = 0;
    int device = current_device;
};

struct Function {
    void (*kernel)(const void *);
    unsigned parameter_bytes;
};

struct Module {
    void *loaded;
    std::deque<Function> functions;
};

struct Program {
    std::string source, log, image;
};

std::mutex allocations_lock, simulator_lock; // the simulator runs one kernel at a time
std::map<const char *, size_t, std::greater<>> allocations;
const bool is_busy = std::getenv("GEMM_JIT_TEST_BUSY");
thread_local std::string last_fault = "an invalid value";

int device_count() {
    const char *text = std::getenv("GEMM_JIT_TEST_DEVICES");
    return text ? std::atoi(text) : 1;
}

// As in HIP 7, an error stays until it is asked for.
int fail(int error) {
    return last_error = error;
}

int queue(Stream *stream, std::function<int()> work) {
    if (!stream || !stream->capture)
        return work();
    stream->capture->work.push_back(std::move(work));
    return 0;
}

template <class Object, class Value> int give(Object *place, Value value) {
    *place = value;
    return 0;
}

template <class Object> int destroy(Object *object) {
    delete object;
    return 0;
}

} // namespace

// clang-format off
extern "C" {
const char *hipGetErrorString(int) { return last_fault.c_str(); }
int hipGetLastError() { return std::exchange(last_error, 0); }
int hipGetDeviceCount(int *count) { return give(count, device_count()); }
int hipGetDevice(int *device) { return give(device, current_device); }
int hipSetDevice(int device) { return device < device_count() ? give(&current_device, device) : INVALID_VALUE; }
int hipDeviceSynchronize() { return 0; }

int hipStreamDestroy(Stream *stream) { return destroy(stream); }
int hipStreamSynchronize(Stream *stream) {
    if (is_busy)
        usleep(1000); // another process's slice of time
    return stream && stream->capture ? INVALID_VALUE : 0;
}
int hipStreamGetDevice(Stream *stream, int *device) { return give(device, stream->device); }
int hipThreadExchangeStreamCaptureMode(int *) { return 0; }

int hipGraphInstantiateWithFlags(Graph **instance, Graph *graph, uint64_t) { return give(instance, new Graph(*graph)); }
int hipGraphDestroy(Graph *graph) { return destroy(graph); }
int hipGraphExecDestroy(Graph *instance) { return destroy(instance); }
int hipUserObjectRelease(std::shared_ptr<void> *object, unsigned) { return destroy(object); }

int hipEventCreateWithFlags(Clock::time_point **event, unsigned) { return give(event, new Clock::time_point); }
int hipEventDestroy(Clock::time_point *event) { return destroy(event); }
int hipEventRecord(Clock::time_point *event, Stream *) { return give(event, Clock::now()); }
int hipEventSynchronize(void *) { return 0; }

int hipEventQuery(void *) { return 0; }
int hipStreamWaitEvent(Stream *, void *, unsigned) { return 0; }
int hipStreamCreateWithPriority(Stream **stream, unsigned, int) { return give(stream, new Stream); }

int hipDriverGetVersion(int *version) { return give(version, 6); }
int hipDeviceGetPCIBusId(char *id, int, int) { return give(id, '\0'); }
int hipDeviceGetUuid(char *uuid, int device) { return give(uuid, char(device)); }
int hipDeviceCanAccessPeer(int *claimed, int, int) { return give(claimed, 0); }
int hipDeviceEnablePeerAccess(int, unsigned) { return fail(GJ_hipErrorPeerAccessAlreadyEnabled); }
int hipHostMalloc(void **memory, size_t bytes, unsigned) { return posix_memalign(memory, 256, bytes); }
int hipHostFree(void *memory) { return std::free(memory), 0; }

int hipMemPoolCreate(void **pool, const void *) { return give(pool, &allocations); }
int hipMemPoolDestroy(void *) { return 0; }
int hipMemPoolSetAttribute(void *, int, void *) { return 0; }
int hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *, int, size_t) { return give(blocks, 2); }

int hiprtcVersion(int *major, int *minor) { return give(major, 9) + give(minor, 0); }
int hiprtcCreateProgram(Program **program, const char *source, ...) { return give(program, new Program{source, "", ""}); }
int hiprtcDestroyProgram(Program **program) { return destroy(*program); }
int hiprtcGetProgramLogSize(Program *program, size_t *size) { return give(size, program->log.size()); }
int hiprtcGetCodeSize(Program *program, size_t *size) { return give(size, program->image.size()); }
// clang-format on

int hipGetDevicePropertiesR0600(gj_hip_properties *properties, int) {
    *properties = {};
    properties->multiprocessors = 2;
    std::strcpy(properties->name, "Simulated GPU");
    std::strcpy(properties->architecture, "gfx942:sramecc+:xnack-");
    return 0;
}

int hipStreamBeginCapture(Stream *stream, int) {
    static std::atomic<uint64_t> captures;
    return give(stream, Stream{new Graph, captures++});
}

int hipStreamEndCapture(Stream *stream, Graph **graph) {
    *graph = stream->capture;
    return give(stream, Stream{});
}

int hipStreamGetCaptureInfo_v2(Stream *stream, int *state, uint64_t *id, Graph **graph, void *, void *) {
    const Stream about = stream ? *stream : Stream{};
    *id = about.capture_id;
    if (graph)
        *graph = about.capture;
    return give(state, about.capture ? GJ_hipStreamCaptureStatusActive : GJ_hipStreamCaptureStatusNone);
}

int hipGraphLaunch(Graph *instance, Stream *) {
    for (const auto &work : instance->work)
        if (int result = work())
            return result;
    return 0;
}

int hipUserObjectCreate(std::shared_ptr<void> **object, void *user, void (*ended)(void *), unsigned, unsigned) {
    return give(object, new std::shared_ptr<void>(user, ended));
}

int hipGraphRetainUserObject(Graph *graph, std::shared_ptr<void> *object, unsigned, unsigned) {
    graph->user_objects.push_back(*object);
    return destroy(object);
}

int hipEventElapsedTime(float *milliseconds, Clock::time_point *start, Clock::time_point *stop) {
    return give(milliseconds, std::chrono::duration<float, std::milli>(*stop - *start).count());
}

int hipMallocFromPoolAsync(void **memory, size_t bytes, void *, Stream *) {
    if (bytes > MEMORY_BYTES || posix_memalign(memory, 256, bytes) != 0)
        return fail(GJ_hipErrorOutOfMemory);
    std::memset(*memory, 0xA5, bytes);
    const std::lock_guard held(allocations_lock);
    allocations[static_cast<char *>(*memory)] = bytes;
    return 0;
}

int hipFreeAsync(char *memory, Stream *) {
    const std::lock_guard held(allocations_lock);
    const bool known = allocations.erase(memory);
    std::free(memory);
    return known ? 0 : INVALID_VALUE;
}

// Work runs here as it is queued, so there is no stream to hold up.
int hipLaunchHostFunc(Stream *, void (*)(void *), void *) {
    return 0;
}

int hipMemGetInfo(size_t *free_bytes, size_t *total) {
    *total = MEMORY_BYTES;
    return give(free_bytes, size_t(MEMORY_BYTES));
}

int hipMalloc(void **memory, size_t bytes) {
    return hipMallocFromPoolAsync(memory, bytes, nullptr, nullptr);
}

int hipFree(char *memory) {
    return hipFreeAsync(memory, nullptr);
}

int hipPointerGetAttribute(void *value, int attribute, const char *memory) {
    constexpr int DEVICE_MEMORY = 2;
    const std::lock_guard held(allocations_lock);
    const auto below = allocations.lower_bound(memory);
    if (below == allocations.end() || memory >= below->first + below->second)
        return fail(INVALID_VALUE);
    if (attribute == GJ_HIP_POINTER_ATTRIBUTE_DEVICE_POINTER)
        return give(static_cast<const void **>(value), memory);
    return give(static_cast<int *>(value), attribute == GJ_HIP_POINTER_ATTRIBUTE_MEMORY_TYPE ? DEVICE_MEMORY : 0);
}

int hipMemcpy2DAsync(char *to, size_t to_pitch, char *from, size_t pitch, size_t width, size_t rows, int,
                     Stream *stream) {
    return queue(stream, [=] {
        return gj_copy_rows_on_host({to, to_pitch, width, rows}, {from, pitch, width, rows}), 0;
    });
}

int hipMemsetD8Async(void *memory, unsigned char value, size_t bytes, Stream *stream) {
    return queue(stream, [=] { return std::memset(memory, value, bytes), 0; });
}

int hipMemcpyAsync(void *to, const void *from, size_t bytes, int, Stream *stream) {
    return queue(stream, [=] { return std::memcpy(to, from, bytes), 0; });
}

// An image is its own size, then a shared object.
int hipModuleLoadData(Module **module, const char *image) {
    size_t size;
    void *loaded;
    std::memcpy(&size, image, sizeof size);
    dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL); // kernels call back into the simulator
    return gj_cpu_backend.load(image + sizeof size, size, &loaded) ? INVALID_VALUE
                                                                   : give(module, new Module{loaded, {}});
}

int hipModuleUnload(Module *module) {
    gj_cpu_backend.unload(module->loaded);
    return destroy(module);
}

int hipModuleGetFunction(Function **function, Module *module, const char *name) {
    gj_device host = {};
    void *kernel, *bytes;
    int resident;
    if (gj_cpu_backend.find_function(&host, module->loaded, name, nullptr, &kernel, &resident) ||
        gj_cpu_backend.find_function(&host, module->loaded, "parameter_bytes", nullptr, &bytes, &resident))
        return INVALID_VALUE;
    module->functions.push_back({reinterpret_cast<void (*)(const void *)>(kernel), *static_cast<unsigned *>(bytes)});
    return give(function, &module->functions.back());
}

int hipModuleLaunchKernel(Function *function, unsigned grid, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                          unsigned shared_bytes, Stream *stream, char **parameters, void **) {
    if (shared_bytes > 64 << 10 || threads > 1024)
        return INVALID_VALUE;
    const std::vector<char> copy(*parameters, *parameters + function->parameter_bytes);
    return queue(stream, [=] {
        const std::lock_guard held(simulator_lock);
        last_fault = sim::run(
            {function->kernel, copy.data(), sim::warp_size_of("gfx942"), grid, threads, shared_bytes, 1, 2, 1});
        return last_fault.empty() ? 0 : LAUNCH_FAILURE;
    });
}

int hiprtcCompileProgram(Program *program, int, const char **) {
    gj_binary binary = {};
    if (sim::compile(program->source, &binary)) {
        program->log = gemm_jit_last_error();
        return GJ_RTC_ERROR_COMPILATION;
    }
    program->image.assign(reinterpret_cast<const char *>(&binary.size), sizeof binary.size);
    program->image.append(static_cast<const char *>(binary.code), binary.size);
    gj_binary_free(&binary);
    return 0;
}

int hiprtcGetProgramLog(Program *program, char *log) {
    program->log.copy(log, program->log.size());
    return 0;
}

int hiprtcGetCode(Program *program, char *code) {
    program->image.copy(code, program->image.size());
    return 0;
}
}
