// Epilogue programs in the simulator: each main loop, way of storing D, reduction of k and layout of sums.
// GEMM_JIT_TEST_ROUNDS draws more programs for each.
#include "tests/support/programs.h"
#include "tests/sim/simulator.h"
#include "tests/support/formats.h"

static const char STAGED[] =
    "hopper,swap=0,tile=128x128x64,schedule=cooperative,cluster=1x1,scheduler=persistent,store=staged,hold=1";
static const char DIRECT[] = "hopper,swap=0,tile=64x64x64,cluster=1x1,scheduler=persistent,store=direct";
static const char SWAPPED[] = "hopper,swap=1,tile=16x64x64,cluster=1x1,scheduler=split-k,split=2,reduce=cluster";
static const char TILED[] = "tiled,tile=32x64x64,scheduler=data-parallel";
static const char SKINNY[] = "skinny,tile=16x16x256,scheduler=split-k,split=2,reduce=last";

static gemm_jit_status simulate(const char *target, const char *variant, test_spec spec, uint64_t seed) {
    test_program *program = program_create(spec, seed, !strstr(variant, "wave"));
    gemm_jit_args args = program_args(program, program->product.args, program->arena.bytes);
    if (variant == STAGED && args.d.dtype != GEMM_JIT_BF16)
        variant = DIRECT;
    gemm_jit_status status = sim_multiply(&args, &(sim_run){target, variant, 4, 2, seed, NULL, NULL});
    if (!status)
        status = program_check(program);
    if (status)
        print_error("seed %d, %s for %s: %s\n", (int)seed, variant, target, gemm_jit_last_error());
    program_destroy(program);
    return status;
}

TEST(random_programs_are_right_in_every_layout_of_sums) {
    static const char *const runs[][2] = {
        {"sm_90a", STAGED},
        {"sm_90a", STAGED},
        {"sm_90a", SWAPPED},
        {"sm_90a", "hopper,swap=0,tile=64x64x64,cluster=2x1,scheduler=stream-k,reduce=last"},
        {"sm_80", TILED},
        {"sm_80", SKINNY},
        {"sm_80", "tiled,tile=32x32x64,scheduler=split-k,split=2,reduce=wave"},
        {"gfx942", TILED},
        {"gfx942", SKINNY},
        {"gfx1100", TILED},
        {"gfx1100", SKINNY},
        {"gfx1201", TILED}};
    static const int widths[] = {136, 138, 136, 136, 139};
    int failed = 0, count = (int)GJ_COUNT(runs);
    for (int i = 0; i < count * test_setting("GEMM_JIT_TEST_ROUNDS", 1); i++) {
        test_spec spec = spec_plain(runs[i % count][1] == STAGED ? 150 : 37, widths[i % 5], 320, GEMM_JIT_BF16);
        spec.alpha = 0.2;
        spec.batch = 1 + (i % 3 == 2);
        spec = i % 7 == 6 ? spec_mirrored(spec) : spec;
        failed += simulate(runs[i % count][0], runs[i % count][1], spec, (uint64_t)i) != GEMM_JIT_OK;
    }
    assert_int_equal(failed, 0);
}

TEST(they_are_right_with_groups_lora_and_packed_weights) {
    test_spec grouped = spec_plain(150, 96, 64, GEMM_JIT_BF16), adapted = grouped,
              packed = spec_plain(9, 96, 256, GEMM_JIT_F16);
    grouped.groups = (test_groups){.count = 5, .excess_percent = -9};
    adapted.lora = (test_lora){.rank = 8, .slots = 3, .request_rows = 2};
    format_apply(format_named("u4 groups"), &(test_random){1}, &packed);
    for (uint64_t seed = 100; seed < 100 + (uint64_t)test_setting("GEMM_JIT_TEST_ROUNDS", 1); seed++) {
        assert_ok(simulate("sm_90a", STAGED, grouped, seed));
        assert_ok(simulate("gfx950", "tiled,scheduler=data-parallel", adapted, seed + 100));
        assert_ok(simulate("sm_90a", "hopper,scheduler=data-parallel", packed, seed + 200));
    }
}

TEST(the_checker_rejects_a_stray_store_and_a_lost_lane) {
    static const char problem[] = "20x40x64 --epilogue 'd = relu(acc); before = acc; sums = column_sum(d)'";
    sim_run run = {"sm_80", TILED, 2, 2, 1, NULL, NULL};
    assert_ok(sim_verify(problem, &run));
    run.find = "at.column < columns, corner";
    run.replace = "at.column <= columns, corner";
    assert_fails(sim_verify(problem, &run), GEMM_JIT_TEMPLATE_ERROR, "in y");
    run.find = "lanes_in_line(false)";
    run.replace = "lanes_in_line(false) & 15";
    assert_fails(sim_verify(problem, &run), GEMM_JIT_TEMPLATE_ERROR, "in y");
}

TEST(only_a_tile_inside_d_is_finished_with_no_test_for_an_edge) {
    static const char problem[] = "150x136x64 --epilogue 'h = acc + residual; d = 2 * h; squares = row_sum(h * h)'";
    sim_run run = {"sm_90a", STAGED, 2, 2, 1, NULL, NULL};
    assert_ok(sim_verify(problem, &run));
    run.find = "tile.is_interior ? Position{TILE_M, TILE_N}";
    run.replace = "tile.is_interior ? Position{TILE_M, TILE_N / 2}";
    assert_fails(sim_verify(problem, &run), GEMM_JIT_TEMPLATE_ERROR, "in y");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_are_right_in_every_layout_of_sums),
        cmocka_unit_test(they_are_right_with_groups_lora_and_packed_weights),
        cmocka_unit_test(the_checker_rejects_a_stray_store_and_a_lost_lane),
        cmocka_unit_test(only_a_tile_inside_d_is_finished_with_no_test_for_an_edge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
