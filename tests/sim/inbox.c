// Where a cluster's partial sums arrive: in an inbox of their own if there is room, or else over the ring.
#include "tests/sim/products.h"

#define SPLIT "hopper,swap=1,cluster=1x1,scheduler=split-k,reduce=cluster,"

static const char PROBLEM[] = "21x72x1536";

static gemm_jit_status simulate(const char *variant, const char *find, const char *replace) {
    return sim_verify(PROBLEM, &(sim_run){"sm_90a", variant, 8, 1, 1, find, replace});
}

TEST(its_own_is_set_up_with_the_ring) {
    static const char *const variants[] = {SPLIT "tile=16x64x64,split=2,stages=3",
                                           SPLIT "tile=24x128x64,split=3,stages=2",
                                           SPLIT "tile=8x48x64,split=8,stages=2"};
    for (size_t i = 0; i < GJ_COUNT(variants); i++) {
        assert_ok(simulate(variants[i], "set_up_inbox();", "set_up_inbox();"));
        assert_int_equal(simulate(variants[i], "set_up_inbox();", ";"), GEMM_JIT_DEVICE_ERROR);
    }
}

TEST(one_over_the_ring_needs_it_to_meet_after_its_loops) {
    static const char FULL[] = SPLIT "tile=128x128x64,split=2,store=direct,stages=7", MEET[] = "cluster_sync(); //";
    assert_ok(simulate(FULL, MEET, MEET));
    assert_int_equal(simulate(FULL, MEET, "//"), GEMM_JIT_DEVICE_ERROR);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(its_own_is_set_up_with_the_ring),
        cmocka_unit_test(one_over_the_ring_needs_it_to_meet_after_its_loops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
