// Where kernels come from: the three modes, tables, warm-up and retuning, and what a context says about them.
#include "core/util/text.h"
#include "runtime/context.h"
#include "tests/support/host.h"

enum {
    LISTING_SIZE = 512
};

static test_spec with_rows(int64_t m) {
    return spec_plain(m, 48, 64, GEMM_JIT_F32);
}

static void list_miss(void *user, const char *problem, int64_t count) {
    gj_append(user, LISTING_SIZE, "%d of %s\n", (int)count, problem);
}

static void assert_misses(gemm_jit_context *context, const char *expected) {
    char listing[LISTING_SIZE] = "";
    assert_ok(gemm_jit_list_misses(context, list_miss, listing));
    assert_string_equal(listing, expected);
}

TEST(a_winner_is_tuned_once_and_then_served_from_memory_and_the_database) {
    gemm_jit_kernel_info tuned = GEMM_JIT_KERNEL_INFO_INIT, stored = GEMM_JIT_KERNEL_INFO_INIT;
    gemm_jit_context *first = host_open(GEMM_JIT_MODE_TUNE);
    assert_ok(host_multiply(first, with_rows(16), &tuned));
    assert_int_equal(tuned.origin, GEMM_JIT_ORIGIN_TUNED);
    assert_true(tuned.microseconds > 0);
    assert_true(tuned.provisional); // the budget is short
    uint64_t compiles = host_stats(first).compiles;
    assert_int_not_equal(compiles, 0);

    host_run(first, with_rows(16));
    host_run(first, with_rows(9)); // in the same range of m
    gemm_jit_stats stats = host_stats(first);
    assert_int_equal(stats.tunings, 1);
    assert_int_equal(stats.cache_hits, 2);
    assert_int_equal(stats.compiles, compiles);

    // A warm start needs no compiler.
    setenv("GEMM_JIT_CC", "no-such-compiler", 1);
    gemm_jit_context *second = host_open(GEMM_JIT_MODE_TUNE);
    assert_ok(host_multiply(second, with_rows(12), &stored));
    assert_int_equal(stored.origin, GEMM_JIT_ORIGIN_DATABASE);
    assert_string_equal(stored.variant, tuned.variant);
    assert_int_equal(host_stats(second).database_hits, 1);
    assert_misses(second, "");
    gemm_jit_context_destroy(second);
    gemm_jit_context_destroy(first);
}

TEST(predict_stores_no_winner_and_counts_misses) {
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_PREDICT, with_rows(4)), GEMM_JIT_ORIGIN_PREDICTED);
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    host_run(context, with_rows(8));
    host_run(context, with_rows(4));
    host_run(context, with_rows(4));
    assert_int_equal(host_stats(context).misses, 2);
    assert_int_equal(host_stats(context).tunings, 0);
    assert_misses(context, "2 of 4x48x64 --a f32 --b f32 --d f32 --layout nt\n"
                           "1 of 8x48x64 --a f32 --b f32 --d f32 --layout nt\n");
    gemm_jit_context_destroy(context);
    assert_int_equal(host_sql("SELECT count(*) FROM winners"), 0);
}

TEST(frozen_never_compiles) {
    host_run_afresh(GEMM_JIT_MODE_TUNE, with_rows(16));
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_FROZEN);
    assert_int_equal(host_run(context, with_rows(16)), GEMM_JIT_ORIGIN_DATABASE);
    assert_int_equal(host_run(context, with_rows(1)), GEMM_JIT_ORIGIN_NEAREST);
    assert_int_equal(host_run(context, with_rows(1500)), GEMM_JIT_ORIGIN_NEAREST);
    assert_fails(host_multiply(context, spec_plain(16, 48, 128, GEMM_JIT_F32), NULL), GEMM_JIT_NOT_TUNED, "16x48x128");
    assert_int_equal(host_stats(context).compiles, 0);
    assert_int_equal(host_stats(context).misses, 3);
    gemm_jit_context_destroy(context);
    assert_int_equal(host_sql("SELECT count(*) FROM misses"), 3);
}

