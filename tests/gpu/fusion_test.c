// What only a GPU can show of LoRA, groups and gating. tests/gpu/cases.c has their random products.
#include "core/util/system.h"
#include "tests/gpu/rig.h"
#include "tests/support/fusion.h"

enum {
    REDRAWS = 2,
    TIMED_CALLS = 100, // in one graph, so that its own launch hardly counts
    TIMED_REPLAYS = 10
};

static gemm_jit_status capture(gpu_rig *rig, gpu_product *product, int calls, void **graph) {
    GJ_TRY(gpu_begin_capture(rig->stream, CAPTURE_THREAD_LOCAL));
    for (int i = 0; i < calls; i++)
        GJ_TRY(gemm_jit(rig->context, &product->args));
    return gpu_end_capture(rig->stream, graph);
}

static gemm_jit_status redraw(gpu_rig *rig, gpu_product *product, test_random *random) {
    fusion_redraw(&product->host, random);
    for (int i = TEST_LORA_DOWN; i < TEST_BUFFERS; i++) {
        test_buffer buffer = product->host.buffer[i];
        if (!buffer.bytes)
            continue;
        ptrdiff_t offset = (const unsigned char *)*args_data(&product->host.args, i) - buffer.bytes;
        GJ_TRY(rig_copy(rig, (char *)*args_data(&product->args, i) - offset, buffer.bytes, buffer.size));
    }
    return rig_reset_d(rig, product);
}

