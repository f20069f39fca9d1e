#include "device/hip/runtime.h"

#include <unistd.h>

#include "core/util/libraries.h"
#include "core/util/system.h"
#include "device/hip/libraries.h"

gj_hip_runtime gj_hip;

int gj_hip_handled(int result) {
    if (result != GJ_hipSuccess && result != GJ_hipErrorNotReady) // which HIP does not keep
        gj_hip.hipGetLastError();
    return result;
}

gemm_jit_status gj_hip_check(int result, const char *function) {
    if (gj_hip_handled(result) == GJ_hipSuccess)
        return GEMM_JIT_OK;
    return GJ_FAIL(result == GJ_hipErrorOutOfMemory ? GEMM_JIT_OUT_OF_MEMORY : GEMM_JIT_DEVICE_ERROR,
                   "%s: %s (HIP error %d)", function, gj_hip.hipGetErrorString(result), result);
}

// A GPU with no usable runtime is an error, where no GPU at all lets the next back end have its turn.
static gemm_jit_status missing_runtime(void) {
    if (access("/dev/kfd", R_OK | W_OK) == 0)
        return GJ_FAIL(GEMM_JIT_DEVICE_ERROR,
                       "an AMD GPU is present, but the HIP runtime does not load (%s); install ROCm 6.3 or later, or "
                       "set GEMM_JIT_BACKEND=cpu",
                       gemm_jit_last_error());
    return GJ_FAIL(GEMM_JIT_NO_DEVICE, "no HIP runtime (%s)", gemm_jit_last_error());
}

static gemm_jit_status open_runtime(void) {
#define SYMBOL(name, ...) {#name, offsetof(gj_hip_runtime, name)},
    static const gj_symbol symbols[] = {GJ_HIP_FUNCTIONS(SYMBOL) SYMBOL(hipGetErrorString, )};
    void *library = gj_open_rocm_library(&gj_hip_runtime_library);
    if (!library)
        return missing_runtime();
    const char *missing = gj_bind_symbols(library, symbols, GJ_COUNT(symbols), &gj_hip);
    if (missing) {
        gj_set_message("it lacks %s", missing);
        return missing_runtime();
    }
    int result = gj_hip_handled(gj_hip.hipGetDeviceCount(&gj_hip.device_count));
    if (result != GJ_hipErrorNoDevice)
        GJ_TRY(gj_hip_check(result, "hipGetDeviceCount"));
    return !result && gj_hip.device_count ? GEMM_JIT_OK : GJ_FAIL(GEMM_JIT_NO_DEVICE, "the HIP runtime sees no device");
}

gemm_jit_status gj_hip_start(void) {
    static gj_once once = GJ_ONCE_INIT;
    return gj_run_once(&once, open_runtime);
}
