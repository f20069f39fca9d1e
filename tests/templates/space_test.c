// The search space, and a variant's text.
#include "tests/support/generate.h"
#include "tests/support/sandbox.h"

static gj_problem parsed(const char *text) {
    gj_problem problem;
    assert_ok(problem_parse(text, &problem));
    return problem;
}

TEST(every_problem_has_variants_that_read_back_as_they_were_written) {
    static const char *const targets[] = {"sm_80", "sm_89", "sm_90a", "x86-64-v3"};
    static const char *const problems[] = {
        "1x1x1",      "5x5x0 --c f32",  "1x705x705 --layout nn",          "16x2560x8192 --constant b",
        "4096x8x512", "4096x4096x4096", "64x64x64 --batch 65536 --d f32", "100x130x4097 --workspace 0 --layout tt",
    };
    for (size_t i = 0; i < GJ_COUNT(targets) * GJ_COUNT(problems); i++) {
        const char *target = targets[i % GJ_COUNT(targets)];
        gj_problem problem = parsed(problems[i / GJ_COUNT(targets)]);
        gj_ranking ranking;
        assert_ok(generate_ranking(target, &problem, false, &ranking));
        for (size_t place = 0; place < ranking.count; place += ranking.count / 3 + 1) {
            gj_rendered rendered;
            assert_ok(generate_source(target, &problem, ranking.items[place].variant.text, &rendered));
            assert_string_equal(rendered.variant.text, ranking.items[place].variant.text);
            gj_rendered_free(&rendered);
        }
        free(ranking.items);
    }
}

TEST(the_full_list_is_in_order_of_predicted_time) {
    gj_problem problem = parsed("16x2560x8192");
    gj_ranking ranking;
    assert_ok(generate_ranking("sm_90a", &problem, true, &ranking));
    assert_true(ranking.count > 1);
    for (size_t place = 1; place < ranking.count; place++)
        assert_true(ranking.items[place - 1].microseconds <= ranking.items[place].microseconds);
    free(ranking.items);
}

static void assert_completed_with(const char *text, const char *variant, const char *part) {
    gj_problem problem = parsed(text);
    gj_rendered rendered;
    assert_ok(generate_source("sm_90a", &problem, variant, &rendered));
    assert_contains(rendered.variant.text, part);
    gj_rendered_free(&rendered);
}

TEST(b_is_evicted_first_only_beside_a_d_that_stays_in_l2) {
    static const char *const cases[][2] = {
        {"16x128256x4096", "evict=b"},
        {"256x256x65536", "evict=b"},
        {"200x128256x4096", "evict=none"},
        {"128x1536x2048 --groups 128", "evict=b"},
        {"16384x1536x2048 --groups 128", "evict=none"},
    };
    for (size_t i = 0; i < GJ_COUNT(cases); i++)
        assert_completed_with(cases[i][0], "hopper,tile=128x128x64,scheduler=persistent", cases[i][1]);
}

static double predicted_time(const char *text, const char *start) {
    gj_problem problem = parsed(text);
    gj_ranking ranking;
    assert_ok(generate_ranking("sm_90a", &problem, false, &ranking));
    size_t place = 0;
    while (place < ranking.count && !gj_starts_with(ranking.items[place].variant.text, start))
        place++;
    assert_true(place < ranking.count);
    double microseconds = ranking.items[place].microseconds;
    free(ranking.items);
    return microseconds;
}

TEST(a_tile_whose_boxes_start_off_a_line_is_predicted_to_be_slow) {
    static const char TILE[] = "hopper,swap=0,tile=128x144x64,schedule=cooperative,consumers=2,cluster=1x1,";
    assert_true(predicted_time("768x3072x8192 --layout nn", TILE) > 1.2 * predicted_time("768x3072x8192", TILE));
}

