// Each way in which the scheduler `split-tail` cuts the last wave, on five SMs.
#include "tests/sim/products.h"

static const char HELD[] = "hopper,swap=0,tile=64x64x64,cluster=1x1,scheduler=split-tail,slack=1,reduce=last,hold=1";
static const char WAVE[] = "hopper,swap=0,tile=64x64x64,cluster=1x1,scheduler=split-tail,slack=0,reduce=wave";

// The result of a product that is cut needs the partial sums.
static bool is_cut(int tiles, int steps) {
    test_spec spec = spec_plain(60, tiles * 64 - 8, steps * 64 - 16, GEMM_JIT_BF16);
    sim_run run = {.target = "sm_90a", .variant = WAVE, .sms = 5, .resident_clusters = 2, .seed = 1};
    assert_ok(sim_check_product(spec, &run));
    run.variant = HELD;
    run.find = run.replace = "output.free_held(p);";
    assert_ok(sim_check_product(spec, &run));
    run.find = "add(acc.fragment[first + i], loaded[i]);";
    run.replace = ";";
    return sim_check_product(spec, &run) != GEMM_JIT_OK;
}

TEST(few_tiles_get_several_pieces_and_many_share_a_team) {
    assert_true(is_cut(6, 9));
    assert_true(is_cut(7, 5));
    assert_true(is_cut(9, 10));
    assert_true(is_cut(3, 5));
}

TEST(full_waves_and_short_tiles_stay_whole) {
    assert_false(is_cut(10, 9));
    assert_false(is_cut(9, 8));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(few_tiles_get_several_pieces_and_many_share_a_team),
                                       cmocka_unit_test(full_waves_and_short_tiles_stay_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
