#include "tests/cublas/stand_in.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

// As the real one does, it goes on to cuBLASLt's product, with descriptors that are NULL here.
static int forwarded(void *handle, int ldc) {
    if (handle)
        ((stand_in_handle *)handle)->forwarded_ldc = ldc;
    return cublasLtMatmul(handle, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0,
                          NULL);
}

#define PRODUCT(name, parameters)                                                                                      \
    int name(parameters) {                                                                                             \
        return forwarded(handle, ldc);                                                                                 \
    }

// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)
PRODUCT(cublasHgemm, GJ_GEMM)
PRODUCT(cublasSgemm_v2, GJ_GEMM)
PRODUCT(cublasDgemm_v2, GJ_GEMM)
PRODUCT(cublasHgemmStridedBatched, GJ_STRIDED)
PRODUCT(cublasSgemmStridedBatched, GJ_STRIDED)
PRODUCT(cublasDgemmStridedBatched, GJ_STRIDED)
PRODUCT(cublasSgemmEx, GJ_SGEMM_EX)
PRODUCT(cublasGemmEx, GJ_GEMM_EX)
PRODUCT(cublasGemmStridedBatchedEx, GJ_STRIDED_EX)

int cublasSetWorkspace_v2(void *handle, void *memory, size_t size) {
    return 0;
}

int cublasDestroy_v2(void *handle) {
    return 0;
}
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)

int cublasSetStream_v2(void *handle, void *stream) {
    ((stand_in_handle *)handle)->stream = stream;
    return 0;
}

int cublasGetStream_v2(void *handle, void **stream) {
    ((stand_in_handle *)handle)->times_read++;
    *stream = ((stand_in_handle *)handle)->stream;
    return 0;
}

#define GETTER(name, type, member)                                                                                     \
    int name(void *handle, type value) {                                                                               \
        *value = ((stand_in_handle *)handle)->member;                                                                  \
        return 0;                                                                                                      \
    }

GETTER(cublasGetMathMode, int *, math_mode)
GETTER(cublasGetPointerMode_v2, int *, pointer_mode)
GETTER(cublasGetSmCountTarget, int *, sm_count)
