// Batch invariance: the last rows of a product, multiplied by themselves, must come out as they did among all.
#pragma once

#include "tests/support/product.h"

enum {
    INVARIANCE_ROWS = 1024
};

// Multiplies with `args`, and leaves all of D in the product's buffer on the host.
typedef gemm_jit_status (*invariance_multiply)(void *user, const gemm_jit_args *args);

// With an f32 D, which hides no difference between sums.
test_spec invariance_spec(gemm_jit_dtype dtype);

// `whole` are the product's arguments on the device, and D must hold their result. That is so afterwards too.
gemm_jit_status invariance_check(const test_product *product, const gemm_jit_args *whole, invariance_multiply multiply,
                                 void *user);
