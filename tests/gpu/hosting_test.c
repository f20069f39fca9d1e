// The library inside another program: its graphs, streams, threads and pointers.
#include <pthread.h>

#include "runtime/context.h"
#include "tests/gpu/rig.h"
#include "tests/gpu/sm_blocker.h"
#include "tests/support/alloc_counter.h"

// Its scratch grows with the problem, and it needs counters too.
static const char *const SPLIT = "tiled,tile=64x64x64,scheduler=split-k,split=4,reduce=last";

static gpu_product *upload(gpu_rig *rig, int64_t m, int64_t n, int64_t k) {
    gpu_product *product;
    assert_ok(rig_upload(rig, product_create(spec_plain(m, n, k, GEMM_JIT_BF16)), &product));
    return product;
}

static void *capture(gpu_rig *rig, gemm_jit_args args, void *stream) {
    void *graph;
    args.stream = stream;
    assert_ok(GJ_CUDA(cuStreamBeginCapture_v2, stream, CAPTURE_GLOBAL));
    gemm_jit_status status = gemm_jit(rig->context, &args);
    gemm_jit_status ending = gpu_end_capture(stream, &graph);
    assert_ok(status);
    assert_ok(ending);
    return graph;
}

static void assert_replay_is_right(gpu_rig *rig, void *graph, gpu_product *product) {
    assert_ok(rig_reset_d(rig, product));
    assert_ok(GJ_CUDA(cuGraphLaunch, graph, rig->stream));
    assert_ok(rig_check(rig, product));
}

static void assert_d_is_untouched(gpu_rig *rig, const gpu_product *product) {
    test_buffer initial = {product->host.initial_d, product->host.buffer[TEST_D].size};
    assert_ok(rig_compare(rig, product->d_buffer, 1, initial));
}

static gemm_jit_kernel_info kernel_of(gpu_rig *rig, const gpu_product *product) {
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    assert_ok(gemm_jit_query(rig->context, &product->args, &info));
    return info;
}

TEST(a_cold_capture_predicts_and_a_later_call_tunes_and_stores) {
    test_path database = sandbox_path("cold.db");
    gemm_jit_options options = gpu_options(NULL);
    options.mode = GEMM_JIT_MODE_TUNE;
    options.budget = 1;
    options.database = database.text;
    gpu_rig rig, restarted;
    assert_ok(rig_open(&rig, options));
    test_spec spec = spec_plain(70, 264, 2048, GEMM_JIT_F16);
    spec.beta = 1;
    spec.c_is_d = true; // so that any extra run on the caller's data shows
    gpu_product *product;
    assert_ok(rig_upload(&rig, product_create(spec), &product));

    void *graph = capture(&rig, product->args, rig.stream);
    assert_d_is_untouched(&rig, product);
    assert_int_equal(kernel_of(&rig, product).origin, GEMM_JIT_ORIGIN_PREDICTED);
    assert_replay_is_right(&rig, graph, product);

    assert_ok(rig_run(&rig, product));
    assert_int_equal(kernel_of(&rig, product).origin, GEMM_JIT_ORIGIN_TUNED);
    assert_replay_is_right(&rig, graph, product);
    assert_ok(GJ_CUDA(cuGraphExecDestroy, graph));

    options.mode = GEMM_JIT_MODE_FROZEN;
    assert_ok(rig_open(&restarted, options));
    graph = capture(&restarted, product->args, restarted.stream);
    assert_replay_is_right(&restarted, graph, product);
    assert_int_equal(kernel_of(&restarted, product).origin, GEMM_JIT_ORIGIN_DATABASE);
    assert_string_equal(kernel_of(&restarted, product).variant, kernel_of(&rig, product).variant);
    assert_ok(GJ_CUDA(cuGraphExecDestroy, graph));
    rig_close(&restarted);
    rig_close(&rig);
}

TEST(a_cold_capture_gets_scratch_and_counters) {
    gpu_rig rig;
    assert_ok(rig_open(&rig, gpu_options(SPLIT)));
    gpu_product *product = upload(&rig, 64, 128, 1024);
    void *graph = capture(&rig, product->args, rig.stream);
    assert_int_not_equal(kernel_of(&rig, product).workspace_size, 0);
    assert_replay_is_right(&rig, graph, product);
    assert_replay_is_right(&rig, graph, product);
    assert_ok(GJ_CUDA(cuGraphExecDestroy, graph));
    rig_close(&rig);
}

