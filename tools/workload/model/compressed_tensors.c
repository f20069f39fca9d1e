// The method compressed-tensors: groups of modules, each with a way of quantising its weights and its inputs.
#include <strings.h>

#include "core/util/text.h"
#include "tools/workload/model/members.h"
#include "tools/workload/model/methods.h"

// Its QuantizationArgs, for weights or for inputs.
typedef struct arguments {
    const char *type, *strategy;
    int64_t bits;
    int64_t channels, steps; // that share a scale in a group or a block
    bool symmetric;
} arguments;

static bool is(const char *word, const char *expected) {
    return strcasecmp(word, expected) == 0;
}

static gemm_jit_status read_arguments(const json_t *given, arguments *a) {
    *a = (arguments){.type = "int", .bits = 8, .channels = 1, .symmetric = true};
    GJ_TRY(gj_member_text(given, "type", &a->type));
    GJ_TRY(gj_member_whole(given, "num_bits", 1, &a->bits));
    GJ_TRY(gj_member_whole(given, "group_size", -1, &a->steps));
    GJ_TRY(gj_member_flag(given, "symmetric", &a->symmetric));
    a->strategy = a->steps > 0 ? "group" : a->steps < 0 ? "channel" : "tensor";
    GJ_TRY(gj_member_text(given, "strategy", &a->strategy));
    if (!is(a->type, "int") && !(is(a->type, "float") && (a->bits == 8 || a->bits == 4)))
        return GJ_INVALID("the type '%.32s' of %d bits is not understood", a->type, (int)a->bits);
    if (is(a->strategy, "block"))
        return gj_read_block(given, "block_structure", &a->channels, &a->steps);
    if (is(a->strategy, "group") || is(a->strategy, "tensor_group"))
        return a->steps > 0 ? GEMM_JIT_OK : GJ_INVALID("the strategy 'group' has no group_size");
    a->steps = 0;
    if (is(a->strategy, "tensor") || is(a->strategy, "channel") || is(a->strategy, "token"))
        return GEMM_JIT_OK;
    return GJ_INVALID("the strategy '%.32s' is not understood", a->strategy);
}

// For a product of 8 bits on both sides.
static gemm_jit_status scaling_of(const char *side, const arguments *a, gemm_jit_scaling *scaling) {
    if (a->bits != 8)
        return GJ_INVALID("its types are not understood: only 8 bits on both sides, or weights alone, are");
    if (!a->symmetric)
        return GJ_INVALID("its %s are not symmetric, and a product of 8 bits has no zero points", side);
    if (!a->steps)
        *scaling = is(a->strategy, "tensor") ? GEMM_JIT_PER_TENSOR : GEMM_JIT_PER_CHANNEL;
    else if (is(a->type, "float") && a->steps == GJ_SCALE_BLOCK && (a->channels == 1 || a->channels == GJ_SCALE_BLOCK))
        *scaling = a->channels == 1 ? GEMM_JIT_PER_1X128 : GEMM_JIT_PER_128X128;
    else
        return GJ_INVALID("its %s have a scale for each %s of %d by %d. Where inputs are quantised too, only FP8 may "
                          "have such scales, for 1 or 128 by 128",
                          side, a->strategy, (int)a->channels, (int)a->steps);
    return GEMM_JIT_OK;
}

static gemm_jit_status read_scheme(const json_t *group, gj_scheme *scheme) {
    json_t *given_weights = NULL, *given_inputs = NULL;
    GJ_TRY(gj_member_object(group, "weights", &given_weights));
    GJ_TRY(gj_member_object(group, "input_activations", &given_inputs));
    *scheme = (gj_scheme){0};
    if (!given_weights)
        return GEMM_JIT_OK;
    arguments weights, inputs;
    GJ_TRY(read_arguments(given_weights, &weights));
    if (is(weights.type, "float") && weights.bits == 4) {
        *scheme = gj_scheme_of_floats(weights.steps == 16 ? "nvfp4" : "mxfp4");
        return weights.steps == scheme->group_size ? GEMM_JIT_OK
                                                   : GJ_INVALID("floats of 4 bits have groups of 16 or 32");
    }
    GJ_TRY(gj_integer_weights(weights.bits, scheme));
    scheme->weights = is(weights.type, "float") ? GEMM_JIT_E4M3 : scheme->weights;
    bool is_sorted = gj_member_says(given_weights, "actorder", "group") ||
                     gj_member_says(given_weights, "actorder", "dynamic") ||
                     json_is_true(gj_member(given_weights, "actorder"));
    if (!given_inputs) {
        // Packing gives each channel a copy of its block's scale, or its tensor's.
        scheme->group_size = weights.steps;
        scheme->zero_points = !weights.symmetric;
        scheme->act_order = is_sorted && weights.steps;
        return GEMM_JIT_OK;
    }
    GJ_TRY(read_arguments(given_inputs, &inputs));
    GJ_TRY(scaling_of("weights", &weights, &scheme->b_scaling));
    GJ_TRY(scaling_of("inputs", &inputs, &scheme->a_scaling));
    if (!is(weights.type, inputs.type))
        return GJ_INVALID("its weights are of the type %s, and its inputs of %s", weights.type, inputs.type);
    return is_sorted && weights.steps ? GJ_INVALID("act-order is understood only for weights alone") : GEMM_JIT_OK;
}

static bool lists_linear(const json_t *names) {
    for (size_t i = 0; i < json_array_size(names); i++)
        if (json_is_string(json_array_get(names, i)) && is(json_string_value(json_array_get(names, i)), "Linear"))
            return true;
    return false;
}

// A module's name counts for more than its class, Linear, of which the head is one too.
static gemm_jit_status read_group(const json_t *group, gj_quantisation *q) {
    if (!json_is_object(group))
        return GJ_INVALID("it must be an object with weights and targets");
    gj_scheme scheme;
    int index;
    GJ_TRY(read_scheme(group, &scheme));
    GJ_TRY(gj_quantisation_add_scheme(q, &scheme, &index));
    const json_t *targets = gj_member(group, "targets");
    if (targets && !json_is_array(targets))
        return GJ_INVALID("targets must be a list of names");
    if (targets)
        q->head = GJ_HEAD_UNLESS_TIED;
    if (!targets || lists_linear(targets)) {
        if (q->usual != GJ_UNQUANTISED && q->usual != index)
            return GJ_INVALID("an earlier group gives every Linear another scheme");
        q->usual = index;
    }
    return gj_selector_add_list(&q->chosen, GJ_WHOLE_NAMES, group, "targets", index);
}

gemm_jit_status gj_read_compressed_tensors(const json_t *settings, gj_quantisation *q) {
    const json_t *sparsity = gj_member(settings, "sparsity_config");
    if ((gj_member(sparsity, "format") && !gj_member_says(sparsity, "format", "dense")) ||
        gj_member_says(settings, "format", "marlin-24"))
        return GJ_INVALID("its weights are sparse");
    json_t *groups = NULL, *group;
    const char *name;
    GJ_TRY(gj_member_object(settings, "config_groups", &groups));
    if (json_object_size(groups) == 0 && !gj_member(settings, "kv_cache_scheme") && !sparsity)
        return GJ_INVALID("it has no config_groups");
    json_object_foreach(groups, name, group) {
        gemm_jit_status status = read_group(group, q);
        if (status)
            return GJ_FAIL(status, "%.64s: %s", name, gemm_jit_last_error());
    }
    return lists_linear(gj_member(settings, "ignore")) ? gj_selector_add(&q->skipped, GJ_REGEXES, ".*", 0)
                                                       : GEMM_JIT_OK;
}
