// Routed products, gates in halves, groups along k and gemm_jit_moe(), on the cpu back end.
#include <math.h>

#include "tests/support/formats.h"
#include "tests/support/host.h"
#include "tests/support/routed.h"

enum {
    TOKENS = 9,
    EXPERTS = 4,
    TOP_K = 2,
    HIDDEN = 24,
    INTERMEDIATE = 10
};

static gemm_jit_status multiply(void *context, const gemm_jit_args *args) {
    return gemm_jit(context, args);
}

static routed_spec experts(gemm_jit_dtype dtype, int64_t n, int64_t k) {
    routed_spec spec = {spec_plain(30, n, k, dtype), .top_k = 3};
    spec.product.groups.count = 6;
    return spec;
}

TEST(every_routing_is_dispatched_and_combined) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    routed_spec odd = experts(GEMM_JIT_BF16, 38, 45), packed = experts(GEMM_JIT_F16, 64, 128);
    odd.product.matrix[TEST_BIAS].dtype = odd.weights_dtype = GEMM_JIT_F32;
    odd.has_wide_ids = true;
    format_apply(format_named("nvfp4"), &(test_random){1}, &packed.product);
    for (int kind = 0; kind < 2 * ROUTING_KINDS; kind++) {
        routed_spec spec = kind < ROUTING_KINDS ? odd : packed;
        spec.kind = kind % ROUTING_KINDS;
        assert_ok(check_combine(spec, multiply, context));
        spec.product.gated = true;
        spec.product.in_halves = kind >= ROUTING_KINDS;
        spec.product.activation = "gelu";
        assert_ok(check_dispatch(spec, multiply, context));
    }
    gemm_jit_context_destroy(context);
}

TEST(halves_are_gated_with_a_batch_c_and_lora) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    test_spec batch = spec_plain(7, 2100, 33, GEMM_JIT_F16);
    batch.gated = batch.in_halves = true;
    test_spec adapted = batch;
    batch.batch = 2, batch.beta = 0.5, batch.activation = "silu";
    batch.matrix[TEST_C].dtype = GEMM_JIT_F32;
    adapted.lora.rank = 4;
    host_run(context, batch);
    host_run(context, adapted);
    gemm_jit_context_destroy(context);
}

TEST(each_product_of_a_batch_sums_its_own_stretch_of_k) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    test_spec spec = spec_plain(29, 70, 700, GEMM_JIT_F32);
    spec.batch = 6;
    assert_ok(check_k_groups(spec, multiply, context));
    gemm_jit_context_destroy(context);
}

typedef struct layer {
    float input[TOKENS][HIDDEN], output[TOKENS][HIDDEN], weights[TOKENS][TOP_K];
    float up[EXPERTS][2 * INTERMEDIATE][HIDDEN], down[EXPERTS][HIDDEN][INTERMEDIATE];
    int32_t ids[TOKENS][TOP_K];
    gemm_jit_moe_args args;
} layer;

static gemm_jit_matrix weights_at(const void *data, int64_t each) {
    return (gemm_jit_matrix){.data = data, .dtype = GEMM_JIT_F32, .transposed = 1, .batch_stride = each};
}

static void fill_layer(layer *l) {
    test_random random = {3};
    for (size_t i = 0; i < offsetof(layer, ids) / sizeof(float); i++)
        ((float *)l)[i] = (float)random_real(&random);
    for (int slot = 0; slot < TOKENS * TOP_K; slot++)
        l->ids[slot / TOP_K][slot % TOP_K] = random_between(&random, 0, EXPERTS);
    l->args = (gemm_jit_moe_args)GEMM_JIT_MOE_ARGS_INIT;
    l->args.tokens = TOKENS, l->args.experts = EXPERTS, l->args.hidden = HIDDEN, l->args.intermediate = INTERMEDIATE;
    l->args.input = (gemm_jit_matrix){.data = l->input, .dtype = GEMM_JIT_F32};
    l->args.output = (gemm_jit_matrix){.data = l->output, .dtype = GEMM_JIT_F32};
    l->args.routing = (gemm_jit_routing){TOP_K, l->ids, l->weights, 32, GEMM_JIT_F32};
    l->args.up.b = weights_at(l->up, sizeof l->up[0] / sizeof(float));
    l->args.down.b = weights_at(l->down, sizeof l->down[0] / sizeof(float));
    l->args.gating = GEMM_JIT_GATED_HALVES;
    l->args.activation = "silu";
}

