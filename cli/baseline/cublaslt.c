// cuBLASLt is column-major, so it is asked for the transpose of D: our B is its A.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/baseline/baseline.h"
#include "cli/baseline/cublaslt_api.h"
#include "core/system.h"

static const size_t WORKSPACE_BYTES = (size_t)64 << 20;

typedef struct cublaslt_api {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
    GJ_CUBLASLT_FUNCTIONS(DECLARE)
} cublaslt_api;

static cublaslt_api api;
static void *handle;
static gj_device *device;

typedef struct plan {
    void *description, *preference, *workspace;
    void *layouts[GJ_BIAS];
    gj_cublaslt_heuristic algorithms[CLI_MOST_ALGORITHMS];
} plan;

static gemm_jit_status check(int result, const char *function) {
    return result ? GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s fails with status %d", function, result) : GEMM_JIT_OK;
}

#define CALL(function, ...) check(api.function(__VA_ARGS__), #function)
#define SET(function, object, attribute, value) CALL(function, object, attribute, &(value), sizeof(value))

static gemm_jit_status open_library(gj_device *opened, char *version, size_t size) {
#define SYMBOL(name, ...) {#name, offsetof(cublaslt_api, name)},
    static const gj_symbol symbols[] = {GJ_CUBLASLT_FUNCTIONS(SYMBOL)};
    void *library = gj_open_library(
        (const char *const[]){"libcublasLt.so.13", "libcublasLt.so.12", "/usr/local/cuda/lib64/libcublasLt.so", NULL});
    if (!library)
        return GEMM_JIT_UNSUPPORTED;
    const char *missing = gj_bind_symbols(library, symbols, GJ_COUNT(symbols), &api);
    if (missing)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "it lacks %s", missing);
    int parts[3];
    for (int i = 0; i < 3; i++)
        GJ_TRY(CALL(cublasLtGetProperty, i, &parts[i]));
    snprintf(version, size, "%d.%d.%d", parts[0], parts[1], parts[2]);
    device = opened;
    return CALL(cublasLtCreate, &handle);
}

static gemm_jit_status describe_epilogue(plan *p, const gj_problem *problem, const gj_operands *operands) {
    const gj_format *bias = &problem->format[GJ_BIAS];
    uint32_t epilogue = bias->dtype ? GJ_CUBLASLT_EPILOGUE_BIAS : 0;
    if (strcmp(problem->activation, "relu") == 0)
        epilogue |= GJ_CUBLASLT_EPILOGUE_RELU;
    else if (strcmp(problem->activation, "gelu_tanh") == 0)
        epilogue |= GJ_CUBLASLT_EPILOGUE_GELU;
    else if (problem->activation[0])
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "it has no %s", problem->activation);
    if (problem->format[GJ_C].transposed || bias->transposed ||
        (bias->dtype && (bias->dtype != problem->format[GJ_D].dtype || problem->batch > 1)))
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "it takes no such C or bias");
    epilogue = epilogue ? epilogue : GJ_CUBLASLT_EPILOGUE_DEFAULT;
    GJ_TRY(SET(cublasLtMatmulDescSetAttribute, p->description, GJ_CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue));
    const void *pointer = operands->matrix[GJ_BIAS].data;
    return SET(cublasLtMatmulDescSetAttribute, p->description, GJ_CUBLASLT_MATMUL_DESC_BIAS_POINTER, pointer);
}

