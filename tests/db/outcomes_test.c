// Which winner stays, and which comparison with the rival counts for it.
#include <unistd.h>

#include "db/catalogue.h"
#include "db/image.h"
#include "db/sizes.h"
#include "tests/support/generate.h"
#include "tests/support/host.h"

static const gj_machine machine = {.name = "test", .target = "any", .sms = 4};
static gj_store *store;
static gj_problem problem; // m is from 9 to 16

static int open_store(void **state) {
    return sandbox_enter(state) || problem_parse("12x32x32", &problem) ||
           gj_store_open(sandbox_path(HOST_DATABASE).text, &(gj_log){0}, &store);
}

static int close_store(void **state) {
    gemm_jit_status status = gj_store_status(store);
    gj_store_close(store);
    return sandbox_leave(state) || status;
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, open_store, close_store)

static gj_winner searched(const char *name) {
    gj_winner winner = {.m = problem.m, .timing = {.microseconds = 1, .budget = 1, .templates = {"today"}}};
    snprintf(winner.variant, sizeof winner.variant, "%s", name);
    gj_hash_add_text(&winner.timing.kernel, name);
    return winner;
}

static gj_winner unsearched(const char *name) {
    gj_winner winner = searched(name);
    winner.timing.provisional = winner.timing.unsearched = true;
    return winner;
}

static void save_directly(const gj_findings *findings) {
    gj_store_save(store, &machine, &problem, findings);
}

static void save_through_image(const gj_findings *findings) {
    gj_image image;
    assert_ok(gj_findings_image(&machine, &problem, findings, &image));
    assert_ok(gj_store_merge(store, image, true));
    free(image.bytes);
}

// With no variant there is no winner, and with no gain no comparison.
static void save_by(void (*way)(const gj_findings *), gj_winner winner, double gain) {
    gj_comparison comparison = {problem.m, 1, gain, "vendor"};
    way(&(gj_findings){.winner = *winner.variant ? &winner : NULL, .comparison = gain ? &comparison : NULL});
}

static void save(gj_winner winner, double gain) {
    save_by(save_directly, winner, gain);
}

static bool copy_winner(void *copy, const gj_winner *winner) {
    *(gj_winner *)copy = *winner;
    return true;
}

static gj_winner assert_stored(const char *variant, double gain) {
    gj_winner winner;
    assert_true(gj_store_visit_winners(store, &machine, &problem, copy_winner, &winner));
    assert_string_equal(winner.variant, variant);
    assert_float_equal(gj_store_gain(store, &machine, &problem, winner.created), gain, 0);
    gj_catalogue catalogue = {0};
    assert_ok(gj_store_list(store, NULL, &catalogue));
    assert_int_equal(catalogue.count, 1);
    assert_float_equal(catalogue.items[0].winner.outcome.vendor_microseconds, gain, 0);
    gj_catalogue_free(&catalogue);
    return winner;
}

TEST(the_newest_comparison_in_the_range_counts) {
    save(searched("first"), 2);
    assert_stored("first", 2);
    problem.m = 9;
    save((gj_winner){0}, 3);
    problem.m = 17;
    assert_float_equal(gj_store_gain(store, &machine, &problem, 0), 0, 0);
    save((gj_winner){0}, 4);
    problem.m = 16;
    assert_stored("first", 3);
    assert_float_equal(gj_store_gain(store, &(gj_machine){.name = "other", .sms = 4}, &problem, 0), 0, 0);
    host_sql("UPDATE winners SET created = created + 100");
    assert_stored("first", 0);
}

TEST(an_outcome_outlives_a_rebuild_but_not_its_kernel) {
    save(searched("first"), 2);
    host_sql("UPDATE winners SET created = 100");
    host_sql("UPDATE comparisons SET created = 200");
    gj_winner rebuilt = searched("first");
    rebuilt.binary = (gj_hash){"another"};
    save(rebuilt, 0);
    assert_int_equal(assert_stored("first", 2).created, 100);
    save((gj_winner){0}, 3);
    save(searched("second"), 0);
    assert_stored("second", 0);
}

