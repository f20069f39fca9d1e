// A product in cuBLAS's terms, and the same in ours.
#pragma once

#include <stdbool.h>

#include "gemm_jit.h"

// As it is stored, before `operation`.
typedef struct gj_cublas_matrix {
    const void *data;
    int type;
    int64_t ld, stride;
    int operation;
    bool is_by_rows;
} gj_cublas_matrix;

typedef struct gj_cublas_product {
    int64_t m, n, k, batch;
    const void *alpha, *beta; // on the host
    gj_cublas_matrix a, b, c, d;
    int compute;
    int scale_type;
    bool allows_tf32, is_pedantic; // by the handle's math mode
    bool takes_fp8;
} gj_cublas_product;

// The type of alpha and beta that goes with a type of computation.
int gj_scale_type_of(int compute);

// 0 if we have no such type.
gemm_jit_dtype gj_dtype_of(int type);

bool gj_is_fp8(gemm_jit_dtype dtype);

// cuBLAS computes the transpose of what we do, so its B is our A. Returns why it is not understood, or NULL.
const char *gj_translate(const gj_cublas_product *product, gemm_jit_args *args);
