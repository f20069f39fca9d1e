// Exit, a fork, SIGKILL and the end of a context, each in the middle of the background's work.
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/util/exit_hooks.h"
#include "core/util/system.h"
#include "tests/support/calling.h"
#include "tests/support/child.h"

typedef enum ending {
    EXIT,
    DESTROY,
    KILL
} ending;

static void end(gemm_jit_context *context, ending how) {
    alarm(CALLING_LIMIT / 4);
    if (how == DESTROY)
        gemm_jit_context_destroy(context);
    else if (how == KILL)
        raise(SIGKILL);
    else
        exit(EXIT_SUCCESS);
}

static bool ended_as_asked(pid_t child, ending how) {
    return how == KILL ? child_was_killed(child) : child_succeeded(child);
}

// The products are static, as no ending frees them.
static test_product finished, unfinished;

static gemm_jit_context *finish_one_search_and_begin_another(void) {
    gemm_jit_options options = host_options(GEMM_JIT_MODE_BACKGROUND);
    options.budget = 0.3;
    gemm_jit_context *context = host_open_with(options);
    finished = product_create(calling_spec());
    unfinished = product_create(spec_plain(200, 100, 300, GEMM_JIT_F32));
    assert_ok(calling_until_tier(context, &finished, GEMM_JIT_TIER_TUNED));
    host_log_clear();
    assert_ok(calling_until_logged(context, &unfinished, "tuning 200x100x300"));
    return context;
}

static void end_during_a_search(int how) {
    end(finish_one_search_and_begin_another(), (ending)how);
}

TEST(an_ending_loses_no_finished_search_and_leaves_no_claim) {
    for (ending how = EXIT; how <= KILL; how++) {
        assert_true(ended_as_asked(child_start(end_during_a_search, (int)how), how));
        assert_int_equal(host_sql("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
        assert_int_equal(host_run_afresh(GEMM_JIT_MODE_BACKGROUND, calling_spec()), GEMM_JIT_ORIGIN_DATABASE);
        host_sql("DELETE FROM winners");
    }
}

static void end_during_an_endless_compile(int how) {
    static gemm_jit_context *context;
    context = host_open(GEMM_JIT_MODE_BACKGROUND);
    unfinished = product_create(calling_spec());
    assert_ok(calling_check(context, &unfinished));
    test_path compiler = sandbox_write("slow-cc", "#!/bin/sh\ntouch \"$0.began\"\nsleep 1000\n");
    assert_int_equal(chmod(compiler.text, S_IRWXU), 0);
    setenv("GEMM_JIT_CC", compiler.text, 1);
    setenv("TMPDIR", sandbox_path("temporary").text, 1);
    while (access(sandbox_path("slow-cc.began").text, F_OK) != 0)
        assert_ok(gemm_jit(context, &unfinished.args));
    end(context, (ending)how);
}

TEST(an_ending_stops_the_compiler_and_removes_its_files) {
    for (ending how = EXIT; how <= DESTROY; how++) {
        assert_int_equal(mkdir(sandbox_path("temporary").text, S_IRWXU), 0);
        assert_true(child_succeeded(child_start(end_during_an_endless_compile, (int)how)));
        assert_int_equal(rmdir(sandbox_path("temporary").text), 0);
        assert_int_equal(unlink(sandbox_path("slow-cc.began").text), 0);
    }
}

static gemm_jit_context *parents_context;

static void multiply_in_a_child(int number) {
    alarm(CALLING_LIMIT);
    assert_int_equal(gemm_jit(parents_context, &finished.args), GEMM_JIT_FORKED);
    host_log_clear();
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_BACKGROUND, calling_spec()), GEMM_JIT_ORIGIN_DATABASE);
    assert_int_equal(logged.warnings, 0);
    if (number % 2)
        execl("/bin/true", "true", NULL);
}

TEST(a_fork_disturbs_neither_the_search_nor_the_child) {
    child_needs_fork_safe_malloc();
    parents_context = finish_one_search_and_begin_another();
    for (int forks = 0; calling_query(parents_context, &unfinished).tier != GEMM_JIT_TIER_TUNED; forks++) {
        assert_true(child_succeeded(child_start(multiply_in_a_child, forks)));
        for (double until = gj_now() + 0.05; gj_now() < until;)
            assert_ok(gemm_jit(parents_context, &unfinished.args));
    }
    assert_ok(calling_check(parents_context, &unfinished));
    assert_int_equal(host_sql("SELECT count(*) FROM winners"), 2);
    gemm_jit_context_destroy(parents_context);
    product_destroy(&finished);
    product_destroy(&unfinished);
}

static atomic_bool was_stopped;

static void note_stop(void *unused) {
    (void)unused;
    was_stopped = true;
}

static void destroy_a_compilers_object(void) {
    _exit(was_stopped ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void exit_with_a_younger_handler(int unused) {
    static gj_exit_hook hook = {note_stop, NULL, NULL};
    (void)unused;
    gj_add_exit_hook(&hook);
    atexit(destroy_a_compilers_object);
    exit(EXIT_FAILURE);
}

TEST(the_background_stops_before_objects_that_a_compile_has_created_are_destroyed) {
    assert_true(child_succeeded(child_start(exit_with_a_younger_handler, 0)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(an_ending_loses_no_finished_search_and_leaves_no_claim),
        SANDBOXED(an_ending_stops_the_compiler_and_removes_its_files),
        SANDBOXED(a_fork_disturbs_neither_the_search_nor_the_child),
        SANDBOXED(the_background_stops_before_objects_that_a_compile_has_created_are_destroyed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
