// One context and many threads.
#include <pthread.h>

#include "tests/support/host.h"

enum {
    THREADS = 16
};

typedef struct errand {
    gemm_jit_context *context;
    test_spec spec;
    int calls;
    bool retunes; // before each call
    pthread_t thread;
    gemm_jit_status status;
    char message[GJ_MESSAGE_SIZE];
} errand;

static gemm_jit_status retune(const errand *e) {
    test_product product = product_create(e->spec);
    gemm_jit_status status = gemm_jit_retune(e->context, &product.args);
    product_destroy(&product);
    return status;
}

static void *run_errand(void *user) {
    errand *e = user;
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    for (int call = 0; call < e->calls && !e->status; call++) {
        e->status = e->retunes ? retune(e) : GEMM_JIT_OK;
        if (!e->status)
            e->status = host_multiply(e->context, e->spec, &info);
    }
    snprintf(e->message, sizeof e->message, "%s", gemm_jit_last_error());
    return NULL;
}

static void run_together(errand *errands, int count) {
    for (int i = 0; i < count; i++)
        assert_int_equal(pthread_create(&errands[i].thread, NULL, run_errand, &errands[i]), 0);
    for (int i = 0; i < count; i++)
        assert_int_equal(pthread_join(errands[i].thread, NULL), 0);
}

static void assert_all_succeeded(const errand *errands, int count) {
    for (int i = 0; i < count; i++)
        if (errands[i].status)
            fail_msg("thread %d: %s", i, errands[i].message);
}

TEST(of_sixteen_threads_that_miss_one_problem_one_tunes) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_TUNE);
    errand errands[THREADS];
    for (int i = 0; i < THREADS; i++) {
        errands[i] = (errand){.context = context, .spec = spec_plain(100, 600, 40, GEMM_JIT_F32), .calls = 5};
        errands[i].spec.seed = (uint64_t)i;
    }
    run_together(errands, THREADS);
    assert_all_succeeded(errands, THREADS);
    assert_int_equal(host_stats(context).tunings, 1);
    gemm_jit_context_destroy(context);
}

TEST(threads_share_the_default_context_for_different_problems) {
    setenv("GEMM_JIT_BACKEND", "cpu", 1);
    setenv("GEMM_JIT_MODE", "predict", 1);
    setenv("GEMM_JIT_DB", ":memory:", 1);
    errand errands[THREADS];
    for (int i = 0; i < THREADS; i++)
        errands[i] = (errand){.spec = spec_plain(8, 32, 16 + i / 2, GEMM_JIT_F32), .calls = 20};
    run_together(errands, THREADS);
    assert_all_succeeded(errands, THREADS);
    assert_int_equal(host_stats(NULL).misses, THREADS / 2);
}

// Holds the tuning thread until another thread's call has returned. If that call waited for the tuner, this hangs.
static void run_errand_during_tuning(void *user, gemm_jit_log_level level, const char *message) {
    (void)message;
    errand *e = user;
    if (level == GEMM_JIT_LOG_PROGRESS && e->calls)
        run_together(e, 1);
}

TEST(hits_go_on_while_another_problem_is_tuned) {
    errand hit = {.spec = spec_plain(8, 32, 16, GEMM_JIT_F32)};
    gemm_jit_options options = host_options(GEMM_JIT_MODE_TUNE);
    options.log = run_errand_during_tuning;
    options.log_user = &hit;
    hit.context = host_open_with(options);
    host_run(hit.context, hit.spec);
    hit.calls = 1;
    host_run(hit.context, spec_plain(8, 32, 32, GEMM_JIT_F32));
    assert_all_succeeded(&hit, 1);
    assert_int_not_equal(host_stats(hit.context).cache_hits, 0);
    gemm_jit_context_destroy(hit.context);
}

TEST(the_last_error_belongs_to_its_thread) {
    errand other = {.context = host_open(GEMM_JIT_MODE_FROZEN), .spec = spec_plain(1, 2, 3, GEMM_JIT_F32), .calls = 1};
    assert_fails(gemm_jit(other.context, NULL), GEMM_JIT_INVALID_ARGUMENT, "args is NULL");
    run_together(&other, 1);
    assert_contains(other.message, "1x2x3");
    assert_contains(gemm_jit_last_error(), "args is NULL");
    gemm_jit_context_destroy(other.context);
}

// LoRA needs scratch, which the threads then contend for too.
static void share_four_problems(errand *errands, gemm_jit_context *context) {
    for (int i = 0; i < THREADS; i++) {
        errands[i] = (errand){.context = context, .spec = spec_plain(8, 32, 16 + i % 4, GEMM_JIT_F32), .calls = 200};
        errands[i].spec.lora.rank = 2;
    }
}

TEST(problems_are_tuned_and_retuned_while_others_run_them) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_TUNE);
    errand errands[THREADS];
    share_four_problems(errands, context);
    run_together(errands, THREADS);
    assert_all_succeeded(errands, THREADS);
    assert_int_equal(host_stats(context).tunings, 4);
    for (int i = 0; i < 2; i++) {
        errands[i].retunes = true;
        errands[i].calls = 1;
    }
    run_together(errands, THREADS);
    assert_all_succeeded(errands, THREADS);
    assert_int_equal(host_stats(context).tunings, 4 + 2);
    gemm_jit_context_destroy(context);
}

TEST(threads_reach_a_contexts_limits_together) {
    gemm_jit_options options = host_options(GEMM_JIT_MODE_PREDICT);
    options.module_limit = 1;
    options.problem_limit = 3;
    gemm_jit_context *context = host_open_with(options);
    errand errands[THREADS];
    share_four_problems(errands, context);
    run_together(errands, THREADS);
    int refused = 0;
    for (int i = 0; i < THREADS; i++) {
        refused += errands[i].status != GEMM_JIT_OK;
        if (errands[i].status)
            assert_contains(errands[i].message, "GEMM_JIT_PROBLEM_LIMIT");
    }
    assert_int_equal(refused, THREADS / 4);
    gemm_jit_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(of_sixteen_threads_that_miss_one_problem_one_tunes),
        SANDBOXED(threads_share_the_default_context_for_different_problems),
        SANDBOXED(hits_go_on_while_another_problem_is_tuned),
        SANDBOXED(the_last_error_belongs_to_its_thread),
        SANDBOXED(problems_are_tuned_and_retuned_while_others_run_them),
        SANDBOXED(threads_reach_a_contexts_limits_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
