// A sample of every GPU main loop and scheduler, through the real NVRTC.
#include <stdatomic.h>

#include "codegen/compiler.h"
#include "core/util/pool.h"
#include "core/util/system.h"
#include "tests/support/generate.h"
#include "tests/support/sandbox.h"

typedef struct sample {
    const char *target, *problem;
    char variant[160];
} sample;

typedef struct batch {
    sample samples[64];
    size_t count;
    atomic_int failures;
} batch;

// Samples take these in turn.
static const char *const problems[] = {
    "48x4096x4096 --constant b",
    "48x4096x4096 --a f16 --layout nn --d f32 --c f32",
    "47x4095x4097 --layout tn --bias bf16 --activation gelu",
    "64x2048x8192 --a f16 --layout tt --batch 3 --activation silu",
    "33x705x705 --a f16 --d bf16 --c f16 --c-layout t --bias f32 --bias-per row --activation relu",
};

static const char *const schedulers[] = {
    "data-parallel",        "persistent",         "split-k,split=4,reduce=last", "split-k,split=3,reduce=wave",
    "stream-k,reduce=last", "hybrid,reduce=wave", "split-tail,reduce=last",
};

static void add(batch *b, const char *target, const char *loop, const char *scheduler) {
    assert_true(b->count < GJ_COUNT(b->samples));
    sample *added = &b->samples[b->count];
    *added = (sample){.target = target, .problem = problems[b->count % GJ_COUNT(problems)]};
    snprintf(added->variant, sizeof added->variant, "%s,scheduler=%s", loop, scheduler);
    b->count++;
}

static void add_every_scheduler(batch *b, const char *target, const char *loop) {
    for (size_t i = 0; i < GJ_COUNT(schedulers); i++)
        add(b, target, loop, schedulers[i]);
    if (strcmp(target, "sm_90a") == 0)
        add(b, target, loop, "split-k,split=4,reduce=cluster");
}

static gemm_jit_status compile_cleanly(const sample *s) {
    gj_problem problem;
    gj_rendered rendered;
    gj_binary binary = {0};
    GJ_TRY(problem_parse(s->problem, &problem));
    GJ_TRY(generate_source(s->target, &problem, s->variant, &rendered));
    gemm_jit_status status =
        strstr(rendered.source, "#include") ? TEST_FAULT("it includes a header") : gj_compile(&rendered, NULL, &binary);
    if (!status && (binary.registers == 0 || binary.spill_bytes || binary.serialized))
        status = TEST_FAULT("%s has %d registers and spills %d bytes%s", rendered.variant.text, binary.registers,
                            binary.spill_bytes, binary.serialized ? ", and its wgmma is serialised" : "");
    gj_binary_free(&binary);
    gj_rendered_free(&rendered);
    return status;
}

static void compile_sample(void *user, int64_t index, int worker) {
    (void)worker;
    batch *b = user;
    const sample *s = &b->samples[index];
    if (compile_cleanly(s)) {
        fprintf(stderr, "%s --target %s --variant %s: %s\n", s->problem, s->target, s->variant, gemm_jit_last_error());
        b->failures++;
    }
}

static void assert_all_compile_cleanly(batch *b) {
    require_nvrtc();
    gj_pool *pool = gj_pool_create(gj_core_count());
    assert_non_null(pool);
    gj_pool_run(pool, (int64_t)b->count, compile_sample, b);
    gj_pool_destroy(pool);
    assert_int_equal(b->failures, 0);
}

TEST(hopper_compiles_cleanly) {
    batch b = {0};
    add_every_scheduler(&b, "sm_90a", "hopper,swap=0,schedule=cooperative,cluster=1x1,tile=128x128x64");
    add(&b, "sm_90a", "hopper,swap=1,schedule=cooperative,tile=48x64x128", "split-k,split=2,reduce=cluster");
    add(&b, "sm_90a", "hopper,swap=1,schedule=ping-pong,tile=64x128x64", "stream-k,reduce=wave");
    add(&b, "sm_90a", "hopper,swap=0,schedule=ping-pong,cluster=1x2,tile=64x256x64", "persistent,ctas=1");
    add(&b, "sm_90a", "hopper,swap=0,schedule=cooperative,cluster=2x1,tile=128x256x64", "persistent,ctas=1");
    add(&b, "sm_90a", "hopper,swap=0,schedule=ping-pong,cluster=2x1,tile=64x128x64", "hybrid,reduce=last");
    assert_all_compile_cleanly(&b);
}

TEST(skinny_and_tiled_compile_cleanly) {
    static const char *const targets[] = {"sm_90a", "sm_80"};
    batch b = {0};
    for (size_t i = 0; i < GJ_COUNT(targets); i++) {
        add_every_scheduler(&b, targets[i], "skinny,tile=16x16x256,depth=1");
        add_every_scheduler(&b, targets[i], "tiled,tile=64x64x32");
    }
    add(&b, "sm_89", "tiled,tile=128x128x32,warps=2x4", "data-parallel");
    assert_all_compile_cleanly(&b);
}

static void assert_checker_compiles(const char *text) {
    gj_template_set templates;
    gj_problem problem;
    gj_generator *generator;
    gj_rendered rendered;
    gj_binary binary;
    assert_ok(gj_template_set_open(NULL, &templates));
    assert_ok(problem_parse(text, &problem));
    assert_ok(gj_generator_open(&templates, &(gj_machine){.target = "sm_80"}, &problem, &generator));
    assert_ok(gj_generator_render_checker(generator, &rendered));
    assert_ok(gj_compile(&rendered, NULL, &binary));
    gj_binary_free(&binary);
    gj_rendered_free(&rendered);
    gj_generator_close(generator);
    gj_template_set_close(&templates);
}

TEST(the_checker_compiles_for_a_gpu) {
    require_nvrtc();
    assert_checker_compiles(problems[GJ_COUNT(problems) - 1]);
    assert_checker_compiles("64x64x64 --epilogue 'at: i32[m]; d = where(odd(column) < at, sin(odd(acc)), -inf)'");
    assert_checker_compiles("64x64x64 --epilogue 'd = log(x) / gelu(acc); total = all_logsumexp(d)'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(hopper_compiles_cleanly),
        SANDBOXED(skinny_and_tiled_compile_cleanly),
        SANDBOXED(the_checker_compiles_for_a_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
