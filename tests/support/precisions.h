// The ways to multiply f32 and f64, for tests that go through all of them.
#pragma once

#include "tests/support/product.h"

typedef enum precision {
    PRECISION_NONE, // of narrower inputs
    PRECISION_F32,
    PRECISION_TF32,
    PRECISION_3XTF32,
    PRECISION_3XF16,
    PRECISION_F64,
    PRECISIONS = PRECISION_F64
} precision;

// Gives a row-major product with its epilogue drawn that precision, and an epilogue that suits it.
void precision_apply(precision chosen, test_random *random, test_spec *spec);
