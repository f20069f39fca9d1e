// Runs the GPU tests' cases in the simulator, on smaller problems, and shows that it catches planted faults.
// One layout of each main loop and scheduler runs, and some main loops of each quantised format, each precision and
// each kind of LoRA, groups and gating; GEMM_JIT_TEST_EVERY=1 runs all.
#include <sys/mman.h>

#include "core/util/text.h"
#include "tests/gpu/cases.h"
#include "tests/sim/products.h"
#include "tests/support/f32_cases.h"
#include "tests/support/fp8_cases.h"
#include "tests/support/fusion_kinds.h"
#include "tests/support/reference.h"

enum {
    SMS = 6,
    LAYOUTS = 4,
    MOST_DRAWS = 200
};

static bool has_variant(const char *target, const char *variant) {
    return strcmp(target, "sm_90a") == 0 || (!strstr(variant, "hopper") && !strstr(variant, "reduce=cluster"));
}

// Gives a multistage loop any tile, warps and depth, in place of the case's tile.
static void draw_geometry(test_random *random, gpu_case *drawn) {
    static const char *const warps[] = {"2x2", "1x4", "4x1", "2x4", "4x2", "1x8"};
    char *text = drawn->variant, *tile = strstr(text, ",tile=");
    if (tile)
        *tile = '\0';
    if (text[0] == 't')
        gj_append(text, sizeof drawn->variant, ",tile=%dx%dx%d,warps=%s,stages=%d", 32 << random_between(random, 0, 3),
                  32 << random_between(random, 0, 3), 32 << random_between(random, 0, 1), RANDOM_ITEM(random, warps),
                  random_between(random, 2, 5));
    else
        gj_append(text, sizeof drawn->variant, ",tile=%dx%dx%d,depth=%d", 8 << random_between(random, 0, 3),
                  16 << random_between(random, 0, 4), 64 << random_between(random, 0, 3), random_between(random, 1, 4));
}

// Every second multistage case gets a geometry at random, and so does one whose own the target refuses.
static gemm_jit_status simulate_legal(gpu_case *drawn, const sim_run *run) {
    test_random random = {run->seed};
    bool is_multistage = !strstr(drawn->variant, "hopper");
    if (is_multistage && random_one_in(&random, 2))
        draw_geometry(&random, drawn);
    gemm_jit_status status = sim_check_product(drawn->spec, run);
    for (int draws = 0; is_multistage && status == GEMM_JIT_INVALID_ARGUMENT && draws < MOST_DRAWS; draws++) {
        draw_geometry(&random, drawn);
        status = sim_check_product(drawn->spec, run);
    }
    return status;
}

// Its fragments are twice as large, so with block scales and a strided input it has only `tiled`.
static bool needs_more_registers_than_rdna3_has(const gpu_case *drawn, const char *target) {
    return strcmp(target, "gfx1100") == 0 && strstr(drawn->variant, "skinny");
}

// Draws it again until its scheduler is one that the target has.
static bool draw_for(const char *target, int number, gpu_case *drawn) {
    int seeds = number < gpu_plain_case_count() ? 1 : 4;
    for (int seed = 1; seed <= seeds; seed++)
        if (gpu_case_draw(number, (uint64_t)seed, SMS, drawn) && gpu_case_suits(drawn, target) &&
            has_variant(target, drawn->variant))
            return true;
    return false;
}

typedef enum family {
    PLAIN,
    QUANTISED,
    FUSED,
    WIDE,
    ONE_ADAPTER
} family;

static char **targets;
static int target_count;

// Whether `wanted` is the first of a row of main loops, counting round from `start`, that the target has for its case.
static bool is_first_to_exist(const char *target, int row_start, int loops, int start, int wanted) {
    gpu_case drawn;
    for (int loop = start % loops; loop != wanted; loop = (loop + 1) % loops)
        if (draw_for(target, row_start + loop, &drawn))
            return false;
    return true;
}

