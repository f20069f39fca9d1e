// Element types on the host, sharing no code with the library. oracle/ml_dtypes_test.py checks the narrow floats.
#pragma once

#include <stdbool.h>

#include "include/gemm_jit.h"

#define F32_STEP 0x1p-23 // a whole step, since tensor cores truncate their sums
#define F64_STEP 0x1p-52 // half for the product, and half for the reference, which is no better

int64_t element_size(gemm_jit_dtype dtype);
bool element_is_fp8(gemm_jit_dtype dtype);

// Of an 8-bit type, or E2M1.
double element_largest(gemm_jit_dtype dtype);

// E2M1 has two indices to a byte. E8M0 can only be read.
double element_read(gemm_jit_dtype dtype, const void *data, int64_t index);

// f16 and bf16 round towards zero, and the value must be in their range. Narrower types round as element_round() does.
void element_write(gemm_jit_dtype dtype, void *data, int64_t index, double value);

// To nearest, ties to even. 8-bit types and E2M1 saturate.
double element_round(gemm_jit_dtype dtype, double value);

// Keeps the first 11 bits of an f32.
double element_round_to_tf32(double value, bool ties_to_even);

// Half the gap between neighbouring values of that magnitude.
double element_rounding_error(gemm_jit_dtype dtype, double magnitude);

// Of an f32 sum of so many terms of random sign, whose sizes add up to no more than `sizes`.
double element_sum_error(int64_t terms, double sizes);
