// The float64 reference. It shares no code with the library's own checker.
#pragma once

#include "tests/support/product.h"

// Succeeds if every element of D is within rounding of the reference, and the rest of D's buffer is as it was.
gemm_jit_status product_check(const test_product *product);
