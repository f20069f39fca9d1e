// The part of cuBLAS's interface that the drop-in uses. tests/device/vendor_headers_test.cpp holds it against NVIDIA's.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    NV_CUBLAS_STATUS_SUCCESS = 0,
    NV_CUBLAS_STATUS_NOT_INITIALIZED = 1,
    NV_CUBLAS_STATUS_EXECUTION_FAILED = 13,
    NV_CUBLAS_OP_N = 0,
    NV_CUBLAS_OP_T = 1,
    NV_CUBLAS_OP_C = 2,
    NV_CUBLAS_POINTER_MODE_HOST = 0,
    NV_CUBLAS_GEMM_DEFAULT = -1,
    NV_CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
    NV_CUBLAS_DEFAULT_MATH = 0,
    NV_CUBLAS_TENSOR_OP_MATH = 1,
    NV_CUBLAS_PEDANTIC_MATH = 2,
    NV_CUBLAS_TF32_TENSOR_OP_MATH = 3,
    NV_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
    NV_CUDA_R_32F = 0,
    NV_CUDA_R_64F = 1,
    NV_CUDA_R_16F = 2,
    NV_CUDA_R_8I = 3,
    NV_CUDA_R_32I = 10,
    NV_CUDA_R_16BF = 14,
    NV_CUDA_R_8F_E4M3 = 28,
    NV_CUDA_R_8F_E5M2 = 29,
    NV_CUBLAS_COMPUTE_16F = 64,
    NV_CUBLAS_COMPUTE_16F_PEDANTIC = 65,
    NV_CUBLAS_COMPUTE_32F = 68,
    NV_CUBLAS_COMPUTE_32F_PEDANTIC = 69,
    NV_CUBLAS_COMPUTE_64F = 70,
    NV_CUBLAS_COMPUTE_64F_PEDANTIC = 71,
    NV_CUBLAS_COMPUTE_32I = 72,
    NV_CUBLAS_COMPUTE_32I_PEDANTIC = 73,
    NV_CUBLAS_COMPUTE_32F_FAST_16F = 74,
    NV_CUBLAS_COMPUTE_32F_FAST_16BF = 75,
    NV_CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
    NV_CUBLASLT_ORDER_COL = 0,
    NV_CUBLASLT_ORDER_ROW = 1,
    NV_CUBLASLT_EPILOGUE_DEFAULT = 1,
    NV_CUBLASLT_EPILOGUE_RELU = 2,
    NV_CUBLASLT_EPILOGUE_BIAS = 4,
    NV_CUBLASLT_EPILOGUE_GELU = 32,
    NV_CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F = 0,
    NV_CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F = 3,
    NV_CUBLASLT_MATMUL_DESC_COMPUTE_TYPE = 0,
    NV_CUBLASLT_MATMUL_DESC_SCALE_TYPE = 1,
    NV_CUBLASLT_MATMUL_DESC_POINTER_MODE = 2,
    NV_CUBLASLT_MATMUL_DESC_TRANSA = 3,
    NV_CUBLASLT_MATMUL_DESC_TRANSB = 4,
    NV_CUBLASLT_MATMUL_DESC_EPILOGUE = 7,
    NV_CUBLASLT_MATMUL_DESC_BIAS_POINTER = 8,
    NV_CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE = 10,
    NV_CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET = 15,
    NV_CUBLASLT_MATMUL_DESC_A_SCALE_POINTER = 17,
    NV_CUBLASLT_MATMUL_DESC_B_SCALE_POINTER = 18,
    NV_CUBLASLT_MATMUL_DESC_FAST_ACCUM = 25,
    NV_CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE = 26,
    NV_CUBLASLT_MATMUL_DESC_A_SCALE_MODE = 31,
    NV_CUBLASLT_MATMUL_DESC_B_SCALE_MODE = 32,
    NV_CUBLASLT_MATRIX_LAYOUT_TYPE = 0,
    NV_CUBLASLT_MATRIX_LAYOUT_ORDER = 1,
    NV_CUBLASLT_MATRIX_LAYOUT_ROWS = 2,
    NV_CUBLASLT_MATRIX_LAYOUT_COLS = 3,
    NV_CUBLASLT_MATRIX_LAYOUT_LD = 4,
    NV_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT = 5,
    NV_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 6
};

