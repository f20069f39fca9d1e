#include "tests/sim/products.h"

#include "core/util/integers.h"
#include "tests/support/elements.h"
#include "tests/support/reference.h"

enum {
    MOST_MULTIPLY_ADDS = 20 << 20,
    LEAST_K = 200
};

gemm_jit_status sim_check_product(test_spec spec, const sim_run *run) {
    test_product product = product_create(spec);
    gemm_jit_status status = sim_multiply(&product.args, run);
    if (!status)
        status = product_check(&product);
    product_destroy(&product);
    return status;
}

gemm_jit_status sim_multiply_microscaled(void *run, microscaled_product *product) {
    gemm_jit_args args = microscaled_args(product, product->memory);
    return sim_multiply(&args, run);
}

// Keeps k's remainder by 128, and so the alignment that was drawn and a whole number of groups.
void sim_shorten(test_spec *spec) {
    int64_t words =
        gj_max(element_size(spec->matrix[TEST_A].dtype) / 2, 1) * (spec->math == GEMM_JIT_MATH_3XTF32 ? 3 : 1);
    int64_t most =
        gj_max(MOST_MULTIPLY_ADDS / words / (gj_max(spec->m, 32) * gj_max(spec->n, 32) * spec->batch), LEAST_K);
    if (spec->k > most)
        spec->k -= (spec->k - most) / 128 * 128;
}
