#include "tests/support/precisions.h"

#include "core/util/integers.h"

void precision_apply(precision chosen, test_random *random, test_spec *spec) {
    gemm_jit_dtype dtype = chosen == PRECISION_F64 ? GEMM_JIT_F64 : GEMM_JIT_F32;
    spec->matrix[TEST_A].dtype = spec->matrix[TEST_B].dtype = dtype;
    spec->math = chosen == PRECISION_TF32     ? GEMM_JIT_MATH_TF32
                 : chosen == PRECISION_3XTF32 ? GEMM_JIT_MATH_3XTF32
                 : chosen == PRECISION_3XF16  ? GEMM_JIT_MATH_3XF16
                                              : GEMM_JIT_MATH_DEFAULT;
    // Seldom a narrower D, since rounding to it hides how precise the sums are.
    if (!random_one_in(random, 6))
        spec->matrix[TEST_D].dtype = dtype;
    if (chosen == PRECISION_F64) {
        spec->activation = NULL;
        for (int matrix = TEST_C; matrix <= TEST_BIAS; matrix++)
            spec->matrix[matrix].dtype = spec->matrix[matrix].dtype ? dtype : 0;
    }

    // A third of the time the inputs are such that kernels read them where they lie.
    if (random_one_in(random, 3)) {
        spec_draw_placement(spec, random, true);
        spec->matrix[TEST_A].transposed = false;
        spec->matrix[TEST_B].transposed = true;
        spec->k = gj_round_up(spec->k, dtype == GEMM_JIT_F64 ? 2 : 4);
    }
}
