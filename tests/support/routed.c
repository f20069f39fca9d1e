#include "tests/support/routed.h"

#include <inttypes.h>
#include <math.h>

#include "core/util/integers.h"
#include "tests/support/elements.h"

typedef struct routed {
    test_product grouped;
    int64_t slots;
    int64_t *rows; // of each slot, or -1
    void *ids, *weights;
    gemm_jit_args args;
} routed;

static int64_t draw_id(const routed_spec *spec, test_random *random) {
    int64_t experts = spec->product.groups.count, id = random_between(random, 0, (int)experts - 1);
    const int64_t strays[] = {-1, experts, INT32_MAX, INT32_MIN, spec->has_wide_ids ? id + (INT64_C(1) << 32) : -7};
    if (spec->kind == ROUTED_NOWHERE || (spec->kind == ROUTED_PARTLY && random_one_in(random, 3)))
        return RANDOM_ITEM(random, strays);
    return spec->kind == ROUTED_TO_ONE ? experts - 1 : id;
}

static routed routed_create(routed_spec spec, gemm_jit_route route) {
    test_random random = {spec.product.seed};
    int64_t tokens = spec.product.m, slots = tokens * spec.top_k;
    spec.product.m = slots;
    routed made = {product_create(spec.product), slots, .rows = test_allocate((size_t)slots * sizeof(int64_t)),
                   .ids = test_allocate((size_t)slots * (spec.has_wide_ids ? 8 : 4))};
    int64_t *ids = test_allocate((size_t)slots * sizeof *ids);
    made.weights = spec.weights_dtype ? test_allocate((size_t)(slots * element_size(spec.weights_dtype))) : NULL;
    for (int64_t slot = 0; slot < slots; slot++) {
        ids[slot] = draw_id(&spec, &random);
        made.rows[slot] = -1;
        if (spec.has_wide_ids)
            ((int64_t *)made.ids)[slot] = ids[slot];
        else
            ((int32_t *)made.ids)[slot] = (int32_t)ids[slot];
        if (made.weights)
            element_write(spec.weights_dtype, made.weights, slot, random_real(&random));
    }
    for (int32_t expert = 0, row = 0; expert < spec.product.groups.count; expert++) {
        for (int64_t slot = 0; slot < slots; slot++)
            made.rows[slot] = ids[slot] == expert ? row++ : made.rows[slot];
        ((int32_t *)made.grouped.args.group_ends)[expert] = row;
    }
    free(ids);
    made.args = made.grouped.args;
    made.args.m = tokens;
    made.args.group_ends = NULL;
    made.args.route = route;
    made.args.routing =
        (gemm_jit_routing){spec.top_k, made.ids, made.weights, spec.has_wide_ids ? 64 : 32, spec.weights_dtype};
    return made;
}

static gemm_jit_status routed_destroy(routed *made, gemm_jit_status status) {
    product_destroy(&made->grouped);
    free(made->rows);
    free(made->ids);
    free(made->weights);
    return status;
}

gemm_jit_status check_dispatch(routed_spec spec, test_multiply multiply, void *user) {
    routed made = routed_create(spec, GEMM_JIT_DISPATCH);
    test_spec of_tokens = spec.product;
    of_tokens.seed++;
    test_product tokens = product_create(of_tokens);
    const gemm_jit_matrix *from = &tokens.args.a, *to = &made.grouped.args.a;
    int64_t size = element_size(from->dtype);
    for (int64_t slot = 0; slot < made.slots; slot++)
        if (made.rows[slot] >= 0)
            memcpy((char *)to->data + made.rows[slot] * to->ld * size,
                   (const char *)from->data + slot / spec.top_k * from->ld * size, (size_t)(spec.product.k * size));
    made.args.a = *from;
    gemm_jit_status status = multiply(user, &made.args);
    product_destroy(&tokens);
    return routed_destroy(&made, status ? status : product_check(&made.grouped));
}

