// Right answers at the edges, for each main loop and each way of summing pieces.
#include "tests/gpu/rig.h"

static const char *const main_loops[] = {"hopper,swap=0", "hopper,swap=1", "skinny", "tiled"};

static const char *const reducing[] = {
    "hopper,scheduler=split-k,split=4,reduce=cluster",
    "hopper,scheduler=split-k,split=2,reduce=last",
    "hopper,scheduler=stream-k,reduce=wave",
    "skinny,scheduler=split-k,split=2,reduce=cluster",
    "skinny,scheduler=stream-k,reduce=last",
    "tiled,scheduler=split-k,split=2,reduce=wave",
    "tiled,scheduler=stream-k,reduce=last",
};

static gemm_jit_status run_spec(gpu_rig *rig, test_spec spec) {
    gpu_product *product;
    GJ_TRY(rig_upload(rig, product_create(spec), &product));
    return rig_run(rig, product);
}

static gemm_jit_status check_empty_sum(gpu_rig *rig) {
    test_spec spec = spec_plain(33, 70, 0, GEMM_JIT_BF16);
    spec.beta = 2;
    spec.matrix[TEST_C].dtype = spec.matrix[TEST_BIAS].dtype = GEMM_JIT_BF16;
    return run_spec(rig, spec);
}

TEST(k_of_zero_still_applies_the_epilogue) {
    static const char *const variants[] = {"skinny", "tiled", "tiled,scheduler=stream-k,reduce=last",
                                           "tiled,scheduler=split-k,split=3,reduce=wave"};
    gpu_check_variants(variants, GJ_COUNT(variants), check_empty_sum);
}

static gemm_jit_status check_cancellation(gpu_rig *rig, int excess) {
    test_product host = product_create(spec_plain(1, 64, 8192, GEMM_JIT_F16));
    product_make_cancelling(&host, excess);
    gpu_product *product;
    GJ_TRY(rig_upload(rig, host, &product));
    GJ_TRY(rig_run(rig, product));
    for (int column = 0; column < host.args.n; column++)
        if (product_result(&host, 0, column) != excess)
            return TEST_FAULT("column %d is %g, not exactly %d", column, product_result(&host, 0, column), excess);
    return GEMM_JIT_OK;
}

static gemm_jit_status check_partial_sums(gpu_rig *rig) {
    GJ_TRY(check_cancellation(rig, 0));
    return check_cancellation(rig, 1);
}

TEST(partial_sums_are_f32_and_rounded_once) {
    gpu_check_variants(reducing, GJ_COUNT(reducing), check_partial_sums);
}

static gemm_jit_status check_nan_in_c(gpu_rig *rig) {
    gpu_product *product;
    char *c;
    GJ_TRY(rig_upload(rig, product_create(spec_plain(1, 64, 8192, GEMM_JIT_F16)), &product));
    GJ_TRY(rig_allocate(rig, product->host.buffer[TEST_D].size, &c));
    product->args.c = (gemm_jit_matrix){.data = c, .dtype = GEMM_JIT_F16};
    return rig_run(rig, product);
}

TEST(beta_of_zero_never_reads_c) {
    gpu_check_variants(reducing, GJ_COUNT(reducing), check_nan_in_c);
}

static gemm_jit_status check_large_batch(gpu_rig *rig) {
    test_spec spec = spec_plain(3, 8, 16, GEMM_JIT_F16);
    spec.batch = 65536;
    return run_spec(rig, spec);
}

TEST(a_batch_of_65536_runs) {
    gpu_check_variants(main_loops, GJ_COUNT(main_loops), check_large_batch);
}

static gemm_jit_status check_odd_sizes(gpu_rig *rig) {
    test_spec spec = spec_plain(1, 705, 705, GEMM_JIT_F16);
    GJ_TRY(run_spec(rig, spec));
    spec.matrix[TEST_B].offset = 1;
    return run_spec(rig, spec);
}

TEST(odd_sizes_and_pointers_run) {
    gpu_check_variants(main_loops, GJ_COUNT(main_loops), check_odd_sizes);
}

// A, B and D have two rows each, which lie side by side at the two ends of one allocation.
static gemm_jit_status check_far_rows(gpu_rig *rig, char *memory, int64_t ld) {
    static const int matrices[] = {TEST_A, TEST_B, TEST_D};
    const size_t slot_bytes = 256;
    test_product host = product_create(spec_plain(2, 2, 64, GEMM_JIT_F16));
    gpu_product *product;
    GJ_TRY(rig_upload(rig, host, &product));
    for (size_t i = 0; i < GJ_COUNT(matrices); i++) {
        gemm_jit_matrix *far = args_matrix(&product->args, matrices[i]);
        for (int64_t row = 0; row < 2; row++)
            GJ_TRY(rig_copy(rig, memory + i * slot_bytes + row * ld * 2, (const char *)far->data + row * far->ld * 2,
                            (size_t)far->ld * 2));
        far->data = memory + i * slot_bytes;
        far->ld = ld;
    }
    GJ_TRY(gemm_jit(rig->context, &product->args));
    for (int64_t row = 0; row < 2; row++)
        GJ_TRY(rig_copy(rig, product->d_buffer + row * host.args.d.ld * 2,
                        (const char *)product->args.d.data + row * ld * 2, (size_t)host.args.n * 2));
    return rig_check(rig, product);
}

TEST(a_row_may_start_past_2_to_the_32_elements) {
    const int64_t ld = (INT64_C(1) << 32) + 4096;
    gpu_rig owner;
    char *memory;
    assert_ok(rig_open(&owner, gpu_options(NULL)));
    gemm_jit_status status = rig_allocate(&owner, (size_t)(ld + 4096) * 2, &memory);
    if (status == GEMM_JIT_OUT_OF_MEMORY) {
        rig_close(&owner);
        skip();
    }
    assert_ok(status);
    for (size_t i = 0; i < GJ_COUNT(main_loops); i++) {
        gpu_rig rig;
        if (!gpu_can_run(main_loops[i]))
            continue;
        assert_ok(rig_open(&rig, gpu_options(main_loops[i])));
        assert_ok(check_far_rows(&rig, memory, ld));
        rig_close(&rig);
    }
    rig_close(&owner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(k_of_zero_still_applies_the_epilogue),
        cmocka_unit_test(partial_sums_are_f32_and_rounded_once),
        cmocka_unit_test(beta_of_zero_never_reads_c),
        cmocka_unit_test(a_batch_of_65536_runs),
        cmocka_unit_test(odd_sizes_and_pointers_run),
        cmocka_unit_test(a_row_may_start_past_2_to_the_32_elements),
    };
    return GPU_RUN_TESTS(tests);
}
