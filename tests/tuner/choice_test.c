// The tuner stores the fastest candidate that is right. Times are scripted, so every run of a test is the same.
#include <math.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/random.h"
#include "tests/support/scripted.h"

// The library's clock, in this program.
int clock_gettime(clockid_t clock,
                  struct timespec *now) { // NOLINT(readability-inconsistent-declaration-parameter-name)
    if (clock != CLOCK_MONOTONIC)
        return (int)syscall(SYS_clock_gettime, clock, now);
    *now = (struct timespec){(time_t)scripted_clock, (long)(fmod(scripted_clock, 1) * 1e9)};
    return 0;
}

static const double RIVAL_MICROSECONDS = 1100;
static double rivals_disturbance = 1;

// The vendor's library, in this program.
void cblas_sgemm(void);
void cblas_sgemm(void) {
    scripted_clock += RIVAL_MICROSECONDS * rivals_disturbance * 1e-6;
}

static const gj_search_request AMPLE = {.budget = 30};

#define assert_winner(outcome, wanted_place, wanted_refinement)                                                        \
    do {                                                                                                               \
        scripted_variant winner = (outcome).winner;                                                                    \
        assert_int_equal(winner.place, wanted_place);                                                                  \
        assert_int_equal(winner.refined, wanted_refinement);                                                           \
    } while (0)

#define assert_within(value, wanted, share) assert_float_equal(value, wanted, (wanted) * (share))

// More rivals than a final has room for, each a few percent behind 1000 us.
static test_script crowded(int fastest) {
    test_script script = {0};
    for (int place = 2; place <= SCRIPTED_LAST_HOPEFUL; place += 3)
        script.microseconds[place][0] = 1030 + place * 7 % 40;
    script.microseconds[fastest][0] = 1000;
    return script;
}

static double on_record(int place) {
    return scripted_time_on_record((scripted_variant){place, 0});
}

TEST(the_fastest_wins_wherever_the_model_ranks_it) {
    static const int places[] = {1, 2, 17, 40, SCRIPTED_LAST_HOPEFUL};
    for (size_t i = 0; i < GJ_COUNT(places); i++) {
        test_script script = crowded(places[i]);
        scripted_outcome outcome = scripted_search(&script, AMPLE);
        assert_winner(outcome, places[i], 0);
        assert_within(outcome.timing.microseconds, 1000, 1e-4);
        assert_within(outcome.timing.untuned_microseconds, places[i] == 1 ? 1000 : SCRIPTED_SLOW, 1e-4);
        assert_false(outcome.timing.provisional);
    }
}

TEST(the_slow_get_few_turns_and_the_hopeless_none) {
    test_script script = {.microseconds = {[10] = {1000}, [11] = {1100}, [12] = {1050}}};
    scripted_outcome outcome = scripted_search(&script, AMPLE);
    assert_int_equal(outcome.turns[13][0], 2);
    assert_int_equal(outcome.turns[11][0], 3);
    assert_true(outcome.turns[12][0] > 30);
    assert_int_equal(outcome.turns[SCRIPTED_LAST_HOPEFUL + 1][0], 0);
}

TEST(a_leaders_refinement_is_found) {
    test_script script = crowded(30);
    script.microseconds[30][2] = 950;
    assert_winner(scripted_search(&script, AMPLE), 30, 2);
}

TEST(a_short_search_refines_its_leader_before_it_ends_the_ranking) {
    test_script script = {.microseconds = {[5] = {1000, 900}}};
    scripted_outcome outcome = scripted_search(&script, (gj_search_request){.budget = 1.8});
    assert_winner(outcome, 5, 1);
    assert_int_equal(outcome.turns[SCRIPTED_LAST_HOPEFUL][0], 0);
}

TEST(a_wrong_candidate_is_never_timed_however_fast) {
    test_script script = crowded(20);
    script.microseconds[7][0] = 10;
    script.is_wrong[7] = true;
    scripted_outcome outcome = scripted_search(&script, AMPLE);
    assert_winner(outcome, 20, 0);
    assert_int_equal(outcome.turns[7][0], 0);
}

