// MXFP8, MXFP4 and NVFP4 on the cpu back end, and what is refused of them.
#include "tests/support/generate.h"
#include "tests/support/host.h"
#include "tests/support/microscaled.h"

static gemm_jit_status multiply(void *context, microscaled_product *product) {
    gemm_jit_args args = microscaled_args(product, product->memory);
    return gemm_jit(context, &args);
}

TEST(every_kind_is_right) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    for (size_t i = 0; i < microscaled_spec_count; i++)
        assert_ok(microscaled_check_random(microscaled_specs[i], multiply, context));
    gemm_jit_context_destroy(context);
}

// tests/python/microscaled_test.py has every code, and the other formats.
TEST(conversion_reaches_the_ends_of_e8m0) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    assert_ok(microscaled_check_conversion((microscaled_format){GEMM_JIT_E5M2, GEMM_JIT_E8M0}, multiply, context));
    gemm_jit_context_destroy(context);
}

TEST(one_stand_in_serves_any_number_of_blocks) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_BACKGROUND);
    microscaled_spec spec = {"nvfp4", GEMM_JIT_E2M1, GEMM_JIT_E2M1, GEMM_JIT_E4M3, .m = 3, .n = 5};
    for (spec.k = 64; spec.k > 0; spec.k -= 16, spec.n++)
        assert_ok(microscaled_check_random(spec, multiply, context));
    assert_int_equal(host_stats(context).stand_ins, 4);
    gemm_jit_context_destroy(context);
}

TEST(with_no_k_nothing_is_read) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    microscaled_spec spec = {"empty", GEMM_JIT_E2M1, GEMM_JIT_E2M1, GEMM_JIT_E8M0, 3, 5, 0, .has_bias = true};
    assert_ok(microscaled_check_random(spec, multiply, context));
    gemm_jit_context_destroy(context);
}

#define assert_refused(change, status, words)                                                                          \
    do {                                                                                                               \
        gemm_jit_args args = microscaled_args(&product, product.memory);                                               \
        change;                                                                                                        \
        assert_fails(gemm_jit(context, &args), GEMM_JIT_##status, words);                                              \
    } while (0)

TEST(bad_arguments_are_named) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    microscaled_product product =
        microscaled_create((microscaled_spec){"mxfp4", GEMM_JIT_E2M1, GEMM_JIT_E2M1, GEMM_JIT_E8M0, 4, 8, .k = 64});
    const gemm_jit_microscales none = {0};
    assert_refused(args.k = 48, INVALID_ARGUMENT, "k is 48: MX needs a multiple of 32");
    assert_refused(args.a.ld = 65, INVALID_ARGUMENT, "a.ld is 65");
    assert_refused(args.b.ld = 32, INVALID_ARGUMENT, "b.ld is 32, less than the 64");
    assert_refused(args.b.transposed = 0, UNSUPPORTED, "two steps of k to a byte");
    assert_refused(args.a_microscales = none, INVALID_ARGUMENT, "a_microscales is unset");
    assert_refused(args.a_microscales = args.b_microscales = none, INVALID_ARGUMENT, "e2m1 needs microscales");
    assert_refused(args.a.dtype = GEMM_JIT_BF16, INVALID_ARGUMENT, "a_microscales is set, but a is bf16");
    assert_refused(args.a.dtype = GEMM_JIT_E4M3, UNSUPPORTED, "mx has no kernel for a=e4m3, b=e2m1");
    assert_refused(args.b_microscales.dtype = GEMM_JIT_F32, INVALID_ARGUMENT, "b_microscales.dtype is 2");
    assert_refused(args.b_microscales.dtype = GEMM_JIT_E4M3, UNSUPPORTED, "MX and NVFP4 do not mix");
    assert_refused(args.b_microscales.reserved = 1, INVALID_ARGUMENT, "b_microscales.reserved");
    assert_refused(args.b_microscales.ld = 1, INVALID_ARGUMENT, "b_microscales.ld is 1");
    assert_refused(args.b_microscales.data = NULL, INVALID_ARGUMENT, "b_microscales.data is NULL");
    assert_refused(args.a_microscales.data = args.d.data, INVALID_ARGUMENT, "shares elements with a_microscales");
    assert_refused(args.d.dtype = GEMM_JIT_E2M1, UNSUPPORTED, "d=e2m1");
    microscaled_destroy(&product);
    gemm_jit_context_destroy(context);
}

TEST(a_device_group_refuses_them) {
    gemm_jit_options own = host_options(GEMM_JIT_MODE_PREDICT);
    gemm_jit_device_group_options options = GEMM_JIT_DEVICE_GROUP_OPTIONS_INIT;
    gemm_jit_device_group *group;
    options.options = &own;
    assert_ok(gemm_jit_device_group_create(&options, &group));
    microscaled_product product = microscaled_create(microscaled_specs[0]);
    gemm_jit_args args = microscaled_args(&product, product.memory);
    assert_fails(gemm_jit_device_group_multiply(group, &args), GEMM_JIT_UNSUPPORTED, "no microscaled inputs");
    microscaled_destroy(&product);
    gemm_jit_device_group_destroy(group);
}

static gemm_jit_status rank(const char *text) {
    gj_problem problem;
    gj_ranking ranking;
    GJ_TRY(problem_parse(text, &problem));
    GJ_TRY(generate_ranking("sm_80", &problem, false, &ranking));
    free(ranking.items);
    return GEMM_JIT_OK;
}

TEST(what_has_no_kernel_is_refused_by_name) {
    assert_fails(rank("8x8x32 --microscaling mx"), GEMM_JIT_UNSUPPORTED, "a=bf16, b=bf16");
    assert_fails(rank("8x8x32 --a e4m3 --microscaling nvfp4"), GEMM_JIT_UNSUPPORTED, "among e2m1");
    assert_fails(rank("8x8x32 --a e8m0"), GEMM_JIT_UNSUPPORTED, "a=e8m0");
    assert_fails(rank("8x8x32 --a e4m3 --microscaling mx --scaling row"), GEMM_JIT_INVALID_ARGUMENT, "cannot be 'row'");
    assert_fails(rank("8x8x32 --b e4m3 --microscaling mx --rank 8"), GEMM_JIT_UNSUPPORTED, "no LoRA");
    assert_fails(rank("8x8x32 --b e2m1 --microscaling mx --groups 4 --route dispatch --top-k 2"), GEMM_JIT_UNSUPPORTED,
                 "routing");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_is_right),
        cmocka_unit_test(conversion_reaches_the_ends_of_e8m0),
        cmocka_unit_test(one_stand_in_serves_any_number_of_blocks),
        cmocka_unit_test(with_no_k_nothing_is_read),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(a_device_group_refuses_them),
        cmocka_unit_test(what_has_no_kernel_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, sandbox_enter, sandbox_leave);
}
