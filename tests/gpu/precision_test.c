// What the hardware makes of f32 in each math mode. tests/gpu/cases.c has the random products.
#include "core/util/integers.h"
#include "tests/gpu/rig.h"
#include "tests/support/f32_cases.h"

// The first has f32 on every GPU.
static const char *const LOOPS[] = {"tiled", "skinny", "hopper"};

static gemm_jit_status multiply(gpu_rig *rig, test_product host, gpu_product **product) {
    GJ_TRY(rig_upload(rig, host, product));
    GJ_TRY(gemm_jit(rig->context, &(*product)->args));
    return rig_copy(rig, host.buffer[TEST_D].bytes, (*product)->d_buffer, host.buffer[TEST_D].size);
}

static gemm_jit_status copy_by_identity(gpu_rig *rig, gemm_jit_math math, int kept) {
    gpu_product *product;
    GJ_TRY(multiply(rig, f32_copy_create(math, kept), &product));
    return f32_copy_check(&product->host, kept);
}

TEST(f32_keeps_all_24_bits_unless_tf32_is_asked_for) {
    gpu_rig rig;
    assert_ok(rig_open(&rig, gpu_options(NULL)));
    for (int kept = TEST_A; kept <= TEST_B; kept++) {
        assert_ok(copy_by_identity(&rig, GEMM_JIT_MATH_DEFAULT, kept));
        if (gpu_is_nvidia())
            assert_fails(copy_by_identity(&rig, GEMM_JIT_MATH_TF32, kept), GEMM_JIT_TEMPLATE_ERROR, "bits were lost");
        else // which has no TF32, and multiplies in f32
            assert_ok(copy_by_identity(&rig, GEMM_JIT_MATH_TF32, kept));
    }
    rig_close(&rig);
}

static gemm_jit_status check_roundings(gpu_rig *rig) {
    bool ties_to_even = strncmp(gpu_machine()->target, "sm_8", 4) != 0;
    for (int kept = TEST_A; kept <= TEST_B; kept++) {
        gpu_product *product;
        GJ_TRY(multiply(rig, tf32_roundings_create(kept), &product));
        GJ_TRY(tf32_roundings_check(&product->host, kept, ties_to_even));
    }
    return GEMM_JIT_OK;
}

TEST(tf32_rounds_both_inputs_to_nearest) {
    if (!gpu_is_nvidia())
        skip();
    gpu_check_variants(LOOPS, GJ_COUNT(LOOPS), check_roundings);
}

static gemm_jit_status check_extremes(gpu_rig *rig) {
    gpu_product *product;
    GJ_TRY(multiply(rig, f32_extremes_create(GEMM_JIT_MATH_3XTF32), &product));
    return f32_extremes_check(&product->host);
}

static gemm_jit_status check_3xf16(gpu_rig *rig) {
    gpu_product *product;
    GJ_TRY(multiply(rig, f32_extremes_create(GEMM_JIT_MATH_3XF16), &product));
    GJ_TRY(f32_extremes_check(&product->host));
    GJ_TRY(multiply(rig, f32_ranges_create(), &product));
    return f32_ranges_check(&product->host);
}

TEST(three_products_of_f16_serve_values_of_any_size_and_range) {
    gpu_check_variants(LOOPS, gpu_is_nvidia() ? GJ_COUNT(LOOPS) : 1, check_3xf16);
}

TEST(split_inputs_keep_infinities_nans_and_the_largest_values) {
    gpu_check_variants(LOOPS, gpu_is_nvidia() ? GJ_COUNT(LOOPS) : 1, check_extremes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f32_keeps_all_24_bits_unless_tf32_is_asked_for),
        cmocka_unit_test(tf32_rounds_both_inputs_to_nearest),
        cmocka_unit_test(three_products_of_f16_serve_values_of_any_size_and_range),
        cmocka_unit_test(split_inputs_keep_infinities_nans_and_the_largest_values),
    };
    return GPU_RUN_TESTS(tests);
}
