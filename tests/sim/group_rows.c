// Swapped tiles share their group's rows evenly, and each multiplies little more than its own.
#include <stdio.h>

#include "tests/sim/products.h"

// With any wider MMA left out, the result is right only if no tile has needed one.
static gemm_jit_status multiply_with_at_most(int columns, test_spec spec, const char *tiles) {
    char variant[160], guarded[64];
    snprintf(variant, sizeof variant, "hopper,swap=1,scheduler=persistent,stages=2,%s", tiles);
    snprintf(guarded, sizeof guarded, "if (COLUMNS <= %d) wgmma_async<COLUMNS>(", columns);
    spec.groups.count = 1;
    return sim_check_product(spec, &(sim_run){"sm_90a", variant, 2, 2, 1, "wgmma_async<COLUMNS>(", guarded});
}

TEST(no_tile_is_much_taller_than_the_others) {
    static const char TILES[] = "tile=144x64x64,cluster=1x1";
    assert_ok(multiply_with_at_most(96, spec_plain(170, 40, 64, GEMM_JIT_BF16), TILES));
    assert_int_not_equal(multiply_with_at_most(80, spec_plain(170, 40, 64, GEMM_JIT_BF16), TILES), GEMM_JIT_OK);
}

TEST(a_cluster_shares_even_what_one_tile_could_take) {
    assert_ok(multiply_with_at_most(64, spec_plain(125, 40, 64, GEMM_JIT_BF16), "tile=144x64x64,cluster=2x1"));
}

// A team's second member may be left with no rows, and a tile may end inside a subtile.
TEST(ragged_groups_are_right_with_any_tile) {
    static const char *const variants[] = {
        "tile=80x64x64,cluster=2x1,scheduler=data-parallel,store=staged",
        "tile=160x64x64,cluster=1x2,scheduler=persistent,schedule=ping-pong,store=staged",
        "tile=192x128x64,cluster=1x1,scheduler=persistent,schedule=cooperative,store=staged",
        "tile=112x64x64,cluster=1x1,scheduler=split-k,split=2,reduce=wave,store=direct",
        "tile=88x64x64,cluster=1x1,scheduler=stream-k,reduce=last,store=direct",
    };
    for (size_t i = 0; i < GJ_COUNT(variants); i++) {
        char variant[160];
        snprintf(variant, sizeof variant, "hopper,swap=1,stages=2,%s", variants[i]);
        test_spec spec = spec_plain(700, 72, 128, GEMM_JIT_BF16);
        spec.groups = (test_groups){.count = 7, .excess_percent = i % 2 ? 30 : -20, .out_of_order = true};
        spec.seed = i;
        assert_ok(sim_check_product(spec, &(sim_run){"sm_90a", variant, 4, 2, i}));
    }
}

TEST(so_are_routed_ones_and_a_program_that_reduces_rows) {
    static const char *const problems[] = {"100x64x64 --a bf16 --groups 2 --top-k 2 --route dispatch",
                                           "1x64x64 --a bf16 --groups 16 --top-k 2 --route combine",
                                           "200x64x64 --a bf16 --groups 2 --epilogue 'd = acc; s = row_sum(acc)'"};
    for (size_t i = 0; i < GJ_COUNT(problems); i++)
        assert_ok(sim_verify(problems[i], &(sim_run){"sm_90a", "hopper,swap=1,tile=80x64x64,stages=2", 2, 2}));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_tile_is_much_taller_than_the_others),
                                       cmocka_unit_test(a_cluster_shares_even_what_one_tile_could_take),
                                       cmocka_unit_test(ragged_groups_are_right_with_any_tile),
                                       cmocka_unit_test(so_are_routed_ones_and_a_program_that_reduces_rows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
