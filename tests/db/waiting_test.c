// Calls and forks that meet a store while it is busy.
#include <sqlite3.h>
#include <stdatomic.h>
#include <unistd.h>

#include "core/util/system.h"
#include "db/store.h"
#include "tests/support/child.h"
#include "tests/support/generate.h"
#include "tests/support/host.h"

enum {
    FORKS = 20
};

static const double PATIENCE = 0.01;
static const gj_machine machine = {.name = "test"};

static gj_store *open_store(void) {
    gj_store *store;
    assert_ok(gj_store_open(sandbox_path(HOST_DATABASE).text, &(gj_log){0}, &store));
    return store;
}

static void close_sound_store(gj_store *store) {
    assert_ok(gj_store_status(store));
    gj_store_close(store);
}

static gj_problem numbered_problem(int number) {
    gj_problem problem;
    assert_ok(problem_parse("1x1x1", &problem));
    problem.n += number;
    return problem;
}

static sqlite3 *lock_file(void) {
    sqlite3 *holder;
    assert_int_equal(sqlite3_open(sandbox_path(HOST_DATABASE).text, &holder), SQLITE_OK);
    assert_int_equal(sqlite3_exec(holder, "BEGIN EXCLUSIVE", NULL, NULL, NULL), SQLITE_OK);
    return holder;
}

static void *try_to_hold(void *store) {
    if (!gj_store_hold(store, PATIENCE))
        return NULL;
    gj_store_release(store);
    return store;
}

static bool another_thread_can_hold(gj_store *store) {
    pthread_t thread;
    void *held;
    assert_true(gj_start_thread(&thread, try_to_hold, store));
    pthread_join(thread, &held);
    return held;
}

TEST(a_held_store_serves_its_holder_alone) {
    gj_store *store = open_store();
    gj_problem problem = numbered_problem(0);
    assert_true(gj_store_hold(store, PATIENCE));
    gj_store_add_misses(store, &machine, &problem, 1);
    assert_int_equal(gj_store_count(store).misses, 1);
    assert_false(another_thread_can_hold(store));
    gj_store_release(store);
    assert_true(another_thread_can_hold(store));
    close_sound_store(store);
}

TEST(a_locked_file_is_not_held_and_not_given_up) {
    gj_store *store = open_store();
    gj_problem problem = numbered_problem(0);
    sqlite3 *holder = lock_file();
    assert_false(gj_store_hold(store, PATIENCE));
    sqlite3_close(holder);
    assert_true(another_thread_can_hold(store));
    gj_store_add_misses(store, &machine, &problem, 1);
    assert_int_equal(host_sql("SELECT count(*) FROM misses"), 1);
    close_sound_store(store);
}

TEST(a_claim_is_refused_only_while_another_has_that_problem) {
    gj_store *store = open_store();
    gj_problem first = numbered_problem(0), second = numbered_problem(1);
    int held, other;
    assert_true(gj_store_try_claim(store, &machine, &first, &held));
    assert_false(gj_store_try_claim(store, &machine, &first, &other));
    assert_int_equal(other, -1);
    assert_true(gj_store_try_claim(store, &machine, &second, &other));
    gj_store_drop_claim(other);
    gj_store_drop_claim(held);
    assert_true(gj_store_try_claim(store, &machine, &first, &held));
    gj_store_drop_claim(held);
    close_sound_store(store);
}

typedef struct writer {
    gj_store *store;
    gj_problem problem;
    atomic_bool stop;
    int64_t writes;
    pthread_t thread;
} writer;

// The pause lets other processes have the file.
static void *keep_writing(void *user) {
    writer *w = user;
    do {
        gj_store_add_misses(w->store, &machine, &w->problem, 1);
        w->writes++;
        usleep(500);
    } while (!atomic_load(&w->stop));
    return NULL;
}

static void finish(writer *w) {
    atomic_store(&w->stop, true);
    pthread_join(w->thread, NULL);
    close_sound_store(w->store);
    assert_int_equal(host_sql("SELECT count FROM misses WHERE problem LIKE '1x1x1 %'"), w->writes);
}

static void write_in_child(int number) {
    gj_store *store = open_store();
    gj_problem problem = numbered_problem(number);
    gj_store_add_misses(store, &machine, &problem, 1);
    close_sound_store(store);
}

TEST(a_child_can_use_the_file_that_a_thread_was_writing_at_the_fork) {
    child_needs_fork_safe_malloc();
    writer w = {.store = open_store(), .problem = numbered_problem(0)};
    assert_true(gj_start_thread(&w.thread, keep_writing, &w));
    int succeeded = 0;
    while (succeeded < FORKS && child_succeeded(child_start(write_in_child, succeeded + 1)))
        succeeded++;
    finish(&w);
    assert_int_equal(succeeded, FORKS);
    assert_int_equal(host_sql("SELECT count(*) FROM misses"), FORKS + 1);
    assert_int_equal(host_sql("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
}

static void do_nothing(int unused) {
    (void)unused;
}

// The file stays locked until the fork is over. A fork that waited would outlast the writer, which would lose its file.
TEST(a_fork_does_not_wait_with_a_thread_for_a_locked_file) {
    child_needs_fork_safe_malloc();
    writer w = {.store = open_store(), .problem = numbered_problem(0)};
    sqlite3 *holder = lock_file();
    assert_true(gj_start_thread(&w.thread, keep_writing, &w));
    usleep(100000);
    bool has_forked = child_succeeded(child_start(do_nothing, 0));
    sqlite3_close(holder);
    finish(&w);
    assert_true(has_forked);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_held_store_serves_its_holder_alone),
        SANDBOXED(a_locked_file_is_not_held_and_not_given_up),
        SANDBOXED(a_claim_is_refused_only_while_another_has_that_problem),
        SANDBOXED(a_child_can_use_the_file_that_a_thread_was_writing_at_the_fork),
        SANDBOXED(a_fork_does_not_wait_with_a_thread_for_a_locked_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
