// HIP source to a code object through hiprtc, opened on first use.
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "codegen/compilers/registry.h"
#include "codegen/compilers/rtc.h"
#include "core/util/libraries.h"
#include "core/util/system.h"
#include "device/hip/libraries.h"

// The largest number that follows `words`, and the sum of them all.
static int numbers_after(const char *log, const char *words, int *sum) {
    int largest = 0;
    for (const char *at = log; (at = strstr(at, words));) {
        at += strlen(words);
        int number = (int)strtol(at, NULL, 10);
        largest = number > largest ? number : largest;
        *sum += number;
    }
    return largest;
}

static void read_remarks(const char *log, gj_binary *binary) {
    int unused = 0;
    binary->registers = numbers_after(log, " VGPRs: ", &unused) + numbers_after(log, " AGPRs: ", &unused);
    numbers_after(log, "ScratchSize [bytes/lane]: ", &binary->spill_bytes);
}

static gj_rtc hiprtc = {.title = "hiprtc",
                        .own_flags = {"--hiprtc-no-builtin-header", "-Rpass-analysis=kernel-resource-usage"},
                        .read_log = read_remarks};
static gj_compiler_identity own_identity;

static const gj_rocm_library hiprtc_library = {"libhiprtc.so", 6, 7};

static void *find_library(void) {
    const char *named = gj_environment("GEMM_JIT_HIPRTC");
    return named ? gj_open_library((const char *const[]){named, NULL}) : gj_open_rocm_library(&hiprtc_library);
}

// hiprtcVersion gives 9.0 in every release. The file's real name has the release's number, except in Python's wheels,
// where only the major one can be told. If even that is unknown, no target that needs a version is compiled.
static gemm_jit_status read_release(void *library) {
    long long size;
    char real[PATH_MAX] = "/";
    const char *release = realpath(gj_library_file(library, &size), real) ? strstr(strrchr(real, '/'), ".so.") : NULL;
    release = release ? release + strlen(".so.") : "of unknown version";
    int major, minor;
    if (sscanf(release, "%d.%d", &major, &minor) != 2) {
        major = gj_rocm_major_of(&hiprtc_library, library);
        minor = 0;
    } else if (major * 100 + minor < 603) {
        return GJ_FAIL(GEMM_JIT_NO_COMPILER, "hiprtc is %d.%d; install ROCm 6.3 or later", major, minor);
    }
    snprintf(own_identity.text, sizeof own_identity.text, "hiprtc %.64s (%lld bytes)", release, size);
    own_identity.version = major * 100 + minor;
    return GEMM_JIT_OK;
}

static gemm_jit_status open_hiprtc(void) {
#define SYMBOL(name, nvrtc, hiprtc, ...) {#hiprtc, offsetof(gj_rtc, name)},
    static const gj_symbol symbols[] = {GJ_RTC_FUNCTIONS(SYMBOL)};
    void *library = find_library();
    if (!library)
        return GJ_FAIL(GEMM_JIT_NO_COMPILER,
                       "hiprtc does not load (%s); install ROCm 6.3 or later, and if libhiprtc.so is outside the "
                       "loader's path, name it in GEMM_JIT_HIPRTC",
                       gemm_jit_last_error());
    const char *missing = gj_bind_symbols(library, symbols, GJ_COUNT(symbols), &hiprtc);
    if (missing)
        return GJ_FAIL(GEMM_JIT_NO_COMPILER, "the library found is not hiprtc: it lacks %s", missing);
    return read_release(library);
}

static gemm_jit_status identify(gj_compiler_identity *identity) {
    static gj_once once = GJ_ONCE_INIT;
    GJ_TRY(gj_run_once(&once, open_hiprtc));
    *identity = own_identity;
    return GEMM_JIT_OK;
}

static gemm_jit_status compile(const char *source, const char *const *flags, const atomic_bool *cancel,
                               gj_binary *binary) {
    return gj_rtc_compile(&hiprtc, source, flags, cancel, binary);
}

const gj_compiler gj_hiprtc_compiler = {"hiprtc", identify, compile};
