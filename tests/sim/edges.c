// Tiles that reach beyond m or n. TMA is slow to write zeros, so what lies beyond is left out of its copies.
#include "tests/sim/products.h"

static long zero_filled(test_spec spec, const char *variant) {
    long elements = 0;
    sim_run run = {.target = "sm_90a", .variant = variant, .sms = 4, .resident_clusters = 2, .zero_filled = &elements};
    assert_ok(sim_check_product(spec, &run));
    return elements;
}

// With multicast the edge may fall in either CTA's slice, between the two, or before a whole CTA's tile.
TEST(no_row_beyond_the_matrix_is_loaded) {
    static const char *const variants[] = {"hopper,swap=0,tile=64x64x128,cluster=2x2,scheduler=persistent,stages=2",
                                           "hopper,swap=1,tile=48x64x64,cluster=1x1,scheduler=stream-k,stages=2"};
    static const int64_t sizes[] = {1, 31, 32, 33, 64, 97, 130};
    for (size_t i = 0; i < GJ_COUNT(variants); i++)
        for (size_t j = 0; j < GJ_COUNT(sizes); j++) {
            test_spec spec = spec_plain(sizes[j], sizes[GJ_COUNT(sizes) - 1 - j], 384, GEMM_JIT_BF16);
            assert_int_equal(zero_filled(spec, variants[i]), 0);
        }
}

TEST(nor_is_one_beyond_the_halves_of_a_gated_b) {
    test_spec spec = spec_plain(20, 2 * 41, 192, GEMM_JIT_BF16);
    spec.gated = spec.in_halves = true;
    assert_int_equal(zero_filled(spec, "hopper,swap=0,tile=64x64x64,cluster=2x1,scheduler=data-parallel,stages=2"), 0);
}

TEST(an_input_stored_across_k_leaves_out_whole_boxes) {
    test_spec spec = spec_plain(64, 128 + 56, 192, GEMM_JIT_BF16);
    spec.matrix[TEST_B].transposed = false;
    const char *variant = "hopper,swap=0,tile=64x128x64,cluster=1x1,scheduler=data-parallel,stages=2";
    assert_int_equal(zero_filled(spec, variant), 8 * 192);
}

TEST(the_end_of_k_is_still_zeros) {
    const char *variant = "hopper,swap=0,tile=64x64x64,cluster=1x1,scheduler=data-parallel,stages=2";
    assert_int_equal(zero_filled(spec_plain(5, 24, 192 - 8, GEMM_JIT_BF16), variant), (5 + 24) * 8);
}

// The last of such a tile's fragments has no other to go to shared memory with.
TEST(a_swapped_tile_is_staged_in_any_multiple_of_eight_rows) {
    static const char *const cases[][2] = {
        {"75x200x256 --bias bf16", "tile=40x128x64,consumers=1,scheduler=persistent,hold=1"},
        {"150x72x512 --a f16 --b u4 --scaling group128", "tile=88x64x128,scheduler=split-k,split=2,reduce=cluster"},
        {"100x136x256 --a e4m3 --scaling block128", "tile=56x64x64,scheduler=data-parallel"},
    };
    for (size_t i = 0; i < GJ_COUNT(cases); i++) {
        char variant[160];
        snprintf(variant, sizeof variant, "hopper,swap=1,cluster=1x1,store=staged,stages=2,%s", cases[i][1]);
        assert_ok(sim_verify(cases[i][0], &(sim_run){"sm_90a", variant, 2, 2}));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_row_beyond_the_matrix_is_loaded),
                                       cmocka_unit_test(nor_is_one_beyond_the_halves_of_a_gated_b),
                                       cmocka_unit_test(an_input_stored_across_k_leaves_out_whole_boxes),
                                       cmocka_unit_test(the_end_of_k_is_still_zeros),
                                       cmocka_unit_test(a_swapped_tile_is_staged_in_any_multiple_of_eight_rows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
