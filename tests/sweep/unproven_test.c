// An unproven main loop is tried only by a sweep. This process is the application, which the fixture's kernels would
// hang or kill.
#include "tests/support/calling.h"
#include "tests/support/command.h"

#define PROBLEM "16x32x64 --a f32 --b f32 --d f32 --layout nt"
#define SWEEP "echo " PROBLEM " | gemm-jit sweep - --time-limit 1"
#define WINNER "novel,habit=behave"

static const char *succeeds(const char *line) {
    return command_run(COMMAND, 0, line);
}

static test_spec spec_of(int64_t m) {
    return spec_plain(m, 32, 64, GEMM_JIT_F32);
}

// The tests share a database, and so its binaries. Each starts with no findings.
static int start_afresh(void **state) {
    (void)state;
    setenv("GEMM_JIT_TEMPLATES", sandbox_path("templates").text, 1);
    setenv("GEMM_JIT_DB", sandbox_path(HOST_DATABASE).text, 1);
    setenv("GEMM_JIT_BACKEND", "cpu", 1);
    setenv("GEMM_JIT_BUDGET", "0.05", 1);
    setenv("GEMM_JIT_RIVAL", "absent.so", 1);
    unsetenv("GEMM_JIT_TABLES");
    succeeds("rm -rf templates && cp -r '" TEST_FIXTURES "/unproven' templates && gemm-jit info");
    host_sql("DELETE FROM winners");
    host_sql("DELETE FROM measurements");
    host_sql("DELETE FROM misses");
    return 0;
}

// Which spares the wait for the time limit.
static void sweep_without_hangs(void) {
    assert_contains(succeeds("sed -i 's/\"hang\", //' templates/loops/novel.lua && " SWEEP), WINNER);
}

static void assert_runs_with(gemm_jit_options options, test_spec spec, const char *variant) {
    gemm_jit_context *context = host_open_with(options);
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    assert_ok(host_multiply(context, spec, &info));
    assert_contains(info.variant, variant);
    gemm_jit_context_destroy(context);
}

static void assert_runs(gemm_jit_mode mode, test_spec spec, const char *variant) {
    assert_runs_with(host_options(mode), spec, variant);
}

static void assert_retunes_to(const char *variant) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_TUNE);
    test_product product = product_create(spec_of(16));
    assert_ok(gemm_jit_retune(context, &product.args));
    assert_contains(calling_query(context, &product).variant, variant);
    product_destroy(&product);
    gemm_jit_context_destroy(context);
}

static bool sweep_would_help(test_spec spec) {
    int32_t answer;
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_FROZEN);
    test_product product = product_create(spec);
    assert_ok(gemm_jit_sweep_would_help(context, &product.args, &answer));
    product_destroy(&product);
    gemm_jit_context_destroy(context);
    return answer;
}

TEST(no_mode_tries_it_before_a_sweep) {
    assert_runs(GEMM_JIT_MODE_PREDICT, spec_of(16), "steady");
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_BACKGROUND);
    test_product product = product_create(spec_of(16));
    assert_ok(calling_until_settled(context, &product));
    assert_int_equal(calling_query(context, &product).tier, GEMM_JIT_TIER_TUNED);
    assert_contains(calling_query(context, &product).variant, "steady");
    assert_ok(gemm_jit_warm_up(context, &product.args, 1, 4));
    product_destroy(&product);
    gemm_jit_context_destroy(context);
    assert_retunes_to("steady");
    assert_runs(GEMM_JIT_MODE_TUNE, spec_of(24), "steady");

    succeeds("echo 8x32x64 --a f32 | gemm-jit precompile -");
    assert_runs(GEMM_JIT_MODE_FROZEN, spec_of(8), "steady");
    assert_contains(command_run(COMMAND, 2, "gemm-jit pin " PROBLEM " --variant novel"), "unproven");
    assert_int_equal(host_sql("SELECT count(*) FROM winners WHERE variant LIKE 'novel%'"), 0);
}