static gemm_jit_status replay_redrawn(gpu_rig *rig, gpu_product *product, void *graph) {
    test_random random = {product->host.spec.seed + 1};
    for (int i = 0; i < REDRAWS; i++) {
        GJ_TRY(redraw(rig, product, &random));
        GJ_TRY(gpu_launch_graph(graph, rig->stream));
        GJ_TRY(rig_check(rig, product));
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status check_replay(gpu_rig *rig, gpu_product *product) {
    void *graph;
    GJ_TRY(rig_run(rig, product));
    GJ_TRY(capture(rig, product, 1, &graph));
    gemm_jit_status status = replay_redrawn(rig, product, graph);
    gpu_destroy_graph(graph);
    return status;
}

static const char *const LOOPS[] = {"hopper", "skinny", "tiled"};

static gemm_jit_status check_adapters(gpu_rig *rig) {
    test_spec spec = spec_plain(56, 400, 2560, GEMM_JIT_BF16);
    spec.lora = (test_lora){.rank = 24, .slots = 6, .segments = 3, .request_rows = 5};
    spec.lora.own_ranks = spec.lora.own_scales = spec.lora.out_of_range = true;
    gpu_product *product;
    GJ_TRY(rig_upload(rig, product_create(spec), &product));
    return check_replay(rig, product);
}

TEST(a_graph_follows_changed_ids_and_refilled_slots) {
    static const char *const variants[] = {"hopper,expand=kernel",   "skinny,expand=kernel",   "tiled,expand=kernel",
                                           "hopper,expand=epilogue", "skinny,expand=epilogue", "tiled,expand=epilogue"};
    gpu_check_variants(variants, GJ_COUNT(variants), check_adapters);
}

static gemm_jit_status check_groups(gpu_rig *rig) {
    test_spec spec = spec_plain(60, 200, 512, GEMM_JIT_F16);
    spec.matrix[TEST_BIAS].dtype = GEMM_JIT_F16;
    spec.groups = (test_groups){.count = 8, .excess_percent = -10, .out_of_order = true};
    gpu_product *product;
    GJ_TRY(rig_upload(rig, product_create(spec), &product));
    return check_replay(rig, product);
}

TEST(a_graph_follows_changed_group_ends) {
    gpu_check_variants(LOOPS, GJ_COUNT(LOOPS), check_groups);
}

static gemm_jit_status check_large_groups(gpu_rig *rig) {
    test_spec spec = spec_plain(2500, 520, 512, GEMM_JIT_BF16);
    spec.groups = (test_groups){.count = 20, .excess_percent = -10};
    gpu_product *product;
    GJ_TRY(rig_upload(rig, product_create(spec), &product));
    return check_replay(rig, product);
}

TEST(tiles_multiply_as_many_rows_as_their_group_deals_them) {
    static const char *const variants[] = {"hopper,swap=1,tile=176x256x64,cluster=1x1,scheduler=persistent",
                                           "hopper,swap=1,tile=144x128x64,cluster=2x1,schedule=ping-pong",
                                           "hopper,swap=1,tile=256x128x64,cluster=1x2,scheduler=data-parallel",
                                           "hopper,swap=1,tile=96x64x128,scheduler=split-k,split=2,reduce=cluster"};
    gpu_check_variants(variants, GJ_COUNT(variants), check_large_groups);
}

// D's rows are aligned, and so leave by TMA, or they are not.
static gemm_jit_status check_gating(gpu_rig *rig) {
    for (int n = 2090; n <= 2096; n += 6) {
        test_spec spec = spec_plain(1500, n, 64, GEMM_JIT_BF16);
        spec.gated = true;
        spec.activation = "silu";
        spec.matrix[TEST_BIAS].dtype = GEMM_JIT_BF16;
        gpu_product *product;
        GJ_TRY(rig_upload(rig, product_create(spec), &product));
        GJ_TRY(rig_run(rig, product));
    }
    return GEMM_JIT_OK;
}

TEST(gated_results_are_right_in_every_way_of_storing_them) {
    static const char *const variants[] = {
        "hopper,swap=0,store=direct", "hopper,swap=1", "tiled",
        "hopper,swap=0,tile=64x128x64,schedule=ping-pong,scheduler=persistent,store=staged",
        "hopper,swap=0,tile=128x128x64,schedule=cooperative,scheduler=persistent,store=staged,hold=1"};
    gpu_check_variants(variants, GJ_COUNT(variants), check_gating);
}

static void print_replay_time(gpu_rig *rig, gpu_product *product) {
    void *graph = NULL;
    assert_ok(capture(rig, product, TIMED_CALLS, &graph));
    assert_ok(gpu_launch_graph(graph, rig->stream));
    assert_ok(gpu_backend->synchronize(rig->stream));
    double start = gj_now();
    for (int i = 0; i < TIMED_REPLAYS; i++)
        assert_ok(gpu_launch_graph(graph, rig->stream));
    assert_ok(gpu_backend->synchronize(rig->stream));
    double microseconds = (gj_now() - start) * 1e6 / (TIMED_REPLAYS * TIMED_CALLS);
    gpu_destroy_graph(graph);
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    assert_ok(gemm_jit_query(rig->context, &product->args, &info));
    printf("%s\n  %s\n  %.1f us a replayed call, with its operands in L2\n", spec_describe(&product->host.spec).text,
           info.variant, microseconds);
}

TEST(a_tuned_act_order_layer_replays_with_32_adapters_of_mixed_rank) {
    test_spec spec = spec_plain(32, 4096, 4096, GEMM_JIT_F16);
    spec.matrix[TEST_B].dtype = 0;
    spec.weights = (checkpoint_spec){GEMM_JIT_U4, GEMM_JIT_F16, GEMM_JIT_WEIGHTS_GPTQ_V1, 128, true, ACT_ORDER, NULL};
    spec.lora = (test_lora){.rank = 64, .slots = 32, .request_rows = 1, .own_ranks = true, .own_scales = true};
    gemm_jit_options options = gpu_options(NULL);
    options.mode = GEMM_JIT_MODE_TUNE;
    gpu_rig rig;
    gpu_product *product;
    assert_ok(rig_open(&rig, options));
    assert_ok(rig_upload(&rig, product_create(spec), &product));
    product->args.b.flags = GEMM_JIT_CONSTANT;
    assert_ok(check_replay(&rig, product));
    assert_ok(rig_reset_d(&rig, product));
    print_replay_time(&rig, product);
    assert_ok(rig_check(&rig, product));
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_graph_follows_changed_ids_and_refilled_slots),
        cmocka_unit_test(a_graph_follows_changed_group_ends),
        cmocka_unit_test(tiles_multiply_as_many_rows_as_their_group_deals_them),
        cmocka_unit_test(gated_results_are_right_in_every_way_of_storing_them),
        cmocka_unit_test(a_tuned_act_order_layer_replays_with_32_adapters_of_mixed_rank),
    };
    return GPU_RUN_TESTS(tests);
}
