// Plants faults in Blackwell's main loops, and checks that the simulator catches each.
#include "tests/sim/products.h"

#define BEFORE "tcgen05_fence_before_thread_sync();"
#define AFTER "tcgen05_fence_after_thread_sync();"

static const char ALONE[] =
    "tcgen05,swap=0,tile=64x16x64,cluster=1x1,scheduler=persistent,stages=2,store=direct,overlap=early";
static const char PAIR[] = "tcgen05,swap=0,tile=128x32x64,cluster=2x1,scheduler=persistent,stages=2,store=direct";
static const char TMA_SYNC[] = "tma-sync,swap=0,tile=64x32x64,scheduler=persistent,stages=2,store=direct";

// Each CTA goes round both rings more than twice.
static gemm_jit_status simulate(const char *variant, const char *find, const char *replace) {
    sim_run run = {variant == TMA_SYNC ? "sm_120a" : "sm_100a", variant, 2, 1, 1, find, replace};
    return sim_check_product(spec_plain(200, 192, 192, GEMM_JIT_BF16), &run);
}

#define assert_faults(variant, find, replace, words)                                                                   \
    assert_fails(simulate(variant, find, replace), GEMM_JIT_DEVICE_ERROR, words)
#define assert_wrong(variant, find, replace)                                                                           \
    assert_fails(simulate(variant, find, replace), GEMM_JIT_TEMPLATE_ERROR, NULL)

TEST(the_kernels_that_faults_are_planted_in_are_right) {
    assert_ok(simulate(ALONE, NULL, NULL));
    assert_ok(simulate(PAIR, NULL, NULL));
    assert_ok(simulate(TMA_SYNC, NULL, NULL));
}

TEST(a_missing_fence_is_a_fault) {
    assert_faults(ALONE, "state.wait_until_full();\n        " AFTER, "state.wait_until_full();", "no fence since");
    assert_faults(ALONE, "full_barrier(index), phase);\n        " AFTER, "full_barrier(index), phase);",
                  "it loads sums");
    assert_faults(ALONE, BEFORE "\n    __syncwarp();", "__syncwarp();", "since its last load");
}

// Elsewhere the fence after the next wait, for a stage, would do for both.
TEST(so_is_one_after_the_wait_for_an_accumulator_that_takes_one_box) {
    test_spec spec = spec_plain(64, 16, 192, GEMM_JIT_F32);
    spec.math = GEMM_JIT_MATH_3XTF32;
    sim_run run = {
        "sm_100a", ALONE, 2, 1, 1, "empty_barrier(index), phase);\n        " AFTER, "empty_barrier(index), phase);"};
    assert_fails(sim_check_product(spec, &run), GEMM_JIT_DEVICE_ERROR, "no fence since");
}

TEST(a_fence_covers_only_its_own_thread) {
    assert_faults(ALONE, BEFORE "\n    __syncwarp();", "__syncwarp(); if (lane_index() == 0)" BEFORE,
                  "since its last load");
}

TEST(a_wrong_phase_is_caught) {
    assert_faults(ALONE, "accumulator_full_barrier(index), phase)", "accumulator_full_barrier(index), 0)", NULL);
    assert_faults(ALONE, "mbarrier_wait(full_barrier(stage), phase)", "mbarrier_wait(full_barrier(stage), 0)", NULL);
    assert_faults(TMA_SYNC, "empty_barrier(stage), phase ^ 1)", "empty_barrier(stage), phase)", "deadlock");
}

TEST(a_wrong_lane_is_caught) {
    assert_faults(ALONE, "warp % WARPGROUP_WARPS * 32", "warp % WARPGROUP_WARPS * 16", "cannot reach");
    assert_wrong(PAIR, "warp / WARPGROUP_WARPS * FRAGMENT_ROWS", "0");
}

TEST(tensor_memory_must_be_freed_and_not_too_soon) {
    assert_faults(ALONE, "tmem_dealloc(tensor_memory(), TENSOR_COLUMNS);", ";", "not freed");
    assert_faults(PAIR, BEFORE "\n    if (TEAM_SIZE > 1)\n        cluster_sync();", BEFORE "if (false);",
                  "may still be using");
}

TEST(a_missing_wait_is_caught) {
    assert_faults(ALONE, "tmem_wait_for_loads();\n        release();", "release();", "since its last load");
    assert_faults(ALONE, "if (!PROMOTES)\n        sums.wait_until_empty();", "", NULL);
    assert_faults(ALONE, "tcgen05_commit(empty_barrier(state.stage))", "arrive(empty_barrier(state.stage))",
                  "changes while");
    assert_faults(ALONE, "state.wait_until_full();\n        " AFTER, AFTER, NULL);
}

TEST(a_barrier_that_counts_too_few_warps_is_caught) {
    assert_faults(PAIR, "TILE_WARPS * TEAM_SIZE);", "TILE_WARPS);", NULL);
}

TEST(only_a_load_for_a_pair_may_signal_the_other_cta) {
    assert_faults(PAIR, "tma_load_for_pair(to, map, at, in_peer", "tma_load(to, map, at, in_peer", "in another CTA");
}

TEST(the_epilogue_waits_for_the_previous_kernel_and_allocates_before_the_next_starts) {
    assert_faults(ALONE, "allocate_accumulators(warp);", "let_next_kernel_start(); allocate_accumulators(warp);",
                  "before it has its tensor memory");
    assert_faults(ALONE, "wait_for_previous_kernel();\n    if (has_work)", "*p.d = 0; if (has_work)",
                  "touches d before");
}

TEST(a_wrong_microscale_gives_a_wrong_result) {
    microscaled_spec spec = {"mxfp8", GEMM_JIT_E4M3, GEMM_JIT_E4M3, GEMM_JIT_E8M0, 40, 40, 128};
    sim_run runs[] = {{"sm_100a", "tcgen05,scheduler=data-parallel", 2, 1, 1, " | byte << 4", ""},
                      {"sm_120a", "tma-sync,scheduler=data-parallel", 2, 1, 1, " + lane % 2 * 8, deep", ", deep"}};
    for (size_t i = 0; i < GJ_COUNT(runs); i++)
        assert_fails(microscaled_check_random(spec, sim_multiply_microscaled, &runs[i]), GEMM_JIT_TEMPLATE_ERROR,
                     ", not ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_that_faults_are_planted_in_are_right),
        cmocka_unit_test(a_missing_fence_is_a_fault),
        cmocka_unit_test(so_is_one_after_the_wait_for_an_accumulator_that_takes_one_box),
        cmocka_unit_test(a_fence_covers_only_its_own_thread),
        cmocka_unit_test(a_wrong_phase_is_caught),
        cmocka_unit_test(a_wrong_lane_is_caught),
        cmocka_unit_test(tensor_memory_must_be_freed_and_not_too_soon),
        cmocka_unit_test(a_missing_wait_is_caught),
        cmocka_unit_test(a_barrier_that_counts_too_few_warps_is_caught),
        cmocka_unit_test(a_wrong_microscale_gives_a_wrong_result),
        cmocka_unit_test(only_a_load_for_a_pair_may_signal_the_other_cta),
        cmocka_unit_test(the_epilogue_waits_for_the_previous_kernel_and_allocates_before_the_next_starts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
