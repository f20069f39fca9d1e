// Blackwell's main loops on the GPU tests' problems, under variants and schedules drawn at random.
// GEMM_JIT_TEST_SEED draws others, and GEMM_JIT_TEST_ROUNDS more.
#include "codegen/generator.h"
#include "core/util/text.h"
#include "tests/gpu/cases.h"
#include "tests/sim/products.h"
#include "tests/support/formats.h"
#include "tests/support/programs.h"
#include "tests/support/routed.h"

enum {
    SMS = 6,
    DRAWS_FOR_A_PROBLEM = 25,
    MOST_DRAWS = 1000
};

// What a problem must have. All else is left to chance.
typedef enum feature {
    NOTHING,
    PROGRAM,
    ANY_FORMAT,
    ANY_FUSION,
    ADAPTERS,
    ONE_ADAPTER,
    GROUPS,
    GATES,
    MICROSCALES
} feature;

typedef struct subject {
    const char *loop; // the start of the variant
    feature feature;
    const char *format; // with microscales, a part of its name
    precision precision;
} subject;

static const char ALONE[] = "tcgen05,cluster=1x1";
static const char PAIR[] = "tcgen05,swap=0,cluster=2x1";
static const char SWAPPED_PAIR[] = "tcgen05,swap=1,cluster=1x2";
static const char TMA_SYNC[] = "tma-sync";
static const char TILED[] = "tiled";
static const char SKINNY[] = "skinny";

static bool suits(const subject *wanted, const gpu_case *drawn, int number) {
    const test_spec *spec = &drawn->spec;
    if (drawn->format >= 0 && (format_is_packed(drawn->format) || format_is_fnuz(drawn->format)))
        return false;
    if (drawn->precision && !spec->math && wanted->loop != TMA_SYNC)
        return false;
    switch (wanted->feature) {
    case ANY_FORMAT:
        return drawn->fusion < 0 && drawn->format >= 0;
    case ANY_FUSION:
        return drawn->fusion >= 0;
    case ADAPTERS:
        return spec->lora.slots > 0;
    case ONE_ADAPTER:
        return number >= gpu_first_one_adapter_case();
    case GROUPS:
        return spec->groups.count > 0;
    case GATES:
        return spec->gated;
    default:
        return drawn->fusion < 0 && drawn->precision == wanted->precision &&
               drawn->format == (wanted->format ? format_named(wanted->format) : -1);
    }
}

static test_spec draw_spec(const char *target, const subject *wanted, test_random *random) {
    for (gpu_case drawn;;) {
        int number = random_between(random, 0, gpu_case_count() - 1);
        if (!gpu_case_draw(number, random_bits(random) >> 32, SMS, &drawn) || !gpu_case_suits(&drawn, target) ||
            !suits(wanted, &drawn, number))
            continue;
        sim_shorten(&drawn.spec);
        drawn.spec.coarse_fp8_sums = false;
        drawn.spec.fenced = random_one_in(random, 3);
        return drawn.spec;
    }
}

// Each scheduler and reduction has its turn. A cluster that reduces cannot be a pair too.
static const char *scheduler_for(const subject *wanted, int turn) {
    static const char *const schedulers[] = {"persistent",
                                             "data-parallel",
                                             "stream-k,reduce=last",
                                             "split-k,split=3,reduce=wave",
                                             "hybrid,reduce=last",
                                             "split-k,split=2,reduce=last",
                                             "split-k,split=3,reduce=cluster",
                                             "stream-k,reduce=wave",
                                             "split-tail,slack=0,reduce=wave"};
    const char *scheduler = schedulers[(size_t)turn % GJ_COUNT(schedulers)];
    bool is_pair = wanted->loop == PAIR || wanted->loop == SWAPPED_PAIR;
    bool cannot =
        (is_pair && strstr(scheduler, "cluster")) || (wanted->feature == PROGRAM && strstr(scheduler, "wave"));
    return cannot ? schedulers[0] : scheduler;
}

static void draw_tile(const char *loop, test_random *random, gj_variant *variant) {
    bool is_free = loop == ALONE || loop == TMA_SYNC;
    bool swaps = is_free ? random_one_in(random, 2) : loop == SWAPPED_PAIR;
    int lhs = is_free && random_one_in(random, 2) ? 64 : 128, rhs = 16 * random_between(random, 1, 16);
    if (random_one_in(random, 2))
        rhs = 32 << random_between(random, 0, 3);
    if (is_free)
        gj_append(variant->text, sizeof variant->text, ",swap=%d", swaps);
    gj_append(variant->text, sizeof variant->text, ",tile=%dx%dx%d", swaps ? rhs : lhs, swaps ? lhs : rhs,
              random_one_in(random, 3) ? 128 << random_between(random, 0, 1) : 64);
}

