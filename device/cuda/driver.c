#include "device/cuda/driver.h"

#include <unistd.h>

#include "core/util/libraries.h"
#include "core/util/system.h"

static const char *const LIBRARY[] = {"libcuda.so.1", NULL};

gj_cuda_driver gj_cuda;

gemm_jit_status gj_cuda_failure(int result, const char *function) {
    const char *text = NULL;
    gj_cuda.cuGetErrorString(result, &text);
    bool may_be_too_new = result == GJ_CU_ERROR_INVALID_IMAGE || result == GJ_CU_ERROR_NO_BINARY_FOR_GPU;
    const char *advice = may_be_too_new && gj_cuda.version < 13000
                             ? "; a driver of CUDA 12 loads nothing that NVRTC 13 compiled, so update it, or `pip "
                               "install nvidia-cuda-nvrtc-cu12`"
                             : "";
    return GJ_FAIL(result == GJ_CU_ERROR_OUT_OF_MEMORY ? GEMM_JIT_OUT_OF_MEMORY : GEMM_JIT_DEVICE_ERROR,
                   "%s: %s (CUDA error %d)%s", function, text ? text : "unknown error", result, advice);
}

// A GPU with no usable driver is an error, where no GPU at all lets the next back end have its turn.
static gemm_jit_status missing_driver(void) {
    if (access("/dev/nvidiactl", F_OK) == 0)
        return GJ_FAIL(GEMM_JIT_DEVICE_ERROR,
                       "an NVIDIA GPU is present, but its driver's library does not load (%s); install the driver, "
                       "or set GEMM_JIT_BACKEND=cpu",
                       gemm_jit_last_error());
    return GJ_FAIL(GEMM_JIT_NO_DEVICE, "no NVIDIA driver (%s)", gemm_jit_last_error());
}

static gemm_jit_status open_driver(void) {
#define SYMBOL(name, ...) {#name, offsetof(gj_cuda_driver, name)},
    static const gj_symbol symbols[] = {GJ_CUDA_FUNCTIONS(SYMBOL)}, green_symbols[] = {GJ_CUDA_GREEN_FUNCTIONS(SYMBOL)};
    void *library = gj_open_library(LIBRARY);
    if (!library)
        return missing_driver();
    const char *missing = gj_bind_symbols(library, symbols, GJ_COUNT(symbols), &gj_cuda);
    if (missing)
        return GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "the NVIDIA driver lacks %s; update it to 525 or later", missing);
    gj_cuda.has_green_contexts = !gj_bind_symbols(library, green_symbols, GJ_COUNT(green_symbols), &gj_cuda);

    int result = gj_cuda.cuInit(0);
    if (result == GJ_CU_ERROR_STUB_LIBRARY) {
        gj_set_message("libcuda.so.1 is the toolkit's stub");
        return missing_driver();
    }
    if (result != GJ_CU_ERROR_NO_DEVICE) {
        GJ_TRY(gj_cuda_check(result, "cuInit"));
        GJ_TRY(GJ_CUDA(cuDriverGetVersion, &gj_cuda.version));
        GJ_TRY(GJ_CUDA(cuDeviceGetCount, &gj_cuda.device_count));
    }
    return gj_cuda.device_count ? GEMM_JIT_OK : GJ_FAIL(GEMM_JIT_NO_DEVICE, "the NVIDIA driver sees no device");
}

gemm_jit_status gj_cuda_start(void) {
    static gj_once once = GJ_ONCE_INIT;
    return gj_run_once(&once, open_driver);
}

int gj_cuda_installed_version(void) {
    int (*get_version)(int *), version;
    void *library = gj_open_library(LIBRARY);
    bool is_known = library && !gj_bind_symbols(library, &(gj_symbol){"cuDriverGetVersion", 0}, 1, &get_version) &&
                    get_version(&version) == GJ_CU_SUCCESS;
    return is_known ? version : 0;
}