// `theirs` is the matrix's place in cuBLASLt's call.
static gemm_jit_status describe_matrix(plan *p, const gj_problem *problem, const gj_operands *operands, int theirs) {
    int ours = theirs == GJ_A ? GJ_B : theirs == GJ_B ? GJ_A : problem->format[theirs].dtype ? theirs : GJ_D;
    const gj_format *format = &problem->format[ours];
    const gj_placement *placement = &operands->matrix[ours];
    gj_extent extent = gj_stored_extent(problem, ours);
    int type = format->dtype == GEMM_JIT_F16    ? GJ_CUDA_R_16F
               : format->dtype == GEMM_JIT_BF16 ? GJ_CUDA_R_16BF
                                                : GJ_CUDA_R_32F;
    int32_t batch = (int32_t)problem->batch, transposed = format->transposed;
    uint32_t alignment = 1u << __builtin_ctzll((uintptr_t)placement->data | 256);
    void **layout = &p->layouts[theirs];
    GJ_TRY(
        CALL(cublasLtMatrixLayoutCreate, layout, type, (uint64_t)extent.columns, (uint64_t)extent.rows, placement->ld));
    GJ_TRY(SET(cublasLtMatrixLayoutSetAttribute, *layout, GJ_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch));
    GJ_TRY(SET(cublasLtMatrixLayoutSetAttribute, *layout, GJ_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
               placement->batch_stride));
    if (theirs <= GJ_B)
        GJ_TRY(SET(cublasLtMatmulDescSetAttribute, p->description,
                   theirs == GJ_A ? GJ_CUBLASLT_MATMUL_DESC_TRANSA : GJ_CUBLASLT_MATMUL_DESC_TRANSB, transposed));
    return SET(cublasLtMatmulPreferenceSetAttribute, p->preference,
               GJ_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + theirs, alignment);
}

static gemm_jit_status fill_plan(plan *p, const gj_problem *problem, const gj_operands *operands, int *algorithms) {
    GJ_TRY(device->backend->allocate(device, WORKSPACE_BYTES, device->stream, &p->workspace));
    GJ_TRY(CALL(cublasLtMatmulDescCreate, &p->description, GJ_CUBLAS_COMPUTE_32F, GJ_CUDA_R_32F));
    GJ_TRY(CALL(cublasLtMatmulPreferenceCreate, &p->preference));
    GJ_TRY(SET(cublasLtMatmulPreferenceSetAttribute, p->preference, GJ_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
               WORKSPACE_BYTES));
    GJ_TRY(describe_epilogue(p, problem, operands));
    for (int matrix = GJ_A; matrix <= GJ_D; matrix++)
        GJ_TRY(describe_matrix(p, problem, operands, matrix));
    return CALL(cublasLtMatmulAlgoGetHeuristic, handle, p->description, p->layouts[GJ_A], p->layouts[GJ_B],
                p->layouts[GJ_C], p->layouts[GJ_D], p->preference, CLI_MOST_ALGORITHMS, p->algorithms, algorithms);
}

static void discard_plan(void *user) {
    plan *p = user;
    for (size_t i = 0; i < GJ_COUNT(p->layouts); i++)
        if (p->layouts[i])
            api.cublasLtMatrixLayoutDestroy(p->layouts[i]);
    if (p->preference)
        api.cublasLtMatmulPreferenceDestroy(p->preference);
    if (p->description)
        api.cublasLtMatmulDescDestroy(p->description);
    device->backend->release(p->workspace, device->stream);
    free(p);
}

static gemm_jit_status make_plan(const gj_problem *problem, const gj_operands *operands, void **made, int *algorithms) {
    plan *p = calloc(1, sizeof *p);
    if (!p)
        return GJ_FAIL_MEMORY();
    gemm_jit_status status = fill_plan(p, problem, operands, algorithms);
    if (status)
        discard_plan(p);
    else
        *made = p;
    return status;
}

static gemm_jit_status multiply(void *user, const gj_problem *problem, const gj_operands *operands) {
    const cli_algorithm *algorithm = user;
    const plan *p = algorithm->plan;
    const gj_placement *matrix = operands->matrix;
    float alpha = (float)operands->alpha, beta = (float)operands->beta;
    const void *c = matrix[problem->format[GJ_C].dtype ? GJ_C : GJ_D].data;
    return CALL(cublasLtMatmul, handle, p->description, &alpha, matrix[GJ_B].data, p->layouts[GJ_A], matrix[GJ_A].data,
                p->layouts[GJ_B], &beta, c, p->layouts[GJ_C], (void *)matrix[GJ_D].data, p->layouts[GJ_D],
                p->algorithms[algorithm->index].algorithm, p->workspace, WORKSPACE_BYTES, device->stream);
}

const cli_baseline cli_cublaslt = {GEMM_JIT_BACKEND_CUDA, "cuBLASLt", "cublaslt_us", open_library, make_plan,
                                   discard_plan,          multiply};
