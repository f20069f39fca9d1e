// Under programmatic dependent launch, a kernel may touch only constant inputs before its wait for the previous one.
// Each test runs a kernel as it is, and then with one wait taken out or moved.
#include "tests/sim/simulator.h"
#include "tests/support/formats.h"
#include "tests/support/reference.h"

#define WAIT "wait_for_previous_kernel();"
#define HOPPER "hopper,swap=0,tile=64x64x64,cluster=1x1,scheduler=data-parallel,stages=3,overlap=early"
#define TILED "tiled,tile=32x32x64,scheduler=data-parallel,overlap=early"
#define SKINNY "skinny,tile=16x16x256,scheduler=data-parallel,overlap=early"

static gemm_jit_status simulate(test_spec spec, const char *variant, const char *find, const char *replace) {
    test_product product = product_create(spec);
    gemm_jit_status status = sim_multiply(&product.args, &(sim_run){"sm_90a", variant, 4, 1, 1, find, replace});
    if (!status)
        status = product_check(&product);
    product_destroy(&product);
    return status;
}

#define assert_caught(spec, variant, find, replace, kernel, access)                                                    \
    do {                                                                                                               \
        assert_fails(simulate(spec, variant, find, replace), GEMM_JIT_DEVICE_ERROR, access);                           \
        assert_contains(gemm_jit_last_error(), kernel ": ");                                                           \
    } while (0)

static test_spec small_spec(void) {
    return spec_plain(16, 96, 256, GEMM_JIT_BF16);
}

static test_spec with_constant_b(test_spec spec) {
    spec.matrix[TEST_B].constant = true;
    return spec;
}

static test_spec with_adapters(int slots) {
    test_spec spec = small_spec();
    spec.lora = (test_lora){.rank = 16, .slots = slots, .request_rows = 4};
    return spec;
}

TEST(tiled_waits_before_it_loads) {
    assert_ok(simulate(small_spec(), TILED, NULL, NULL));
    assert_caught(small_spec(), TILED, WAIT, "", "gemm", "touches a before");
}

TEST(skinny_loads_only_a_constant_b_before_its_wait) {
    const test_spec constant = with_constant_b(small_spec());
    assert_ok(simulate(constant, SKINNY ",prefetch=1", NULL, NULL));
    assert_caught(constant, SKINNY ",prefetch=1", WAIT, "", "gemm", "touches a before");
    assert_caught(small_spec(), SKINNY, "more && p.prefetch", "more", "gemm", "touches b before");
}

TEST(hoppers_producer_loads_only_a_constant_b_before_its_wait) {
    const test_spec constant = with_constant_b(small_spec());
    assert_ok(simulate(constant, HOPPER ",prefetch=3,warm=1", NULL, NULL));
    assert_caught(constant, HOPPER ",prefetch=3,warm=1", WAIT, ";", "gemm", "touches a before");
    assert_caught(small_spec(), HOPPER, "min(p.prefetch,", "min(1,", "gemm", "touches b before");
}

// The result would be right here. On a GPU the bias's old lines would stay in L1.
TEST(hoppers_consumers_wait_before_they_prefetch_the_epilogues_operands) {
    test_spec spec = small_spec();
    spec.matrix[TEST_BIAS].dtype = GEMM_JIT_F32;
    assert_ok(simulate(spec, HOPPER, NULL, NULL));
    assert_caught(spec, HOPPER, WAIT "\n\n    for (int turn", ";\n    for (int turn", "gemm", "touches bias before");
}

TEST(the_warp_that_loads_block_scales_waits) {
    test_spec spec = small_spec();
    format_apply(format_named("fp8 blocks"), &(test_random){1}, &spec);
    spec.coarse_fp8_sums = true;
    assert_ok(simulate(spec, HOPPER, NULL, NULL));
    assert_caught(spec, HOPPER, WAIT "\n    for (PipelineState", "for (PipelineState", "gemm", "_scale before");
}

TEST(a_grouped_scheduler_waits_before_it_reads_the_groups_ends) {
    test_spec spec = small_spec();
    spec.groups.count = 3;
    assert_ok(simulate(spec, TILED, NULL, NULL));
    assert_caught(spec, TILED, WAIT, "", "gemm", "touches group_ends before");
}

TEST(realign_waits_and_its_copy_of_a_constant_input_is_not_constant) {
    test_spec spec = with_constant_b(small_spec());
    spec.matrix[TEST_B].offset = 1;
    assert_ok(simulate(spec, HOPPER, NULL, NULL));
    assert_caught(spec, HOPPER, WAIT, "", "realign", "touches scratch before");
    assert_caught(spec, HOPPER, "min(p.prefetch,", "min(1,", "gemm", "touches scratch before");
}

TEST(prepare_waits) {
    test_spec spec = spec_plain(16, 96, 101, GEMM_JIT_F32);
    assert_ok(simulate(spec, TILED, NULL, NULL));
    assert_caught(spec, TILED, WAIT, "", "prepare", "before its wait");
}

TEST(the_kernel_that_sums_the_pieces_of_k_waits) {
    const char *variant = "tiled,tile=32x32x64,scheduler=split-k,split=2,reduce=wave,overlap=late";
    assert_ok(simulate(small_spec(), variant, NULL, NULL));
    assert_caught(small_spec(), variant, WAIT, "", "sum_pieces", "touches scratch before");
}

