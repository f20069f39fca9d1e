// cuBLASLt's product.
#include "tools/cublas/attributes.h"
#include "tools/cublas/offer.h"
#include "tools/cublas/product.h"
#include "tools/cublas/skipping.h"

#define OPERATION(name) attributes[NV_CUBLASLT_MATMUL_DESC_##name]
#define LAYOUT(name) attributes[NV_CUBLASLT_MATRIX_LAYOUT_##name]

static const char UNKNOWN_ATTRIBUTE[] = "it has an attribute that is not understood";

// After its operation.
typedef struct extent {
    int64_t rows, columns, batch;
} extent;

static const void *pointer_in(uint64_t attribute) {
    return (const void *)(uintptr_t)attribute; // NOLINT(performance-no-int-to-ptr)
}

static bool read_layout(gj_cublas_version version, void *layout, gj_cublas_matrix *matrix, extent *size) {
    uint64_t attributes[GJ_KNOWN_ATTRIBUTES];
    if (!gj_read_attributes(version, GJ_LAYOUT, layout, attributes) || LAYOUT(ORDER) > NV_CUBLASLT_ORDER_ROW)
        return false;
    bool is_turned = matrix->operation != NV_CUBLAS_OP_N;
    *size = (extent){(int64_t)(is_turned ? LAYOUT(COLS) : LAYOUT(ROWS)),
                     (int64_t)(is_turned ? LAYOUT(ROWS) : LAYOUT(COLS)), (int32_t)LAYOUT(BATCH_COUNT)};
    matrix->type = (int)LAYOUT(TYPE), matrix->is_by_rows = LAYOUT(ORDER) == NV_CUBLASLT_ORDER_ROW;
    matrix->ld = (int64_t)LAYOUT(LD), matrix->stride = size->batch > 1 ? (int64_t)LAYOUT(STRIDED_BATCH_OFFSET) : 0;
    return true;
}

static const char *read_matrices(gj_cublas_version version, void *const layouts[4], gj_cublas_product *p) {
    extent a, b, c, d;
    if (!read_layout(version, layouts[0], &p->a, &a) || !read_layout(version, layouts[1], &p->b, &b) ||
        !read_layout(version, layouts[3], &p->d, &d))
        return UNKNOWN_ATTRIBUTE;
    const void *data = p->c.data;
    if (layouts[2] == layouts[3])
        c = d, p->c = p->d, p->c.data = data;
    else if (!read_layout(version, layouts[2], &p->c, &c))
        return UNKNOWN_ATTRIBUTE;
    p->m = d.rows, p->n = d.columns, p->k = a.columns, p->batch = d.batch;
    bool agree = a.rows == p->m && b.rows == p->k && b.columns == p->n && c.rows == p->m && c.columns == p->n &&
                 a.batch == p->batch && b.batch == p->batch && c.batch == p->batch &&
                 p->c.is_by_rows == p->d.is_by_rows;
    return agree ? NULL : "its matrices do not agree";
}

static const char *read_epilogue(const uint64_t *attributes, gemm_jit_args *args) {
    uint64_t activation = OPERATION(EPILOGUE) & ~(uint64_t)NV_CUBLASLT_EPILOGUE_BIAS;
    if (OPERATION(EPILOGUE) == NV_CUBLASLT_EPILOGUE_DEFAULT)
        return NULL;
    if (activation)
        args->activation = activation == NV_CUBLASLT_EPILOGUE_RELU   ? "relu"
                           : activation == NV_CUBLASLT_EPILOGUE_GELU ? "gelu_tanh"
                                                                     : NULL;
    bool has_bias = activation != OPERATION(EPILOGUE);
    if ((activation ? !args->activation : !has_bias) || args->d.transposed || args->d.dtype == GEMM_JIT_I32)
        return "its epilogue is not understood";
    if (!has_bias)
        return NULL;
    gemm_jit_dtype usual = gj_is_fp8(args->a.dtype) && args->d.dtype == GEMM_JIT_F32 ? GEMM_JIT_BF16 : args->d.dtype;
    args->bias = (gemm_jit_matrix){.data = pointer_in(OPERATION(BIAS_POINTER)),
                                   .dtype = usual,
                                   .batch_stride = (int64_t)OPERATION(BIAS_BATCH_STRIDE)};
    int stated = (int32_t)OPERATION(BIAS_DATA_TYPE);
    return args->bias.data && (stated == -1 || gj_dtype_of(stated) == usual) ? NULL : "its bias is not understood";
}

