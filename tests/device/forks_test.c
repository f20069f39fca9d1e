// Forks while another thread is inside the dynamic loader on the library's behalf.
#include <limits.h>
#include <stdatomic.h>
#include <unistd.h>

#include "codegen/compiler.h"
#include "core/util/libraries.h"
#include "core/util/system.h"
#include "device/device.h"
#include "tests/support/child.h"
#include "tests/support/sandbox.h"

enum {
    FORKS = 100,
    HANG_SECONDS = 60
};

static gj_binary kernel;
static atomic_bool stop;

static gemm_jit_status load_and_unload_kernel(void) {
    void *module;
    GJ_TRY(gj_cpu_backend.load(kernel.code, kernel.size, &module));
    gj_cpu_backend.unload(module);
    return GEMM_JIT_OK;
}

static void *keep_loading(void *status) {
    while (!stop && !(*(gemm_jit_status *)status = load_and_unload_kernel()))
        continue;
    return NULL;
}

static void *keep_listing(void *unused) {
    (void)unused;
    char path[PATH_MAX];
    while (!stop)
        gj_name_loaded_object(0, path, sizeof path);
    return NULL;
}

static void load_in_child(int unused) {
    (void)unused;
    alarm(HANG_SECONDS);
    assert_ok(load_and_unload_kernel());
}

static void fork_beside(void *(*work)(void *status)) {
    child_needs_fork_safe_malloc();
    assert_ok(gj_compile(&(gj_rendered){.source = "void kernel(void) {}", .compiler = "cc"}, NULL, &kernel));
    gemm_jit_status status = GEMM_JIT_OK;
    pthread_t thread;
    stop = false;
    assert_true(gj_start_thread(&thread, work, &status));
    int succeeded = 0;
    while (succeeded < FORKS && child_succeeded(child_start(load_in_child, 0)))
        succeeded++;
    stop = true;
    pthread_join(thread, NULL);
    free(kernel.code);
    assert_int_equal(status, GEMM_JIT_OK);
    assert_int_equal(succeeded, FORKS);
}

TEST(a_child_can_load_libraries_whenever_kernels_were_being_loaded_or_unloaded) {
    fork_beside(keep_loading);
}

TEST(a_child_can_load_libraries_whenever_a_rival_was_being_sought) {
    fork_beside(keep_listing);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_child_can_load_libraries_whenever_kernels_were_being_loaded_or_unloaded),
        SANDBOXED(a_child_can_load_libraries_whenever_a_rival_was_being_sought),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
