// cuBLAS's own products. Each is a case of the strided batch with types.
#include "tools/cublas/handles.h"
#include "tools/cublas/offer.h"
#include "tools/cublas/product.h"
#include "tools/cublas/skipping.h"

static const char *why_not_followed(const gj_handle_state *state, int math_mode, int algorithm) {
    if (state->pointer_mode != NV_CUBLAS_POINTER_MODE_HOST)
        return GJ_FACTORS_ON_DEVICE;
    if (state->sm_count)
        return GJ_LIMITED_SMS;
    if (math_mode < NV_CUBLAS_DEFAULT_MATH || math_mode > NV_CUBLAS_TF32_TENSOR_OP_MATH)
        return "its math mode is not understood";
    bool is_default = algorithm == NV_CUBLAS_GEMM_DEFAULT || algorithm == NV_CUBLAS_GEMM_DEFAULT_TENSOR_OP;
    return is_default ? NULL : "it names an algorithm";
}

static int offer(gj_cublas_version version, const char *function, GJ_STRIDED_EX) {
    gj_handle_state state;
    gemm_jit_args args;
    int math_mode;
    if (!handle || GJ_REAL(version, cublasGetMathMode)(handle, &math_mode))
        return gj_offer(function, GJ_INVALID_HANDLE, NULL);
    const int64_t traits[] = {m, n, k, batch, transa, transb, type_a, type_c, compute, math_mode};
    int32_t *skips = gj_skips_for(traits, sizeof traits / sizeof *traits);
    if (gj_use_skip(skips))
        return GJ_FORWARD;
    if (gj_read_handle(version, handle, &state))
        return gj_offer(function, GJ_INVALID_HANDLE, NULL);
    math_mode &= ~NV_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION; // which we never make
    gj_cublas_matrix result = {c, type_c, ldc, .stride = stride_c};
    gj_cublas_product product = {m,
                                 n,
                                 k,
                                 batch,
                                 alpha,
                                 beta,
                                 .a = {a, type_a, lda, stride_a, .operation = transa},
                                 .b = {b, type_b, ldb, stride_b, .operation = transb},
                                 .c = result,
                                 .d = result,
                                 .compute = compute,
                                 .scale_type = gj_scale_type_of(compute),
                                 .allows_tf32 = math_mode == NV_CUBLAS_TF32_TENSOR_OP_MATH,
                                 .is_pedantic = math_mode == NV_CUBLAS_PEDANTIC_MATH};
    const char *reason = why_not_followed(&state, math_mode, algorithm);
    reason = reason ? reason : gj_translate(&product, &args);
    args.stream = state.stream, args.workspace = state.workspace, args.workspace_size = state.workspace_size;
    args.calls_to_skip = skips;
    return gj_offer(function, reason, &args);
}

#define OFFER(type_a, type_b, type_c, stride_a, stride_b, stride_c, batch, compute, algorithm)                         \
    offer(version, function, GJ_SIZES_ON, a, type_a, lda, stride_a, b, type_b, ldb, stride_b, beta, c, type_c, ldc,    \
          stride_c, batch, compute, algorithm)

#define TYPED_PRODUCTS(plain, strided, type, compute)                                                                  \
    GJ_EXPORT_PRODUCT("libcublas", plain, GJ_GEMM, GJ_GEMM_ON,                                                         \
                      OFFER(type, type, type, 0, 0, 0, 1, compute, NV_CUBLAS_GEMM_DEFAULT))                            \
    GJ_EXPORT_PRODUCT("libcublas", strided, GJ_STRIDED, GJ_STRIDED_ON,                                                 \
                      OFFER(type, type, type, stride_a, stride_b, stride_c, batch, compute, NV_CUBLAS_GEMM_DEFAULT))

TYPED_PRODUCTS(cublasHgemm, cublasHgemmStridedBatched, NV_CUDA_R_16F, NV_CUBLAS_COMPUTE_16F)
TYPED_PRODUCTS(cublasSgemm_v2, cublasSgemmStridedBatched, NV_CUDA_R_32F, NV_CUBLAS_COMPUTE_32F)
TYPED_PRODUCTS(cublasDgemm_v2, cublasDgemmStridedBatched, NV_CUDA_R_64F, NV_CUBLAS_COMPUTE_64F)

GJ_EXPORT_PRODUCT("libcublas", cublasSgemmEx, GJ_SGEMM_EX, GJ_SGEMM_EX_ON,
                  OFFER(type_a, type_b, type_c, 0, 0, 0, 1, NV_CUBLAS_COMPUTE_32F, NV_CUBLAS_GEMM_DEFAULT))
GJ_EXPORT_PRODUCT("libcublas", cublasGemmEx, GJ_GEMM_EX, GJ_GEMM_EX_ON,
                  OFFER(type_a, type_b, type_c, 0, 0, 0, 1, compute, algorithm))
GJ_EXPORT_PRODUCT("libcublas", cublasGemmStridedBatchedEx, GJ_STRIDED_EX, GJ_STRIDED_EX_ON,
                  offer(version, function, GJ_STRIDED_EX_ON))