// Each kind runs once on sm_90a, and once on some other target, in one of the two main loops that those have.
static bool is_chosen_fused(int number, int turn) {
    int loops = gpu_fused_loop_count(), kind = number / loops, loop = number % loops;
    bool is_hopper = strcmp(targets[turn], "sm_90a") == 0;
    int start = is_hopper ? kind + 1 : loops - 1 - kind / target_count % 2;
    return (is_hopper || kind % target_count == turn) &&
           is_first_to_exist(targets[turn], gpu_first_fused_case() + kind * loops, loops, start, loop);
}

// On sm_90a each scheduler runs in f64, whose partial sums are wider, and every second one in another precision.
// The other targets run f32 and f64 with one scheduler each.
static bool is_chosen_wide(int number, int turn) {
    int loops = gpu_wide_loop_count(), rows = gpu_wide_row_count(), loop = number % loops, row = number / loops % rows;
    int own = PRECISION_F32 + number / loops / rows;
    bool on_hopper = own == PRECISION_F64 || (row % 2 && own == PRECISION_F32 + row / 2 % (PRECISIONS - 1));
    bool elsewhere = (own == PRECISION_F32 || own == PRECISION_F64) && row == 3 + (turn + own) % (rows - 4);
    return (strcmp(targets[turn], "sm_90a") == 0 ? on_hopper : elsewhere) &&
           is_first_to_exist(targets[turn], gpu_first_wide_case() + number - loop, loops, row, loop);
}

static bool is_chosen(int number, int turn, family wanted) {
    const char *every = getenv("GEMM_JIT_TEST_EVERY");
    int beyond = number - gpu_plain_case_count();
    family own = number >= gpu_first_one_adapter_case() ? ONE_ADAPTER
                 : number >= gpu_first_wide_case()      ? WIDE
                 : number >= gpu_first_fused_case()     ? FUSED
                 : beyond >= 0                          ? QUANTISED
                                                        : PLAIN;
    if (own != wanted || own == ONE_ADAPTER || (every && strcmp(every, "1") == 0))
        return own == wanted;
    if (own == WIDE)
        return is_chosen_wide(number - gpu_first_wide_case(), turn);
    if (own == FUSED)
        return is_chosen_fused(number - gpu_first_fused_case(), turn);
    // A format has an odd number of main loops, of which the last two are those that every target has.
    if (own == QUANTISED)
        return beyond < gpu_round_case_count() && (beyond + turn) % 2 == 0;
    return number % LAYOUTS == (turn + number / LAYOUTS / 2) % LAYOUTS;
}

static void simulate_cases(const char *target, int turn, family wanted, int fewest) {
    int simulated = 0, failed = 0, unfit = 0;
    for (int number = 0; number < gpu_case_count(); number++) {
        gpu_case drawn;
        if (!is_chosen(number, turn, wanted) || !draw_for(target, number, &drawn))
            continue;
        sim_shorten(&drawn.spec);
        bool fence_keeps_alignment = wanted != ONE_ADAPTER || drawn.spec.k % 8 == 0;
        drawn.spec.fenced = number % 3 == 0 && fence_keeps_alignment;
        sim_run run = {target, drawn.variant, SMS, 1 + number % 3, (uint64_t)number, NULL, NULL};
        gemm_jit_status status = simulate_legal(&drawn, &run);
        if (status == GEMM_JIT_INVALID_ARGUMENT && needs_more_registers_than_rdna3_has(&drawn, target)) {
            unfit++;
            snprintf(drawn.variant, sizeof drawn.variant, "tiled");
            status = simulate_legal(&drawn, &run);
        }
        simulated++;
        if (status) {
            print_error("#%d %s for %s on %s: %s\n", number, drawn.variant, target, spec_describe(&drawn.spec).text,
                        gemm_jit_last_error());
            failed++;
        }
    }
    assert_int_equal(failed, 0);
    assert_true(simulated >= fewest && unfit <= 1);
}

TEST(every_main_loop_and_scheduler_is_right) {
    for (int i = 0; targets[i]; i++)
        simulate_cases(targets[i], i, PLAIN, strcmp(targets[i], "sm_90a") == 0 ? 54 : 16);
}

TEST(every_quantised_format_is_right) {
    for (int i = 0; targets[i]; i++)
        simulate_cases(targets[i], i, QUANTISED, 20);
}