TEST(the_search_goes_on_when_its_whole_first_round_is_wrong) {
    test_script script = crowded(50);
    for (int place = 1; place <= 26; place++)
        script.is_wrong[place] = true;
    assert_winner(scripted_search(&script, AMPLE), 50, 0);
}

static test_random noise;

static double by_three_percent_either_way(scripted_turn turn) {
    (void)turn;
    return 1 + 0.03 * random_real(&noise);
}

TEST(the_fastest_wins_through_noise_as_great_as_its_lead) {
    for (int seed = 1; seed <= 12; seed++) {
        test_script script = crowded(5 * seed);
        script.disturbance = by_three_percent_either_way;
        noise = (test_random){(uint64_t)seed};
        scripted_outcome outcome = scripted_search(&script, AMPLE);
        assert_winner(outcome, 5 * seed, 0);
        assert_within(outcome.timing.microseconds, 1000, 0.02);
    }
}

static struct {
    int place, turn;
    double factor;
} outlier;

static double once(scripted_turn turn) {
    bool strikes = turn.variant.place == outlier.place && !turn.variant.refined && turn.number == outlier.turn;
    return strikes ? outlier.factor : 1;
}

// Its first three turns are its own round. The next are as the leader of later rounds, and then comes the final.
TEST(no_one_interrupted_turn_costs_the_fastest_its_win) {
    test_script script = crowded(3);
    script.disturbance = once;
    outlier.place = 3;
    outlier.factor = 10;
    for (outlier.turn = 0; outlier.turn < 14; outlier.turn++) {
        scripted_outcome outcome = scripted_search(&script, AMPLE);
        assert_winner(outcome, 3, 0);
        assert_within(outcome.timing.microseconds, 1000, 1e-4);
    }
}

static double in_rounds_alone(scripted_turn turn) {
    return turn.variant.place == 44 && turn.round < 2 ? 0.94 : 1;
}

TEST(luck_in_the_rounds_does_not_survive_the_final) {
    test_script script = crowded(9);
    script.disturbance = in_rounds_alone;
    assert_winner(scripted_search(&script, AMPLE), 9, 0);
}

static double drift; // of a launch's time in a second, as a factor

static double steadily(scripted_turn turn) {
    return pow(drift, turn.seconds);
}

TEST(a_drifting_clock_favours_neither_the_early_nor_the_late) {
    static const struct {
        double drift;
        int fastest;
    } cases[] = {{1.04, 58}, {1.04, 3}, {0.96, 3}, {0.96, 58}};
    for (size_t i = 0; i < GJ_COUNT(cases); i++) {
        test_script script = crowded(cases[i].fastest);
        script.disturbance = steadily;
        drift = cases[i].drift;
        assert_winner(scripted_search(&script, AMPLE), cases[i].fastest, 0);
    }
}

static double from_the_second_round_on(scripted_turn turn) {
    bool in_first_round = turn.variant.place <= 14 && !turn.variant.refined && turn.round == 0;
    return in_first_round ? 1 : turn.number > 12 ? 1.8 : 1.5;
}

TEST(times_from_before_and_after_throttling_are_stored_at_one_clock) {
    test_script script = crowded(40);
    script.disturbance = from_the_second_round_on;
    scripted_outcome outcome = scripted_search(&script, AMPLE);
    assert_winner(outcome, 40, 0);
    assert_within(outcome.timing.microseconds, 1800, 1e-4);
    assert_within(on_record(4), 1.8 * SCRIPTED_SLOW, 1e-4);
    assert_within(on_record(42), 1.8 * SCRIPTED_SLOW, 1e-4);
}

TEST(a_tie_goes_to_the_models_order_and_a_small_sure_gain_does_not) {
    test_script script = {.microseconds = {[8] = {1000}, [30] = {1000}, [31] = {999}}};
    assert_winner(scripted_search(&script, AMPLE), 8, 0);
    script.microseconds[31][0] = 995;
    assert_winner(scripted_search(&script, AMPLE), 31, 0);
}

static double swing;

// The median stays 1, and the quartiles lie `swing` from it.
static double up_and_down(scripted_turn turn) {
    return 1 + swing * (turn.number % 3 - 1);
}

static double up_and_down_for_the_ninth(scripted_turn turn) {
    return turn.variant.place == 9 ? up_and_down(turn) : 1;
}