TEST(an_unsearched_winner_replaces_no_searched_one_of_its_templates) {
    save(unsearched("predicted"), 0.5);
    gj_timing timing = assert_stored("predicted", 0.5).timing;
    assert_true(timing.unsearched && timing.provisional);
    gj_winner hurried = searched("hurried");
    hurried.timing.provisional = true;
    save(hurried, 2);
    save(unsearched("predicted"), 0.5);
    assert_false(assert_stored("hurried", 2).timing.unsearched);
    host_sql("UPDATE winners SET timed_templates = 'older'");
    save(unsearched("predicted"), 0.5);
    assert_stored("predicted", 0.5);
}

TEST(a_pinned_winner_takes_no_other_kernels_outcome) {
    gj_winner pinned = searched("pinned");
    pinned.pinned = true;
    save(pinned, 2);
    save(searched("other"), 3);
    save_by(save_through_image, searched("other"), 3);
    assert_stored("pinned", 2);
}

TEST(a_workers_outcome_arrives_with_its_winner_or_alone) {
    save_by(save_through_image, searched("first"), 2);
    assert_stored("first", 2);
    save_by(save_through_image, searched("second"), 0);
    assert_stored("second", 0);
    host_sql("UPDATE winners SET created = created + 100"); // by a machine whose clock is ahead
    save_by(save_through_image, (gj_winner){0}, 3);
    assert_stored("second", 3);
    gj_winner hurried = searched("hurried");
    hurried.timing.provisional = true;
    save_by(save_through_image, hurried, 4);
    assert_stored("second", 3);
}

static bool rival_exists;

static bool has_rival(const char *target, const gj_problem *asked) {
    return rival_exists && strcmp(target, machine.target) == 0 && asked->n == problem.n;
}

static int64_t misses_left(bool with_rival) {
    rival_exists = with_rival;
    gj_store_add_misses(store, &machine, &problem, 1);
    assert_ok(gj_store_clear_misses(store, has_rival));
    return gj_store_count(store).misses;
}

TEST(a_miss_stays_until_there_is_nothing_left_to_find) {
    assert_int_equal(misses_left(false), 1);
    save(unsearched("predicted"), 2);
    assert_int_equal(misses_left(true), 1);
    gj_winner to_redo = searched("hurried");
    to_redo.timing.budget = 0;
    save(to_redo, 2);
    assert_int_equal(misses_left(false), 1);
    save(searched("first"), 0);
    assert_int_equal(misses_left(true), 1);
    assert_int_equal(misses_left(false), 0);
    save((gj_winner){0}, 2);
    assert_int_equal(misses_left(true), 0);
}

TEST(a_winners_sizes_are_known_at_once_to_its_store_and_soon_to_others) {
    gj_store *other;
    problem.k = 48;
    assert_ok(gj_store_open(sandbox_path(HOST_DATABASE).text, &(gj_log){0}, &other));
    assert_false(gj_store_may_hold(store, 32, 48) || gj_store_may_hold(other, 32, 48));
    save(searched("first"), 0);
    assert_true(gj_store_may_hold(store, 32, 48));
    for (int waits = 0; waits < 600 && !gj_store_may_hold(other, 32, 48); waits++)
        usleep(100000);
    assert_true(gj_store_may_hold(other, 32, 48));
    assert_false(gj_store_may_hold(other, 48, 32) || gj_store_may_hold(other, 32, 49));
    gj_store_close(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_STORE(the_newest_comparison_in_the_range_counts),
        WITH_STORE(an_outcome_outlives_a_rebuild_but_not_its_kernel),
        WITH_STORE(an_unsearched_winner_replaces_no_searched_one_of_its_templates),
        WITH_STORE(a_pinned_winner_takes_no_other_kernels_outcome),
        WITH_STORE(a_workers_outcome_arrives_with_its_winner_or_alone),
        WITH_STORE(a_miss_stays_until_there_is_nothing_left_to_find),
        WITH_STORE(a_winners_sizes_are_known_at_once_to_its_store_and_soon_to_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