TEST(a_graph_outlives_its_stream_and_the_growth_of_scratch) {
    gpu_rig rig;
    void *other_stream;
    assert_ok(rig_open(&rig, gpu_options(SPLIT)));
    gpu_product *small = upload(&rig, 64, 128, 1024), *large = upload(&rig, 512, 1024, 256);
    assert_ok(rig_run(&rig, small));

    assert_ok(rig_reset_d(&rig, small));
    assert_ok(GJ_CUDA(cuStreamCreate, &other_stream, GJ_CU_STREAM_NON_BLOCKING));
    void *graphs[] = {capture(&rig, small->args, rig.stream), capture(&rig, small->args, other_stream)};
    assert_ok(GJ_CUDA(cuStreamDestroy_v2, other_stream));
    assert_d_is_untouched(&rig, small);

    assert_ok(rig_run(&rig, large));
    assert_true(kernel_of(&rig, large).workspace_size > kernel_of(&rig, small).workspace_size);
    for (size_t i = 0; i < GJ_COUNT(graphs); i++) {
        assert_replay_is_right(&rig, graphs[i], small);
        assert_ok(GJ_CUDA(cuGraphExecDestroy, graphs[i]));
    }
    rig_close(&rig);
}

static void run_on_passing_streams(gpu_rig *rig, gpu_product *product, int count) {
    for (int i = 0; i < count; i++) {
        gemm_jit_args args = product->args;
        assert_ok(rig_reset_d(rig, product));
        assert_ok(GJ_CUDA(cuStreamCreate, &args.stream, GJ_CU_STREAM_NON_BLOCKING));
        assert_ok(gemm_jit(rig->context, &args));
        assert_ok(GJ_CUDA(cuStreamSynchronize, args.stream));
        assert_ok(GJ_CUDA(cuStreamDestroy_v2, args.stream));
        assert_ok(rig_compare(rig, product->d_buffer, 1, product->host.buffer[TEST_D]));
    }
}

TEST(memory_is_bounded_as_streams_and_graphs_come_and_go) {
    enum {
        STREAMS = 80,
        GRAPHS = 500
    };
    gpu_rig rig;
    assert_ok(rig_open(&rig, gpu_options(SPLIT)));
    alloc_counter_watch(rig.context->device);
    gpu_product *product = upload(&rig, 64, 128, 1024);
    assert_ok(rig_run(&rig, product));

    run_on_passing_streams(&rig, product, STREAMS);
    int kept = alloc_counter.live_allocations;
    assert_int_not_equal(kept, 0);
    run_on_passing_streams(&rig, product, STREAMS);
    assert_int_equal(alloc_counter.live_allocations, kept);

    for (int i = 0; i < GRAPHS; i++) {
        void *graph = capture(&rig, product->args, rig.stream);
        assert_ok(rig_reset_d(&rig, product));
        assert_ok(GJ_CUDA(cuGraphLaunch, graph, rig.stream));
        assert_ok(rig_compare(&rig, product->d_buffer, 1, product->host.buffer[TEST_D]));
        assert_ok(GJ_CUDA(cuGraphExecDestroy, graph));
    }
    // The driver reports a graph's end in its own time, so the last few may still hold their memory.
    assert_in_range(alloc_counter.live_allocations, kept, kept + GRAPHS / 5);
    rig_close(&rig);
    assert_int_equal(alloc_counter.live_allocations, 0);
}

TEST(host_memory_is_refused_unless_the_gpu_can_reach_it) {
    gpu_rig rig;
    int reaches_pageable;
    assert_ok(rig_open(&rig, gpu_options(SPLIT)));
    assert_ok(GJ_CUDA(cuDeviceGetAttribute, &reaches_pageable, GJ_CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0));
    gpu_product *product = upload(&rig, 64, 128, 1024);
    product->args.b.data = product->host.args.b.data;
    if (reaches_pageable) {
        assert_ok(rig_run(&rig, product));
    } else {
        assert_fails(gemm_jit(rig.context, &product->args), GEMM_JIT_INVALID_ARGUMENT, "b.data");
        assert_d_is_untouched(&rig, product);
    }
    rig_close(&rig);
}

TEST(a_wrong_hint_changes_nothing) {
    gpu_rig rig;
    assert_ok(rig_open(&rig, gpu_options(SPLIT)));
    gpu_product *product = upload(&rig, 64, 128, 1024);
    const void *const hints[] = {product->args.b.data, product->args.d.data, product->host.args.b.data, NULL};
    for (size_t i = 0; i < 2 * GJ_COUNT(hints); i++) {
        product->args.next_weights = hints[i / 2];
        product->args.next_weights_size = i % 2 ? SIZE_MAX : 8192;
        assert_ok(rig_run(&rig, product));
    }
    rig_close(&rig);
}