// Another order of the terms may round a row the other way.
static gemm_jit_status check_sum(const routed *made, const test_product *sums, int64_t token, int64_t column) {
    const gemm_jit_routing *routing = &made->args.routing;
    gemm_jit_dtype dtype = made->args.d.dtype;
    double expected = 0, bound = 0;
    for (int64_t slot = token * routing->top_k; slot < (token + 1) * routing->top_k; slot++) {
        if (made->rows[slot] < 0)
            continue;
        double weight = made->weights ? element_read(routing->weights_dtype, made->weights, slot) : 1;
        double term = product_result(&made->grouped, made->rows[slot], column);
        expected += weight * term;
        bound += fabs(weight) * (2 * element_rounding_error(dtype, fabs(term)) +
                                 element_sum_error(made->args.k, (double)made->args.k));
    }
    double found = product_result(sums, token, column);
    if (fabs(found - expected) <= bound + (bound ? element_rounding_error(dtype, fabs(expected) + bound) : 0))
        return GEMM_JIT_OK;
    return TEST_FAULT("D[%" PRId64 "][%" PRId64 "] is %g, not %g", token, column, found, expected);
}

static gemm_jit_status check_sums(const routed *made, test_product *sums) {
    int64_t size = element_size(made->args.d.dtype);
    for (int64_t token = 0; token < made->args.m; token++) {
        for (int64_t column = 0; column < made->args.n; column++)
            GJ_TRY(check_sum(made, sums, token, column));
        unsigned char *row = (unsigned char *)made->args.d.data + token * made->args.d.ld * size;
        memcpy(row, sums->initial_d + (row - sums->buffer[TEST_D].bytes), (size_t)(made->args.n * size));
    }
    return product_d_is_untouched(sums) ? GEMM_JIT_OK : TEST_FAULT("memory around D was written");
}

gemm_jit_status check_combine(routed_spec spec, test_multiply multiply, void *user) {
    routed made = routed_create(spec, GEMM_JIT_COMBINE);
    test_product sums = product_create(spec.product);
    made.args.d = sums.args.d;
    gemm_jit_status status = multiply(user, &made.grouped.args);
    status = status ? status : product_check(&made.grouped);
    status = status ? status : multiply(user, &made.args);
    status = status ? status : check_sums(&made, &sums);
    product_destroy(&sums);
    return routed_destroy(&made, status);
}

// With zeros in all of A but its stretch, each product of an ordinary batch is the same.
gemm_jit_status check_k_groups(test_spec spec, test_multiply multiply, void *user) {
    spec.matrix[TEST_A].transposed = spec.matrix[TEST_B].broadcast = true;
    spec.matrix[TEST_B].transposed = false;
    test_product batch = product_create(spec);
    spec.matrix[TEST_A].broadcast = true;
    test_product shared = product_create(spec);
    test_random random = {spec.seed};
    int32_t *ends = test_allocate((size_t)spec.batch * sizeof *ends);
    const gemm_jit_matrix *a = &batch.args.a;
    for (int64_t product = 0, first = 0; product < spec.batch; product++) {
        int64_t drawn = first + random_between(&random, 1, (int)(2 * spec.k / spec.batch));
        ends[product] = (int32_t)(product == 1                ? first
                                  : product == 3              ? -5
                                  : product == spec.batch - 1 ? INT32_MAX
                                                              : drawn);
        for (int64_t k = 0; k < spec.k; k++)
            for (int64_t row = 0; row < spec.m; row++)
                element_write(a->dtype, (void *)a->data, product_index(&batch, TEST_A, product, row, k),
                              k >= first && k < ends[product] ? element_read(a->dtype, shared.args.a.data,
                                                                             product_index(&shared, TEST_A, 0, row, k))
                                                              : 0);
        first = gj_max(ends[product], 0);
    }
    gemm_jit_args args = batch.args;
    args.a = shared.args.a;
    args.k_ends = ends;
    gemm_jit_status status = multiply(user, &args);
    status = status ? status : product_check(&batch);
    product_destroy(&batch);
    product_destroy(&shared);
    free(ends);
    return status;
}
