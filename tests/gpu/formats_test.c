// What only a GPU can show of the quantised formats. tests/gpu/cases.c has their random products.
#include <math.h>

#include "core/problem/dtype.h"
#include "device/rival/rival.h"
#include "tests/gpu/rig.h"
#include "tests/support/elements.h"
#include "tests/support/formats.h"
#include "tests/support/fp8_cases.h"
#include "tests/support/fusion.h"
#include "tests/support/generate.h"
#include "tools/cli/run_session.h"

enum {
    BURST = 500, // launches, each with a D of its own
    BURSTS = 200
};

static gemm_jit_status multiply_on_rig(void *rig, test_product *product) {
    gpu_product *uploaded;
    GJ_TRY(rig_upload(rig, *product, &uploaded));
    gemm_jit_status status = gemm_jit(((gpu_rig *)rig)->context, &uploaded->args);
    test_buffer d = product->buffer[TEST_D];
    uploaded->host = (test_product){0}; // it stays the caller's
    return status ? status : rig_copy(rig, d.bytes, uploaded->d_buffer, d.size);
}

static gemm_jit_status check_values(gpu_rig *rig) {
    GJ_TRY(fp8_check_values(GEMM_JIT_E4M3, multiply_on_rig, rig));
    GJ_TRY(fp8_check_values(GEMM_JIT_E5M2, multiply_on_rig, rig));
    GJ_TRY(fp8_check_weights(multiply_on_rig, rig));
    return fp8_check_long_sum(multiply_on_rig, rig);
}

TEST(every_fp8_value_decodes_and_rounds_and_a_long_sum_is_exact) {
    static const char *const unsplit[] = {"hopper,scheduler=data-parallel", "tiled,scheduler=data-parallel"};
    gpu_check_variants(unsplit, GJ_COUNT(unsplit), check_values);
}

static gemm_jit_status check_conversion_to_i8(gpu_rig *rig) {
    return conversion_check_not_finite(GEMM_JIT_I8, multiply_on_rig, rig);
}

static gemm_jit_status check_conversion_to_fp8(gpu_rig *rig) {
    return conversion_check_not_finite(GEMM_JIT_E4M3, multiply_on_rig, rig);
}

TEST(converting_an_input_hides_no_nan_or_infinity) {
    static const char *const loops[] = {"hopper", "skinny"};
    gpu_check_variants(loops, GJ_COUNT(loops), check_conversion_to_i8);
    gpu_check_variants(loops, GJ_COUNT(loops), check_conversion_to_fp8);
}

static gemm_jit_status check_long_i8_sum(gpu_rig *rig) {
    return i8_check_long_sum(multiply_on_rig, rig);
}

TEST(a_long_sum_of_i8_does_not_overflow) {
    static const char *const loops[] = {"skinny", "tiled,scheduler=data-parallel"};
    gpu_check_variants(loops, GJ_COUNT(loops), check_long_i8_sum);
}

static gemm_jit_status pack_as_the_cpu_did(gpu_rig *rig, test_product *product) {
    gemm_jit_weights weights = product->checkpoint.weights;
    for (int array = 0; array < CHECKPOINT_ARRAYS; array++) {
        const void **data = checkpoint_array(&weights, array);
        char *copy;
        if (!*data)
            continue;
        GJ_TRY(rig_allocate(rig, product->checkpoint.bytes[array], &copy));
        GJ_TRY(rig_copy(rig, copy, *data, product->checkpoint.bytes[array]));
        *data = copy;
    }
    char *memory;
    gemm_jit_matrix b;
    GJ_TRY(rig_allocate(rig, product->buffer[TEST_B].size, &memory));
    GJ_TRY(gemm_jit_pack(rig->context, &weights, memory, product->buffer[TEST_B].size, rig->stream, &b));
    return rig_compare(rig, memory, 1, product->buffer[TEST_B]);
}

