// The library inside another program: its forks, limits, signals, locale and standard streams.
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>

#include "core/system.h"
#include "tests/support/child.h"
#include "tests/support/generate.h"
#include "tests/support/host.h"

static gemm_jit_context *inherited;

// Large enough to be shared among threads.
static test_spec sample_spec(void) {
    return spec_plain(100, 600, 40, GEMM_JIT_F32);
}

static void multiply_in_default_context(int unused) {
    (void)unused;
    assert_non_null(freopen(sandbox_path("printed").text, "a", stdout));
    assert_non_null(freopen(sandbox_path("printed").text, "a", stderr));
    setenv("GEMM_JIT_BACKEND", "cpu", 1);
    setenv("GEMM_JIT_BUDGET", "0.05", 1);
    host_run(NULL, sample_spec());
    fflush(NULL);
}

static void assert_printed(bool (*matches)(const char *printed)) {
    size_t size;
    char *printed = gj_read_file(sandbox_path("printed").text, &size);
    assert_non_null(printed);
    if (!matches(printed))
        fail_msg("the library printed \"%s\"", printed);
    free(printed);
}

static bool is_empty(const char *printed) {
    return printed[0] == '\0';
}

static bool names_the_database_as_origin(const char *printed) {
    return strstr(printed, "100x600x40") && strstr(printed, "(database)");
}

TEST(a_child_multiplies_silently_with_a_private_cache) {
    assert_true(child_succeeded(child_start(multiply_in_default_context, 0)));
    assert_printed(is_empty);
    struct stat folder;
    assert_int_equal(stat(sandbox_path("cache/gemm-jit").text, &folder), 0);
    assert_int_equal(folder.st_mode & (S_IRWXG | S_IRWXO), 0);

    setenv("GEMM_JIT_LOG", "1", 1);
    assert_true(child_succeeded(child_start(multiply_in_default_context, 0)));
    assert_printed(names_the_database_as_origin);
}

static void use_inherited_context(int unused) {
    (void)unused;
    assert_fails(host_multiply(inherited, sample_spec(), NULL), GEMM_JIT_FORKED, "fork");
    gemm_jit_context_destroy(inherited);
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_FROZEN, sample_spec()), GEMM_JIT_ORIGIN_DATABASE);
}

TEST(an_inherited_context_gives_an_error_and_a_new_one_works) {
    inherited = host_open(GEMM_JIT_MODE_TUNE);
    host_run(inherited, sample_spec());
    assert_true(child_succeeded(child_start(use_inherited_context, 0)));
    host_run(inherited, sample_spec());
    gemm_jit_context_destroy(inherited);
}

static void *do_nothing(void *user) {
    return user;
}

static void tune_with_no_threads(int unused) {
    (void)unused;
    pthread_attr_t impossible;
    pthread_t thread;
    pthread_attr_init(&impossible);
    assert_int_equal(pthread_attr_setstacksize(&impossible, (size_t)1 << 60), 0);
    assert_int_equal(pthread_setattr_default_np(&impossible), 0);
    assert_int_not_equal(pthread_create(&thread, NULL, do_nothing, NULL), 0);
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_TUNE, sample_spec()), GEMM_JIT_ORIGIN_TUNED);
}

TEST(tuning_works_when_no_thread_can_be_started) {
    assert_true(child_succeeded(child_start(tune_with_no_threads, 0)));
}

static void compile_with_children_ignored(int unused) {
    (void)unused;
    signal(SIGCHLD, SIG_IGN);
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_PREDICT, sample_spec()), GEMM_JIT_ORIGIN_PREDICTED);
}

TEST(compiling_works_in_a_program_that_ignores_sigchld) {
    assert_true(child_succeeded(child_start(compile_with_children_ignored, 0)));
}

static gj_rendered render_sample(void) {
    gj_problem problem;
    gj_rendered rendered;
    assert_ok(problem_parse("200x4096x4096 --activation gelu --bias f32", &problem));
    assert_ok(generate_source("sm_90a", &problem, "hopper", &rendered));
    return rendered;
}

static void work_under_decimal_comma(int unused) {
    (void)unused;
    gj_rendered plain = render_sample();
    setenv("LOCPATH", sandbox_path("").text, 1);
    assert_non_null(setlocale(LC_ALL, "de_DE"));
    gj_rendered german = render_sample();
    assert_string_equal(german.source, plain.source);
    assert_string_equal(german.recipe, plain.recipe);

    gemm_jit_options options = host_options(GEMM_JIT_MODE_TUNE);
    options.budget = 0;
    setenv("GEMM_JIT_BUDGET", "0.05", 1);
    assert_int_equal(host_run(host_open_with(options), sample_spec()), GEMM_JIT_ORIGIN_TUNED);
    assert_string_equal(localeconv()->decimal_point, ",");
}

TEST(a_decimal_comma_changes_no_source_setting_or_key) {
    setenv("LOCALE_FOLDER", sandbox_path("de_DE").text, 1);
    bool made = system("localedef -i de_DE -f ISO-8859-1 \"$LOCALE_FOLDER\"") == 0;
    if (!made && !gj_environment("GEMM_JIT_TEST_STRICT"))
        skip();
    assert_true(child_succeeded(child_start(work_under_decimal_comma, 0)));
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_FROZEN, sample_spec()), GEMM_JIT_ORIGIN_DATABASE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_child_multiplies_silently_with_a_private_cache),
        SANDBOXED(an_inherited_context_gives_an_error_and_a_new_one_works),
        SANDBOXED(tuning_works_when_no_thread_can_be_started),
        SANDBOXED(compiling_works_in_a_program_that_ignores_sigchld),
        SANDBOXED(a_decimal_comma_changes_no_source_setting_or_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
