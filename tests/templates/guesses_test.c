// The winners that ship with the library go ahead of the cost model's choices.
#include "tests/support/generate.h"
#include "tests/support/sandbox.h"

enum {
    RANKED_ONE_IN = 8 // since a ranking takes much longer than a rendering
};

static gj_variant first_choice(const char *target, const char *text) {
    gj_problem problem;
    gj_ranking ranking;
    assert_ok(problem_parse(text, &problem));
    assert_ok(generate_ranking(target, &problem, false, &ranking));
    gj_variant first = ranking.items[0].variant;
    for (size_t place = 1; place < ranking.count; place++)
        assert_string_not_equal(ranking.items[place].variant.text, first.text);
    free(ranking.items);
    return first;
}

// A change to the templates that outdates a row shows here.
TEST(shipped_winners_are_legal_and_come_first) {
    FILE *table = fopen(TEST_FIXTURES "/../../templates/tables/guesses.lua", "r");
    assert_non_null(table);
    char line[512], key[128], winner[256], problem[160];
    int rows = 0;
    while (fgets(line, sizeof line, table)) {
        if (sscanf(line, " [\"%127[^\"]\"] = \"%255[^\"]", key, winner) != 2)
            continue;
        snprintf(problem, sizeof problem, "%s --constant b", key);
        gj_problem parsed;
        gj_rendered rendered;
        assert_ok(problem_parse(problem, &parsed));
        assert_ok(generate_source("sm_90a", &parsed, winner, &rendered));
        gj_rendered_free(&rendered);
        if (rows++ % RANKED_ONE_IN == 0)
            assert_string_equal(first_choice("sm_90a", problem).text, winner);
    }
    fclose(table);
    assert_int_not_equal(rows, 0);
}

TEST(a_winner_serves_its_range_of_m_and_other_epilogues_but_no_other_product) {
    static const char UNLIKELY[] = "hopper,swap=0,tile=192x16x64,";
    sandbox_edit_template("tables/guesses.lua", "winners = {",
                          "winners = { ['512x640x8192 --a bf16 --b bf16'] = "
                          "'hopper,swap=0,tile=192x16x64,scheduler=split-k,split=2,reduce=last,stages=5,prefetch=2',");
    static const char *const served[] = {"512x640x8192 --constant b", "449x640x8192 --a f16",
                                         "500x640x8192 --bias f32 --activation gelu --d f32"};
    static const char *const others[] = {"513x640x8192", "512x640x8192 --layout nn", "512x640x8192 --batch 2",
                                         "512x640x8192 --a e4m3", "512x640x8192 --batch-invariant yes"};
    for (size_t i = 0; i < GJ_COUNT(served); i++)
        assert_contains(first_choice("sm_90a", served[i]).text, UNLIKELY);
    assert_contains(first_choice("sm_90a", served[0]).text, ",stages=5,"); // which no search would try
    for (size_t i = 0; i < GJ_COUNT(others); i++)
        assert_null(strstr(first_choice("sm_90a", others[i]).text, UNLIKELY));
    assert_null(strstr(first_choice("sm_80", served[0]).text, UNLIKELY));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(shipped_winners_are_legal_and_come_first),
        SANDBOXED(a_winner_serves_its_range_of_m_and_other_epilogues_but_no_other_product),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
