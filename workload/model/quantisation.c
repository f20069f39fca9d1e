#include "workload/model/quantisation.h"

#include <strings.h>

#include "core/integers.h"
#include "core/problem_text.h"
#include "core/weights.h"

static bool says(const json_t *object, const char *name, const char *text) {
    const char *value = json_string_value(json_object_get(object, name));
    return value && strcasecmp(value, text) == 0;
}

static bool flag(const json_t *object, const char *name, bool otherwise) {
    const json_t *value = json_object_get(object, name);
    return json_is_boolean(value) ? json_is_true(value) : otherwise;
}

static int64_t number(const json_t *object, const char *name, int64_t otherwise) {
    const json_t *value = json_object_get(object, name);
    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}

static gemm_jit_status set_integer_weights(int64_t bits, gj_quantisation *q) {
    if (bits != 4 && bits != 8)
        return GJ_INVALID("its weights have %d bits, and only 4 and 8 are understood", (int)bits);
    q->weights = bits == 4 ? GEMM_JIT_U4 : GEMM_JIT_I8;
    return GEMM_JIT_OK;
}

static gemm_jit_status check_blocks(const json_t *sides) {
    bool suits = json_array_size(sides) == 2 && json_integer_value(json_array_get(sides, 0)) == GJ_SCALE_BLOCK &&
                 json_integer_value(json_array_get(sides, 1)) == GJ_SCALE_BLOCK;
    return suits ? GEMM_JIT_OK : GJ_INVALID("its blocks are not 128 by 128");
}

static gemm_jit_status read_fp8(const json_t *config, gj_quantisation *q) {
    const json_t *blocks = json_object_get(config, "weight_block_size");
    *q = (gj_quantisation){says(config, "fmt", "e5m2") ? GEMM_JIT_E5M2 : GEMM_JIT_E4M3, true,
                           .scaling = json_is_array(blocks) ? "block128" : "tensor"};
    return json_is_array(blocks) ? check_blocks(blocks) : GEMM_JIT_OK;
}

static gemm_jit_status read_fbgemm(const json_t *config, gj_quantisation *q) {
    (void)config;
    *q = (gj_quantisation){GEMM_JIT_E4M3, true, .scaling = "row"};
    return GEMM_JIT_OK;
}

static gemm_jit_status read_gptq(const json_t *config, gj_quantisation *q) {
    q->group_size = gj_max(number(config, "group_size", 128), 0);
    q->zero_points = !flag(config, "sym", true);
    q->act_order = flag(config, "desc_act", false);
    return set_integer_weights(number(config, "bits", 0), q);
}

static gemm_jit_status read_awq(const json_t *config, gj_quantisation *q) {
    q->group_size = gj_max(number(config, "group_size", 128), 0);
    q->zero_points = flag(config, "zero_point", true);
    return set_integer_weights(number(config, "bits", 4), q);
}

static gemm_jit_status read_compressed_tensors(const json_t *config, gj_quantisation *q) {
    json_t *groups = json_object_get(config, "config_groups");
    if (json_object_size(groups) != 1)
        return GJ_INVALID("it has %zu config_groups, and only one is understood", json_object_size(groups));
    const json_t *group = json_object_iter_value(json_object_iter(groups));
    const json_t *weights = json_object_get(group, "weights"), *inputs = json_object_get(group, "input_activations");
    int64_t bits = number(weights, "num_bits", 0);
    GJ_TRY(set_integer_weights(bits, q));
    q->converts_activations = json_is_object(inputs);
    bool is_float = says(weights, "type", "float");
    if (bits != 8 ? is_float || q->converts_activations : number(inputs, "num_bits", 8) != 8)
        return GJ_INVALID("its types are not understood: only 8 bits on both sides, or weights alone, are");
    q->weights = is_float ? GEMM_JIT_E4M3 : q->weights;
    q->group_size = says(weights, "strategy", "group") ? number(weights, "group_size", 0) : 0;
    q->zero_points = !flag(weights, "symmetric", true);
    q->act_order = says(weights, "actorder", "group") || flag(weights, "actorder", false);
    q->scaling = says(weights, "strategy", "tensor") && says(inputs, "strategy", "tensor") ? "tensor" : "row";
    if (!says(weights, "strategy", "block"))
        return GEMM_JIT_OK;
    q->scaling = "block128";
    return check_blocks(json_object_get(weights, "block_structure"));
}

static gemm_jit_status read_method(const json_t *config, gj_quantisation *q) {
    static const struct {
        const char *name;
        gemm_jit_status (*read)(const json_t *config, gj_quantisation *q);
    } methods[] = {{"fp8", read_fp8},
                   {"fbgemm_fp8", read_fbgemm},
                   {"gptq", read_gptq},
                   {"awq", read_awq},
                   {"compressed-tensors", read_compressed_tensors}};
    for (size_t i = 0; i < GJ_COUNT(methods); i++)
        if (says(config, "quant_method", methods[i].name))
            return methods[i].read(config, q);
    const char *method = json_string_value(json_object_get(config, "quant_method"));
    return GJ_INVALID("the method '%.64s' is not understood; these are: fp8 fbgemm_fp8 gptq awq compressed-tensors",
                      method ? method : "");
}

gemm_jit_status gj_quantisation_read(const json_t *config, gj_quantisation *quantisation) {
    *quantisation = (gj_quantisation){0};
    if (config && !json_is_null(config) && read_method(config, quantisation))
        return GJ_INVALID("quantization_config: %s; --a, --b and --scaling can give the types instead",
                          gemm_jit_last_error());
    return GEMM_JIT_OK;
}

// The form that gemm_jit_pack() would give them. Planning asks only whether an array is there.
static gemm_jit_status pack_weights(const gj_quantisation *q, int64_t k_shards, gj_problem *problem) {
    static const int32_t present;
    bool sorted = q->act_order && q->group_size;
    gemm_jit_weights weights = {
        .struct_size = sizeof weights,
        .n = problem->n,
        .k = problem->k,
        .dtype = q->weights,
        .a_dtype = problem->format[GJ_A].dtype,
        .scale_dtype = GEMM_JIT_F32,
        .zero_points = q->zero_points ? &present : NULL,
        .group_size = q->group_size,
        .groups = q->group_size > 0 ? gj_ceil_div(problem->k * (sorted ? k_shards : 1), q->group_size) : 1,
        .group_index = sorted ? &present : NULL,
    };
    gj_pack_plan plan;
    if (gj_plan_packing(&weights, &plan))
        return GJ_INVALID("quantization_config: %s", gemm_jit_last_error());
    problem->scaling[GJ_B] = plan.problem.scaling[GJ_B];
    problem->zero_points = plan.problem.zero_points;
    problem->sorted = plan.problem.sorted;
    problem->k_padding = plan.problem.k_padding;
    return GEMM_JIT_OK;
}

gemm_jit_status gj_quantisation_apply(const gj_quantisation *quantisation, int64_t k_shards, gj_problem *problem) {
    if (!quantisation->weights)
        return GEMM_JIT_OK;
    problem->format[GJ_B].dtype = (uint8_t)quantisation->weights;
    if (!quantisation->converts_activations)
        return pack_weights(quantisation, k_shards, problem);
    problem->format[GJ_A].dtype = (uint8_t)quantisation->weights;
    return gj_problem_set(problem, "scaling", quantisation->scaling);
}
