// A problem's way from a stand-in to a tuned kernel, and what keeps it where it is.
#include <sqlite3.h>
#include <sys/stat.h>

#include "core/util/system.h"
#include "runtime/stand_in.h"
#include "tests/support/calling.h"
#include "tests/support/formats.h"
#include "tests/support/fusion_kinds.h"

enum {
    KERNEL_AND_CHECKER = 2
};

static gemm_jit_context *open_default(void) {
    host_log_clear();
    return host_open(GEMM_JIT_MODE_DEFAULT);
}

// With so long a budget that no problem here repays a search.
static gemm_jit_context *open_without_searches(void) {
    gemm_jit_options options = host_options(GEMM_JIT_MODE_DEFAULT);
    options.budget = options.total_budget = 1e6;
    host_log_clear();
    return host_open_with(options);
}

TEST(a_problem_that_is_called_often_rises_through_the_tiers_and_is_stored) {
    gemm_jit_context *context = open_default();
    test_product product = product_create(calling_spec());
    assert_ok(calling_check(context, &product));
    gemm_jit_kernel_info info = calling_query(context, &product);
    assert_int_equal(info.tier, GEMM_JIT_TIER_STAND_IN);
    assert_int_equal(info.origin, GEMM_JIT_ORIGIN_STAND_IN);
    assert_false(info.is_settled);
    assert_int_equal(host_stats(context).stand_ins, 1);

    assert_ok(calling_until_settled(context, &product));
    assert_int_equal(calling_query(context, &product).origin, GEMM_JIT_ORIGIN_TUNED);
    gemm_jit_stats stats = host_stats(context);
    assert_true(stats.stand_ins == 0 && stats.predicted == 0 && stats.tuned == 1 && stats.tunings == 1);
    assert_int_equal(host_sql("SELECT count(*) FROM winners WHERE microseconds > 0"), 1);
    gemm_jit_context_destroy(context);
    const char *predicted = strstr(logged.text, "(predicted)");
    assert_true(strstr(logged.text, "(stand-in)") < predicted && strstr(predicted, "(tuned)"));
    assert_int_equal(logged.warnings, 0);

    context = open_default();
    assert_int_equal(host_run(context, product.spec), GEMM_JIT_ORIGIN_DATABASE);
    test_spec other_rows = product.spec;
    other_rows.m = 1000;
    assert_int_equal(host_run(context, other_rows), GEMM_JIT_ORIGIN_STAND_IN);
    assert_int_equal(host_stats(context).compiles, 0);
    gemm_jit_context_destroy(context);
    product_destroy(&product);
}

TEST(a_problem_that_does_not_repay_a_search_stays_predicted_as_a_miss) {
    gemm_jit_context *context = open_without_searches();
    test_product product = product_create(calling_spec());
    assert_ok(calling_until_tier(context, &product, GEMM_JIT_TIER_PREDICTED));
    assert_ok(calling_for_a_while(context, &product));
    assert_int_equal(calling_query(context, &product).origin, GEMM_JIT_ORIGIN_PREDICTED);
    assert_int_equal(host_stats(context).pending, 0);
    assert_int_equal(host_sql("SELECT count(*) FROM misses"), 1);
    assert_int_equal(host_sql("SELECT count(*) FROM winners"), 0);
    gemm_jit_context_destroy(context);
    product_destroy(&product);
}

static test_spec with_random_sizes(test_spec spec, test_random *random) {
    spec.m = random_between(random, 1, 40);
    spec.n = random_between(random, 1, 40);
    spec.k = random_between(random, 1, 40);
    spec.batch = random_between(random, 1, 2);
    spec_draw_placement(&spec, random, random_between(random, 0, 1));
    return spec;
}

// With the compiler gone, a call that needed it would fail.
TEST(shapes_that_come_once_need_no_compile_and_leave_nothing) {
    gemm_jit_context *context = open_default();
    test_random random = {1};
    host_run(context, calling_spec());
    assert_int_equal(host_stats(context).compiles, KERNEL_AND_CHECKER);
    setenv("GEMM_JIT_CC", "/no/such/compiler", 1);
    for (int i = 0; i < 10000; i++)
        assert_int_equal(host_run(context, with_random_sizes(calling_spec(), &random)), GEMM_JIT_ORIGIN_STAND_IN);
    assert_int_equal(host_stats(context).tunings, 0);
    assert_int_equal(host_sql("SELECT count(*) FROM winners") + host_sql("SELECT count(*) FROM misses") +
                         host_sql("SELECT count(*) FROM measurements"),
                     0);
    assert_int_equal(host_sql("SELECT count(*) FROM binaries"), KERNEL_AND_CHECKER);
    gemm_jit_context_destroy(context);
}

