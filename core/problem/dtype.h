// The table of element types.
#pragma once

#include <stdbool.h>

#include "include/gemm_jit.h"

bool gj_dtype_valid(int64_t dtype);

// "none" for 0.
const char *gj_dtype_name(gemm_jit_dtype dtype);

// 0 if no type has that name.
gemm_jit_dtype gj_dtype_from_name(const char *name);

int gj_dtype_bits(gemm_jit_dtype dtype);

// The bytes of one element, rounded up.
int gj_dtype_size(gemm_jit_dtype dtype);

// The elements in each of those. The library's own extents and strides count E2M1 in bytes.
static inline int gj_dtype_packing(gemm_jit_dtype dtype) {
    return dtype == GEMM_JIT_E2M1 ? 2 : 1;
}

// The type that a product of such inputs has unless the user names another.
gemm_jit_dtype gj_dtype_natural_output(gemm_jit_dtype input);