TEST(every_kind_of_lora_groups_and_gating_is_right) {
    for (int i = 0; targets[i]; i++)
        simulate_cases(targets[i], i, FUSED,
                       strcmp(targets[i], "sm_90a") == 0 ? fusion_kind_count() : fusion_kind_count() / target_count);
}

TEST(one_adapter_in_the_main_loop_is_right_under_every_scheduler) {
    simulate_cases("sm_90a", 0, ONE_ADAPTER, 28);
}

// Which lane holds the up of a gate depends on the instruction, and on whether the operands are swapped.
TEST(gates_meet_their_ups_in_every_layout_of_sums) {
    static const char TILES[] = "tiled,tile=32x32x64,scheduler=data-parallel";
    static const char SWAPPED[] = "skinny,tile=16x16x256,scheduler=data-parallel";
    static const char *const runs[][2] = {
        {"sm_90a", "hopper,swap=0,tile=64x32x64,cluster=1x1,scheduler=data-parallel,store=direct"},
        {"sm_90a", "hopper,swap=0,tile=64x64x64,cluster=1x1,scheduler=data-parallel,store=staged"},
        {"sm_90a", "hopper,swap=1,tile=16x64x64,cluster=1x1,scheduler=data-parallel"},
        {"gfx942", TILES},
        {"gfx942", SWAPPED},
        {"gfx1100", TILES},
        {"gfx1100", SWAPPED},
        {"gfx1201", TILES},
        {"gfx1201", SWAPPED}};
    test_spec spec = spec_plain(37, 90, 64, GEMM_JIT_BF16);
    spec.gated = true;
    spec.activation = "silu";
    spec.matrix[TEST_BIAS].dtype = GEMM_JIT_F32;
    for (size_t i = 0; i < GJ_COUNT(runs); i++)
        if (sim_check_product(spec, &(sim_run){runs[i][0], runs[i][1], SMS, 1, 1, NULL, NULL}))
            fail_msg("%s for %s: %s", runs[i][1], runs[i][0], gemm_jit_last_error());
}

TEST(gated_subtiles_are_held_and_stored_by_tma) {
    test_spec spec = spec_plain(500, 400, 64, GEMM_JIT_BF16);
    spec.gated = true;
    const char *variant =
        "hopper,swap=0,tile=128x128x64,schedule=cooperative,cluster=1x1,scheduler=persistent,store=staged,hold=1";
    assert_ok(sim_check_product(spec, &(sim_run){"sm_90a", variant, SMS, 2, 1, NULL, NULL}));
}

TEST(every_precision_is_right) {
    for (int i = 0; targets[i]; i++)
        simulate_cases(targets[i], i, WIDE, strcmp(targets[i], "sm_90a") == 0 ? 3 * gpu_wide_row_count() / 2 : 2);
}

TEST(tf32_rounds_both_inputs_to_nearest) {
    const sim_run runs[] = {{"sm_90a", "hopper,scheduler=data-parallel", SMS, 1, 1, NULL, NULL},
                            {"sm_90a", "skinny,scheduler=data-parallel", SMS, 1, 1, NULL, NULL},
                            {"sm_80", "tiled,scheduler=data-parallel", SMS, 1, 1, NULL, NULL}};
    for (size_t i = 0; i < 2 * GJ_COUNT(runs); i++) {
        int kept = i % 2 ? TEST_B : TEST_A;
        test_product product = tf32_roundings_create(kept);
        assert_ok(sim_multiply(&product.args, &runs[i / 2]));
        assert_ok(tf32_roundings_check(&product, kept, strcmp(runs[i / 2].target, "sm_80") != 0));
        product_destroy(&product);
    }
}

TEST(split_inputs_keep_infinities_nans_and_the_largest_values) {
    const sim_run run = {"sm_80", "tiled,scheduler=data-parallel", SMS, 1, 1, NULL, NULL};
    for (gemm_jit_math math = GEMM_JIT_MATH_3XTF32; math <= GEMM_JIT_MATH_3XF16; math++) {
        test_product product = f32_extremes_create(math);
        assert_ok(sim_multiply(&product.args, &run));
        assert_ok(f32_extremes_check(&product));
        product_destroy(&product);
    }
}

