#include "tests/cublas/stand_in.h"

#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

// NOLINTNEXTLINE(misc-unused-parameters)
int cublasLtMatmul(GJ_MATMUL) {
    return FORWARDED + VERSION;
}

int cublasLtMatmulDescCreate(void **made, int compute, int scale_type) {
    stand_in_descriptor *own = *made = calloc(1, sizeof *own);
    *own = (stand_in_descriptor){
        {(uint64_t)compute, (uint64_t)scale_type, [NV_CUBLASLT_MATMUL_DESC_EPILOGUE] = NV_CUBLASLT_EPILOGUE_DEFAULT,
         [NV_CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE] = UINT32_MAX, [ATTRIBUTE_OF_THE_FUTURE] = 7}};
    return 0;
}

int cublasLtMatrixLayoutCreate(void **made, int type, uint64_t rows, uint64_t columns, int64_t ld) {
    stand_in_descriptor *own = *made = calloc(1, sizeof *own);
    *own = (stand_in_descriptor){{(uint64_t)type, NV_CUBLASLT_ORDER_COL, rows, columns, (uint64_t)ld, 1}};
    return 0;
}

int cublasLtMatmulDescDestroy(void *descriptor) {
    free(descriptor);
    return 0;
}

int cublasLtMatrixLayoutDestroy(void *descriptor) {
    return cublasLtMatmulDescDestroy(descriptor);
}

int cublasLtMatmulDescGetAttribute(void *descriptor, int number, void *value, size_t size, size_t *written) {
    if (number >= STAND_IN_ATTRIBUTES || (size && size != sizeof(uint64_t)))
        return 7;
    *written = sizeof(uint64_t);
    if (size)
        memcpy(value, &((stand_in_descriptor *)descriptor)->values[number], size);
    return 0;
}

int cublasLtMatrixLayoutGetAttribute(void *descriptor, int number, void *value, size_t size, size_t *written) {
    return cublasLtMatmulDescGetAttribute(descriptor, number, value, size, written);
}
