#include "tools/cublas/offer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cublas/real.h"
#include "tools/cublas/report.h"
#include "tools/cublas/skipping.h"
#include "tools/cublas/variables.h"

enum {
    REMEMBERED_FAILURES = 64
};

static struct {
    __typeof__(gemm_jit) *multiply;
    __typeof__(gemm_jit_query) *query;
    __typeof__(gemm_jit_describe) *describe;
    __typeof__(gemm_jit_last_error) *last_error;
    bool always, is_reproducible, forbids_tf32;
} library;

static void warn_once(const char *message) {
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_warned))
        fprintf(stderr, "gemm-jit: warning: %s; such products run on cuBLAS\n", message);
}

// Privately, so that Lua and SQLite stay out of the program's sight.
static void load_library(void) {
    const char *tf32 = getenv("NVIDIA_TF32_OVERRIDE");
    library.forbids_tf32 = tf32 && strcmp(tf32, "0") == 0;
    library.always = gj_is_switched_on(GJ_ALWAYS_VARIABLE);
    library.is_reproducible = gj_is_switched_on(GJ_REPRODUCIBLE_VARIABLE) || getenv("CUBLAS_WORKSPACE_CONFIG");
    void *loaded = dlopen("libgemm_jit.so.0", RTLD_NOW | RTLD_LOCAL);
    *(void **)&library.query = loaded ? dlsym(loaded, "gemm_jit_query") : NULL;
    *(void **)&library.last_error = loaded ? dlsym(loaded, "gemm_jit_last_error") : NULL;
    *(void **)&library.describe = loaded ? dlsym(loaded, "gemm_jit_describe") : NULL;
    if (library.describe) // the youngest of them
        *(void **)&library.multiply = dlsym(loaded, "gemm_jit");
    else
        warn_once(dlerror());
}

// Of all that may make a call fail again, which is not where its matrices lie.
static uint64_t kind_of(const gemm_jit_args *args) {
    const int64_t parts[] = {args->m,
                             args->n,
                             args->k,
                             args->batch,
                             args->a.dtype,
                             args->b.dtype,
                             args->c.dtype,
                             args->d.dtype,
                             args->a.transposed,
                             args->b.transposed,
                             args->math,
                             args->a.ld,
                             args->b.ld,
                             (int64_t)args->workspace_size};
    return gj_hash_traits(parts, sizeof parts / sizeof *parts);
}

// The library remembers what it declines, but would try each of these again, for milliseconds.
static gemm_jit_status multiply(const gemm_jit_args *args, const char **reason) {
    static _Atomic uint64_t failures[REMEMBERED_FAILURES];
    uint64_t kind = library.always ? kind_of(args) : 0;
    *reason = "gemm-jit has failed at it";
    if (library.always && atomic_load_explicit(&failures[kind % REMEMBERED_FAILURES], memory_order_relaxed) == kind)
        return GEMM_JIT_UNSUPPORTED;
    gemm_jit_status status = library.multiply(NULL, args);
    if (!status || status == GEMM_JIT_DECLINED) {
        *reason = status ? "it was declined" : NULL;
    } else if (status == GEMM_JIT_INVALID_ARGUMENT || status == GEMM_JIT_DEVICE_ERROR) {
        *reason = status == GEMM_JIT_DEVICE_ERROR ? "the device has failed" : "gemm-jit finds its arguments invalid";
    } else {
        atomic_store_explicit(&failures[kind % REMEMBERED_FAILURES], kind, memory_order_relaxed);
        if (status != GEMM_JIT_UNSUPPORTED)
            warn_once(library.last_error());
    }
    return status;
}

static void report(const char *function, const char *reason, const gemm_jit_args *args, gemm_jit_status status) {
    char problem[1024] = "";
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    if (args && !library.describe(args, problem, sizeof problem, NULL) && (!status || status == GEMM_JIT_DECLINED) &&
        !library.query(NULL, args, &info) && status && info.declined)
        reason = info.declined;
    gj_report_call(function, problem, reason, info.gain);
}

int gj_offer(const char *function, const char *reason, gemm_jit_args *args) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!reason && (pthread_once(&once, load_library) || !library.multiply))
        reason = "gemm-jit cannot be loaded";
    if (reason) {
        if (gj_is_reporting)
            report(function, reason, NULL, GEMM_JIT_UNSUPPORTED);
        return GJ_FORWARD;
    }
    args->only_if_faster = !library.always;
    args->fixed_choice |= library.is_reproducible;
    if (gj_is_reporting || args->fixed_choice)
        args->calls_to_skip = NULL;
    if (library.forbids_tf32 && args->math == GEMM_JIT_MATH_TF32)
        args->math = GEMM_JIT_MATH_DEFAULT;
    gemm_jit_status status = multiply(args, &reason);
    if (gj_is_reporting)
        report(function, reason, args, status);
    if (status == GEMM_JIT_DEVICE_ERROR) // a kernel may have run, and cuBLAS would then add to C a second time
        return NV_CUBLAS_STATUS_EXECUTION_FAILED;
    return status ? GJ_FORWARD : NV_CUBLAS_STATUS_SUCCESS;
}
