// What only `hopper`'s wide tiles do: join the subtiles of an unaligned D, promote sums in turns, and copy
// scales in vectors.
#include "tests/sim/products.h"

static const char WIDE[] =
    "hopper,swap=0,tile=128x128x64,schedule=cooperative,cluster=1x1,scheduler=persistent,stages=2";
// The simulator refuses a change whose text is missing, so these show that a variant does what is tested.
static const char JOINS[] = "JOINS_SUBTILES = true;", TAKES_TURNS[] = "TAKES_TURNS = true;";

static sim_run run_of(const char *variant, const char *text) {
    return (sim_run){"sm_90a", variant, 2, 2, 1, text, text, NULL, false};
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

TEST(consumers_that_take_turns_are_right) {
    sim_run run = run_of(WIDE, TAKES_TURNS);
    assert_ok(sim_verify("132x136x64 --a f32 --math 3xf16", &run));
}

TEST(scales_are_right_in_vectors_and_without) {
    static const char PROBLEM[] = "132x136x384 --a e4m3 --scaling block128";
    sim_run run = run_of(WIDE, "copy_floats_async(to + i * sizeof(float), from(0) + i);");
    assert_ok(sim_verify(PROBLEM, &run));
    run.replace = "{}";
    assert_int_not_equal(sim_verify(PROBLEM, &run), GEMM_JIT_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joined_rows_are_right_wherever_they_begin_and_end),
        cmocka_unit_test(consumers_that_take_turns_are_right),
        cmocka_unit_test(scales_are_right_in_vectors_and_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