TEST(two_rows_of_tiles_in_a_group_share_their_b_by_multicast) {
    assert_completed_with("4096x2048x768 --groups 128 --route combine --top-k 8 --route-weights bf16",
                          "hopper,swap=1,tile=144x128x64,scheduler=persistent", "cluster=2x1");
}

static double throttling(const char *target, const char *text, const char *variant) {
    gj_problem problem = parsed(text);
    double factor = 0;
    assert_ok(generate_throttling(target, &problem, variant, &factor));
    return factor;
}

TEST(narrow_tiles_and_loads_without_multicast_are_charged_a_little_for_their_power) {
    static const char *const rising[] = {"hopper,swap=0,tile=128x256x64,cluster=2x1",
                                         "hopper,swap=0,tile=128x256x64,cluster=1x1",
                                         "hopper,swap=0,tile=128x128x64,cluster=1x1"};
    double last = 1;
    for (size_t i = 0; i < GJ_COUNT(rising); i++) {
        double factor = throttling("sm_90a", "4096x4096x4096", rising[i]);
        assert_true(factor > last && factor < 1.04);
        last = factor;
    }
    assert_true(throttling("sm_90a", "4096x4096x4096", "tiled,tile=64x64x64") == last);
    assert_true(throttling("sm_90a", "4096x4096x4096 --a f64", "hopper,tile=64x64x64") == 1);
    assert_true(throttling("x86-64-v3", "4096x4096x4096", "cpu") == 1);
}

static bool offers(const char *text, const char *part) {
    gj_problem problem = parsed(text);
    gj_ranking ranking;
    assert_ok(generate_ranking("sm_90a", &problem, false, &ranking));
    bool is_offered = false;
    for (size_t place = 0; place < ranking.count; place++)
        is_offered |= strstr(ranking.items[place].variant.text, part) != NULL;
    free(ranking.items);
    return is_offered;
}

TEST(tiles_that_just_cover_a_small_m_are_offered_where_they_can_be_staged) {
    assert_true(offers("256x2560x8192 --a f16 --b u4 --scaling group128", "swap=1,tile=88x"));
    assert_false(offers("256x2560x8192 --a f16 --b u4 --scaling group128 --c f16", "swap=1,tile=88x"));
    assert_false(offers("256x2561x8192 --a f16 --b u4 --scaling group128", "swap=1,tile=88x"));
}

TEST(neighbouring_ctas_of_a_tall_product_share_their_a) {
    static const char *const cases[][2] = {
        {"5527x384x7168", "band=1,evict=a"}, {"5527x4096x7168", "band=16"}, {"384x5527x7168", "band=4"}};
    const char *variant = "hopper,swap=0,tile=128x128x64,cluster=1x1,scheduler=data-parallel";
    for (size_t i = 0; i < GJ_COUNT(cases); i++)
        assert_completed_with(cases[i][0], variant, cases[i][1]);
}

TEST(a_large_b_is_loaded_far_ahead_of_a_few_rows) {
    static const char *const cases[][2] = {{"6x3584x3584 --constant b", "overlap=early,prefetch=8"},
                                           {"40x3584x3584 --constant b", "overlap=late,prefetch=2"},
                                           {"6x512x3584 --constant b", "overlap=late,prefetch=2"},
                                           {"6x3584x3584", "overlap=late"}};
    const char *variant = "hopper,swap=1,tile=16x64x128,cluster=1x1,scheduler=data-parallel,stages=8";
    for (size_t i = 0; i < GJ_COUNT(cases); i++)
        assert_completed_with(cases[i][0], variant, cases[i][1]);
}

TEST(a_lone_tile_can_be_split_within_one_cluster) {
    assert_true(offers("3x16x5120", "cluster=1x1,scheduler=split-k,split=8,reduce=cluster"));
}

TEST(values_of_m_share_a_source) {
    gj_problem few = parsed("130x512x512"), many = parsed("4096x512x512");
    gj_rendered first, second;
    assert_ok(generate_source("sm_90a", &few, "hopper,scheduler=persistent", &first));
    assert_ok(generate_source("sm_90a", &many, first.variant.text, &second));
    assert_string_equal(first.source, second.source);
    gj_rendered_free(&first);
    gj_rendered_free(&second);
}