// The parameters of the products, and then the arguments that pass them on.
#define GJ_SIZES void *handle, int transa, int transb, int m, int n, int k, const void *alpha
#define GJ_GEMM GJ_SIZES, const void *a, int lda, const void *b, int ldb, const void *beta, void *c, int ldc
#define GJ_STRIDED                                                                                                     \
    GJ_SIZES, const void *a, int lda, long long stride_a, const void *b, int ldb, long long stride_b,                  \
        const void *beta, void *c, int ldc, long long stride_c, int batch
#define GJ_SGEMM_EX                                                                                                    \
    GJ_SIZES, const void *a, int type_a, int lda, const void *b, int type_b, int ldb, const void *beta, void *c,       \
        int type_c, int ldc
#define GJ_GEMM_EX GJ_SGEMM_EX, int compute, int algorithm
#define GJ_STRIDED_EX                                                                                                  \
    GJ_SIZES, const void *a, int type_a, int lda, long long stride_a, const void *b, int type_b, int ldb,              \
        long long stride_b, const void *beta, void *c, int type_c, int ldc, long long stride_c, int batch,             \
        int compute, int algorithm
#define GJ_MATMUL                                                                                                      \
    void *handle, void *operation, const void *alpha, const void *a, void *layout_a, const void *b, void *layout_b,    \
        const void *beta, const void *c, void *layout_c, void *d, void *layout_d, const void *algorithm,               \
        void *workspace, size_t workspace_size, void *stream

#define GJ_SIZES_ON handle, transa, transb, m, n, k, alpha
#define GJ_GEMM_ON GJ_SIZES_ON, a, lda, b, ldb, beta, c, ldc
#define GJ_STRIDED_ON GJ_SIZES_ON, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc, stride_c, batch
#define GJ_SGEMM_EX_ON GJ_SIZES_ON, a, type_a, lda, b, type_b, ldb, beta, c, type_c, ldc
#define GJ_GEMM_EX_ON GJ_SGEMM_EX_ON, compute, algorithm
#define GJ_STRIDED_EX_ON                                                                                               \
    GJ_SIZES_ON, a, type_a, lda, stride_a, b, type_b, ldb, stride_b, beta, c, type_c, ldc, stride_c, batch, compute,   \
        algorithm
#define GJ_MATMUL_ON                                                                                                   \
    handle, operation, alpha, a, layout_a, b, layout_b, beta, c, layout_c, d, layout_d, algorithm, workspace,          \
        workspace_size, stream

// Each returns a cublasStatus_t.
#define GJ_DROP_IN_FUNCTIONS(F)                                                                                        \
    F(cublasHgemm, GJ_GEMM)                                                                                            \
    F(cublasSgemm_v2, GJ_GEMM)                                                                                         \
    F(cublasDgemm_v2, GJ_GEMM)                                                                                         \
    F(cublasHgemmStridedBatched, GJ_STRIDED)                                                                           \
    F(cublasSgemmStridedBatched, GJ_STRIDED)                                                                           \
    F(cublasDgemmStridedBatched, GJ_STRIDED)                                                                           \
    F(cublasSgemmEx, GJ_SGEMM_EX)                                                                                      \
    F(cublasGemmEx, GJ_GEMM_EX)                                                                                        \
    F(cublasGemmStridedBatchedEx, GJ_STRIDED_EX)                                                                       \
    F(cublasSetStream_v2, void *, void *)                                                                              \
    F(cublasSetWorkspace_v2, void *, void *, size_t)                                                                   \
    F(cublasDestroy_v2, void *)                                                                                        \
    F(cublasGetStream_v2, void *, void **)                                                                             \
    F(cublasGetMathMode, void *, int *)                                                                                \
    F(cublasGetPointerMode_v2, void *, int *)                                                                          \
    F(cublasGetSmCountTarget, void *, int *)                                                                           \
    F(cublasLtMatmul, GJ_MATMUL)                                                                                       \
    F(cublasLtMatmulDescCreate, void **, int, int)                                                                     \
    F(cublasLtMatmulDescDestroy, void *)                                                                               \
    F(cublasLtMatmulDescGetAttribute, void *, int, void *, size_t, size_t *)                                           \
    F(cublasLtMatrixLayoutCreate, void **, int, uint64_t, uint64_t, int64_t)                                           \
    F(cublasLtMatrixLayoutDestroy, void *)                                                                             \
    F(cublasLtMatrixLayoutGetAttribute, void *, int, void *, size_t, size_t *)
