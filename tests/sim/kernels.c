// Runs the GPU tests' cases in the simulator, on smaller problems, and shows that it catches planted faults.
// One layout of each main loop and scheduler runs; GEMM_JIT_TEST_EVERY=1 runs all four.
#include "core/integers.h"
#include "tests/gpu/cases.h"
#include "tests/sim/simulator.h"
#include "tests/support/reference.h"

enum {
    SMS = 6,
    LAYOUTS = 4,
    MOST_MULTIPLY_ADDS = 20 << 20,
    LEAST_K = 200
};

static gemm_jit_status simulate(test_spec spec, const sim_run *run) {
    test_product product = product_create(spec);
    gemm_jit_status status = sim_multiply(&product.args, run);
    if (!status)
        status = product_check(&product);
    product_destroy(&product);
    return status;
}

// Keeps k's remainder by 8, and so the alignment that was drawn.
static void shorten(test_spec *spec) {
    int64_t most = gj_max(MOST_MULTIPLY_ADDS / (gj_max(spec->m, 32) * gj_max(spec->n, 32) * spec->batch), LEAST_K);
    if (spec->k > most)
        spec->k -= (spec->k - most) / 8 * 8;
}

// Without clusters or wgmma. AMD's instructions are 16 wide, and RDNA has the registers for small tiles only.
static bool adapt_to_amd(gpu_case *drawn) {
    if (strstr(drawn->variant, "hopper") || strstr(drawn->variant, "reduce=cluster"))
        return false;
    char *tile = strstr(drawn->variant, ",tile=");
    if (tile)
        snprintf(tile, sizeof drawn->variant - (size_t)(tile - drawn->variant), ",tile=%s",
                 drawn->variant[0] == 's' ? "16x16x256" : "64x32x64");
    return true;
}

static void simulate_cases(const char *target, int first_layout, int fewest) {
    const char *every = getenv("GEMM_JIT_TEST_EVERY");
    bool all_layouts = every && strcmp(every, "1") == 0;
    int simulated = 0, failed = 0;
    for (int number = 0; number < gpu_case_count(); number++) {
        gpu_case drawn;
        bool chosen = all_layouts || number % LAYOUTS == (first_layout + number / LAYOUTS / 2) % LAYOUTS;
        if (!chosen || !gpu_case_draw(number, 1, SMS, &drawn) || (target[0] == 'g' && !adapt_to_amd(&drawn)))
            continue;
        shorten(&drawn.spec);
        drawn.spec.fenced = number % 3 == 0;
        sim_run run = {target, drawn.variant, SMS, 1 + number % 3, (uint64_t)number, NULL, NULL};
        simulated++;
        if (simulate(drawn.spec, &run)) {
            print_error("#%d %s on %s: %s\n", number, drawn.variant, spec_describe(&drawn.spec).text,
                        gemm_jit_last_error());
            failed++;
        }
    }
    assert_int_equal(failed, 0);
    assert_true(simulated >= fewest);
}

static char **targets;

TEST(every_main_loop_and_scheduler_is_right) {
    for (int i = 0; targets[i]; i++)
        simulate_cases(targets[i], i, targets[i][0] == 'g' ? 16 : 54);
}

static gemm_jit_status simulate_changed(const char *variant, const char *find, const char *replace) {
    sim_run run = {"sm_90a", variant, SMS, 2, 1, find, replace};
    return simulate(spec_plain(64, 128, 512, GEMM_JIT_BF16), &run);
}

static const char TILED[] = "tiled,tile=64x64x32,stages=3,scheduler=split-k,split=2,reduce=last";
static const char HOPPER[] = "hopper,swap=0,tile=64x64x64,cluster=1x1,scheduler=data-parallel,stages=3";

TEST(the_kernels_that_faults_are_planted_in_are_right) {
    assert_ok(simulate_changed(TILED, NULL, NULL));
    assert_ok(simulate_changed(HOPPER, NULL, NULL));
}

TEST(a_dropped_barrier_gives_a_wrong_result) {
    assert_fails(simulate_changed(TILED, "__syncthreads();", ""), GEMM_JIT_TEMPLATE_ERROR, NULL);
}

TEST(a_dropped_wait_gives_a_wrong_result) {
    assert_fails(simulate_changed(TILED, "wait_for_copies<STAGES - 2>();", ""), GEMM_JIT_TEMPLATE_ERROR, NULL);
    assert_fails(simulate_changed(HOPPER, "wait_for_multiplies<1>();", ""), GEMM_JIT_TEMPLATE_ERROR, NULL);
}

TEST(a_wrong_swizzle_gives_a_wrong_result) {
    assert_fails(simulate_changed(HOPPER, "offset ^ (offset >> 7)", "offset ^ (offset >> 8)"), GEMM_JIT_TEMPLATE_ERROR,
                 NULL);
}

TEST(an_overrun_of_shared_memory_is_a_fault) {
    assert_fails(simulate_changed(TILED, "stage * (PanelA::BYTES", "(stage + 1) * (PanelA::BYTES"),
                 GEMM_JIT_DEVICE_ERROR, "outside");
}

TEST(a_counter_that_is_not_reset_is_found) {
    assert_fails(simulate_changed(TILED, "*counter = 0;", ";"), GEMM_JIT_DEVICE_ERROR, "counter");
}

TEST(a_deadlock_is_reported) {
    assert_fails(simulate_changed(HOPPER, "release_stage(previous);", ";"), GEMM_JIT_DEVICE_ERROR, "deadlock");
}

// With targets as arguments it runs their cases, and with none the planted faults.
int main(int count, char **words) {
    const struct CMUnitTest cases[] = {cmocka_unit_test(every_main_loop_and_scheduler_is_right)};
    targets = words + 1;
    if (count > 1)
        return cmocka_run_group_tests(cases, NULL, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_that_faults_are_planted_in_are_right),
        cmocka_unit_test(a_dropped_barrier_gives_a_wrong_result),
        cmocka_unit_test(a_dropped_wait_gives_a_wrong_result),
        cmocka_unit_test(a_wrong_swizzle_gives_a_wrong_result),
        cmocka_unit_test(an_overrun_of_shared_memory_is_a_fault),
        cmocka_unit_test(a_counter_that_is_not_reset_is_found),
        cmocka_unit_test(a_deadlock_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