TEST(a_hang_or_a_crash_costs_a_sweep_that_candidate_alone) {
    gemm_jit_options patient = host_options(GEMM_JIT_MODE_TUNE);
    patient.budget = patient.total_budget = 3; // which would make its winner final
    assert_runs_with(patient, spec_of(16), "steady");
    assert_contains(succeeds("gemm-jit info"), "a sweep would help: applications use the novel main loop");
    assert_contains(succeeds("gemm-jit report"), "A sweep would help 1 of these");
    assert_true(sweep_would_help(spec_of(16)));

    const char *output = succeeds("gemm-jit sweep --misses --time-limit 1");
    assert_contains(output, "habit=hang,copy=1,scheduler=data-parallel for " PROBLEM ": it hung");
    assert_contains(output, "habit=crash,copy=1,scheduler=data-parallel for " PROBLEM ": it ");
    assert_contains(output, "habit=wrong,copy=1,scheduler=data-parallel: it gives a wrong result");
    assert_contains(output, PROBLEM ": " WINNER);
    assert_contains(succeeds(SWEEP " --json"), "\"already_tuned\": 1");
    assert_lacks(succeeds("gemm-jit info && gemm-jit report"), "sweep would help");
    assert_false(sweep_would_help(spec_of(16)));
    assert_true(sweep_would_help(spec_of(17)));

    for (gemm_jit_mode mode = GEMM_JIT_MODE_TUNE; mode <= GEMM_JIT_MODE_BACKGROUND; mode++)
        assert_runs(mode, spec_of(9), WINNER);
    host_sql("DELETE FROM measurements"); // so that no record of their faults keeps its neighbours away
    assert_retunes_to(WINNER);
}

TEST(a_winner_serves_no_other_size_or_device) {
    sweep_without_hangs();
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_BACKGROUND);
    assert_int_equal(host_run(context, spec_of(16)), GEMM_JIT_ORIGIN_DATABASE);
    assert_int_equal(host_run(context, spec_of(100)), GEMM_JIT_ORIGIN_STAND_IN);
    gemm_jit_context_destroy(context);

    succeeds("gemm-jit export -o table.db");
    test_path table = sandbox_path("table.db");
    gemm_jit_options frozen = host_options(GEMM_JIT_MODE_FROZEN);
    frozen.database = ":memory:";
    frozen.tables = table.text;
    assert_runs_with(frozen, spec_of(16), WINNER);
    assert_runs_with(frozen, spec_of(100), "steady");

    assert_runs(GEMM_JIT_MODE_TUNE, spec_of(100), "steady");
    host_sql("UPDATE winners SET device = 'another'");
    assert_runs(GEMM_JIT_MODE_TUNE, spec_of(16), "steady");
}

TEST(another_build_of_a_winner_is_not_run) {
    sweep_without_hangs();
    succeeds("gemm-jit export -o winners.csv && sed s/behave/crash/ winners.csv >edited.csv");
    succeeds("gemm-jit forget " PROBLEM " && gemm-jit import edited.csv && gemm-jit export -o table.db");
    assert_runs(GEMM_JIT_MODE_PREDICT, spec_of(16), "steady");
    assert_contains(command_run(COMMAND, 1, "echo " PROBLEM " | gemm-jit check table.db -"), "unproven");

    succeeds("gemm-jit forget " PROBLEM " && gemm-jit import winners.csv && gemm-jit pin " PROBLEM);
    host_sql("UPDATE winners SET recipe = ''");
    assert_runs(GEMM_JIT_MODE_PREDICT, spec_of(16), WINNER);
    succeeds("sed -i 's/m > 16/m > 0/' templates/loops/habits.c");
    assert_true(sweep_would_help(spec_of(16)));
    assert_runs(GEMM_JIT_MODE_TUNE, spec_of(16), "steady");
}

TEST(a_winner_that_a_later_sweep_saw_crash_is_not_run) {
    sweep_without_hangs();
    assert_contains(succeeds("echo 100x32x64 --a f32 | gemm-jit sweep -"), "rejected " WINNER);
    assert_runs(GEMM_JIT_MODE_TUNE, spec_of(16), "steady");
}

