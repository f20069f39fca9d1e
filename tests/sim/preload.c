// A C that `hopper` brings into shared memory and registers while its tile is being multiplied.
#include "tests/sim/products.h"

static const char HOLDING[] = "hopper,swap=0,tile=128x256x64,cluster=1x1,scheduler=persistent,stages=4,hold=2";
// The simulator refuses a change whose text is missing, so this shows that a variant preloads.
static const char PRELOADS[] = "typedef PreloadingOutput Output;";

static test_spec with_c(int64_t m, int64_t n, int64_t k) {
    test_spec spec = spec_plain(m, n, k, GEMM_JIT_BF16);
    spec.beta = -0.75;
    spec.matrix[TEST_C].dtype = GEMM_JIT_BF16;
    return spec;
}

static gemm_jit_status check(const char *variant, test_spec spec) {
    return sim_check_product(spec, &(sim_run){"sm_90a", variant, 2, 2, 1, PRELOADS, PRELOADS, NULL, NULL, false});
}

TEST(it_is_right_in_long_and_short_tiles_and_however_it_is_aligned) {
    test_spec spec = with_c(140, 328, 512);
    assert_ok(check(HOLDING, spec));
    spec.k = 64;
    spec.c_is_d = true;
    assert_ok(check(HOLDING, spec));
    spec.c_is_d = false;
    spec.matrix[TEST_C] = (test_storage){.dtype = GEMM_JIT_F16, .padding = 3, .offset = 1};
    assert_ok(check(HOLDING, spec));
}

TEST(it_is_right_in_each_schedule_and_where_tiles_are_cut) {
    static const char *const variants[] = {
        "hopper,swap=0,tile=128x64x64,schedule=cooperative,cluster=2x1,scheduler=persistent,store=staged,stages=4,"
        "stagger=3",
        "hopper,swap=0,tile=128x64x64,schedule=ping-pong,cluster=1x1,scheduler=persistent,store=staged",
        "hopper,swap=0,tile=64x96x64,schedule=cooperative,cluster=1x1,scheduler=stream-k,reduce=last,store=staged,hold="
        "3",
        "hopper,swap=1,tile=32x64x64,cluster=1x1,scheduler=split-k,split=2,reduce=cluster,store=staged"};
    for (size_t i = 0; i < GJ_COUNT(variants); i++)
        assert_ok(check(variants[i], with_c(137, 200, 448)));
}

TEST(a_subtile_that_is_read_before_it_has_landed_is_noticed) {
    sim_run run = {"sm_90a", HOLDING, 2, 2, 1, "cp_async_wait<0>();", "", NULL, NULL, false};
    assert_int_not_equal(sim_check_product(with_c(128, 256, 64), &run), GEMM_JIT_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_right_in_long_and_short_tiles_and_however_it_is_aligned),
        cmocka_unit_test(it_is_right_in_each_schedule_and_where_tiles_are_cut),
        cmocka_unit_test(a_subtile_that_is_read_before_it_has_landed_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