TEST(packing_gives_the_same_bytes_as_on_the_cpu) {
    gpu_rig rig;
    assert_ok(rig_open(&rig, gpu_options(NULL)));
    for (int format = 0; format < format_count(); format++) {
        test_random random = {(uint64_t)format};
        test_spec spec = spec_plain(1, 333, 777, GEMM_JIT_F16);
        if (!format_is_packed(format))
            continue;
        format_apply(format, &random, &spec);
        test_product product = product_create(spec);
        assert_ok(pack_as_the_cpu_did(&rig, &product));
        product_destroy(&product);
    }
    rig_close(&rig);
}

static test_spec u4_spec(int64_t m, int64_t n, int64_t k, int group_size) {
    test_spec spec = spec_plain(m, n, k, GEMM_JIT_F16);
    spec.matrix[TEST_B].dtype = 0;
    spec.weights = (checkpoint_spec){.dtype = GEMM_JIT_U4, .group_size = group_size};
    return spec;
}

static gemm_jit_status check_awkward_inputs(gpu_rig *rig) {
    gpu_product *product;
    GJ_TRY(fp8_check_zero_row(multiply_on_rig, rig));
    GJ_TRY(rig_upload(rig, product_create(u4_spec(3, 464, 7392, 32)), &product));
    GJ_TRY(rig_run(rig, product));
    GJ_TRY(rig_upload(rig, product_create_lone_group(), &product));
    return rig_run(rig, product);
}

TEST(a_row_of_zeros_ragged_int4_and_empty_groups_are_right) {
    static const char *const loops[] = {"hopper", "skinny", "tiled"};
    gpu_check_variants(loops, GJ_COUNT(loops), check_awkward_inputs);
}

// Few SMs give each several tiles. Those of 256 rows send D during the next, and those of 176 columns straddle blocks.
TEST(wide_fp8_tiles_are_right_one_after_another) {
    static const char *const variants[] = {
        "hopper,swap=0,tile=256x128x64,schedule=cooperative,cluster=2x1,scheduler=persistent,stages=3",
        "hopper,swap=0,tile=256x96x64,schedule=cooperative,cluster=1x1,scheduler=stream-k,reduce=last",
        "hopper,swap=0,tile=128x176x64,schedule=cooperative,cluster=1x1,scheduler=persistent"};
    if (!gpu_can_run(variants[0]))
        skip();
    test_random random = {1};
    for (size_t i = 0; i < 2 * GJ_COUNT(variants); i++) {
        test_spec spec = spec_plain(600, 1400, i % 2 ? 256 : 1280, GEMM_JIT_BF16);
        format_apply(format_named("fp8 blocks"), &random, &spec);
        spec.matrix[TEST_D].dtype = GEMM_JIT_BF16;
        spec.coarse_fp8_sums = true;
        gemm_jit_options options = gpu_options(variants[i / 2]);
        options.sm_budget = 8;
        gpu_rig rig;
        gpu_product *product;
        assert_ok(rig_open(&rig, options));
        assert_ok(rig_upload(&rig, product_create(spec), &product));
        assert_ok(rig_run(&rig, product));
        rig_close(&rig);
    }
}

