// The library inside another program: its forks, limits, signals, locale and standard streams.
#include <dirent.h>
#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/util/libraries.h"
#include "core/util/system.h"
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
    test_product product = product_create(sample_spec());
    assert_ok(gemm_jit_warm_up(NULL, &product.args, product.args.m, product.args.m));
    product_destroy(&product);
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

TEST(a_cache_that_others_can_write_to_is_not_used) {
    test_path notes = sandbox_write("cache/gemm-jit/notes", ""), folder = sandbox_path("cache/gemm-jit");
    assert_int_equal(remove(notes.text), 0);
    assert_int_equal(chmod(folder.text, ACCESSPERMS), 0);
    host_log_clear();
    gemm_jit_options options = host_options(GEMM_JIT_MODE_PREDICT);
    options.database = "";
    gemm_jit_context *context = host_open_with(options);
    host_run(context, sample_spec());
    gemm_jit_context_destroy(context);
    assert_int_equal(logged.warnings, 1);
    assert_contains(logged.text, "other users can write");
    assert_int_equal(rmdir(folder.text), 0); // so it is empty
}

static int count_entries(const char *folder) {
    int count = 0;
    DIR *entries = opendir(folder);
    while (entries && readdir(entries))
        count++;
    assert_true(entries && closedir(entries) == 0);
    return count;
}

static gemm_jit_status (*loaded_gemm_jit)(gemm_jit_context *, const gemm_jit_args *);

static void multiply_with_loaded_library(int unused) {
    (void)unused;
    test_product product = product_create(sample_spec());
    assert_int_equal(loaded_gemm_jit(NULL, &product.args), GEMM_JIT_OK);
    assert_ok(product_check(&product));
}

TEST(loading_the_library_starts_nothing_and_a_child_multiplies) {
    setenv("GEMM_JIT_BACKEND", "cpu", 1);
    setenv("GEMM_JIT_MODE", "predict", 1);
    int threads = count_entries("/proc/self/task"), files = count_entries("/proc/self/fd");
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    assert_non_null(library);
    assert_null(gj_bind_symbols(library, &(gj_symbol){"gemm_jit", 0}, 1, (void *)&loaded_gemm_jit));
    assert_int_equal(count_entries("/proc/self/task"), threads);
    assert_int_equal(count_entries("/proc/self/fd"), files);
    assert_int_not_equal(access(sandbox_path("cache").text, F_OK), 0);
    assert_true(child_succeeded(child_start(multiply_with_loaded_library, 0)));
}

static gj_hash run_frozen_from_table(void) {
    gemm_jit_options options = host_options(GEMM_JIT_MODE_FROZEN);
    options.tables = options.database;
    options.database = ":memory:";
    gemm_jit_context *context = host_open_with(options);
    test_product product = product_create(spec_plain(100, 600, 700, GEMM_JIT_F32));
    gj_hash bits = {""};
    assert_ok(gemm_jit(context, &product.args));
    gj_hash_add(&bits, product.buffer[TEST_D].bytes, product.buffer[TEST_D].size);
    product_destroy(&product);
    gemm_jit_context_destroy(context);
    return bits;
}

static void write_frozen_bits(int number) {
    sandbox_write(number ? "second" : "first", run_frozen_from_table().text);
}

TEST(one_table_gives_frozen_processes_equal_bits) {
    host_run_afresh(GEMM_JIT_MODE_TUNE, spec_plain(100, 600, 700, GEMM_JIT_F32));
    for (int number = 0; number < 2; number++)
        assert_true(child_succeeded(child_start(write_frozen_bits, number)));
    assert_string_equal(sandbox_fingerprint("first").text, sandbox_fingerprint("second").text);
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
    unsetenv("GEMM_JIT_CC"); // cc itself, with no shell between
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

TEST(a_decimal_comma_changes_no_source_setting_key_or_export) {
    setenv("LOCALE_FOLDER", sandbox_path("de_DE").text, 1);
    bool made = system("localedef -i de_DE -f ISO-8859-1 \"$LOCALE_FOLDER\"") == 0;
    if (!made && !gj_environment("GEMM_JIT_TEST_STRICT"))
        skip();
    assert_true(child_succeeded(child_start(work_under_decimal_comma, 0)));
    assert_int_equal(host_run_afresh(GEMM_JIT_MODE_FROZEN, sample_spec()), GEMM_JIT_ORIGIN_DATABASE);

    setenv("SANDBOX", sandbox_path("").text, 1);
    setenv("COMMAND", COMMAND, 1);
    assert_int_equal(system("set -e; cd \"$SANDBOX\"; for format in csv json; do for locale in C de_DE; do"
                            " LOCPATH=$SANDBOX LC_ALL=$locale \"$COMMAND\" export --db " HOST_DATABASE
                            " --format $format >$locale.txt; done; grep -q 600 C.txt; cmp C.txt de_DE.txt; done"),
                     0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_child_multiplies_silently_with_a_private_cache),
        SANDBOXED(a_cache_that_others_can_write_to_is_not_used),
        SANDBOXED(loading_the_library_starts_nothing_and_a_child_multiplies),
        SANDBOXED(one_table_gives_frozen_processes_equal_bits),
        SANDBOXED(an_inherited_context_gives_an_error_and_a_new_one_works),
        SANDBOXED(tuning_works_when_no_thread_can_be_started),
        SANDBOXED(compiling_works_in_a_program_that_ignores_sigchld),
        SANDBOXED(a_decimal_comma_changes_no_source_setting_key_or_export),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