TEST(loras_shrink_waits) {
    assert_ok(simulate(with_adapters(3), TILED, NULL, NULL));
    assert_caught(with_adapters(3), TILED, WAIT, "", "shrink", "touches lora_ids before");
}

// The main kernel then reads the caller's inputs with no wait.
TEST(a_shrink_beside_the_main_kernel_lets_it_start_only_after_its_own_wait) {
    const char *variant = HOPPER ",shrink=beside,expand=epilogue";
    assert_ok(simulate(with_adapters(3), variant, NULL, NULL));
    assert_caught(with_adapters(3), variant, WAIT, "", "shrink", "before its wait");
    assert_caught(with_adapters(3), variant, WAIT, "let_next_kernel_start();" WAIT, "gemm", "before its wait");
    assert_caught(with_adapters(3), variant, "hide the loads\n            " WAIT, "\n", "gemm",
                  "touches scratch before");
}

TEST(beside_a_shrink_a_c_that_is_d_is_prefetched_only_after_the_wait) {
    const char *variant = "hopper,swap=1,tile=16x64x64,scheduler=data-parallel,overlap=early,shrink=beside";
    test_spec spec = with_adapters(0);
    spec.beta = 1;
    spec.c_is_d = true;
    spec.matrix[TEST_C].dtype = spec.matrix[TEST_D].dtype;
    assert_ok(simulate(spec, variant, NULL, NULL));
    assert_caught(spec, variant, "Multiplier multiplier(",
                  "prefetch_matrix_inputs<128>(p, work.tile, threadIdx.x); Multiplier multiplier(", "gemm",
                  "touches c before");
}

TEST(the_kernel_that_expands_waits_but_a_prepared_a_is_ready) {
    const char *variant = "hopper,scheduler=data-parallel,overlap=early,shrink=beside,expand=kernel";
    test_spec spec = with_adapters(3);
    spec.matrix[TEST_B].dtype = 0;
    spec.weights = (checkpoint_spec){GEMM_JIT_U4, GEMM_JIT_BF16, GEMM_JIT_WEIGHTS_GPTQ_V1, 128, true, ACT_ORDER, NULL};
    assert_ok(simulate(spec, variant, NULL, NULL));
    assert_caught(spec, variant, "up_vecs[i]);\n        " WAIT, "up_vecs[i]);", "expand_by_adapters", "scratch before");
}

TEST(the_producer_waits_before_it_loads_shrunk_rows_as_steps_of_k) {
    const char *variant = HOPPER ",fuse=0,shrink=beside,ahead=1";
    const test_spec spec = with_constant_b(with_adapters(0));
    assert_ok(simulate(spec, variant, NULL, NULL));
    assert_caught(spec, variant, "BESIDE_SHRINK && first_adapter", "false && first_adapter", "gemm",
                  "touches scratch before");
}

TEST(an_early_write_is_caught_in_any_cta) {
    assert_caught(small_spec(), TILED, WAIT, "if (blockIdx.x == 2) *p.d = 0;" WAIT, "gemm",
                  "CTA 2: it touches d before");
    assert_caught(small_spec(), "tiled,tile=32x32x64,scheduler=split-k,split=2,reduce=last", WAIT,
                  "*p.counters = 0;" WAIT, "gemm", "touches counters before");
}

TEST(an_asynchronous_copy_counts_from_when_it_is_issued) {
    assert_caught(small_spec(), TILED, WAIT, "sim::cp_async(shared_base(), p.a, 16);" WAIT, "gemm", "touches a before");
}

TEST(a_kernel_with_nothing_to_do_must_still_wait) {
    assert_caught(small_spec(), TILED, WAIT, "return;", "gemm", "ends with no wait");
}

TEST(an_ordinary_launch_needs_no_wait) {
    assert_ok(simulate(small_spec(), "tiled,tile=32x32x64,scheduler=data-parallel,overlap=off", WAIT, ""));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiled_waits_before_it_loads),
        cmocka_unit_test(skinny_loads_only_a_constant_b_before_its_wait),
        cmocka_unit_test(hoppers_producer_loads_only_a_constant_b_before_its_wait),
        cmocka_unit_test(hoppers_consumers_wait_before_they_prefetch_the_epilogues_operands),
        cmocka_unit_test(the_warp_that_loads_block_scales_waits),
        cmocka_unit_test(a_grouped_scheduler_waits_before_it_reads_the_groups_ends),
        cmocka_unit_test(realign_waits_and_its_copy_of_a_constant_input_is_not_constant),
        cmocka_unit_test(prepare_waits),
        cmocka_unit_test(the_kernel_that_sums_the_pieces_of_k_waits),
        cmocka_unit_test(loras_shrink_waits),
        cmocka_unit_test(a_shrink_beside_the_main_kernel_lets_it_start_only_after_its_own_wait),
        cmocka_unit_test(beside_a_shrink_a_c_that_is_d_is_prefetched_only_after_the_wait),
        cmocka_unit_test(the_kernel_that_expands_waits_but_a_prepared_a_is_ready),
        cmocka_unit_test(the_producer_waits_before_it_loads_shrunk_rows_as_steps_of_k),
        cmocka_unit_test(an_early_write_is_caught_in_any_cta),
        cmocka_unit_test(an_asynchronous_copy_counts_from_when_it_is_issued),
        cmocka_unit_test(a_kernel_with_nothing_to_do_must_still_wait),
        cmocka_unit_test(an_ordinary_launch_needs_no_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
