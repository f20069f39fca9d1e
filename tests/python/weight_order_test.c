// The binding's memory of which weights follow which.
#include "python/native/weight_order.h"

#include "tests/support/test.h"

static const char weights[8][256];

// The number of the weights that it names, or -1.
static int hint_for(int own, int64_t m, int64_t groups) {
    gemm_jit_args args = {.m = m, .groups = groups, .b.data = weights[own]};
    gj_py_follow_weights(&args, 100 + (size_t)own);
    int next = args.next_weights ? (int)(((const char *)args.next_weights - weights[0]) / 256) : -1;
    assert_int_equal(args.next_weights_size, next < 0 ? 0 : 100 + next);
    return next;
}

static int decode(int own) {
    return hint_for(own, 1, 0);
}

TEST(one_pass_teaches_the_order_and_a_change_takes_two) {
    assert_true(decode(0) == -1 && decode(1) == -1 && decode(2) == -1);
    assert_true(decode(0) == 1 && decode(1) == 2 && decode(1) == 2 && decode(2) == 0);
    assert_true(decode(0) == 1 && decode(2) == 0);
    assert_true(decode(0) == -1 && decode(2) == 0);
    assert_int_equal(decode(0), 2);
}

TEST(experts_and_long_inputs_neither_give_a_hint_nor_get_one) {
    for (int pass = 0; pass < 3; pass++)
        assert_true(decode(3) == -1 && hint_for(4, 1, 8) == -1 && decode(5) == -1 && hint_for(6, 512, 0) == -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_pass_teaches_the_order_and_a_change_takes_two),
        cmocka_unit_test(experts_and_long_inputs_neither_give_a_hint_nor_get_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