static bool read_scale(uint64_t pointer, uint64_t mode, int64_t channels, gemm_jit_scale *scale) {
    bool is_vector = mode == NV_CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
    if (pointer)
        *scale = (gemm_jit_scale){.data = pointer_in(pointer),
                                  .per = is_vector ? GEMM_JIT_PER_CHANNEL : GEMM_JIT_PER_TENSOR,
                                  .count = is_vector ? channels : 1};
    return mode == NV_CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F || (is_vector && pointer);
}

static const char *read_scales(const uint64_t *attributes, gemm_jit_args *args) {
    bool is_of_fp8 = gj_is_fp8(args->a.dtype);
    if (!read_scale(OPERATION(A_SCALE_POINTER), OPERATION(A_SCALE_MODE), args->n, &args->b_scale) ||
        !read_scale(OPERATION(B_SCALE_POINTER), OPERATION(B_SCALE_MODE), args->m, &args->a_scale) ||
        OPERATION(A_SCALE_MODE) != OPERATION(B_SCALE_MODE) || (OPERATION(A_SCALE_MODE) && args->batch > 1) ||
        (!is_of_fp8 && (args->a_scale.data || args->b_scale.data)))
        return "its scales are not understood";
    if (is_of_fp8 && OPERATION(FAST_ACCUM))
        args->math = GEMM_JIT_MATH_FAST_FP8;
    return NULL;
}

static const char *translate(gj_cublas_version version, void *operation, void *const layouts[4], gj_cublas_product *p,
                             gemm_jit_args *args) {
    uint64_t attributes[GJ_KNOWN_ATTRIBUTES];
    if (!gj_read_attributes(version, GJ_OPERATION, operation, attributes))
        return UNKNOWN_ATTRIBUTE;
    if (OPERATION(POINTER_MODE) != NV_CUBLAS_POINTER_MODE_HOST || OPERATION(SM_COUNT_TARGET))
        return OPERATION(SM_COUNT_TARGET) ? GJ_LIMITED_SMS : GJ_FACTORS_ON_DEVICE;
    p->compute = (int)OPERATION(COMPUTE_TYPE), p->scale_type = (int)OPERATION(SCALE_TYPE);
    p->a.operation = (int)OPERATION(TRANSA), p->b.operation = (int)OPERATION(TRANSB);
    const char *reason = read_matrices(version, layouts, p);
    reason = reason ? reason : gj_translate(p, args);
    reason = reason ? reason : read_epilogue(attributes, args);
    return reason ? reason : read_scales(attributes, args);
}

static int32_t *skips_for(gj_cublas_version version, void *operation, void *layout_a, void *layout_b) {
    const int64_t traits[] = {gj_read_attribute(version, GJ_OPERATION, operation, NV_CUBLASLT_MATMUL_DESC_COMPUTE_TYPE),
                              gj_read_attribute(version, GJ_LAYOUT, layout_a, NV_CUBLASLT_MATRIX_LAYOUT_ROWS),
                              gj_read_attribute(version, GJ_LAYOUT, layout_a, NV_CUBLASLT_MATRIX_LAYOUT_COLS),
                              gj_read_attribute(version, GJ_LAYOUT, layout_b, NV_CUBLASLT_MATRIX_LAYOUT_ROWS),
                              gj_read_attribute(version, GJ_LAYOUT, layout_b, NV_CUBLASLT_MATRIX_LAYOUT_COLS)};
    return gj_skips_for(traits, sizeof traits / sizeof *traits);
}

// An algorithm is one of cuBLASLt's ways to the same result.
static int offer(gj_cublas_version version, const char *function, GJ_MATMUL) {
    (void)algorithm;
    int32_t *skips = skips_for(version, operation, layout_a, layout_b);
    if (gj_use_skip(skips))
        return GJ_FORWARD;
    gemm_jit_args args;
    gj_cublas_product product = {
        .alpha = alpha, .beta = beta, .a.data = a, .b.data = b, .c.data = c, .d.data = d, .takes_fp8 = true};
    void *const layouts[] = {layout_a, layout_b, layout_c, layout_d};
    const char *reason = handle ? translate(version, operation, layouts, &product, &args) : GJ_INVALID_HANDLE;
    args.stream = stream, args.calls_to_skip = skips;
    args.workspace = workspace_size ? workspace : NULL, args.workspace_size = workspace ? workspace_size : 0;
    return gj_offer(function, reason, &args);
}

GJ_EXPORT_PRODUCT("libcublasLt", cublasLtMatmul, GJ_MATMUL, GJ_MATMUL_ON, offer(version, function, GJ_MATMUL_ON))