typedef struct errand {
    gemm_jit_context *context;
    gemm_jit_args args;
    gemm_jit_status status;
    void *current_afterwards;
} errand;

static void *run_errand(void *user) {
    errand *e = user;
    e->status = gemm_jit(e->context, &e->args);
    if (e->status)
        fprintf(stderr, "%s\n", gemm_jit_last_error());
    gj_cuda.cuCtxGetCurrent(&e->current_afterwards);
    return NULL;
}

TEST(a_thread_with_no_current_context_works_and_is_left_with_none) {
    gpu_rig rig;
    assert_ok(rig_open(&rig, gpu_options(SPLIT)));
    gpu_product *product = upload(&rig, 64, 128, 1024);
    setenv("GEMM_JIT_MODE", "predict", 1);
    errand errands[] = {{.context = rig.context, .args = product->args}, {.context = NULL, .args = product->args}};
    errands[1].args.stream = NULL; // the default context, on the default stream
    for (size_t i = 0; i < GJ_COUNT(errands); i++) {
        pthread_t thread;
        assert_ok(rig_reset_d(&rig, product));
        assert_int_equal(pthread_create(&thread, NULL, run_errand, &errands[i]), 0);
        assert_int_equal(pthread_join(thread, NULL), 0);
        assert_int_equal(errands[i].status, GEMM_JIT_OK);
        assert_null(errands[i].current_afterwards);
        assert_ok(GJ_CUDA(cuStreamSynchronize, errands[i].args.stream));
        assert_ok(rig_check(&rig, product));
    }
    rig_close(&rig);
}

// Stream-K has scratch for each CTA that it launches.
TEST(a_budget_of_sms_sizes_the_grid) {
    size_t scratch[2];
    for (int is_limited = 0; is_limited < 2; is_limited++) {
        gpu_rig rig;
        gemm_jit_options options = gpu_options("tiled,tile=64x64x64,scheduler=stream-k,ctas=1,reduce=last");
        options.sm_budget = is_limited ? -gpu_machine()->sms / 2 : 0;
        assert_ok(rig_open(&rig, options));
        gpu_product *product = upload(&rig, 192, 320, 4096);
        assert_ok(rig_run(&rig, product));
        gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
        assert_ok(gemm_jit_query(rig.context, &product->args, &info));
        scratch[is_limited] = info.workspace_size;
        rig_close(&rig);
    }
    assert_true(scratch[1] < scratch[0] * 3 / 4);
}

// With no clusters, since the SMs that are left may lie too far apart to form one.
TEST(a_kernel_ends_while_another_holds_all_but_two_sms) {
    static const char *const variants[] = {
        "hopper,cluster=1x1,scheduler=stream-k,reduce=last", "hopper,cluster=1x1,scheduler=split-k,split=7,reduce=wave",
        "skinny,scheduler=stream-k,reduce=last", "tiled,scheduler=stream-k,reduce=last"};
    for (size_t i = 0; i < GJ_COUNT(variants); i++) {
        gpu_rig rig;
        gpu_sm_blocker blocker;
        if (!gpu_can_run(variants[i]))
            continue;
        assert_ok(rig_open(&rig, gpu_options(variants[i])));
        assert_ok(sm_blocker_open(&blocker, rig.context->device));
        gpu_product *product = upload(&rig, 40, 200, 8192);
        assert_ok(rig_run(&rig, product)); // loading a kernel may wait for the device
        assert_ok(rig_reset_d(&rig, product));
        assert_ok(sm_blocker_take(&blocker, gpu_machine()->sms - 2));
        assert_ok(gemm_jit(rig.context, &product->args));
        assert_ok(GJ_CUDA(cuStreamSynchronize, rig.stream));
        assert_ok(sm_blocker_let_go(&blocker));
        assert_ok(rig_check(&rig, product));
        sm_blocker_close(&blocker);
        rig_close(&rig);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cold_capture_predicts_and_a_later_call_tunes_and_stores),
        cmocka_unit_test(a_cold_capture_gets_scratch_and_counters),
        cmocka_unit_test(a_graph_outlives_its_stream_and_the_growth_of_scratch),
        cmocka_unit_test(memory_is_bounded_as_streams_and_graphs_come_and_go),
        cmocka_unit_test(a_budget_of_sms_sizes_the_grid),
        cmocka_unit_test(host_memory_is_refused_unless_the_gpu_can_reach_it),
        cmocka_unit_test(a_wrong_hint_changes_nothing),
        cmocka_unit_test(a_thread_with_no_current_context_works_and_is_left_with_none),
        cmocka_unit_test(a_kernel_ends_while_another_holds_all_but_two_sms),
    };
    return CUDA_RUN_TESTS(tests);
}