TEST(a_loop_that_always_fails_costs_a_sweep_only_so_much) {
    succeeds("sed -i -e 's/^local HABITS.*/local HABITS = { \"crash\" }/' templates/loops/novel.lua"
             " -e \"s/^local COPIES.*/local COPIES = { $(seq -s , 40) }/\"");
    const char *output = succeeds("printf '%sx32x64 --a f32\\n' 16 8 4 | gemm-jit sweep - --json");
    assert_contains(output, "\"tuned\": 3");
    assert_contains(output, "\"faults\": 17"); // 8, 8 and 1
    assert_contains(output, "is tuned without unproven main loops");

    host_sql("DELETE FROM winners");
    succeeds("sed -i 's/\"crash\"/\"wrong\"/' templates/loops/novel.lua");
    assert_contains(succeeds(SWEEP), PROBLEM ": steady");
}

TEST(batch_invariance_never_takes_it) {
    assert_lacks(succeeds("gemm-jit variants " PROBLEM " --batch-invariant yes"), "novel");
}

TEST(it_is_listed_and_built_and_runs_where_it_is_named) {
    assert_contains(succeeds("gemm-jit variants " PROBLEM " --target x86-64 | head -n 1"), "novel,habit=hang");
    assert_contains(succeeds("gemm-jit compile " PROBLEM " --target x86-64"), "novel,habit=hang");
    assert_contains(succeeds("gemm-jit run " PROBLEM " --variant " WINNER), "may hang or crash this process");
    assert_int_equal(host_sql("SELECT count(*) FROM winners"), 0);
}

TEST(a_problem_that_only_it_serves_is_declined_until_it_is_swept) {
    succeeds(
        "mv templates/loops/cpu.lua templates/steady.lua && sed -i s/loops.cpu/steady/ templates/loops/novel.lua"
        " && echo 'return { name = \"none\", refuse = function() return \"never\" end }' >templates/loops/cpu.lua");
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_TUNE);
    test_product product = product_create(spec_of(16));
    assert_fails(gemm_jit(context, &product.args), GEMM_JIT_UNSUPPORTED, "gemm-jit sweep");
    product.args.only_if_faster = 1;
    assert_int_equal(gemm_jit(context, &product.args), GEMM_JIT_DECLINED);
    product_destroy(&product);
    gemm_jit_context_destroy(context);
    sweep_without_hangs();
    assert_runs(GEMM_JIT_MODE_TUNE, spec_of(16), WINNER);
}

TEST(the_script_for_owners_says_what_became_of_each_variant) {
    const char *output =
        command_run(COMMAND, 1, "echo " PROBLEM " | '" TEST_FIXTURES "/../../scripts/try-loop.sh' gemm-jit novel 3");
    assert_contains(output, "hung     " PROBLEM ": novel,habit=hang");
    assert_contains(output, "novel: 1 right, 1 wrong, 1 hung, 1 failed");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(no_mode_tries_it_before_a_sweep, start_afresh),
        cmocka_unit_test_setup(a_hang_or_a_crash_costs_a_sweep_that_candidate_alone, start_afresh),
        cmocka_unit_test_setup(a_winner_serves_no_other_size_or_device, start_afresh),
        cmocka_unit_test_setup(another_build_of_a_winner_is_not_run, start_afresh),
        cmocka_unit_test_setup(a_winner_that_a_later_sweep_saw_crash_is_not_run, start_afresh),
        cmocka_unit_test_setup(a_loop_that_always_fails_costs_a_sweep_only_so_much, start_afresh),
        cmocka_unit_test_setup(batch_invariance_never_takes_it, start_afresh),
        cmocka_unit_test_setup(it_is_listed_and_built_and_runs_where_it_is_named, start_afresh),
        cmocka_unit_test_setup(a_problem_that_only_it_serves_is_declined_until_it_is_swept, start_afresh),
        cmocka_unit_test_setup(the_script_for_owners_says_what_became_of_each_variant, start_afresh),
    };
    return cmocka_run_group_tests(tests, sandbox_enter, sandbox_leave);
}