TEST(a_gain_counts_only_if_it_could_not_be_chance) {
    test_script script = {.microseconds = {[8] = {1000}, [9] = {995}}, .disturbance = up_and_down_for_the_ninth};
    swing = 0.04;
    assert_winner(scripted_search(&script, AMPLE), 8, 0);
    swing = 0.3;
    script.microseconds[9][0] = 970;
    assert_winner(scripted_search(&script, AMPLE), 9, 0);
}

static int turns_to_the_step;

static double stepping_down_in_the_final(scripted_turn turn) {
    bool is_final = turn.variant.place == 3 ? turn.round == 2 : turn.round == 1 && !turn.variant.refined;
    return is_final && turns_to_the_step-- <= 0 ? 1.1 : 1;
}

TEST(a_step_of_the_clock_within_the_final_changes_no_winner) {
    test_script script = {.microseconds = {[1] = {1010}, [3] = {1000}, [4] = {1010}, [6] = {1020}},
                          .disturbance = stepping_down_in_the_final};
    for (int turns = 0; turns < 24; turns++) {
        turns_to_the_step = turns;
        assert_winner(scripted_search(&script, (gj_search_request){.budget = 0.5}), 3, 0);
    }
}

static double stepping_down_for_both(scripted_turn turn) {
    (void)turn;
    return rivals_disturbance = turns_to_the_step-- <= 0 ? 1.1 : 1;
}

TEST(a_step_of_the_clock_changes_no_gain_over_the_vendor) {
    test_script script = {.microseconds = {[1] = {1150}}, .disturbance = stepping_down_for_both, .is_gpu = true};
    for (int turns = 0; turns < 12; turns++) {
        turns_to_the_step = turns;
        double gain = scripted_search(&script, (gj_search_request){.races = true}).gain;
        rivals_disturbance = 1;
        assert_within(gain, RIVAL_MICROSECONDS / 1150, 1e-4);
    }
}

TEST(a_spent_budget_stores_the_fastest_of_those_tried_as_provisional) {
    test_script script = crowded(10);
    script.microseconds[55][0] = 500;
    scripted_outcome outcome = scripted_search(&script, (gj_search_request){.budget = 0.01});
    assert_winner(outcome, 10, 0);
    assert_true(outcome.timing.provisional);
    assert_int_equal(outcome.turns[12][0], 2);
    assert_int_equal(outcome.turns[55][0], 0);
}

// Its first two turns are its round's, and the others the final's.
TEST(a_spent_budget_drops_no_one_for_one_interrupted_turn) {
    test_script script = crowded(10);
    script.disturbance = once;
    outlier.place = 10;
    outlier.factor = 10;
    for (outlier.turn = 0; outlier.turn < 4; outlier.turn++)
        assert_winner(scripted_search(&script, (gj_search_request){.budget = 0.01}), 10, 0);
}

TEST(a_spent_budget_repeats_no_long_turn) {
    test_script script = {.microseconds = {[10] = {1500}}};
    scripted_outcome outcome = scripted_search(&script, (gj_search_request){.budget = 0.01});
    assert_winner(outcome, 10, 0);
    assert_int_equal(outcome.turns[12][0], 1);
}

TEST(a_first_round_that_spends_the_budget_is_still_followed_by_its_leaders_refinements) {
    test_script script = {.microseconds = {[5] = {1000, 0, 900}}};
    scripted_outcome outcome = scripted_search(&script, (gj_search_request){.budget = 0.5});
    assert_winner(outcome, 5, 2);
    assert_int_equal(outcome.turns[15][0], 0);
}

TEST(a_search_keeps_to_its_budget) {
    test_script script = crowded(17);
    for (int tenths = 10; tenths <= 40; tenths += 10)
        assert_within(scripted_search(&script, (gj_search_request){.budget = tenths / 10.0}).seconds, tenths / 10.0,
                      0.1);
}

// Some of these budgets end a round after its first turn, by which the earlier rounds' times would be scaled.
TEST(the_leader_of_a_round_that_is_cut_short_survives_an_interruption) {
    test_script script = crowded(3);
    script.disturbance = once;
    outlier.place = outlier.turn = 3;
    outlier.factor = 10;
    for (int hundredths = 95; hundredths <= 125; hundredths += 3)
        assert_winner(scripted_search(&script, (gj_search_request){.budget = hundredths / 100.0}), 3, 0);
}

