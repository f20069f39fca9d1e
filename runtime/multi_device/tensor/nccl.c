#include "runtime/multi_device/tensor/nccl.h"

#include <dlfcn.h>
#include <sched.h>

#include "core/util/libraries.h"
#include "core/util/system.h"

gemm_jit_status gj_nccl_find(gemm_jit_backend backend, gj_nccl *nccl) {
#define SYMBOL(name, ...) {#name, offsetof(gj_nccl, name)},
    static const gj_symbol symbols[] = {GJ_NCCL_FUNCTIONS(SYMBOL) SYMBOL(ncclGetErrorString, int)};
    const char *name = gj_environment("GEMM_JIT_NCCL");
    if (!name)
        name = backend == GEMM_JIT_BACKEND_HIP ? "librccl.so.1" : "libnccl.so.2";
    void *library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    if (!library)
        return GJ_INVALID("%s is not loaded, so it did not make options.nccl; name the library that did in "
                          "GEMM_JIT_NCCL",
                          name);
    const char *missing = gj_bind_symbols(library, symbols, GJ_COUNT(symbols), nccl);
    return missing ? GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s has no %s", name, missing) : GEMM_JIT_OK;
}

gemm_jit_status gj_nccl_check(const gj_nccl *nccl, int result, const char *function) {
    while (result == GJ_ncclInProgress) {
        sched_yield();
        int failure = nccl->ncclCommGetAsyncError(nccl->communicator, &result);
        result = failure ? failure : result;
    }
    if (result == GJ_ncclSuccess)
        return GEMM_JIT_OK;
    return GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "%s: %s (NCCL error %d)", function, nccl->ncclGetErrorString(result), result);
}
