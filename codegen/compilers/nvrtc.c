// CUDA source to cubin through NVRTC, opened on first use.
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "codegen/compiler.h"
#include "codegen/compilers/nvrtc_api.h"
#include "codegen/compilers/ptxas_log.h"
#include "core/system.h"

typedef struct nvrtc_api {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
    GJ_NVRTC_FUNCTIONS(DECLARE)
} nvrtc_api;

static struct {
    nvrtc_api api;
    gj_compiler_identity identity;
    bool has_cache;
    gemm_jit_status status;
    char message[GJ_MESSAGE_SIZE];
} nvrtc;

static void *find_library(void) {
    const char *named = gj_environment("GEMM_JIT_NVRTC");
    if (named)
        return gj_open_library((const char *const[]){named, NULL});
    const char *home = gj_environment("CUDA_HOME");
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
#define SYMBOL(name, ...) {#name, offsetof(nvrtc_api, name)},
    static const gj_symbol symbols[] = {GJ_NVRTC_FUNCTIONS(SYMBOL)};
    void *library = find_library();
    if (!library)
        return GJ_FAIL(GEMM_JIT_NO_COMPILER,
                       "NVRTC does not load (%s); install the CUDA toolkit or `pip install nvidia-cuda-nvrtc`, and "
                       "if libnvrtc.so is outside the loader's path, name it in GEMM_JIT_NVRTC",
                       gemm_jit_last_error());
    int major = 0, minor = 0;
    const char *missing = gj_bind_symbols(library, symbols, GJ_COUNT(symbols), &nvrtc.api);
    if (missing || nvrtc.api.nvrtcVersion(&major, &minor) != GJ_NVRTC_SUCCESS || major < 12)
        return GJ_FAIL(GEMM_JIT_NO_COMPILER, "the library found is not NVRTC 12.0 or later");

    // Patch releases report the same version, so the file's size tells them apart.
    struct link_map *loaded;
    struct stat file = {0};
    if (dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0 && stat(loaded->l_name, &file) == 0)
        load_builtins_beside(loaded->l_name, major, minor);
    snprintf(nvrtc.identity.text, sizeof nvrtc.identity.text, "NVRTC %d.%d (%lld bytes)", major, minor,
             (long long)file.st_size);
    nvrtc.has_cache = major > 12 || minor >= 9;
    return GEMM_JIT_OK;
}

static void open_once(void) {
    nvrtc.status = open_nvrtc();
    snprintf(nvrtc.message, sizeof nvrtc.message, "%s", gemm_jit_last_error());
}

static gemm_jit_status identify(gj_compiler_identity *identity) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_once);
    *identity = nvrtc.identity;
    return nvrtc.status ? GJ_FAIL(nvrtc.status, "%s", nvrtc.message) : GEMM_JIT_OK;
}

static gemm_jit_status take_cubin(void *program, gj_binary *binary) {
    if (nvrtc.api.nvrtcGetCUBINSize(program, &binary->size) != GJ_NVRTC_SUCCESS || binary->size == 0)
        return GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, "broken template: the target's flags make NVRTC write no cubin");
    binary->code = malloc(binary->size);
    if (!binary->code)
        return GJ_FAIL_MEMORY();
    nvrtc.api.nvrtcGetCUBIN(program, binary->code);
    return GEMM_JIT_OK;
}

static gemm_jit_status compile_program(void *program, const char *const *flags, gj_binary *binary) {
    const char *options[GJ_MAX_FLAGS + 2] = {"--ptxas-options=--verbose"};
    int count = 1;
    // A hit in NVRTC's own cache would come with no log, and so with no word of spills.
    if (nvrtc.has_cache)
        options[count++] = "--no-cache";
    while (*flags)
        options[count++] = *flags++;
    int result = nvrtc.api.nvrtcCompileProgram(program, count, options);

    size_t size = 0;
    nvrtc.api.nvrtcGetProgramLogSize(program, &size);
    char *log = calloc(1, size + 1);
    if (!log || result == GJ_NVRTC_ERROR_OUT_OF_MEMORY) {
        free(log);
        return GJ_FAIL_MEMORY();
    }
    nvrtc.api.nvrtcGetProgramLog(program, log);
    gj_read_ptxas_log(log, binary);
    gemm_jit_status status;
    if (result == GJ_NVRTC_SUCCESS)
        status = take_cubin(program, binary);
    else if (result == GJ_NVRTC_ERROR_COMPILATION)
        status = GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, "broken template: NVRTC says:\n%s", log);
    else
        status = GJ_FAIL(GEMM_JIT_NO_COMPILER, "%s fails with error %d: %s", nvrtc.identity.text, result, log);
    free(log);
    return status;
}

static gemm_jit_status compile(const char *source, const char *const *flags, gj_binary *binary) {
    void *program;
    if (nvrtc.api.nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL) != GJ_NVRTC_SUCCESS)
        return GJ_FAIL_MEMORY();
    gemm_jit_status status = compile_program(program, flags, binary);
    nvrtc.api.nvrtcDestroyProgram(&program);
    return status;
}

const gj_compiler gj_nvrtc_compiler = {"nvrtc", identify, compile};
