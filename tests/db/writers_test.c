// Many processes and one database.
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "db/store.h"
#include "tests/support/child.h"
#include "tests/support/generate.h"
#include "tests/support/host.h"

enum {
    WRITERS = 32,
    DOOMED = 6, // the first so many write until they are killed
    BINARY_BYTES = 100000,
    PROBLEMS = 3
};

static int progress[2]; // a pipe, through which children tell the parent of something

static void tell_parent(void) {
    assert_int_equal(write(progress[1], "", 1), 1);
}

static void count_warning(void *user, gemm_jit_log_level level, const char *message) {
    fprintf(stderr, "%s\n", message);
    *(int *)user += level == GEMM_JIT_LOG_WARNING;
}

static void save_winner(gj_store *store, int writer, int round) {
    static char code[BINARY_BYTES];
    gj_problem problem;
    assert_ok(problem_parse("1x1x1", &problem));
    problem.n = writer + 1;
    problem.k = round + 1;
    gj_binary binary = {.code = code, .size = sizeof code};
    gj_hash_add(&binary.id, &problem, sizeof problem);
    gj_winner winner = {.recipe = "{}", .compiler = "cc", .binary = binary.id};
    snprintf(winner.variant, sizeof winner.variant, "%s", writer < DOOMED ? "doomed" : "survivor");
    const gj_binary *binaries[] = {&binary};
    gj_store_save(store, &(gj_machine){.name = "test"}, &problem,
                  &(gj_findings){.binaries = binaries, .binary_count = 1, .winner = &winner});
}

static void write_winners(int writer) {
    int warnings = 0;
    gj_store *store;
    assert_ok(gj_store_open(sandbox_path(HOST_DATABASE).text, &(gj_log){count_warning, &warnings}, &store));
    for (int round = 0; writer < DOOMED || round < PROBLEMS; round++) {
        save_winner(store, writer, round);
        if (round == PROBLEMS)
            tell_parent();
    }
    gj_store_close(store);
    assert_int_equal(warnings, 0);
}

TEST(thirty_two_writers_of_which_some_are_killed_leave_a_sound_file) {
    pid_t writers[WRITERS];
    char byte;
    assert_int_equal(pipe(progress), 0);
    for (int i = 0; i < WRITERS; i++)
        writers[i] = child_start(write_winners, i);
    close(progress[1]);
    assert_int_equal(read(progress[0], &byte, 1), 1);
    close(progress[0]);
    for (int i = 0; i < DOOMED; i++)
        kill(writers[i], SIGKILL);
    for (int i = 0; i < WRITERS; i++)
        assert_true(i < DOOMED ? child_was_killed(writers[i]) : child_succeeded(writers[i]));

    assert_int_equal(host_sql("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
    assert_int_equal(host_sql("SELECT count(*) FROM winners WHERE variant = 'survivor'"),
                     (WRITERS - DOOMED) * PROBLEMS);
    assert_int_equal(host_sql("SELECT count(*) FROM winners"), host_sql("SELECT count(*) FROM binaries"));
    // WAL needs shared memory, which a network file system cannot give.
    assert_int_equal(host_sql("SELECT journal_mode = 'wal' FROM pragma_journal_mode"), 0);
}

static void write_to_full_disk(int unused) {
    (void)unused;
    int warnings = 0;
    gj_store *store;
    assert_ok(gj_store_open(sandbox_path(HOST_DATABASE).text, &(gj_log){count_warning, &warnings}, &store));
    save_winner(store, DOOMED, 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2 * BINARY_BYTES, 2 * BINARY_BYTES}), 0);
    for (int round = 1; round < PROBLEMS; round++)
        save_winner(store, DOOMED, round);
    gj_store_close(store);
    assert_int_equal(warnings, 1);
}

TEST(a_file_that_cannot_grow_gives_one_warning_and_keeps_what_it_had) {
    assert_true(child_succeeded(child_start(write_to_full_disk, 0)));
    assert_int_equal(host_sql("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
    assert_int_equal(host_sql("SELECT count(*) FROM winners"), 1);
}

static test_spec numbered_spec(int number) {
    return spec_plain(8, 32, 16 + number, GEMM_JIT_F32);
}

static void tune_and_die(int unused) {
    (void)unused;
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_TUNE);
    for (int i = 0; i < PROBLEMS; i++)
        host_run(context, numbered_spec(i));
    raise(SIGKILL);
}

TEST(nothing_found_is_lost_to_sigkill) {
    assert_true(child_was_killed(child_start(tune_and_die, 0)));
    for (int i = 0; i < PROBLEMS; i++)
        assert_int_equal(host_run_afresh(GEMM_JIT_MODE_FROZEN, numbered_spec(i)), GEMM_JIT_ORIGIN_DATABASE);
}

static void tell_if_tuned(int unused) {
    (void)unused;
    if (host_run_afresh(GEMM_JIT_MODE_TUNE, numbered_spec(0)) == GEMM_JIT_ORIGIN_TUNED)
        tell_parent();
}

TEST(processes_tune_a_problem_once_between_them) {
    pid_t children[8];
    char bytes[GJ_COUNT(children)];
    assert_int_equal(pipe(progress), 0);
    for (size_t i = 0; i < GJ_COUNT(children); i++)
        children[i] = child_start(tell_if_tuned, 0);
    close(progress[1]);
    for (size_t i = 0; i < GJ_COUNT(children); i++)
        assert_true(child_succeeded(children[i]));
    assert_int_equal(read(progress[0], bytes, sizeof bytes), 1);
    close(progress[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(thirty_two_writers_of_which_some_are_killed_leave_a_sound_file),
        SANDBOXED(a_file_that_cannot_grow_gives_one_warning_and_keeps_what_it_had),
        SANDBOXED(nothing_found_is_lost_to_sigkill),
        SANDBOXED(processes_tune_a_problem_once_between_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