TEST(a_general_stand_in_is_small_on_every_cpu) {
    const gj_template_set templates = {0};
    const gj_problem problem = {.m = 8, .n = 8, .k = 8, .batch = 1};
    assert_int_equal(gj_stand_in_problem(&templates, "x86-64-v3", &problem).m, 385);
    assert_int_equal(gj_stand_in_problem(&templates, "aarch64", &problem).m, 385);
    assert_int_equal(gj_stand_in_problem(&templates, "sm_80", &problem).m, 2049);
    assert_int_equal(gj_stand_in_problem(&templates, "gfx942", &problem).m, 2049);
}

// As the steps of a factorisation are.
TEST(many_shapes_of_about_one_size_get_a_stand_in_for_that_size) {
    gemm_jit_context *context = open_default();
    gemm_jit_kernel_info first = GEMM_JIT_KERNEL_INFO_INIT, latest = GEMM_JIT_KERNEL_INFO_INIT;
    test_product product = product_create(spec_plain(1, 2048, 2048, GEMM_JIT_F32));
    gemm_jit_args args = product.args;
    args.a.ld = args.b.ld = args.d.ld = 2048;
    assert_ok(host_multiply(context, calling_spec(), &first));
    int64_t step = 0;
    do {
        args.n = 513 + step % 1500 / 16 * 16;
        args.k = 513 + step / 1500 * 16 + step % 15;
        step += 1 + (step % 16 == 14);
        assert_ok(gemm_jit(context, &args));
        assert_ok(gemm_jit_query(context, &args, &latest));
    } while (strcmp(latest.variant, first.variant) == 0 && args.k < 2000);
    assert_string_not_equal(latest.variant, first.variant);
    assert_int_equal(latest.tier, GEMM_JIT_TIER_STAND_IN);
    assert_int_equal(host_sql("SELECT count(*) FROM misses"), 0);
    gemm_jit_context_destroy(context);
    product_destroy(&product);
}

TEST(every_format_and_kind_of_fusion_has_a_stand_in) {
    gemm_jit_context *context = open_default();
    for (int i = 0; i < format_count() + fusion_kind_count(); i++) {
        test_random random = {(uint64_t)i + 1};
        test_spec spec = spec_plain(random_between(&random, 1, 70), 96, 256, GEMM_JIT_BF16);
        spec_draw_epilogue(&spec, &random);
        if (i < format_count())
            format_apply(i, &random, &spec);
        else
            fusion_kind_apply(i - format_count(), &random, &spec);
        assert_int_equal(host_run(context, spec), GEMM_JIT_ORIGIN_STAND_IN);
    }
    gemm_jit_context_destroy(context);
}

static void assert_bits_stay(gemm_jit_context *context, test_product *product) {
    test_buffer *d = &product->buffer[TEST_D];
    unsigned char *first = test_allocate(d->size);
    assert_ok(calling_check(context, product));
    memcpy(first, d->bytes, d->size);
    test_product busy = product_create(product->spec);
    assert_ok(calling_until_settled(context, &busy));
    assert_int_equal(calling_query(context, &busy).tier, GEMM_JIT_TIER_TUNED);
    assert_ok(calling_check(context, product));
    assert_memory_equal(first, d->bytes, d->size);
    product_destroy(&busy);
    free(first);
}

TEST(a_batch_invariant_product_has_the_same_bits_at_every_tier) {
    gemm_jit_context *context = open_default();
    test_spec spec = spec_plain(40, 72, 700, GEMM_JIT_F32);
    spec.batch_invariant = true;
    test_product product = product_create(spec);
    assert_bits_stay(context, &product);
    gemm_jit_context_destroy(context);
    product_destroy(&product);
}

TEST(a_fixed_choice_changes_only_in_a_warm_up) {
    gemm_jit_context *context = open_default();
    test_product product = product_create(spec_plain(40, 72, 700, GEMM_JIT_F32));
    product.args.fixed_choice = 1;
    assert_bits_stay(context, &product);
    assert_int_equal(calling_query(context, &product).origin, GEMM_JIT_ORIGIN_PREDICTED);
    assert_ok(gemm_jit_warm_up(context, &product.args, 40, 40));
    assert_int_equal(calling_query(context, &product).origin, GEMM_JIT_ORIGIN_TUNED);
    gemm_jit_context_destroy(context);
    product_destroy(&product);
}

