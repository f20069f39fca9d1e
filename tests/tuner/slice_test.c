// What a large problem is timed on, for a GPU of 132 SMs.
#include "tuner/slice.h"

#include "core/problem/extent.h"
#include "device/launch/kernel.h"
#include "tests/support/generate.h"
#include "tests/support/sandbox.h"

enum {
    FOREGROUND = 0,
    ALLOWANCE = 512 << 20
};

static const gj_backend GPU = {.is_host = false};

static gj_slices slices_of(const char *text, int64_t allowance) {
    gj_problem problem;
    assert_ok(problem_parse(text, &problem));
    return gj_choose_slices(&(gj_device){.backend = &GPU, .machine.sms = 132}, &problem, true, allowance, 0);
}

static int64_t rows_of_a_group(const char *text, int64_t allowance) {
    gj_problem slice = slices_of(text, allowance).normal;
    return gj_rows_in(&slice) / slice.groups;
}

TEST(a_group_keeps_its_rows_while_n_and_k_can_be_cut) {
    assert_int_equal(rows_of_a_group("16384x1536x2048 --groups 128", ALLOWANCE), 128);
    assert_int_equal(rows_of_a_group("512x2048x768 --groups 128 --top-k 8 --route combine", ALLOWANCE), 32);
    assert_int_equal(rows_of_a_group("2048x5760x2880 --groups 32 --top-k 4 --route dispatch", ALLOWANCE), 256);
    assert_int_equal(rows_of_a_group("8192x4096x7168 --groups 256 --top-k 8 --route dispatch", FOREGROUND), 256);
}

TEST(but_not_more_than_any_tile_needs_or_than_a_step_can_check) {
    assert_int_equal(rows_of_a_group("65536x4096x4096 --groups 8", ALLOWANCE), 512);
    assert_int_equal(rows_of_a_group("8192x1536x2048 --groups 128 --top-k 8 --route dispatch", ALLOWANCE), 256);
}

TEST(rows_go_too_once_nothing_else_can) {
    gj_problem slice = slices_of("32768x1536x2048 --groups 64", 64 << 20).normal;
    assert_int_equal(slice.n, 256);
    assert_int_equal(slice.k, 256);
    assert_int_equal(slice.m, 8192);
}

// Of the model's first choice.
static double scratch_bytes(const char *text, const gj_problem *slice) {
    gj_problem problem;
    gj_rendered rendered;
    gj_kernel kernel;
    gj_needs needs;
    assert_ok(problem_parse(text, &problem));
    assert_ok(generate_source("sm_90a", &problem, NULL, &rendered));
    assert_ok(gj_recipe_parse(rendered.recipe, &kernel.recipe));
    gj_rendered_free(&rendered);
    assert_ok(gj_kernel_needs(&kernel, slice, &(gj_operands){0}, &needs));
    return (double)needs.scratch_bytes;
}

TEST(a_slice_leaves_the_background_room_for_its_scratch) {
    static const char *const problems[] = {
        "16x128256x3840 --a f32 --math 3xtf32",
        "16x128256x3840 --a f32 --math 3xf16",
        "16x128256x3840 --a e2m1 --microscaling nvfp4",
        "16384x28672x4096 --a f16 --b u4 --scaling group128 --gating halves",
        "4096x1536x2048 --a f16 --b u4 --scaling group128 --groups 128 --top-k 8 --route dispatch --gating halves",
        "4096x256x3840 --a f16 --b u4 --scaling group128 --groups 64 --top-k 8 --route dispatch",
        "4096x7168x256 --a f16 --b u4 --scaling group128 --groups 64 --top-k 8 --route combine",
    };
    for (size_t i = 0; i < GJ_COUNT(problems); i++) {
        gj_problem slice = slices_of(problems[i], ALLOWANCE).normal;
        assert_in_range(scratch_bytes(problems[i], &slice), 1, ALLOWANCE / 3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_keeps_its_rows_while_n_and_k_can_be_cut),
        cmocka_unit_test(but_not_more_than_any_tile_needs_or_than_a_step_can_check),
        cmocka_unit_test(rows_go_too_once_nothing_else_can),
        SANDBOXED(a_slice_leaves_the_background_room_for_its_scratch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
