// f32, f16 and bf16 on the host, sharing no code with the library.
#pragma once

#include "include/gemm_jit.h"

int64_t element_size(gemm_jit_dtype dtype);
double element_read(gemm_jit_dtype dtype, const void *data, int64_t index);

// Rounds towards zero. The value must be in the type's range.
void element_write(gemm_jit_dtype dtype, void *data, int64_t index, double value);

// Half the gap between neighbouring values of that magnitude.
double element_rounding_error(gemm_jit_dtype dtype, double magnitude);
