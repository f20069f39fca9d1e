// CUDA source to cubin through NVRTC, opened on first use.
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "codegen/compiler.h"
#include "codegen/compilers/ptxas_log.h"
#include "codegen/compilers/rtc.h"
#include "core/system.h"

static gj_rtc nvrtc = {.title = "NVRTC", .own_flags = {"--ptxas-options=--verbose"}, .read_log = gj_read_ptxas_log};
static gj_compiler_identity own_identity;

static void *find_library(void) {
    const char *named = gj_environment("GEMM_JIT_NVRTC"), *home = gj_environment("CUDA_HOME");
    if (named)
        return gj_open_library((const char *const[]){named, NULL});
    char in_toolkit[PATH_MAX];
    snprintf(in_toolkit, sizeof in_toolkit, "%s/lib64/libnvrtc.so", home ? home : "/usr/local/cuda");
    return gj_open_library((const char *const[]){"libnvrtc.so.13", "libnvrtc.so.12", in_toolkit, NULL});
}

// NVRTC opens its built-ins by name, which fails outside the loader's path unless they are loaded already.
static void load_builtins_beside(const char *path, int major, int minor) {
    const char *slash = strrchr(path, '/');
    char builtins[PATH_MAX];
    snprintf(builtins, sizeof builtins, "%.*slibnvrtc-builtins.so.%d.%d", slash ? (int)(slash + 1 - path) : 0, path,
             major, minor);
    dlopen(builtins, RTLD_NOW | RTLD_LOCAL);
}

static gemm_jit_status open_nvrtc(void) {
#define SYMBOL(name, nvrtc, hiprtc, ...) {#nvrtc, offsetof(gj_rtc, name)},
    static const gj_symbol symbols[] = {GJ_RTC_FUNCTIONS(SYMBOL)};
    void *library = find_library();
    if (!library)
        return GJ_FAIL(GEMM_JIT_NO_COMPILER,
                       "NVRTC does not load (%s); install the CUDA toolkit or `pip install nvidia-cuda-nvrtc`, and "
                       "if libnvrtc.so is outside the loader's path, name it in GEMM_JIT_NVRTC",
                       gemm_jit_last_error());
    int major = 0, minor = 0;
    const char *missing = gj_bind_symbols(library, symbols, GJ_COUNT(symbols), &nvrtc);
    if (missing || nvrtc.version(&major, &minor) != GJ_RTC_SUCCESS || major < 12)
        return GJ_FAIL(GEMM_JIT_NO_COMPILER, "the library found is not NVRTC 12.0 or later");

    long long size;
    load_builtins_beside(gj_library_file(library, &size), major, minor);
    snprintf(own_identity.text, sizeof own_identity.text, "NVRTC %d.%d (%lld bytes)", major, minor, size);
    // A hit in NVRTC's own cache would come with no log, and so with no word of spills.
    if (major > 12 || minor >= 9)
        nvrtc.own_flags[1] = "--no-cache";
    return GEMM_JIT_OK;
}

static gemm_jit_status identify(gj_compiler_identity *identity) {
    static gj_once once = GJ_ONCE_INIT;
    GJ_TRY(gj_run_once(&once, open_nvrtc));
    *identity = own_identity;
    return GEMM_JIT_OK;
}

static gemm_jit_status compile(const char *source, const char *const *flags, gj_binary *binary) {
    return gj_rtc_compile(&nvrtc, source, flags, binary);
}

const gj_compiler gj_nvrtc_compiler = {"nvrtc", identify, compile};