TEST(a_stored_winner_is_tried_first_and_kept_unless_beaten) {
    test_script script = crowded(55);
    assert_winner(scripted_search(&script, AMPLE), 55, 0);
    script.keeps_findings = true;
    assert_winner(scripted_search(&script, (gj_search_request){.budget = 0.01}), 55, 0);
    script.microseconds[4][0] = 900;
    assert_winner(scripted_search(&script, AMPLE), 4, 0);
}

TEST(an_exhaustive_search_finds_what_the_model_holds_hopeless) {
    test_script script = crowded(20);
    script.microseconds[63][1] = 970;
    assert_winner(scripted_search(&script, AMPLE), 20, 0);

    // It passes over those that are slow on record, and takes those again that were close.
    gj_search_request request = {.budget = 0.01, .in_sweep = true, .exhaustive = true};
    script.keeps_findings = true;
    scripted_outcome outcome = scripted_search(&script, request);
    assert_winner(outcome, 63, 1);
    assert_int_equal(outcome.turns[42][0], 0);
    assert_int_not_equal(outcome.turns[41][0], 0);

    script.keeps_findings = false;
    script.microseconds[2][2] = 940;
    assert_winner(scripted_search(&script, request), 2, 2);
}

TEST(a_winner_from_unsteady_times_or_a_small_budget_is_provisional) {
    test_script script = {.microseconds = {[8] = {1000}}, .disturbance = up_and_down};
    swing = 0.04;
    assert_false(scripted_search(&script, (gj_search_request){.budget = 3}).timing.provisional);
    assert_true(scripted_search(&script, (gj_search_request){.budget = 2.9}).timing.provisional);
    swing = 0.06;
    assert_true(scripted_search(&script, AMPLE).timing.provisional);

    // Too slow for more than a few turns.
    test_script slow = {0};
    slow.microseconds[1][0] = 1e6;
    for (int place = 2; place <= SCRIPTED_PLACES; place++)
        slow.is_wrong[place] = true;
    assert_true(scripted_search(&slow, (gj_search_request){.budget = 3}).timing.provisional);
}

TEST(a_sweep_redoes_only_what_it_timed_on_a_busy_gpu) {
    test_script script = {.microseconds = {[1] = {20}, [8] = {10}}, .disturbance = up_and_down, .is_gpu = true};
    gj_search_request request = {.budget = 20, .in_sweep = true};
    swing = 0.1;
    script.wait_seconds = 20e-6;
    scripted_outcome outcome = scripted_search(&script, request);
    assert_winner(outcome, 8, 0);
    assert_false(outcome.timing.provisional);
    script.wait_seconds = 1e-3;
    assert_true(scripted_search(&script, request).timing.provisional);
    script.wait_seconds = 0;
    swing = 0.15;
    assert_true(scripted_search(&script, request).timing.provisional);
    script.is_gpu = false;
    assert_false(scripted_search(&script, request).timing.provisional);
}

TEST(a_slice_is_corrected_for_how_it_suits_each_candidate_unless_memory_is_the_limit) {
    test_script script = {.microseconds = {[3] = {1000}, [7] = {1150}}, .problem = "4096x4096x4096 --a f32"};
    gj_search_request request = {.budget = 0.01};
    scripted_outcome outcome = scripted_search(&script, request);
    assert_winner(outcome, 7, 0);
    assert_within(outcome.timing.microseconds, 1150 / 1.25 * 16 * 16 * 16, 1e-4);
    script.microseconds[7][0] = 1300;
    assert_winner(scripted_search(&script, request), 3, 0);

    script.microseconds[7][0] = 1150;
    script.problem = "1x65536x4096 --a f32";
    assert_winner(scripted_search(&script, request), 3, 0);
}

