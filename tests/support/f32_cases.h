// Products of f32 in which each element of D has one term or a few, so that the right answer is known to the last
// place.
#pragma once

#include "tests/support/product.h"

// Every pair of infinities, NaNs, the largest values and a few ordinary ones.
test_product f32_extremes_create(gemm_jit_math math);
gemm_jit_status f32_extremes_check(const test_product *product);

// Under GEMM_JIT_MATH_3XF16: channels of all sizes, each with values far below its largest, and one with an infinity.
// The check holds D to the error that the manual states.
test_product f32_ranges_create(void);
gemm_jit_status f32_ranges_check(const test_product *product);

// `kept` is TEST_A or TEST_B, and the other is the identity. The check wants all its 24 bits in D.
test_product f32_copy_create(gemm_jit_math math, int kept);
gemm_jit_status f32_copy_check(const test_product *product, int kept);

// The same under GEMM_JIT_MATH_TF32, with some ties. The check wants the nearest TF32 numbers in D.
test_product tf32_roundings_create(int kept);
gemm_jit_status tf32_roundings_check(test_product *product, int kept, bool ties_to_even);