// It need not be legal.
static gj_variant draw_variant(const subject *wanted, const test_spec *spec, int turn, test_random *random) {
    static const char *const options[][3] = {{"stages=2", "stages=3", "stages=4"},
                                             {"store=direct", "store=staged", "store=staged"},
                                             {"overlap=off", "overlap=early", "overlap=late"}};
    gj_variant variant = {""};
    gj_append(variant.text, sizeof variant.text, "%s,scheduler=%s", wanted->loop, scheduler_for(wanted, turn));
    if (wanted->loop == TILED || wanted->loop == SKINNY)
        return variant;
    draw_tile(wanted->loop, random, &variant);
    for (size_t i = 0; i < GJ_COUNT(options); i++)
        if (random_one_in(random, 2))
            gj_append(variant.text, sizeof variant.text, ",%s", RANDOM_ITEM(random, options[i]));
    if (spec->matrix[TEST_B].constant && random_one_in(random, 2))
        gj_append(variant.text, sizeof variant.text, ",prefetch=%d", random_between(random, 1, 3));
    if (spec->lora.slots && random_one_in(random, 2))
        gj_append(variant.text, sizeof variant.text, ",expand=%s", random_one_in(random, 2) ? "kernel" : "epilogue");
    return variant;
}

static gemm_jit_status check_program(test_spec spec, const sim_run *run) {
    test_program *program = program_create(spec, run->seed, true);
    gemm_jit_args args = program_args(program, program->product.args, program->arena.bytes);
    gemm_jit_status status = sim_multiply(&args, run);
    if (!status)
        status = program_check(program);
    program_destroy(program);
    return status;
}

static gemm_jit_status multiply(void *run, const gemm_jit_args *args) {
    return sim_multiply(args, run);
}

// Groups are left out, since they are widened.
static microscaled_spec draw_microscaled(const char *name, test_random *random) {
    microscaled_spec spec;
    do
        spec = microscaled_specs[random_bits(random) % microscaled_spec_count];
    while (spec.groups || !strstr(spec.name, name));
    spec.m = random_between(random, 1, 400);
    spec.n = random_between(random, 1, 400);
    spec.k = (int64_t)random_between(random, 1, spec.batch ? 16 : 40) * (spec.microscales == GEMM_JIT_E8M0 ? 32 : 16);
    return spec;
}

// A problem of either sort.
typedef struct problem {
    test_spec spec;
    microscaled_spec microscaled;
    test_description description;
} problem;

static problem draw_problem(const char *target, const subject *wanted, test_random *random) {
    problem drawn = {0};
    if (wanted->feature != MICROSCALES) {
        drawn.spec = draw_spec(target, wanted, random);
        drawn.description = spec_describe(&drawn.spec);
        return drawn;
    }
    drawn.microscaled = draw_microscaled(wanted->format, random);
    snprintf(drawn.description.text, sizeof drawn.description.text, "%dx%dx%d %s", (int)drawn.microscaled.m,
             (int)drawn.microscaled.n, (int)drawn.microscaled.k, drawn.microscaled.name);
    return drawn;
}

// Draws until the templates accept a variant.
static bool is_right(const char *target, const subject *wanted, int turn) {
    test_random random = {(uint64_t)turn};
    problem drawn;
    gj_variant variant;
    gemm_jit_status status = GEMM_JIT_INVALID_ARGUMENT;
    for (int draws = 0; status == GEMM_JIT_INVALID_ARGUMENT && draws < MOST_DRAWS; draws++) {
        if (draws % DRAWS_FOR_A_PROBLEM == 0)
            drawn = draw_problem(target, wanted, &random);
        variant = draw_variant(wanted, &drawn.spec, turn, &random);
        int sms = 2 * random_between(&random, 1, SMS / 2), resident = random_between(&random, 1, 3);
        sim_run run = {target, variant.text, sms, resident, random_bits(&random)};
        run.starves = random_one_in(&random, 2);
        if (wanted->feature == MICROSCALES)
            status = microscaled_check_random(drawn.microscaled, sim_multiply_microscaled, &run);
        else
            status = wanted->feature == PROGRAM ? check_program(drawn.spec, &run) : sim_check_product(drawn.spec, &run);
    }
    if (status)
        print_error("#%d %s for %s on %s: %s\n", turn, variant.text, target, drawn.description.text,
                    gemm_jit_last_error());
    return !status;
}

static void assert_right(const char *target, const subject *subjects, int count) {
    int first = (int)test_setting("GEMM_JIT_TEST_SEED", 1) - 1, failed = 0;
    for (int round = first; round < first + test_setting("GEMM_JIT_TEST_ROUNDS", 1); round++)
        for (int i = 0; i < count; i++)
            failed += !is_right(target, &subjects[i], 100 * round + i);
    assert_int_equal(failed, 0);
}

