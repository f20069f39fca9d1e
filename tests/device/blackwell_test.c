// A Blackwell's target, and what it takes from tables of the targets that came before. The driver is a stand-in, which
// runs no kernel, so calls are captured.
#include "codegen/compiler.h"
#include "core/problem/machine.h"
#include "device/device.h"
#include "runtime/tables.h"
#include "tests/device/cuda_stand_in.h"
#include "tests/support/command.h"
#include "tests/support/generate.h"
#include "tests/support/host.h"
#include "tools/sweep/job_queue.h"

#define PROBLEM "16x64x64 --a f16"
#define CHECK_FOR "echo " PROBLEM " | gemm-jit check table.db - --target "

static const char *succeeds(const char *line) {
    return command_run(COMMAND, 0, line);
}

static void install(const char *capability) {
    setenv("GEMM_JIT_TEST_CAPABILITY", capability, 1);
    stand_in = (stand_in_driver){.is_capturing = true};
}

TEST(a_device_gets_its_own_target_or_its_familys) {
    static const char *const pairs[][2] = {{"89", "sm_89"},    {"90", "sm_90a"},   {"100", "sm_100a"},
                                           {"101", "sm_100f"}, {"103", "sm_103a"}, {"120", "sm_120a"},
                                           {"121", "sm_121a"}, {"122", "sm_120f"}};
    gj_problem problem;
    assert_ok(problem_parse(PROBLEM, &problem));
    for (size_t i = 0; i < GJ_COUNT(pairs); i++) {
        gj_device *device;
        gj_rendered rendered;
        install(pairs[i][0]);
        assert_ok(gj_cuda_backend.open(0, 1, &device));
        assert_string_equal(device->machine.target, pairs[i][1]);
        assert_ok(generate_source(device->machine.target, &problem, "skinny", &rendered));
        gj_rendered_free(&rendered);
        gj_cuda_backend.close(device);
    }
}

TEST(a_kernel_serves_later_chips_of_its_family_unless_it_is_for_one_chip) {
    assert_true(gj_target_serves("sm_100", "sm_103a") && gj_target_serves("sm_120f", "sm_121a"));
    assert_true(gj_target_serves("sm_100a", "sm_100") && gj_target_serves("sm_121", "sm_121a"));
    assert_false(gj_target_serves("sm_100a", "sm_103a") || gj_target_serves("sm_100a", "sm_100f"));
    assert_false(gj_target_serves("sm_103", "sm_100a") || gj_target_serves("sm_100", "sm_120a"));
    assert_false(gj_same_architecture("sm_100", "sm_103a") || gj_same_architecture("sm_90a", "sm_90"));
}

// As though the plain target's winner had been tuned on this device.
static void store_plain_winner(void) {
    require_nvrtc();
    setenv("GEMM_JIT_DB", sandbox_path(HOST_DATABASE).text, 1);
    succeeds("rm -f \"$GEMM_JIT_DB\" && cp plain.db \"$GEMM_JIT_DB\" ||"
             " { echo " PROBLEM " | gemm-jit precompile - --target sm_100 && cp \"$GEMM_JIT_DB\" plain.db; }");
    host_sql("UPDATE winners SET device = 'Stand-in GPU', sms = 132, microseconds = 5, budget = 3, provisional = 0,"
             " timed_kernel = checksum, timed_templates = templates, timed_compiler = compiler_identity");
}

static gemm_jit_context *open_on(const char *capability, gemm_jit_mode mode, const char *table) {
    install(capability);
    test_path path = sandbox_path(table ? table : "");
    gemm_jit_options options = host_options(mode);
    options.backend = GEMM_JIT_BACKEND_CUDA;
    options.tables = table ? path.text : NULL;
    options.database = table ? ":memory:" : options.database;
    return host_open_with(options);
}

// Ends the context, which must have compiled nothing.
static gemm_jit_kernel_info launch(gemm_jit_context *context, int64_t n) {
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    test_product product = product_create(spec_plain(16, n, 64, GEMM_JIT_F16));
    assert_ok(gemm_jit(context, &product.args));
    assert_ok(gemm_jit_query(context, &product.args, &info));
    assert_int_equal(host_stats(context).compiles, 0);
    product_destroy(&product);
    gemm_jit_context_destroy(context);
    return info;
}

TEST(the_plain_targets_database_and_table_serve_it_in_every_mode) {
    store_plain_winner();
    succeeds("gemm-jit export --target sm_100a -o table.db");
    for (gemm_jit_mode mode = GEMM_JIT_MODE_TUNE; mode <= GEMM_JIT_MODE_BACKGROUND; mode++) {
        assert_int_equal(launch(open_on("100", mode, NULL), 64).origin, GEMM_JIT_ORIGIN_DATABASE);
        assert_int_equal(launch(open_on("103", mode, "table.db"), 64).origin, GEMM_JIT_ORIGIN_TABLE);
    }
    assert_int_equal(launch(open_on("100", GEMM_JIT_MODE_FROZEN, "table.db"), 72).origin, GEMM_JIT_ORIGIN_STAND_IN);

    gj_problem problem;
    gj_checker checker;
    gemm_jit_context *context = open_on("100", GEMM_JIT_MODE_FROZEN, "table.db");
    assert_ok(problem_parse(PROBLEM, &problem));
    assert_ok(gj_context_load_checker(context, &problem, false, &checker));
    gj_checker_unload(&checker);
    gemm_jit_context_destroy(context);

    succeeds(CHECK_FOR "sm_100a && " CHECK_FOR "sm_103a");
    command_run(COMMAND, 1, CHECK_FOR "sm_120a");
    command_run(COMMAND, 1, "gemm-jit forget " PROBLEM " --target sm_103a");
    assert_contains(succeeds("echo " PROBLEM " | gemm-jit precompile - --target sm_100 --json"), "\"ready\": 1");
}