TEST(warming_up_takes_over_from_a_search_that_is_under_way) {
    gemm_jit_options options = host_options(GEMM_JIT_MODE_DEFAULT);
    options.budget = 0.6;
    host_log_clear();
    gemm_jit_context *context = host_open_with(options);
    test_product product = product_create(calling_spec());
    assert_ok(calling_until_logged(context, &product, "tried in"));
    assert_ok(gemm_jit_warm_up(context, &product.args, 96, 96));
    assert_ok(gemm_jit_warm_up(context, &product.args, 96, 96));
    gemm_jit_stats stats = host_stats(context);
    assert_true(stats.tuned == 1 && stats.tunings == 1 && stats.pending == 0);
    assert_ok(calling_check(context, &product));
    assert_int_equal(logged.warnings, 0);
    gemm_jit_context_destroy(context);
    product_destroy(&product);
}

TEST(a_compiler_that_fails_in_the_background_costs_one_warning) {
    gemm_jit_context *context = open_default();
    test_product products[] = {product_create(calling_spec()), product_create(spec_plain(1, 300, 50, GEMM_JIT_F32))};
    assert_ok(calling_check(context, &products[0]));
    test_path compiler = sandbox_write("broken-cc", "#!/bin/sh\necho 'out of luck'\nexit 1\n");
    assert_int_equal(chmod(compiler.text, S_IRWXU), 0);
    setenv("GEMM_JIT_CC", compiler.text, 1);
    assert_ok(
        calling_until_logged(context, &products[0], "96x80x64 --a f32 --b f32 --d f32 --layout nt stays as it is"));
    assert_ok(
        calling_until_logged(context, &products[1], "1x300x50 --a f32 --b f32 --d f32 --layout nt stays as it is"));
    assert_int_equal(logged.warnings, 1);
    assert_contains(logged.text, "out of luck");
    for (size_t i = 0; i < GJ_COUNT(products); i++) {
        assert_ok(calling_check(context, &products[i]));
        product_destroy(&products[i]);
    }
    gemm_jit_context_destroy(context);
}

// Waiting for it would end with a warning, and without the database.
TEST(a_call_goes_past_a_locked_database) {
    gemm_jit_context *context = open_default();
    host_run(context, calling_spec());
    sqlite3 *other;
    assert_int_equal(sqlite3_open(sandbox_path(HOST_DATABASE).text, &other), SQLITE_OK);
    assert_int_equal(sqlite3_exec(other, "BEGIN EXCLUSIVE", NULL, NULL, NULL), SQLITE_OK);
    test_product product = product_create(spec_plain(50, 60, 70, GEMM_JIT_F32));
    assert_ok(calling_check(context, &product));
    sqlite3_close(other);
    assert_ok(calling_until_settled(context, &product));
    assert_int_equal(logged.warnings, 0);
    assert_int_equal(host_sql("SELECT count(*) FROM winners"), 1);
    gemm_jit_context_destroy(context);
    product_destroy(&product);
}

TEST(beyond_the_limit_on_problems_a_stand_in_still_serves) {
    setenv("GEMM_JIT_PROBLEM_LIMIT", "1", 1);
    gemm_jit_context *context = open_default();
    host_run(context, calling_spec());
    test_product product = product_create(spec_plain(5, 6, 7, GEMM_JIT_F32));
    assert_ok(calling_check(context, &product));
    assert_fails(host_multiply(context, spec_plain(5, 6, 7, GEMM_JIT_F16), NULL), GEMM_JIT_OUT_OF_MEMORY,
                 "PROBLEM_LIMIT");
    gemm_jit_context_destroy(context);
    product_destroy(&product);
}

TEST(templates_of_ones_own_keep_tune_as_the_default) {
    sandbox_add_template("notes.lua", "return {}");
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_DEFAULT, calling_spec()), GEMM_JIT_ORIGIN_TUNED);
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_BACKGROUND, spec_plain(5, 6, 7, GEMM_JIT_F32)),
                     GEMM_JIT_ORIGIN_STAND_IN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_problem_that_is_called_often_rises_through_the_tiers_and_is_stored),
        SANDBOXED(a_problem_that_does_not_repay_a_search_stays_predicted_as_a_miss),
        SANDBOXED(shapes_that_come_once_need_no_compile_and_leave_nothing),
        cmocka_unit_test(a_general_stand_in_is_small_on_every_cpu),
        SANDBOXED(many_shapes_of_about_one_size_get_a_stand_in_for_that_size),
        SANDBOXED(every_format_and_kind_of_fusion_has_a_stand_in),
        SANDBOXED(a_batch_invariant_product_has_the_same_bits_at_every_tier),
        SANDBOXED(a_fixed_choice_changes_only_in_a_warm_up),
        SANDBOXED(warming_up_takes_over_from_a_search_that_is_under_way),
        SANDBOXED(a_compiler_that_fails_in_the_background_costs_one_warning),
        SANDBOXED(a_call_goes_past_a_locked_database),
        SANDBOXED(beyond_the_limit_on_problems_a_stand_in_still_serves),
        SANDBOXED(templates_of_ones_own_keep_tune_as_the_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