TEST(a_variant_is_data_and_a_bad_one_is_refused_with_the_reason) {
    static const char *const cases[][3] = {
        {"sm_90a", "hoper", "'hoper'"},
        {"sm_90a", "hopper,scheduler=random", "'random'"},
        {"sm_90a", "hopper,colour=red", "'colour'"},
        {"sm_90a", "hopper,stages", "'stages'"},
        {"sm_90a", "hopper,stages=2,stages=3", "repeats"},
        {"sm_90a", "hopper,stages=1+2", "'1+2'"},
        {"sm_90a", "hopper,stages=${4}", "'${4}'"},
        {"sm_90a", "hopper,tile=128x256x64,stages=20", "shared memory"},
        {"sm_90a", "hopper,schedule=ping-pong,scheduler=data-parallel", "ping-pong"},
        {"sm_80", "hopper", "sm_90a"},
        {"sm_80", "tiled,scheduler=split-k,split=2,reduce=cluster", "clusters"},
        {"sm_1", "tiled", "'sm_1'"},
    };
    gj_problem problem = parsed("256x256x4096");
    for (size_t i = 0; i < GJ_COUNT(cases); i++) {
        gj_rendered rendered;
        assert_fails(generate_source(cases[i][0], &problem, cases[i][1], &rendered), GEMM_JIT_INVALID_ARGUMENT,
                     cases[i][2]);
    }
}

TEST(a_neighbour_that_does_not_fit_the_workspace_is_dropped_at_once) {
    static const char variant[] = "hopper,swap=1,tile=112x256x64,schedule=cooperative,consumers=2,cluster=1x1,"
                                  "scheduler=split-tail,ctas=1,slack=4,reduce=last,store=staged,stages=4";
    sandbox_edit_template("engine/recipe.lua", "function Recipe:scratch_bound(job)",
                          "local bounds = 0\n"
                          "function Recipe:scratch_bound(job)\n"
                          "    bounds = bounds + 1\n"
                          "    assert(bounds < 100, 'it tries every refinement')");
    gj_problem unlimited = parsed("1672x4096x128256 --layout nn");
    gj_problem limited = parsed("1672x4096x128256 --layout nn --workspace 33554432");
    gj_ranking all, fitting;
    assert_ok(generate_neighbours("sm_90a", &unlimited, variant, &all));
    assert_ok(generate_neighbours("sm_90a", &limited, variant, &fitting));
    assert_in_range(fitting.count, all.count / 2, all.count - 1);
    free(all.items);
    free(fitting.items);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(every_problem_has_variants_that_read_back_as_they_were_written),
        SANDBOXED(the_full_list_is_in_order_of_predicted_time),
        SANDBOXED(b_is_evicted_first_only_beside_a_d_that_stays_in_l2),
        SANDBOXED(a_tile_whose_boxes_start_off_a_line_is_predicted_to_be_slow),
        SANDBOXED(two_rows_of_tiles_in_a_group_share_their_b_by_multicast),
        SANDBOXED(narrow_tiles_and_loads_without_multicast_are_charged_a_little_for_their_power),
        SANDBOXED(tiles_that_just_cover_a_small_m_are_offered_where_they_can_be_staged),
        SANDBOXED(neighbouring_ctas_of_a_tall_product_share_their_a),
        SANDBOXED(a_large_b_is_loaded_far_ahead_of_a_few_rows),
        SANDBOXED(a_lone_tile_can_be_split_within_one_cluster),
        SANDBOXED(values_of_m_share_a_source),
        SANDBOXED(a_variant_is_data_and_a_bad_one_is_refused_with_the_reason),
        SANDBOXED(a_neighbour_that_does_not_fit_the_workspace_is_dropped_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