TEST(the_plain_targets_packer_serves_it) {
    static _Alignas(16) char values[64 * 64], scales[64 * 2], packed[1 << 16];
    gj_store *table;
    gj_binary packer = {.id = gj_exported_packer_id("sm_120", 1), .code = values, .size = sizeof values};
    assert_ok(gj_store_open(sandbox_path("packer.db").text, &(gj_log){0}, &table));
    gj_store_save(table, &(gj_machine){.target = "sm_120"}, NULL,
                  &(gj_findings){.binaries = (const gj_binary *[]){&packer}, .binary_count = 1});
    gj_store_close(table);

    gemm_jit_weights weights = {.struct_size = sizeof weights,
                                .n = 64,
                                .k = 64,
                                .dtype = GEMM_JIT_I8,
                                .a_dtype = GEMM_JIT_F16,
                                .scale_dtype = GEMM_JIT_F16,
                                .values = values,
                                .scales = scales,
                                .groups = 1};
    gemm_jit_matrix b;
    gemm_jit_context *context = open_on("120", GEMM_JIT_MODE_FROZEN, "packer.db");
    assert_ok(gemm_jit_pack(context, &weights, packed, sizeof packed, NULL, &b));
    gemm_jit_context_destroy(context);
}

static void copy_winner_to(const char *target, const char *changes) {
    char sql[256];
    host_sql("CREATE TABLE copy AS SELECT * FROM winners");
    snprintf(sql, sizeof sql, "UPDATE copy SET target = '%s', %s", target, changes);
    host_sql(sql);
    host_sql("INSERT INTO winners SELECT * FROM copy");
    host_sql("DROP TABLE copy");
}

TEST(its_own_targets_winner_goes_first_unless_the_other_is_pinned) {
    store_plain_winner();
    copy_winner_to("sm_100a", "microseconds = 3, created = created + 1");
    host_sql("INSERT INTO comparisons SELECT problem, m, device, sms, 3, 'vendor', 6, created FROM winners"
             " WHERE target = 'sm_100a'");
    gemm_jit_kernel_info own = launch(open_on("100", GEMM_JIT_MODE_FROZEN, NULL), 64);
    assert_true(own.microseconds == 3 && own.gain == 2);
    assert_contains(succeeds("gemm-jit export --target sm_100"), ",sm_100a,");

    host_sql("UPDATE winners SET pinned = 1 WHERE target = 'sm_100'");
    gemm_jit_kernel_info pinned = launch(open_on("100", GEMM_JIT_MODE_FROZEN, NULL), 64);
    assert_true(pinned.microseconds == 5 && pinned.gain == 0);
}

TEST(a_blackwell_is_told_to_sweep_and_predicts_without_its_new_loop) {
    static const char *const pairs[][2] = {{"100", "tcgen05"}, {"120", "tma-sync"}};
    require_nvrtc();
    for (size_t i = 0; i < GJ_COUNT(pairs); i++) {
        gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
        gemm_jit_context *context = open_on(pairs[i][0], GEMM_JIT_MODE_PREDICT, NULL);
        assert_contains(succeeds("LD_LIBRARY_PATH='" DRIVER_FOLDER "' gemm-jit info | grep 'sweep would help'"),
                        pairs[i][1]);
        test_product product = product_create(spec_plain(1024, 1024, 1024, GEMM_JIT_F16));
        assert_ok(gemm_jit(context, &product.args));
        assert_ok(gemm_jit_query(context, &product.args, &info));
        assert_contains(info.variant, "tiled,");
        product_destroy(&product);
        gemm_jit_context_destroy(context);
    }
}

static size_t jobs_of_a_sweep(void) {
    gj_template_set templates;
    gj_workload workload = {0};
    gj_workload_entry entry = {.count = 1};
    gj_device_queue *device_queue;
    gj_staleness staleness = {.templates = &templates};
    gj_job_queue job_queue = {.workload = &workload, .shards = 1, .budget = 1, .staleness = &staleness};
    assert_ok(gj_template_set_open(NULL, &templates));
    assert_ok(gj_store_open(sandbox_path(HOST_DATABASE).text, &(gj_log){0}, &job_queue.store));
    assert_ok(problem_parse(PROBLEM, &entry.problem));
    assert_ok(gj_workload_add(&workload, &entry));
    assert_ok(gj_job_queue_device_queue(&job_queue, &(gj_machine){"Stand-in GPU", "sm_100a", 132, 0}, &device_queue));
    gj_job_queue_free(&job_queue);
    gj_store_close(job_queue.store);
    gj_workload_free(&workload);
    gj_staleness_close(&staleness);
    gj_template_set_close(&templates);
    return job_queue.jobs;
}

TEST(a_sweep_tunes_again_for_its_own_target) {
    store_plain_winner();
    assert_int_equal(jobs_of_a_sweep(), 1);
    copy_winner_to("sm_100a", "microseconds = 3");
    assert_int_equal(jobs_of_a_sweep(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_gets_its_own_target_or_its_familys),
        cmocka_unit_test(a_kernel_serves_later_chips_of_its_family_unless_it_is_for_one_chip),
        cmocka_unit_test(the_plain_targets_database_and_table_serve_it_in_every_mode),
        cmocka_unit_test(the_plain_targets_packer_serves_it),
        cmocka_unit_test(a_blackwell_is_told_to_sweep_and_predicts_without_its_new_loop),
        cmocka_unit_test(its_own_targets_winner_goes_first_unless_the_other_is_pinned),
        cmocka_unit_test(a_sweep_tunes_again_for_its_own_target),
    };
    return cmocka_run_group_tests(tests, sandbox_enter, sandbox_leave);
}