TEST(a_context_predicts_once_its_total_budget_is_spent) {
    gemm_jit_options options = host_options(GEMM_JIT_MODE_TUNE);
    options.total_budget = 1e-6;
    gemm_jit_context *context = host_open_with(options);
    assert_int_equal(host_run(context, with_rows(16)), GEMM_JIT_ORIGIN_TUNED);
    assert_int_equal(host_run(context, with_rows(8)), GEMM_JIT_ORIGIN_PREDICTED);
    gemm_jit_context_destroy(context);
}

TEST(a_forced_variant_is_completed_and_not_stored) {
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    gemm_jit_options options = host_options(GEMM_JIT_MODE_TUNE);
    options.variant = "cpu,micro=4x2";
    gemm_jit_context *context = host_open_with(options);
    assert_ok(host_multiply(context, with_rows(16), &info));
    assert_int_equal(info.origin, GEMM_JIT_ORIGIN_FORCED);
    assert_contains(info.variant, "micro=4x2");
    assert_contains(info.variant, "tile=");
    gemm_jit_context_destroy(context);
    assert_int_equal(host_sql("SELECT count(*) FROM winners"), 0);
}

TEST(a_comment_leaves_a_winner_in_use_with_no_compiler) {
    host_run_afresh(GEMM_JIT_MODE_TUNE, with_rows(16));
    sandbox_edit_template("loops/cpu.c", "", "// moves every line\n");
    setenv("GEMM_JIT_CC", "no-such-compiler", 1);
    for (gemm_jit_mode mode = GEMM_JIT_MODE_TUNE; mode <= GEMM_JIT_MODE_FROZEN; mode++)
        assert_int_equal(host_run_afresh(mode, with_rows(12)), GEMM_JIT_ORIGIN_DATABASE);
}

TEST(a_table_serves_under_other_templates_and_is_never_written) {
    host_run_afresh(GEMM_JIT_MODE_TUNE, with_rows(16));
    test_path table = sandbox_path("a table?.db");
    assert_int_equal(rename(sandbox_path(HOST_DATABASE).text, table.text), 0);
    gj_hash before = sandbox_fingerprint("a table?.db");
    sandbox_edit_template("loops/cpu.c", "", "// a later release\n");
    setenv("GEMM_JIT_TABLES", table.text, 1);
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_FROZEN, with_rows(16)), GEMM_JIT_ORIGIN_TABLE);
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_FROZEN, with_rows(40)), GEMM_JIT_ORIGIN_NEAREST);
    assert_string_equal(sandbox_fingerprint("a table?.db").text, before.text);
}

TEST(a_table_that_cannot_be_used_fails_the_context) {
    const test_path tables[] = {sandbox_path("absent.db"), sandbox_write("empty.db", ""),
                                sandbox_write("text.db", "This is some other kind of file.\n")};
    for (size_t i = 0; i < GJ_COUNT(tables); i++) {
        gemm_jit_context *context;
        gemm_jit_options options = host_options(GEMM_JIT_MODE_FROZEN);
        options.tables = tables[i].text;
        assert_fails(gemm_jit_context_create(&options, &context), GEMM_JIT_DATABASE_ERROR, tables[i].text);
    }
}

// A is stored transposed, so its alignment changes with m.
TEST(after_a_warm_up_every_m_is_a_hit) {
    enum {
        MOST_ROWS = 20
    };
    gemm_jit_args args = GEMM_JIT_ARGS_INIT;
    args.n = 48;
    args.k = 64;
    args.a = args.b = (gemm_jit_matrix){.dtype = GEMM_JIT_F32, .transposed = 1};
    args.d.dtype = GEMM_JIT_F32;
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    assert_fails(gemm_jit_warm_up(context, &args, 5, 4), GEMM_JIT_INVALID_ARGUMENT, "m_low is 5");
    assert_ok(gemm_jit_warm_up(context, &args, 1, MOST_ROWS));
    for (int m = 1; m <= MOST_ROWS; m++) {
        test_spec spec = with_rows(m);
        spec.matrix[TEST_A].transposed = true;
        host_run(context, spec);
    }
    assert_int_equal(host_stats(context).cache_hits, MOST_ROWS);
    gemm_jit_context_destroy(context);
}