TEST(three_products_of_f16_serve_channels_of_any_size_and_range) {
    test_product product = f32_ranges_create();
    assert_ok(
        sim_multiply(&product.args, &(sim_run){"sm_90a", "hopper,scheduler=data-parallel", SMS, 1, 1, NULL, NULL}));
    assert_ok(f32_ranges_check(&product));
    product_destroy(&product);
}

TEST(three_products_of_f16_pass_the_checker_with_gates_and_experts) {
    static const char *const problems[] = {
        "24x64x72 --a f32 --math 3xf16 --gating halves --activation silu",
        "12x32x41 --a f32 --math 3xf16 --route dispatch --top-k 2 --groups 3 --layout nn",
    };
    for (size_t i = 0; i < GJ_COUNT(problems); i++)
        assert_ok(
            sim_verify(problems[i], &(sim_run){"sm_90a", "hopper,scheduler=data-parallel", SMS, 1, 1, NULL, NULL}));
}

static gemm_jit_status multiply_in_simulator(void *run, test_product *product) {
    return sim_multiply(&product->args, run);
}

// On the first two targets that convert with arithmetic of ours: to 16 bits, or on gfx942 to FNUZ.
TEST(every_fp8_value_decodes_and_rounds) {
    for (int i = strcmp(targets[0], "sm_90a") == 0; i < 2; i++) {
        sim_run run = {targets[i], "tiled,tile=64x32x64,scheduler=data-parallel", SMS, 1, 1, NULL, NULL};
        assert_ok(fp8_check_values(GEMM_JIT_E4M3, multiply_in_simulator, &run));
        assert_ok(fp8_check_values(GEMM_JIT_E5M2, multiply_in_simulator, &run));
        assert_ok(fp8_check_weights(multiply_in_simulator, &run));
    }
}

static gemm_jit_status multiply_fast(void *run, test_product *product) {
    product->args.math = GEMM_JIT_MATH_FAST_FP8;
    return multiply_in_simulator(run, product);
}

TEST(a_long_fp8_sum_is_exact_only_because_it_is_promoted) {
    static const char *const variants[] = {"hopper,swap=1,tile=8x64x256,scheduler=data-parallel",
                                           "tiled,tile=32x32x64,scheduler=data-parallel"};
    for (size_t i = 0; i < GJ_COUNT(variants); i++) {
        sim_run run = {"sm_90a", variants[i], SMS, 1, 1, NULL, NULL};
        assert_ok(fp8_check_long_sum(multiply_in_simulator, &run));
        assert_fails(fp8_check_long_sum(multiply_fast, &run), GEMM_JIT_TEMPLATE_ERROR, "not 65536");
    }
}

TEST(a_row_of_zeros_survives_dynamic_scaling) {
    sim_run run = {"sm_90a", "tiled,tile=32x32x64,scheduler=data-parallel", SMS, 1, 1, NULL, NULL};
    assert_ok(fp8_check_zero_row(multiply_in_simulator, &run));
}

static gemm_jit_status simulate_changed(const char *variant, const char *find, const char *replace) {
    sim_run run = {"sm_90a", variant, SMS, 2, 1, find, replace};
    return sim_check_product(spec_plain(64, 128, 512, GEMM_JIT_BF16), &run);
}

static const char TILED[] = "tiled,tile=64x64x32,stages=3,scheduler=split-k,split=2,reduce=last";
static const char HOPPER[] = "hopper,swap=0,tile=64x64x64,cluster=1x1,scheduler=data-parallel,stages=3";

TEST(the_kernels_that_faults_are_planted_in_are_right) {
    assert_ok(simulate_changed(TILED, NULL, NULL));
    assert_ok(simulate_changed(HOPPER, NULL, NULL));
}

TEST(a_dropped_barrier_gives_a_wrong_result) {
    assert_fails(simulate_changed(TILED, "ASYNC_COPIES>();\n        __syncthreads();", "ASYNC_COPIES>();"),
                 GEMM_JIT_TEMPLATE_ERROR, NULL);
}

