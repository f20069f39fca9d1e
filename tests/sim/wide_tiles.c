// What only some of `hopper`'s tiles do: join the subtiles of an unaligned D, send those of an aligned one in bursts
// or during the next tile, stagger their consumers, promote sums in turns or two at a time, copy scales in vectors,
// transpose f32, and shrink a tall A.
#include "tests/sim/products.h"

static const char WIDE[] =
    "hopper,swap=0,tile=128x128x64,schedule=cooperative,cluster=1x1,scheduler=persistent,stages=2";
// The simulator refuses a change whose text is missing, so these show that a variant does what is tested.
static const char JOINS[] = "JOINS_SUBTILES = true;", TAKES_TURNS[] = "TAKES_TURNS = true;";

static sim_run run_of(const char *variant, const char *text) {
    return (sim_run){"sm_90a", variant, 2, 2, 1, text, text, NULL, NULL, false};
}

TEST(joined_rows_are_right_wherever_they_begin_and_end) {
    static const char *const variants[] = {
        "hopper,swap=0,tile=64x128x64,cluster=1x1,scheduler=persistent,store=staged,hold=1",
        "hopper,swap=0,tile=128x48x64,schedule=ping-pong,cluster=1x1,scheduler=persistent,store=staged"};
    static const int64_t widths[] = {1, 63, 65, 71, 127, 129, 193, 207}; // odd, so that rows have every offset
    for (size_t i = 0; i < GJ_COUNT(variants); i++) {
        sim_run run = run_of(variants[i], JOINS);
        for (size_t j = 0; j < GJ_COUNT(widths); j++)
            assert_ok(sim_check_product(spec_plain(j % 2 ? 150 : 19, widths[j], 64, GEMM_JIT_BF16), &run));
    }
}

TEST(a_burst_may_be_short_and_may_cross_the_edge_of_d) {
    sim_run run =
        run_of("hopper,swap=0,tile=128x112x64,cluster=1x1,scheduler=persistent,hold=2,stages=2", "BURST = 5;");
    assert_ok(sim_verify("300x152x128", &run));
    run = run_of("hopper,swap=0,tile=128x176x64,cluster=1x1,scheduler=persistent,hold=0,stages=5", "BURST = 4;");
    assert_ok(sim_verify("300x200x128", &run));
}

// With one step, the next tile ends before any has left. The second variant also holds some in registers, and the
// third has buffers for only a part of its tile.
TEST(deferred_subtiles_leave_before_their_buffer_is_used_again) {
    static const char *const variants[] = {
        "hopper,swap=0,tile=256x128x64,schedule=cooperative,cluster=1x1,scheduler=persistent,hold=0,stages=2",
        "hopper,swap=0,tile=256x96x64,schedule=cooperative,cluster=1x1,scheduler=persistent,hold=2,stages=2",
        "hopper,swap=0,tile=256x96x64,schedule=cooperative,cluster=1x1,scheduler=persistent,hold=0,stages=4"};
    for (size_t i = 0; i < GJ_COUNT(variants); i++) {
        sim_run run = run_of(variants[i], "FIRST_DEFERRED = FIRST_HELD > 0 ?");
        run.sms = run.resident_clusters = 1;
        assert_ok(sim_verify("300x152x128 --a e4m3 --scaling block128", &run));
        assert_ok(sim_verify("260x136x1664 --a e4m3 --scaling tensor", &run));
        run.find = "store_deferred(p);\n        write_subtiles";
        run.replace = "write_subtiles";
        assert_int_not_equal(sim_verify("300x152x128 --a e4m3 --scaling block128", &run), GEMM_JIT_OK);
    }
}

// Nine tiles of 144 columns begin at each of a block's eight spans, and the last reaches beyond n.
TEST(a_tile_has_its_blocks_scales_wherever_it_begins) {
    static const char PROBLEM[] = "68x1160x256 --a e4m3 --scaling block128";
    sim_run run = run_of("hopper,swap=0,tile=128x144x64,schedule=cooperative,cluster=1x1,scheduler=persistent,stages=2",
                         "skew_of(work.tile) > SKEW");
    assert_ok(sim_verify(PROBLEM, &run));
    run.replace = "skew_of(work.tile) > SKEW && SKEW < 6";
    assert_int_not_equal(sim_verify(PROBLEM, &run), GEMM_JIT_OK);
}

TEST(consumers_of_a_single_tile_may_be_staggered) {
    sim_run run =
        run_of("hopper,swap=0,tile=128x128x64,cluster=1x1,scheduler=data-parallel,stages=3,stagger=2", "p.stagger");
    assert_ok(sim_verify("132x136x320", &run));
}

TEST(f32_is_right_only_if_it_waits_to_be_transposed) {
    static const char *const variants[] = {"hopper,swap=0,tile=128x48x128,consumers=1,transpose=1,cluster=1x1,stages=2",
                                           "hopper,swap=1,tile=64x256x64,consumers=2,transpose=1,cluster=2x1,stages=2"};
    for (size_t i = 0; i < GJ_COUNT(variants); i++) {
        sim_run run = run_of(variants[i], "mbarrier_wait(transposed_barrier(state.stage), state.phase);");
        assert_ok(sim_verify("132x260x140 --a f32", &run));
        run.replace = ";";
        assert_int_not_equal(sim_verify("132x260x140 --a f32", &run), GEMM_JIT_OK);
    }
}

TEST(consumers_that_take_turns_are_right) {
    sim_run run = run_of(WIDE, TAKES_TURNS);
    assert_ok(sim_verify("132x136x64 --a f32 --math 3xf16", &run));
}

TEST(a_lone_consumer_adds_one_batch_while_the_next_runs) {
    sim_run run = run_of("hopper,swap=0,tile=64x48x256,cluster=1x1,scheduler=persistent,stages=2", "PARTIALS = 2;");
    assert_ok(sim_verify("68x200x1152 --a e4m3 --scaling block128", &run));
}

TEST(a_tall_product_is_shrunk_to_many_ranks_at_once) {
    sim_run run = run_of("hopper,swap=0,tile=128x16x64,fuse=0,cluster=1x1,scheduler=persistent", "SHRINK_RANKS = 64;");
    assert_ok(sim_verify("2050x16x64 --rank 40", &run));
}

TEST(scales_are_right_in_vectors_and_without) {
    static const char PROBLEM[] = "132x136x384 --a e4m3 --scaling block128";
    sim_run run = run_of(WIDE, "copy_floats_async_if(i < left, slot + to + i * sizeof(float), from + i);");
    assert_ok(sim_verify(PROBLEM, &run));
    assert_ok(sim_verify("133x136x384 --a e4m3 --scaling block128", &run));
    run.replace = "{}";
    assert_int_not_equal(sim_verify(PROBLEM, &run), GEMM_JIT_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joined_rows_are_right_wherever_they_begin_and_end),
        cmocka_unit_test(a_burst_may_be_short_and_may_cross_the_edge_of_d),
        cmocka_unit_test(deferred_subtiles_leave_before_their_buffer_is_used_again),
        cmocka_unit_test(a_tile_has_its_blocks_scales_wherever_it_begins),
        cmocka_unit_test(consumers_of_a_single_tile_may_be_staggered),
        cmocka_unit_test(f32_is_right_only_if_it_waits_to_be_transposed),
        cmocka_unit_test(consumers_that_take_turns_are_right),
        cmocka_unit_test(a_lone_consumer_adds_one_batch_while_the_next_runs),
        cmocka_unit_test(a_tall_product_is_shrunk_to_many_ranks_at_once),
        cmocka_unit_test(scales_are_right_in_vectors_and_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