TEST(a_workspace_of_the_bound_runs_the_same_winner) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_TUNE);
    test_product product = product_create(with_rows(16));
    size_t size = SIZE_MAX;
    assert_ok(gemm_jit_workspace_bound(context, &product.args, 9, 16, &size));
    product.args.workspace = memset(test_allocate(size), 0xFF, size);
    product.args.workspace_size = size;
    assert_ok(gemm_jit(context, &product.args));
    assert_ok(product_check(&product));
    assert_int_equal(host_stats(context).tunings, 1);
    free(product.args.workspace);
    product_destroy(&product);
    gemm_jit_context_destroy(context);
}

TEST(retuning_replaces_a_prediction) {
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    test_product product = product_create(with_rows(16));
    assert_fails(gemm_jit_query(context, &product.args, &info), GEMM_JIT_NOT_TUNED, "16x48x64");
    assert_int_equal(host_run(context, product.spec), GEMM_JIT_ORIGIN_PREDICTED);
    assert_ok(gemm_jit_retune(context, &product.args));
    assert_ok(gemm_jit_retune(context, &product.args));
    assert_true(product_d_is_untouched(&product));
    assert_int_equal(host_run(context, product.spec), GEMM_JIT_ORIGIN_TUNED);
    assert_int_equal(host_stats(context).tunings, 2);
    assert_int_equal(host_sql("SELECT count(*) FROM winners"), 1);
    product_destroy(&product);
    gemm_jit_context_destroy(context);
}

static gemm_jit_status refuse_memory(gj_device *device, size_t bytes, void *stream, void **memory) {
    (void)device;
    (void)stream;
    *memory = NULL;
    return GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY, "there is no room for %zu bytes", bytes);
}

TEST(with_no_memory_to_tune_in_the_call_still_succeeds) {
    gj_backend starved = gj_cpu_backend;
    starved.allocate = refuse_memory;
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_TUNE);
    context->device->backend = &starved;
    host_log_clear();
    assert_int_equal(host_run(context, with_rows(16)), GEMM_JIT_ORIGIN_PREDICTED);
    assert_contains(logged.text, "no room");
    gemm_jit_context_destroy(context);
}

TEST(with_little_memory_a_slice_is_tuned) {
    gj_backend starved = gj_cpu_backend;
    starved.allocate = host_refuse_a_megabyte;
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_TUNE);
    context->device->backend = &starved;
    assert_int_equal(host_run(context, spec_plain(4, 1024, 1024, GEMM_JIT_F32)), GEMM_JIT_ORIGIN_TUNED);
    gemm_jit_context_destroy(context);
}

TEST(a_context_keeps_its_kernel_when_another_stores_a_winner) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    test_product product = product_create(with_rows(16));
    assert_int_equal(host_run(context, product.spec), GEMM_JIT_ORIGIN_PREDICTED);
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_TUNE, product.spec), GEMM_JIT_ORIGIN_TUNED);
    assert_ok(gemm_jit_warm_up(context, &product.args, 9, 16));
    assert_int_equal(host_run(context, product.spec), GEMM_JIT_ORIGIN_PREDICTED);
    product_destroy(&product);
    gemm_jit_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_winner_is_tuned_once_and_then_served_from_memory_and_the_database),
        SANDBOXED(predict_stores_no_winner_and_counts_misses),
        SANDBOXED(frozen_never_compiles),
        SANDBOXED(a_context_predicts_once_its_total_budget_is_spent),
        SANDBOXED(a_forced_variant_is_completed_and_not_stored),
        SANDBOXED(a_comment_leaves_a_winner_in_use_with_no_compiler),
        SANDBOXED(a_table_serves_under_other_templates_and_is_never_written),
        SANDBOXED(a_table_that_cannot_be_used_fails_the_context),
        SANDBOXED(after_a_warm_up_every_m_is_a_hit),
        SANDBOXED(a_workspace_of_the_bound_runs_the_same_winner),
        SANDBOXED(retuning_replaces_a_prediction),
        SANDBOXED(with_no_memory_to_tune_in_the_call_still_succeeds),
        SANDBOXED(with_little_memory_a_slice_is_tuned),
        SANDBOXED(a_context_keeps_its_kernel_when_another_stores_a_winner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