static gemm_jit_status queue_burst(gpu_rig *rig, gemm_jit_args args, char *results, size_t bytes) {
    GJ_TRY(gpu_backend->set_bytes(results, 0xFF, BURST * bytes, rig->stream));
    for (int i = 0; i < BURST; i++) {
        args.d.data = results + (size_t)i * bytes;
        GJ_TRY(gemm_jit(rig->context, &args));
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status check_bursts(gpu_rig *rig, bool as_graph) {
    test_spec spec = u4_spec(16, 2560, 8192, 128);
    gpu_product *product;
    char *results;
    GJ_TRY(rig_upload(rig, product_create(spec), &product));
    GJ_TRY(rig_run(rig, product));
    test_buffer bits = {product->host.buffer[TEST_D].bytes, (size_t)(spec.m * spec.n) * 2};
    GJ_TRY(rig_allocate(rig, BURST * bits.size, &results));
    void *graph = NULL;
    if (as_graph) {
        GJ_TRY(gpu_begin_capture(rig->stream, CAPTURE_THREAD_LOCAL));
        GJ_TRY(queue_burst(rig, product->args, results, bits.size));
        GJ_TRY(gpu_end_capture(rig->stream, &graph));
    }
    for (int burst = 0; burst < BURSTS; burst++) {
        GJ_TRY(graph ? gpu_launch_graph(graph, rig->stream) : queue_burst(rig, product->args, results, bits.size));
        GJ_TRY(rig_compare(rig, results, BURST, bits));
    }
    return graph ? gpu_destroy_graph(graph) : GEMM_JIT_OK;
}

static gemm_jit_status check_repeats(gpu_rig *rig) {
    return check_bursts(rig, false);
}

static gemm_jit_status check_replayed_repeats(gpu_rig *rig) {
    return check_bursts(rig, true);
}

TEST(a_hundred_thousand_launches_of_int4_give_the_same_bits) {
    static const char *const schedulers[] = {
        "hopper,scheduler=data-parallel",
        "hopper,scheduler=persistent",
        "hopper,scheduler=split-k,reduce=cluster",
        "hopper,scheduler=split-k,split=6,reduce=last",
        "hopper,scheduler=split-k,split=6,reduce=wave",
        "hopper,schedule=cooperative,scheduler=stream-k,reduce=last",
        "hopper,schedule=cooperative,scheduler=stream-k,reduce=wave",
        "hopper,tile=16x64x256,scheduler=hybrid,reduce=last",
        "skinny,scheduler=stream-k,reduce=last",
    };
    gpu_check_variants(schedulers, GJ_COUNT(schedulers), check_repeats);
}

TEST(a_hundred_thousand_replayed_launches_of_int4_give_the_same_bits) {
    static const char *const stream_k[] = {"hopper,schedule=cooperative,scheduler=stream-k,reduce=last",
                                           "skinny,scheduler=stream-k,reduce=last"};
    gpu_check_variants(stream_k, GJ_COUNT(stream_k), check_replayed_repeats);
}

static gemm_jit_status check_replay(gpu_rig *rig) {
    test_spec spec = spec_plain(40, 200, 512, GEMM_JIT_E4M3);
    spec.matrix[TEST_D].dtype = GEMM_JIT_F32;
    spec.scale[TEST_A].per = GEMM_JIT_PER_TENSOR;
    spec.scale[TEST_B].per = GEMM_JIT_PER_128X128;
    spec.coarse_fp8_sums = true;
    gpu_product *product;
    void *graph;
    GJ_TRY(rig_upload(rig, product_create(spec), &product));
    GJ_TRY(rig_run(rig, product));
    GJ_TRY(gpu_begin_capture(rig->stream, CAPTURE_THREAD_LOCAL));
    GJ_TRY(gemm_jit(rig->context, &product->args));
    GJ_TRY(gpu_end_capture(rig->stream, &graph));
    for (int scale = TEST_A; scale <= TEST_B; scale++) {
        float *first = (float *)args_scale(&product->host.args, scale)->data;
        *first *= 3;
        GJ_TRY(rig_copy(rig, (void *)args_scale(&product->args, scale)->data, first, sizeof *first));
    }
    GJ_TRY(gpu_launch_graph(graph, rig->stream));
    gemm_jit_status status = rig_check(rig, product);
    gpu_destroy_graph(graph);
    return status;
}

TEST(a_graph_follows_changed_scales) {
    static const char *const loops[] = {"hopper", "skinny", "tiled"};
    gpu_check_variants(loops, GJ_COUNT(loops), check_replay);
}

static gemm_jit_status fetch_result(cli_run_session *rig, gj_product product, void *user, void *result, size_t bytes) {
    gj_device *device = rig->context->device;
    gj_verdict verdict;
    GJ_TRY(cli_run_session_check(rig, product, user, &verdict));
    GJ_TRY(device->backend->copy(result, rig->data.operands.matrix[GJ_D].data, bytes, device->stream));
    return device->backend->synchronize(device->stream);
}

// The norm of the difference between our D and cuBLASLt's, over the norm of theirs.
static double distance_from_cublaslt(gemm_jit_context *context, const char *text) {
    gj_problem problem;
    cli_run_session rig;
    gj_rival_plan *plan;
    assert_ok(problem_parse(text, &problem));
    assert_ok(cli_run_session_open(context, &problem, false, &rig));
    assert_ok(gj_rival_plan_create(context->device, &problem, &rig.data.operands, 1, (size_t)64 << 20, &plan));
    gemm_jit_dtype dtype = problem.format[GJ_D].dtype;
    size_t bytes = (size_t)(problem.m * problem.n * gj_dtype_size(dtype));
    void *ours = test_allocate(bytes), *theirs = test_allocate(bytes);
    assert_ok(fetch_result(&rig, cli_run_session_multiply, &rig, ours, bytes));
    assert_ok(fetch_result(&rig, gj_rival_product, &(gj_rival_algorithm){plan, 0}, theirs, bytes));
    double differences = 0, squares = 0;
    for (int64_t i = 0; i < problem.m * problem.n; i++) {
        differences += pow(element_read(dtype, ours, i) - element_read(dtype, theirs, i), 2);
        squares += pow(element_read(dtype, theirs, i), 2);
    }
    free(ours);
    free(theirs);
    gj_rival_plan_destroy(plan);
    cli_run_session_close(&rig);
    printf("%s: %.3g from cuBLASLt\n", text, sqrt(differences / squares));
    return sqrt(differences / squares);
}

TEST(fp8_agrees_with_cublaslt_and_int8_equals_it) {
    static const char *const problems[] = {
        "256x512x2048 --a e4m3 --d f32 --scaling tensor",
        "16x512x2048 --a e5m2 --b e4m3 --d bf16 --scaling tensor",
        "256x512x2048 --a e4m3 --d bf16 --scaling row",
        "256x512x2048 --a e4m3 --d bf16 --scaling block128",
    };
    gpu_rig rig;
    assert_ok(rig_open(&rig, gpu_options(NULL)));
    bool comparable = gpu_can_run("hopper") && !gj_rival_open(rig.context->device->backend);
    for (size_t i = 0; comparable && i < GJ_COUNT(problems); i++)
        assert_true(distance_from_cublaslt(rig.context, problems[i]) < 1e-3);
    if (comparable)
        assert_true(distance_from_cublaslt(rig.context, "256x512x2048 --a i8") == 0);
    rig_close(&rig);
    if (!comparable)
        skip();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_fp8_value_decodes_and_rounds_and_a_long_sum_is_exact),
        cmocka_unit_test(converting_an_input_hides_no_nan_or_infinity),
        cmocka_unit_test(a_long_sum_of_i8_does_not_overflow),
        cmocka_unit_test(packing_gives_the_same_bytes_as_on_the_cpu),
        cmocka_unit_test(a_graph_follows_changed_scales),
        cmocka_unit_test(fp8_agrees_with_cublaslt_and_int8_equals_it),
        cmocka_unit_test(a_hundred_thousand_launches_of_int4_give_the_same_bits),
        cmocka_unit_test(a_hundred_thousand_replayed_launches_of_int4_give_the_same_bits),
        cmocka_unit_test(wide_fp8_tiles_are_right_one_after_another),
        cmocka_unit_test(a_row_of_zeros_ragged_int4_and_empty_groups_are_right),
    };
    return GPU_RUN_TESTS(tests);
}
