// CUDA source to cubin through NVRTC, opened on first use.
#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "codegen/compilers/ptxas_log.h"
#include "codegen/compilers/registry.h"
#include "codegen/compilers/rtc.h"
#include "core/util/libraries.h"
#include "core/util/system.h"
#include "device/cuda/driver.h"

enum {
    OLDEST_MAJOR = 12,
    NEWEST_MAJOR = 13
};

static gj_rtc nvrtc = {.title = "NVRTC", .own_flags = {"--ptxas-options=--verbose"}, .read_log = gj_read_ptxas_log};
static gj_compiler_identity own_identity;

// The newest there, up to that major version. An empty folder is the loader's path.
static void *open_in(const char *folder, size_t length, int latest) {
    void *library = NULL;
    for (int major = latest; major >= OLDEST_MAJOR && !library; major--) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%slibnvrtc.so.%d", (int)length, folder, length ? "/" : "", major);
        library = gj_open_library((const char *const[]){path, NULL});
    }
    return library;
}

static void *search(int latest) {
    const char *folders = gj_environment("GEMM_JIT_NVRTC_PATH"), *home = gj_environment("CUDA_HOME");
    void *library = NULL;
    for (const char *at = folders; at && *at && !library; at += strcspn(at, ":"), at += *at == ':')
        library = open_in(at, strcspn(at, ":"), latest);
    char toolkit[PATH_MAX];
    snprintf(toolkit, sizeof toolkit, "%s/lib64", home ? home : "/usr/local/cuda");
    library = library ? library : open_in("", 0, latest);
    return library ? library : open_in(toolkit, strlen(toolkit), latest);
}

// A driver loads only what its own major version, or an earlier one, has compiled. A later one can still compile for
// other machines.
static void *find_library(int driver_major) {
    const char *named = gj_environment("GEMM_JIT_NVRTC");
    if (named)
        return gj_open_library((const char *const[]){named, NULL});
    void *library = search(driver_major);
    return library || driver_major >= NEWEST_MAJOR ? library : search(NEWEST_MAJOR);
}

// NVRTC opens its built-ins by name, which fails outside the loader's path unless they are loaded already.
static void load_builtins_beside(const char *path, int major, int minor) {
    const char *slash = strrchr(path, '/');
    char builtins[PATH_MAX];
    snprintf(builtins, sizeof builtins, "%.*slibnvrtc-builtins.so.%d.%d", slash ? (int)(slash + 1 - path) : 0, path,
             major, minor);
    gj_open_library((const char *const[]){builtins, NULL});
}

// During its first compile NVRTC takes these signals from the application, and ends the process at one. Then it puts
// the handlers back without their flags. An option that it rejects makes that compile last microseconds.
static void restore_signals_after_first_compile(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGXFSZ};
    struct sigaction actions[GJ_COUNT(signals)];
    void *program;
    if (nvrtc.create(&program, "", "first.cu", 0, NULL, NULL) != GJ_RTC_SUCCESS)
        return;
    for (size_t i = 0; i < GJ_COUNT(signals); i++)
        sigaction(signals[i], NULL, &actions[i]);
    nvrtc.compile(program, 1, (const char *const[]){"--diag-suppress=999999"});
    for (size_t i = 0; i < GJ_COUNT(signals); i++)
        sigaction(signals[i], &actions[i], NULL);
    nvrtc.destroy(&program);
}

static gemm_jit_status open_nvrtc(void) {
#define SYMBOL(name, nvrtc, hiprtc, ...) {#nvrtc, offsetof(gj_rtc, name)},
    static const gj_symbol symbols[] = {GJ_RTC_FUNCTIONS(SYMBOL)};
    int driver_major = gj_cuda_installed_version() / 1000;
    void *library = find_library(driver_major);
    if (!library)
        return GJ_FAIL(GEMM_JIT_NO_COMPILER,
                       "NVRTC does not load (%s); install the CUDA toolkit or `pip install nvidia-cuda-nvrtc%s`, and "
                       "if libnvrtc.so is outside the loader's path, name it in GEMM_JIT_NVRTC",
                       gemm_jit_last_error(), driver_major == OLDEST_MAJOR ? "-cu12" : "");
    int major = 0, minor = 0;
    const char *missing = gj_bind_symbols(library, symbols, GJ_COUNT(symbols), &nvrtc);
    if (missing || nvrtc.version(&major, &minor) != GJ_RTC_SUCCESS || major < OLDEST_MAJOR)
        return GJ_FAIL(GEMM_JIT_NO_COMPILER, "the library found is not NVRTC 12.0 or later");
    gj_bind_symbols(library, &(gj_symbol){"nvrtcSetFlowCallback", offsetof(gj_rtc, set_flow_callback)}, 1, &nvrtc);

    long long size;
    load_builtins_beside(gj_library_file(library, &size), major, minor);
    restore_signals_after_first_compile();
    snprintf(own_identity.text, sizeof own_identity.text, "NVRTC %d.%d (%lld bytes)", major, minor, size);
    own_identity.version = major * 100 + minor;
    if (major > 12 || minor >= 9) {
        nvrtc.own_flags[1] = "--no-cache"; // a hit would come with no log, and so with no word of spills
        nvrtc.own_flags[2] = "--minimal";  // fewer built-ins to parse, which only one thread can do at a time
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status identify(gj_compiler_identity *identity) {
    static gj_once once = GJ_ONCE_INIT;
    GJ_TRY(gj_run_once(&once, open_nvrtc));
    *identity = own_identity;
    return GEMM_JIT_OK;
}

static gemm_jit_status compile(const char *source, const char *const *flags, const atomic_bool *cancel,
                               gj_binary *binary) {
    return gj_rtc_compile(&nvrtc, source, flags, cancel, binary);
}

const gj_compiler gj_nvrtc_compiler = {"nvrtc", identify, compile};
