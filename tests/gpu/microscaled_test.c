// MXFP8, MXFP4 and NVFP4 in the kernel that this GPU is given, and widened for each main loop that it has.
#include "tests/gpu/rig.h"
#include "tests/support/microscaled.h"

static gemm_jit_status multiply_on_rig(void *user, microscaled_product *product) {
    gpu_rig *rig = user;
    char *memory;
    GJ_TRY(rig_allocate(rig, (size_t)product->bytes, &memory));
    GJ_TRY(rig_copy(rig, memory, product->memory, (size_t)product->bytes));
    gemm_jit_args args = microscaled_args(product, memory);
    args.stream = rig->stream;
    GJ_TRY(gemm_jit(rig->context, &args));
    return rig_copy(rig, product->memory, memory, (size_t)product->bytes);
}

static gemm_jit_status check_kinds(gpu_rig *rig) {
    for (size_t i = 0; i < microscaled_spec_count; i++)
        GJ_TRY(microscaled_check_random(microscaled_specs[i], multiply_on_rig, rig));
    return GEMM_JIT_OK;
}

TEST(every_kind_is_right_in_each_main_loop) {
    static const char *const loops[] = {"hopper", "tiled", "skinny"};
    gpu_check_variants(loops, GJ_COUNT(loops), check_kinds);
}

TEST(every_code_decodes_and_conversion_follows_the_rule) {
    gpu_rig rig;
    assert_ok(rig_open(&rig, gpu_options(NULL)));
    for (int i = 0; i < MICROSCALED_FORMATS; i++) {
        assert_ok(microscaled_check_codes(microscaled_formats[i], multiply_on_rig, &rig));
        assert_ok(microscaled_check_conversion(microscaled_formats[i], multiply_on_rig, &rig));
    }
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_is_right_in_each_main_loop),
        cmocka_unit_test(every_code_decodes_and_conversion_follows_the_rule),
    };
    return GPU_RUN_TESTS(tests);
}
