// Routed products, gates in halves and groups along k, in the simulator.
#include "tests/sim/simulator.h"
#include "tests/support/formats.h"
#include "tests/support/routed.h"

static const char WIDE[] = "hopper,swap=0,tile=64x128x64,cluster=2x1,scheduler=persistent,store=staged";
static const char SWAPPED[] = "hopper,swap=1,tile=16x64x128,cluster=1x1,scheduler=split-k,split=2,reduce=cluster";
static const char TILED[] = "tiled,tile=32x32x64,scheduler=data-parallel";
static const char SKINNY[] = "skinny,tile=16x16x256,scheduler=split-k,split=2,reduce=wave";

static gemm_jit_status simulate(void *run, const gemm_jit_args *args) {
    return sim_multiply(args, run);
}

static routed_spec experts(int64_t tokens, int64_t n, int64_t k, routing_kind kind) {
    routed_spec spec = {spec_plain(tokens, n, k, GEMM_JIT_BF16), .top_k = 3, .kind = kind};
    spec.product.groups.count = 5;
    spec.product.fenced = true;
    return spec;
}

// One token has few enough slots to go unsorted. The runs of a variant share its source, so only one compiles.
static void check_every_routing(gemm_jit_status (*check)(routed_spec, test_multiply, void *), routed_spec spec,
                                sim_run run) {
    for (int kind = 0; kind < ROUTING_KINDS; kind++) {
        spec.kind = kind;
        spec.product.m = (int64_t[]){41, 1, 1, 2}[(kind + run.seed) % 4];
        spec.product.seed = run.seed + (uint64_t)kind;
        if (check(spec, simulate, &run))
            fail_msg("routing %d, %s for %s: %s", kind, run.variant, run.target, gemm_jit_last_error());
    }
}

static const sim_run runs[] = {{"sm_90a", WIDE, 4, 2, 0},
                               {"sm_90a", SWAPPED, 4, 2, 2},
                               {"sm_80", SKINNY, 4, 2, 1},
                               {"gfx942", TILED, 4, 2, 2},
                               {"gfx1201", TILED, 4, 2, 3}};

TEST(tokens_are_dispatched_and_gated_in_halves) {
    for (size_t i = 0; i < GJ_COUNT(runs); i++) {
        routed_spec spec = experts(0, 144, 264, 0);
        spec.product.gated = spec.product.in_halves = true;
        spec.product.activation = "silu";
        spec.has_wide_ids = i % 2;
        check_every_routing(check_dispatch, spec, runs[i]);
    }
}

TEST(rows_are_combined) {
    for (size_t i = 0; i < GJ_COUNT(runs); i += 1 + (i == 1)) {
        routed_spec spec = experts(0, i % 2 ? 72 : 75, 264, 0);
        spec.product.matrix[TEST_BIAS].dtype = GEMM_JIT_BF16;
        spec.weights_dtype = (gemm_jit_dtype[]){GEMM_JIT_F32, GEMM_JIT_BF16, 0}[i % 3];
        spec.has_wide_ids = i % 2 == 0;
        check_every_routing(check_combine, spec, runs[i]);
    }
}

TEST(experts_may_be_packed_converted_or_unaligned) {
    routed_spec packed = experts(0, 128, 256, 0), converted = packed, unaligned = experts(0, 38, 75, 0);
    format_apply(format_named("mxfp4"), &(test_random){1}, &packed.product);
    packed.product.gated = packed.product.in_halves = true;
    check_every_routing(check_dispatch, packed, runs[1]);

    converted.product.matrix[TEST_B].dtype = GEMM_JIT_E4M3;
    converted.product.scale[TEST_A].per = GEMM_JIT_DYNAMIC;
    converted.product.scale[TEST_B].per = GEMM_JIT_PER_128X128;
    converted.product.coarse_fp8_sums = true;
    check_every_routing(check_dispatch, converted, (sim_run){"sm_90a", "hopper,scheduler=persistent", 4, 2, 1});

    unaligned.product.matrix[TEST_B].transposed = false;
    check_every_routing(check_dispatch, unaligned, runs[0]);
    check_every_routing(check_dispatch, unaligned, (sim_run){"sm_80", NULL, 4, 2, 2});
}

TEST(each_product_of_a_batch_sums_its_own_stretch_of_k) {
    sim_run whole_tiles[] = {runs[0],
                             {"sm_90a", "hopper,swap=0,tile=64x64x64,schedule=ping-pong", 2, 2, 1},
                             {"sm_80", TILED, 4, 2, 1},
                             runs[3]};
    for (size_t i = 0; i < GJ_COUNT(whole_tiles); i++) {
        test_spec spec = spec_plain(i % 2 ? 75 : 136, i % 2 ? 41 : 72, 333, GEMM_JIT_BF16);
        spec.batch = 6;
        spec.fenced = true;
        if (check_k_groups(spec, simulate, &whole_tiles[i]))
            fail_msg("%s for %s: %s", whole_tiles[i].variant, whole_tiles[i].target, gemm_jit_last_error());
    }
}

TEST(the_checker_rejects_a_wrong_sort_and_a_lost_weight) {
    static const char problem[] = "12x32x64 --route combine --top-k 2 --groups 3 --route-weights f32";
    sim_run run = {"sm_80", TILED, 2, 2, 1};
    assert_ok(sim_verify(problem, &run));
    run.find = "other < warp ?";
    run.replace = "other > warp && other < 0 ?";
    assert_fails(sim_verify(problem, &run), GEMM_JIT_TEMPLATE_ERROR, "in d");
    run.find = "weights[choice] *";
    run.replace = "";
    assert_fails(sim_verify(problem, &run), GEMM_JIT_TEMPLATE_ERROR, "in d");
}

// Rows that each pick their adapter are routed too.
TEST(adapters_are_expanded_by_a_kernel_of_their_own) {
    static const sim_run expanding[] = {{"sm_90a", "hopper,expand=kernel", 4, 2, 0},
                                        {"sm_80", "skinny,expand=kernel", 4, 2, 1},
                                        {"gfx942", "tiled,expand=kernel", 4, 2, 2},
                                        {"gfx1100", "tiled,expand=kernel", 4, 2, 3}};
    for (size_t i = 0; i < GJ_COUNT(expanding); i++) {
        test_spec spec = spec_plain(21, 300, 256, i == 2 ? GEMM_JIT_F32 : GEMM_JIT_F16);
        spec.lora = (test_lora){.rank = i % 2 ? 20 : 72, .slots = 6, .segments = 3, .request_rows = 1};
        spec.lora.own_ranks = spec.lora.own_scales = spec.lora.out_of_range = spec.fenced = true;
        test_product product = product_create(spec);
        assert_ok(sim_multiply(&product.args, &expanding[i]));
        assert_ok(product_check(&product));
        product_destroy(&product);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(adapters_are_expanded_by_a_kernel_of_their_own),
        cmocka_unit_test(tokens_are_dispatched_and_gated_in_halves),
        cmocka_unit_test(rows_are_combined),
        cmocka_unit_test(experts_may_be_packed_converted_or_unaligned),
        cmocka_unit_test(each_product_of_a_batch_sums_its_own_stretch_of_k),
        cmocka_unit_test(the_checker_rejects_a_wrong_sort_and_a_lost_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
