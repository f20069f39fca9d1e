// Linked against another cuBLAS than the program that opens it privately, as Python's packages may be.
#include "tests/cublas/stand_in.h"

int plugin_multiply(int ld, float *result) {
    const float one = 1, zero = 0, factor = 3;
    return cublasSgemm_v2(&(stand_in_handle){0}, NV_CUBLAS_OP_N, NV_CUBLAS_OP_N, 1, 1, 1, &one, &factor, ld, &factor, 1,
                          &zero, result, 1);
}