TEST(tcgen05_is_right) {
    static const subject subjects[] = {{PAIR},
                                       {ALONE},
                                       {SWAPPED_PAIR, .format = "fp8 per channel"},
                                       {ALONE, .format = "fp8 blocks"},
                                       {PAIR, .format = "exact i8"},
                                       {ALONE, .precision = PRECISION_TF32},
                                       {ALONE, ANY_FORMAT},
                                       {PAIR, .precision = PRECISION_3XTF32},
                                       {ALONE, ADAPTERS},
                                       {ALONE, PROGRAM},
                                       {PAIR, ONE_ADAPTER},
                                       {PAIR, GROUPS},
                                       {SWAPPED_PAIR, ANY_FUSION},
                                       {ALONE, GATES},
                                       {SWAPPED_PAIR, PROGRAM},
                                       {ALONE, GROUPS}};
    assert_right("sm_100a", subjects, (int)GJ_COUNT(subjects));
}

TEST(tma_sync_and_the_block_scaled_mma_are_right) {
    static const subject subjects[] = {{TMA_SYNC},
                                       {TMA_SYNC, .format = "fp8 per channel"},
                                       {TMA_SYNC, .format = "fp8 blocks"},
                                       {TMA_SYNC, ANY_FORMAT},
                                       {TMA_SYNC, PROGRAM},
                                       {TMA_SYNC, ANY_FUSION},
                                       {TMA_SYNC, ONE_ADAPTER},
                                       {TMA_SYNC, .precision = PRECISION_TF32},
                                       {TILED, .format = "fp8 per channel"},
                                       {SKINNY, .format = "dynamic fp8"}};
    assert_right("sm_120a", subjects, (int)GJ_COUNT(subjects));
}

TEST(microscales_are_applied_by_the_tensor_cores) {
    static const subject tcgen05[] = {{PAIR, MICROSCALES, "nvfp4"},  {ALONE, MICROSCALES, "mxfp8"},
                                      {ALONE, MICROSCALES, "mxfp4"}, {SWAPPED_PAIR, MICROSCALES, "mxfp8"},
                                      {ALONE, MICROSCALES, "to nv"}, {PAIR, MICROSCALES, "to mx"}};
    static const subject tma_sync[] = {
        {TMA_SYNC, MICROSCALES, "mxfp8"}, {TMA_SYNC, MICROSCALES, "mxfp4"}, {TMA_SYNC, MICROSCALES, "nvfp4"}};
    assert_right("sm_100a", tcgen05, (int)GJ_COUNT(tcgen05));
    assert_right("sm_120a", tma_sync, (int)GJ_COUNT(tma_sync));
}

TEST(every_code_decodes_under_every_microscale) {
    sim_run runs[] = {{"sm_100a", "tcgen05,scheduler=data-parallel", SMS, 1, 1},
                      {"sm_120a", "tma-sync,scheduler=data-parallel", SMS, 1, 1}};
    for (size_t i = 0; i < GJ_COUNT(runs) * MICROSCALED_FORMATS; i++)
        assert_ok(microscaled_check_codes(microscaled_formats[i / 2], sim_multiply_microscaled, &runs[i % 2]));
}

static sim_run experts_runs[] = {
    {"sm_100a", "tcgen05,swap=0,tile=128x128x64,cluster=2x1,scheduler=persistent", 2, 1, 1, .starves = true},
    {"sm_100a", "tcgen05,swap=1,tile=64x64x64,cluster=1x1,scheduler=data-parallel", 4, 2, 2},
    {"sm_120a", "tma-sync,swap=0,tile=64x64x64,scheduler=persistent", 2, 2, 3}};

TEST(tokens_are_dispatched_and_combined) {
    for (size_t i = 0; i < GJ_COUNT(experts_runs); i++) {
        routed_spec spec = {spec_plain(41, 144, 136, GEMM_JIT_BF16), .top_k = 3, .kind = ROUTED_PARTLY};
        spec.product.groups.count = 5;
        assert_ok(check_combine(spec, multiply, &experts_runs[i]));
        spec.product.gated = spec.product.in_halves = true;
        assert_ok(check_dispatch(spec, multiply, &experts_runs[i]));
    }
}

// An empty one too, though tensor memory does not start as zeros.
TEST(each_product_of_a_batch_sums_its_own_stretch_of_k) {
    test_spec spec = spec_plain(136, 72, 333, GEMM_JIT_BF16);
    spec.batch = 6;
    for (size_t i = 0; i < GJ_COUNT(experts_runs); i++)
        assert_ok(check_k_groups(spec, multiply, &experts_runs[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tcgen05_is_right),
        cmocka_unit_test(tma_sync_and_the_block_scaled_mma_are_right),
        cmocka_unit_test(microscales_are_applied_by_the_tensor_cores),
        cmocka_unit_test(every_code_decodes_under_every_microscale),
        cmocka_unit_test(tokens_are_dispatched_and_combined),
        cmocka_unit_test(each_product_of_a_batch_sums_its_own_stretch_of_k),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
