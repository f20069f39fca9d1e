// Microscaled products in the simulator.
#include "tests/sim/simulator.h"
#include "tests/support/microscaled.h"

static sim_run widening(size_t turn) {
    static const char *const targets[][2] = {{"sm_90a", "hopper"}, {"sm_80", "tiled"}, {"gfx942", "tiled"}};
    const char *const *own = targets[turn % GJ_COUNT(targets)];
    return (sim_run){own[0], own[1], 4, 2, turn + 1};
}

static sim_run native(size_t turn) {
    return (sim_run){turn % 2 ? "sm_120a" : "sm_100a", turn % 2 ? "tma-sync" : "tcgen05", 4, 2, turn + 1};
}

static gemm_jit_status simulate(void *run, microscaled_product *product) {
    gemm_jit_args args = microscaled_args(product, product->memory);
    return sim_multiply(&args, run);
}

// Each kind and each format takes the next target.
static void assert_all_right(sim_run (*run_of)(size_t turn)) {
    for (size_t i = 0; i < microscaled_spec_count; i++) {
        sim_run run = run_of(i);
        assert_ok(microscaled_check_random(microscaled_specs[i], simulate, &run));
    }
    for (size_t i = 0; i < MICROSCALED_FORMATS; i++) {
        sim_run decoding = run_of(i), converting = run_of(i + 1);
        assert_ok(microscaled_check_codes(microscaled_formats[i], simulate, &decoding));
        assert_ok(microscaled_check_conversion(microscaled_formats[i], simulate, &converting));
    }
}

TEST(every_kind_code_and_conversion_is_right_when_widened) {
    assert_all_right(widening);
}

TEST(and_on_blackwells_tensor_cores) {
    assert_all_right(native);
}

TEST(widening_needs_the_channels_scale_for_the_ends_of_e8m0) {
    sim_run run = widening(1);
    run.find = "scale = b_range_scale(", run.replace = "scale = 1 + 0 * b_range_scale(";
    assert_fails(microscaled_check_codes(microscaled_formats[2], simulate, &run), GEMM_JIT_TEMPLATE_ERROR, ", not ");
}

TEST(the_tuners_checks_pass_with_a_program_and_with_gating) {
    assert_ok(sim_verify("9x40x96 --b e2m1 --microscaling nvfp4 --scaling dynamic "
                         "--epilogue 'r: bf16[m,n]; s: f32; d = acc + r; s = row_sum(acc)'",
                         &(sim_run){"gfx90a", "skinny", 4, 2, 1}));
    assert_ok(
        sim_verify("9x48x64 --a e4m3 --microscaling mx --gating halves", &(sim_run){"sm_90a", "hopper", 4, 2, 1}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_code_and_conversion_is_right_when_widened),
        cmocka_unit_test(and_on_blackwells_tensor_cores),
        cmocka_unit_test(widening_needs_the_channels_scale_for_the_ends_of_e8m0),
        cmocka_unit_test(the_tuners_checks_pass_with_a_program_and_with_gating),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