// The model says that the winner would take 920 us but for the slice. On its word alone, no call may leave the vendor.
TEST(a_correction_counts_against_the_vendor_only_as_far_as_another_finalist_bears_it_out) {
    static const double runner_up[] = {950, SCRIPTED_SLOW}, credited[] = {950, 1150};
    for (size_t i = 0; i < GJ_COUNT(runner_up); i++) {
        test_script script = {.microseconds = {[3] = {runner_up[i]}, [7] = {1150}},
                              .problem = "4096x4096x4096 --a f32"};
        scripted_outcome outcome = scripted_search(&script, (gj_search_request){.budget = 0.01, .races = true});
        assert_winner(outcome, 7, 0);
        assert_within(outcome.gain, RIVAL_MICROSECONDS / credited[i], 1e-4);
    }
}

TEST(a_candidate_that_draws_more_power_must_win_by_more_where_that_is_the_limit) {
    test_script script = {.microseconds = {[4] = {1020}, [5] = {1000}}, .problem = "4096x4096x4096 --a f32"};
    gj_search_request request = {.budget = 0.01};
    assert_winner(scripted_search(&script, request), 4, 0);
    script.microseconds[4][0] = 1040;
    assert_winner(scripted_search(&script, request), 5, 0);

    script.microseconds[4][0] = 1020;
    static const char *const small_or_memory_bound[] = {"1024x1024x1024 --a f32", "1x262144x65536 --a f32"};
    for (size_t i = 0; i < GJ_COUNT(small_or_memory_bound); i++) {
        script.problem = small_or_memory_bound[i];
        assert_winner(scripted_search(&script, request), 5, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_wins_wherever_the_model_ranks_it),
        cmocka_unit_test(the_slow_get_few_turns_and_the_hopeless_none),
        cmocka_unit_test(a_leaders_refinement_is_found),
        cmocka_unit_test(a_short_search_refines_its_leader_before_it_ends_the_ranking),
        cmocka_unit_test(a_wrong_candidate_is_never_timed_however_fast),
        cmocka_unit_test(the_search_goes_on_when_its_whole_first_round_is_wrong),
        cmocka_unit_test(the_fastest_wins_through_noise_as_great_as_its_lead),
        cmocka_unit_test(no_one_interrupted_turn_costs_the_fastest_its_win),
        cmocka_unit_test(luck_in_the_rounds_does_not_survive_the_final),
        cmocka_unit_test(a_drifting_clock_favours_neither_the_early_nor_the_late),
        cmocka_unit_test(times_from_before_and_after_throttling_are_stored_at_one_clock),
        cmocka_unit_test(a_tie_goes_to_the_models_order_and_a_small_sure_gain_does_not),
        cmocka_unit_test(a_gain_counts_only_if_it_could_not_be_chance),
        cmocka_unit_test(a_step_of_the_clock_within_the_final_changes_no_winner),
        cmocka_unit_test(a_step_of_the_clock_changes_no_gain_over_the_vendor),
        cmocka_unit_test(a_spent_budget_stores_the_fastest_of_those_tried_as_provisional),
        cmocka_unit_test(a_spent_budget_drops_no_one_for_one_interrupted_turn),
        cmocka_unit_test(a_spent_budget_repeats_no_long_turn),
        cmocka_unit_test(a_first_round_that_spends_the_budget_is_still_followed_by_its_leaders_refinements),
        cmocka_unit_test(a_search_keeps_to_its_budget),
        cmocka_unit_test(the_leader_of_a_round_that_is_cut_short_survives_an_interruption),
        cmocka_unit_test(a_stored_winner_is_tried_first_and_kept_unless_beaten),
        cmocka_unit_test(an_exhaustive_search_finds_what_the_model_holds_hopeless),
        cmocka_unit_test(a_winner_from_unsteady_times_or_a_small_budget_is_provisional),
        cmocka_unit_test(a_sweep_redoes_only_what_it_timed_on_a_busy_gpu),
        cmocka_unit_test(a_slice_is_corrected_for_how_it_suits_each_candidate_unless_memory_is_the_limit),
        cmocka_unit_test(a_correction_counts_against_the_vendor_only_as_far_as_another_finalist_bears_it_out),
        cmocka_unit_test(a_candidate_that_draws_more_power_must_win_by_more_where_that_is_the_limit),
    };
    return cmocka_run_group_tests(tests, scripted_enter, scripted_leave);
}