static double dot(const float *a, const float *b) {
    double sum = 0;
    for (int i = 0; i < HIDDEN; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

// `l` has the inputs as they were before the call.
static void assert_right(const layer *l, const float *output) {
    for (int element = 0; element < TOKENS * HIDDEN; element++) {
        int token = element / HIDDEN;
        double sum = 0;
        for (int choice = 0; choice < TOP_K; choice++) {
            int expert = l->ids[token][choice];
            for (int i = 0; expert < EXPERTS && i < INTERMEDIATE; i++) {
                double gate = dot(l->input[token], l->up[expert][i]),
                       up = dot(l->input[token], l->up[expert][INTERMEDIATE + i]);
                sum += l->weights[token][choice] * gate / (1 + exp(-gate)) * up * l->down[expert][element % HIDDEN][i];
            }
        }
        assert_true(fabs(output[element] - sum) < 2e-5);
    }
}

static void *allocate(void *memory, size_t size) {
    assert_null(*(void **)memory);
    return *(void **)memory = malloc(size);
}

TEST(a_layer_is_right_in_any_memory_and_in_place) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    static layer l, before;
    static char workspace[1 << 15];
    void *allocated = NULL;
    for (int way = 0; way < 4; way++) {
        fill_layer(&l);
        before = l;
        if (way == 1)
            l.args.workspace = workspace + 1, l.args.workspace_size = sizeof workspace - 1;
        else if (way == 2)
            l.args.allocate = allocate, l.args.allocate_user = &allocated;
        else if (way == 3)
            l.args.output = l.args.input;
        assert_ok(gemm_jit_moe(context, &l.args));
        assert_right(&before, l.args.output.data);
    }
    assert_non_null(allocated);
    free(allocated);
    gemm_jit_context_destroy(context);
}

TEST(its_products_are_warmed_up_stored_and_served_frozen) {
    static layer l;
    fill_layer(&l);
    gemm_jit_args up = GEMM_JIT_ARGS_INIT, down = GEMM_JIT_ARGS_INIT;
    assert_ok(gemm_jit_moe_products(&l.args, &up, &down));
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_TUNE);
    assert_ok(gemm_jit_warm_up(context, &up, TOKENS, TOKENS));
    assert_ok(gemm_jit_warm_up(context, &down, TOKENS, TOKENS));
    gemm_jit_context_destroy(context);

    context = host_open(GEMM_JIT_MODE_FROZEN);
    assert_ok(gemm_jit_moe(context, &l.args));
    assert_right(&l, l.output[0]);
    assert_true(host_stats(context).misses == 0 && host_stats(context).compiles == 0);
    gemm_jit_context_destroy(context);
}

TEST(a_declined_layer_touches_nothing_and_counts_both_products) {
    static layer l, before;
    fill_layer(&l);
    l.args.only_if_faster = 1;
    before = l;
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_BACKGROUND);
    assert_int_equal(gemm_jit_moe(context, &l.args), GEMM_JIT_DECLINED);
    assert_memory_equal(l.output, before.output, sizeof l.output);
    assert_int_equal(host_stats(context).declined, 2);
    gemm_jit_context_destroy(context);
}

#define REFUSED(change, message)                                                                                       \
    do {                                                                                                               \
        gemm_jit_moe_args args = l.args;                                                                               \
        change;                                                                                                        \
        assert_fails(gemm_jit_moe(context, &args), GEMM_JIT_INVALID_ARGUMENT, message);                                \
    } while (0)

TEST(bad_layers_are_told_why_and_one_with_no_tokens_is_fine) {
    static layer l;
    fill_layer(&l);
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    REFUSED(args.routing.top_k = 0, "at least one expert");
    REFUSED(args.routing.id_bits = 16, "32 or 64");
    REFUSED(args.routing.ids = NULL, "in the up product, routing.ids is NULL");
    REFUSED(args.routing.weights_dtype = 0, "weights_dtype is 0");
    REFUSED(args.experts = 0, "experts is 0");
    REFUSED(args.tokens = INT32_MAX / 2, "m times top_k");
    REFUSED(args.down.b.data = NULL, "in the down product, b.data is NULL");
    REFUSED(args.output.data = l.ids, "shares elements with routing.ids");
    REFUSED((args.workspace = l.input, args.workspace_size = 1024), "overlaps");
    REFUSED((args.workspace = &l, args.workspace_size = 100), "between the products alone");
    l.args.tokens = 0;
    l.args.input.data = l.args.output.data = l.args.routing.ids = NULL;
    assert_ok(gemm_jit_moe(context, &l.args));
    gemm_jit_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(every_routing_is_dispatched_and_combined),
        SANDBOXED(halves_are_gated_with_a_batch_c_and_lora),
        SANDBOXED(each_product_of_a_batch_sums_its_own_stretch_of_k),
        SANDBOXED(a_layer_is_right_in_any_memory_and_in_place),
        SANDBOXED(its_products_are_warmed_up_stored_and_served_frozen),
        SANDBOXED(a_declined_layer_touches_nothing_and_counts_both_products),
        SANDBOXED(bad_layers_are_told_why_and_one_with_no_tokens_is_fine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