TEST(a_dropped_wait_gives_a_wrong_result) {
    assert_fails(simulate_changed(TILED, "cp_async_wait<PENDING>();", ""), GEMM_JIT_TEMPLATE_ERROR, NULL);
    assert_fails(simulate_changed(HOPPER, "warpgroup_wait<1>();", ""), GEMM_JIT_TEMPLATE_ERROR, NULL);
}

TEST(a_wrong_swizzle_gives_a_wrong_result) {
    assert_fails(simulate_changed(HOPPER, "offset ^ (offset >> 7)", "offset ^ (offset >> 8)"), GEMM_JIT_TEMPLATE_ERROR,
                 NULL);
}

TEST(a_wait_that_counts_too_many_loads_to_lds_gives_a_wrong_result) {
    test_spec spec = spec_plain(64, 128, 512, GEMM_JIT_BF16);
    sim_run run = {"gfx950", "tiled,tile=64x64x64,stages=4,scheduler=data-parallel", SMS, 2, 1, NULL, NULL};
    assert_ok(sim_check_product(spec, &run));
    run.find = "PENDING * COPIES";
    run.replace = "PENDING * COPIES + 1";
    assert_fails(sim_check_product(spec, &run), GEMM_JIT_TEMPLATE_ERROR, NULL);
}

TEST(an_overrun_of_shared_memory_is_a_fault) {
    assert_fails(simulate_changed(TILED, "filling = (STAGES - 1) *", "filling = STAGES *"), GEMM_JIT_DEVICE_ERROR,
                 "outside");
}

TEST(a_counter_that_is_not_reset_is_found) {
    assert_fails(simulate_changed(TILED, "*counter = 0;", ";"), GEMM_JIT_DEVICE_ERROR, "counter");
}

TEST(a_deadlock_is_reported) {
    assert_fails(simulate_changed(HOPPER, "release_stage(previous);", ";"), GEMM_JIT_DEVICE_ERROR, "deadlock");
}

// Moves A's rows `ld` elements apart, in memory of which only they are ever touched.
static gemm_jit_status simulate_far_rows(const char *target, int64_t ld) {
    test_product product = product_create(spec_plain(40, 32, 64, GEMM_JIT_BF16));
    size_t size = (size_t)(product.args.m * ld) * sizeof(uint16_t);
    uint16_t *far = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(far, MAP_FAILED);
    gemm_jit_args args = product.args;
    for (int64_t row = 0; row < args.m; row++)
        memcpy(far + row * ld, (const uint16_t *)args.a.data + row * (args.a.ld ? args.a.ld : args.k),
               (size_t)args.k * sizeof *far);
    args.a.data = far;
    args.a.ld = ld;
    gemm_jit_status status =
        sim_multiply(&args, &(sim_run){target, "tiled,tile=64x32x64,scheduler=data-parallel", SMS, 1, 1, NULL, NULL});
    if (!status)
        status = product_check(&product);
    munmap(far, size);
    product_destroy(&product);
    return status;
}

TEST(a_tile_may_span_more_than_4_gib_and_rows_beyond_a_buffer_load_are_refused) {
    assert_ok(simulate_far_rows("sm_80", INT64_C(1) << 28));
    assert_ok(simulate_far_rows("gfx942", INT64_C(1) << 26));
    assert_fails(simulate_far_rows("gfx942", INT64_C(1) << 28), GEMM_JIT_UNSUPPORTED, "too large");
}

static test_spec grouped_spec(void) {
    test_spec spec = spec_plain(400, 256, 136, GEMM_JIT_BF16);
    spec.groups = (test_groups){.count = 5, .excess_percent = -9};
    return spec;
}

TEST(a_group_of_a_transposed_a_may_start_at_any_element) {
    test_spec spec = grouped_spec();
    spec.matrix[TEST_A].transposed = true;
    assert_ok(sim_check_product(spec, &(sim_run){"sm_90a", TILED, SMS, 2, 1, NULL, NULL}));
    assert_fails(sim_check_product(spec, &(sim_run){"sm_90a", HOPPER, SMS, 2, 1, NULL, NULL}),
                 GEMM_JIT_INVALID_ARGUMENT, "transposed A");

    // The run that holds A's last rows then starts off a multiple of 8.
    spec.groups.excess_percent = 0;
    assert_ok(sim_check_product(spec, &(sim_run){"sm_90a", TILED, SMS, 2, 1, NULL, NULL}));
}

