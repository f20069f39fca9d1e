// Gated products on the cpu back end, and what their bad arguments are told. runtime/fusion has the random ones.
#include "tests/support/host.h"

static test_spec gated_spec(gemm_jit_dtype dtype) {
    test_spec spec = spec_plain(5, 70, 40, dtype);
    spec.gated = spec.fenced = true;
    return spec;
}

TEST(the_even_column_is_activated_and_multiplies_the_odd_one) {
    const float a = 1, b[] = {2, -3, -5, 7}, bias[] = {1, 1, 0, 0};
    float d[] = {99, 99, 99};
    gemm_jit_args args = GEMM_JIT_ARGS_INIT;
    args.m = args.k = 1;
    args.n = 4;
    args.a = (gemm_jit_matrix){.data = &a, .dtype = GEMM_JIT_F32};
    args.b = (gemm_jit_matrix){.data = b, .dtype = GEMM_JIT_F32};
    args.bias = (gemm_jit_matrix){.data = bias, .dtype = GEMM_JIT_F32};
    args.d = (gemm_jit_matrix){.data = d, .dtype = GEMM_JIT_F32};
    args.activation = "relu";
    args.gating = GEMM_JIT_GATED_PAIRS;
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    assert_ok(gemm_jit(context, &args));
    assert_true(d[0] == -6 && d[1] == 0 && d[2] == 99);
    gemm_jit_context_destroy(context);
}

TEST(a_gated_batch_with_c_has_a_winner_of_its_own) {
    test_spec spec = gated_spec(GEMM_JIT_F16);
    spec.batch = 3;
    spec.beta = -0.5;
    spec.activation = "silu";
    spec.matrix[TEST_C].dtype = GEMM_JIT_F32;
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_TUNE, spec), GEMM_JIT_ORIGIN_TUNED);
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_FROZEN);
    assert_int_equal(host_run(context, spec), GEMM_JIT_ORIGIN_DATABASE);
    spec.gated = false;
    assert_fails(host_multiply(context, spec, NULL), GEMM_JIT_NOT_TUNED, NULL);
    gemm_jit_context_destroy(context);
}

TEST(bad_arguments_are_named) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    test_product product = product_create(gated_spec(GEMM_JIT_F32));
    gemm_jit_args args = product.args;
    args.gating = (gemm_jit_gating)3;
    assert_fails(gemm_jit(context, &args), GEMM_JIT_INVALID_ARGUMENT, "gating is 3");
    args = product.args;
    args.n = 69;
    assert_fails(gemm_jit(context, &args), GEMM_JIT_INVALID_ARGUMENT, "n is 69");
    args = product.args;
    args.d.ld = 34;
    assert_fails(gemm_jit(context, &args), GEMM_JIT_INVALID_ARGUMENT, "d.ld is 34");
    args = product.args;
    args.d.transposed = 1;
    assert_fails(gemm_jit(context, &args), GEMM_JIT_UNSUPPORTED, "D stored by rows");
    args = product.args;
    args.n = 34; // so that a C of n columns fits where D is
    args.beta = 1;
    args.c = args.d;
    assert_fails(gemm_jit(context, &args), GEMM_JIT_INVALID_ARGUMENT, "shares elements with c.data");
    assert_true(product_d_is_untouched(&product));
    product_destroy(&product);

    assert_fails(host_multiply(context, gated_spec(GEMM_JIT_F64), NULL), GEMM_JIT_INVALID_ARGUMENT,
                 "other than i32 and f64");
    gemm_jit_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(the_even_column_is_activated_and_multiplies_the_odd_one),
        SANDBOXED(a_gated_batch_with_c_has_a_winner_of_its_own),
        SANDBOXED(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
