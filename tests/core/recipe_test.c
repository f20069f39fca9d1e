#include "core/recipe/recipe.h"
#include "tests/support/test.h"

// Single quotes stand for JSON's double ones. Shipped tables hold such text, so it must go on being read.
static const char sample[] =
    "{'version': 1, 'scratch_bytes': 'tiles * 1024', 'counter_count': 'tiles',"
    " 'values': [['tiles', 'ceil_div(m, 128) * batch']],"
    " 'maps': [{'address': 'a', 'size': ['k', 'm', '1'], 'stride': ['a_ld * 2', '16'], 'element_bytes': 2,"
    "           'box': [64, 128], 'swizzle': 128, 'promotion': 256}],"
    " 'arguments': [['i32', 'm'], ['i64', 'd'], ['f32', 'alpha'], ['f32', 'beta']],"
    " 'kernels': [{'name': 'prepare', 'grid': 'sms', 'threads': 64, 'shared_bytes': 0, 'cluster': 1,"
    "              'dependent': false, 'main': false},"
    "             {'name': 'gemm', 'grid': 'tiles * 2', 'threads': 384, 'shared_bytes': 4096, 'cluster': 2,"
    "              'dependent': true, 'main': true}]}";

static gemm_jit_status parse_edited(const char *from, const char *to, gj_recipe *recipe) {
    char json[2 * sizeof sample];
    assert_contains(sample, from);
    const char *found = strstr(sample, from);
    snprintf(json, sizeof json, "%.*s%s%s", (int)(found - sample), sample, to, found + strlen(from));
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return gj_recipe_parse(json, recipe);
}

TEST(a_recipe_gives_kernels_sizes_and_aligned_arguments) {
    gj_recipe recipe;
    assert_ok(parse_edited("", "", &recipe));
    assert_int_equal(recipe.kernel_count, 2);
    const gj_recipe_kernel *kernel = &recipe.kernels[recipe.main_kernel];
    assert_string_equal(kernel->name, "gemm");
    assert_int_equal(kernel->cluster, 2);
    assert_true(kernel->dependent);
    assert_false(recipe.maps[0].rounds_to_tf32);

    static const int offsets[] = {128, 136, 144, 148};
    assert_int_equal(recipe.argument_count, GJ_COUNT(offsets));
    for (size_t i = 0; i < GJ_COUNT(offsets); i++)
        assert_int_equal(recipe.arguments[i].offset, offsets[i]);

    int64_t slots[GJ_MAX_SLOTS];
    memcpy(slots, recipe.program.initial, sizeof slots);
    slots[GJ_INPUT_M] = 129;
    slots[GJ_INPUT_BATCH] = 3;
    slots[GJ_INPUT_OPERANDS + 1] = 72;
    assert_true(gj_program_run(&recipe.program, slots));
    assert_int_equal(slots[kernel->grid], 12);
    assert_int_equal(slots[recipe.scratch_bytes], 6144);
    assert_int_equal(slots[recipe.counter_count], 6);
    assert_int_equal(slots[recipe.maps[0].stride[0]], 144);
    assert_int_equal(slots[recipe.maps[0].box_rows], 128);
}

TEST(the_rows_of_a_box_may_be_an_expression) {
    gj_recipe recipe;
    assert_ok(parse_edited("[64, 128]", "[64, 'm % 128']", &recipe));
    int64_t slots[GJ_MAX_SLOTS];
    memcpy(slots, recipe.program.initial, sizeof slots);
    slots[GJ_INPUT_M] = 133;
    assert_true(gj_program_run(&recipe.program, slots));
    assert_int_equal(slots[recipe.maps[0].box_rows], 5);
}

TEST(a_faulty_recipe_is_refused_with_its_fault) {
    static const struct {
        const char *from, *to, *words;
    } cases[] = {
        {"'version': 1", "'version': 99", "version is 99"},
        {"{", "", "bad launch recipe"},
        {"tiles * 2", "tyles * 2", "tyles"},
        {"[64, 128]", "[64, 1.5]", "rows of a box"},
        {"['f32', 'alpha']", "['f16', 'alpha']", "f16"},
        {"['f32', 'alpha']", "['f64', 'gamma']", "gamma"},
        {"'threads': 384", "'threads': 0", "gemm"},
        {"'threads': 384", "'threads': 384, 'priority': 1", "priority"},
        {"'prepare'", "'a_name_that_is_longer_than_any_kernel_may_have'", "too long"},
        {"'kernels':", "'kernels': [], 'others':", "no kernel"},
        {"'maps':", "'maps': [1, 2, 3, 4, 5, 6, 7, 8, 9], 'others':", "at most"},
        {"'counter_count'", "'counters'", "counter_count"},
    };
    for (size_t i = 0; i < GJ_COUNT(cases); i++) {
        gj_recipe recipe;
        assert_fails(parse_edited(cases[i].from, cases[i].to, &recipe), GEMM_JIT_TEMPLATE_ERROR, cases[i].words);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recipe_gives_kernels_sizes_and_aligned_arguments),
        cmocka_unit_test(the_rows_of_a_box_may_be_an_expression),
        cmocka_unit_test(a_faulty_recipe_is_refused_with_its_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