TEST(a_held_subtile_that_runs_past_its_group_gives_a_wrong_result) {
    sim_run run = {
        "sm_90a",
        "hopper,swap=0,tile=128x128x64,schedule=cooperative,cluster=1x1,scheduler=persistent,store=staged,hold=1",
        SMS,
        2,
        1,
        NULL,
        NULL};
    assert_ok(sim_check_product(grouped_spec(), &run));
    run.find = "at.row + SUBTILE_ROWS <= tile.end_row";
    run.replace = "true";
    assert_fails(sim_check_product(grouped_spec(), &run), GEMM_JIT_TEMPLATE_ERROR, NULL);
}

// With "plain", "quantised", "fused" or "wide" and some targets it runs those cases, with "gating" its tests, and with
// no arguments the planted faults.
int main(int count, char **words) {
    const struct CMUnitTest plain[] = {cmocka_unit_test(every_main_loop_and_scheduler_is_right)};
    const struct CMUnitTest quantised[] = {cmocka_unit_test(every_quantised_format_is_right),
                                           cmocka_unit_test(every_fp8_value_decodes_and_rounds)};
    const struct CMUnitTest fused[] = {cmocka_unit_test(every_kind_of_lora_groups_and_gating_is_right)};
    const struct CMUnitTest gating[] = {cmocka_unit_test(gates_meet_their_ups_in_every_layout_of_sums),
                                        cmocka_unit_test(gated_subtiles_are_held_and_stored_by_tma)};
    const struct CMUnitTest wide[] = {cmocka_unit_test(every_precision_is_right),
                                      cmocka_unit_test(tf32_rounds_both_inputs_to_nearest),
                                      cmocka_unit_test(split_inputs_keep_infinities_nans_and_the_largest_values),
                                      cmocka_unit_test(three_products_of_f16_serve_channels_of_any_size_and_range),
                                      cmocka_unit_test(three_products_of_f16_pass_the_checker_with_gates_and_experts)};
    targets = words + 2;
    target_count = count - 2;
    const struct CMUnitTest one_adapter[] = {
        cmocka_unit_test(one_adapter_in_the_main_loop_is_right_under_every_scheduler)};
    if (count == 2 && strcmp(words[1], "one_adapter") == 0)
        return cmocka_run_group_tests(one_adapter, NULL, NULL);
    if (count == 2 && strcmp(words[1], "gating") == 0)
        return cmocka_run_group_tests(gating, NULL, NULL);
    if (count > 2 && strcmp(words[1], "wide") == 0)
        return cmocka_run_group_tests(wide, NULL, NULL);
    if (count > 2 && strcmp(words[1], "fused") == 0)
        return cmocka_run_group_tests(fused, NULL, NULL);
    if (count > 2 && strcmp(words[1], "plain") == 0)
        return cmocka_run_group_tests(plain, NULL, NULL);
    if (count > 2)
        return cmocka_run_group_tests(quantised, NULL, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_that_faults_are_planted_in_are_right),
        cmocka_unit_test(a_dropped_barrier_gives_a_wrong_result),
        cmocka_unit_test(a_dropped_wait_gives_a_wrong_result),
        cmocka_unit_test(a_wrong_swizzle_gives_a_wrong_result),
        cmocka_unit_test(a_wait_that_counts_too_many_loads_to_lds_gives_a_wrong_result),
        cmocka_unit_test(an_overrun_of_shared_memory_is_a_fault),
        cmocka_unit_test(a_counter_that_is_not_reset_is_found),
        cmocka_unit_test(a_deadlock_is_reported),
        cmocka_unit_test(a_tile_may_span_more_than_4_gib_and_rows_beyond_a_buffer_load_are_refused),
        cmocka_unit_test(a_group_of_a_transposed_a_may_start_at_any_element),
        cmocka_unit_test(a_held_subtile_that_runs_past_its_group_gives_a_wrong_result),
        cmocka_unit_test(a_long_fp8_sum_is_exact_only_because_it_is_promoted),
        cmocka_unit_test(a_row_of_zeros_survives_dynamic_scaling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
