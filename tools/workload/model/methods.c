#include "tools/workload/model/methods.h"

#include <stdio.h>
#include <strings.h>

#include "core/util/integers.h"
#include "core/util/text.h"
#include "tools/workload/model/members.h"

gemm_jit_status gj_integer_weights(int64_t bits, gj_scheme *scheme) {
    if (bits != 4 && bits != 8)
        return GJ_INVALID("its weights have %d bits, and only 4 and 8 are understood", (int)bits);
    scheme->weights = bits == 4 ? GEMM_JIT_U4 : GEMM_JIT_I8;
    return GEMM_JIT_OK;
}

gemm_jit_status gj_read_block(const json_t *settings, const char *name, int64_t *channels, int64_t *steps) {
    const json_t *sides = gj_member(settings, name);
    if (json_array_size(sides) == 2 && gj_json_whole(json_array_get(sides, 0), 1, channels) &&
        gj_json_whole(json_array_get(sides, 1), 1, steps))
        return GEMM_JIT_OK;
    return GJ_INVALID("%s must be two whole numbers", name);
}

// The member must be absent, or one of the words that `understood` has between spaces.
static gemm_jit_status check_word(const json_t *settings, const char *name, const char *understood) {
    const char *word = NULL;
    char spaced[64];
    GJ_TRY(gj_member_text(settings, name, &word));
    snprintf(spaced, sizeof spaced, " %.32s ", word ? word : "");
    if (word && !strcasestr(understood, spaced))
        return GJ_INVALID("%s is '%.32s', and only these are understood:%.*s", name, word, (int)strlen(understood) - 1,
                          understood);
    return GEMM_JIT_OK;
}

static gemm_jit_status read_fp8(const json_t *settings, gj_quantisation *q) {
    GJ_TRY(check_word(settings, "fmt", " e4m3 e4m3fn float8_e4m3fn e5m2 "));
    GJ_TRY(check_word(settings, "activation_scheme", " dynamic static tensor "));
    GJ_TRY(check_word(settings, "expert_dtype", " fp8 "));
    GJ_TRY(check_word(settings, "store_dtype", " fp8 "));
    gj_scheme scheme = {gj_member_says(settings, "fmt", "e5m2") ? GEMM_JIT_E5M2 : GEMM_JIT_E4M3,
                        .a_scaling = GEMM_JIT_PER_TENSOR, .b_scaling = GEMM_JIT_PER_TENSOR};
    if (gj_member(settings, "weight_block_size")) {
        int64_t channels, steps;
        GJ_TRY(gj_read_block(settings, "weight_block_size", &channels, &steps));
        if (channels != GJ_SCALE_BLOCK || steps != GJ_SCALE_BLOCK)
            return GJ_INVALID("its blocks are not 128 by 128");
        GJ_TRY(check_word(settings, "activation_scheme", " dynamic "));
        scheme.a_scaling = GEMM_JIT_PER_1X128;
        scheme.b_scaling = GEMM_JIT_PER_128X128;
    }
    return gj_quantisation_add_scheme(q, &scheme, &q->usual);
}

static gemm_jit_status read_fbgemm(const json_t *settings, gj_quantisation *q) {
    (void)settings;
    gj_scheme scheme = {GEMM_JIT_E4M3, .a_scaling = GEMM_JIT_PER_CHANNEL, .b_scaling = GEMM_JIT_PER_CHANNEL};
    return gj_quantisation_add_scheme(q, &scheme, &q->usual);
}

static gemm_jit_status read_head_flag(const json_t *settings, gj_quantisation *q) {
    bool is_quantised = false;
    GJ_TRY(gj_member_flag(settings, "lm_head", &is_quantised));
    q->head = is_quantised ? GJ_HEAD_QUANTISED : GJ_HEAD_UNQUANTISED;
    return GEMM_JIT_OK;
}

// `overrides` may be NULL.
static gemm_jit_status add_gptq_scheme(const json_t *settings, const json_t *overrides, gj_quantisation *q,
                                       int *index) {
    int64_t bits = 0, group_size = 128;
    bool symmetric = true, act_order = false, static_groups = false;
    const json_t *sources[] = {settings, overrides};
    for (size_t i = 0; i < GJ_COUNT(sources); i++) {
        GJ_TRY(gj_member_whole(sources[i], "bits", 1, &bits));
        GJ_TRY(gj_member_whole(sources[i], "group_size", -1, &group_size));
        GJ_TRY(gj_member_flag(sources[i], "sym", &symmetric));
        GJ_TRY(gj_member_flag(sources[i], "desc_act", &act_order));
        GJ_TRY(gj_member_flag(sources[i], "static_groups", &static_groups));
    }
    // Static groups are of adjacent steps, in whatever order those were quantised.
    gj_scheme scheme = {.group_size = gj_max(group_size, 0),
                        .zero_points = !symmetric,
                        .act_order = act_order && !static_groups && group_size > 0};
    GJ_TRY(gj_integer_weights(bits, &scheme));
    return gj_quantisation_add_scheme(q, &scheme, index);
}

// GPTQModel's `dynamic` has regular expressions. Those after "-:" skip modules, wherever they stand; of the others the
// first that matches overrides settings.
static gemm_jit_status read_gptq(const json_t *settings, gj_quantisation *q) {
    GJ_TRY(add_gptq_scheme(settings, NULL, q, &q->usual));
    GJ_TRY(gj_selector_add_list(&q->only, GJ_NAME_PARTS, settings, "modules_in_block_to_quantize", 0));
    json_t *dynamic = NULL, *overrides;
    const char *pattern;
    GJ_TRY(gj_member_object(settings, "dynamic", &dynamic));
    json_object_foreach(dynamic, pattern, overrides) {
        if (gj_starts_with(pattern, "-:")) {
            GJ_TRY(gj_selector_add(&q->skipped, GJ_REGEXES, pattern + 2, 0));
            continue;
        }
        if (!json_is_object(overrides))
            return GJ_INVALID("dynamic: the settings for '%.80s' must be an object", pattern);
        int index;
        GJ_TRY(add_gptq_scheme(settings, overrides, q, &index));
        GJ_TRY(gj_selector_add(&q->chosen, GJ_REGEXES, pattern + (gj_starts_with(pattern, "+:") ? 2 : 0), index));
    }
    return read_head_flag(settings, q);
}

static gemm_jit_status read_awq(const json_t *settings, gj_quantisation *q) {
    int64_t bits = 4, group_size = 128;
    gj_scheme scheme = {.zero_points = true};
    GJ_TRY(gj_member_whole(settings, gj_member(settings, "w_bit") ? "w_bit" : "bits", 1, &bits));
    GJ_TRY(gj_member_whole(settings, gj_member(settings, "q_group_size") ? "q_group_size" : "group_size", -1,
                           &group_size));
    GJ_TRY(gj_member_flag(settings, "zero_point", &scheme.zero_points));
    GJ_TRY(gj_integer_weights(bits, &scheme));
    scheme.group_size = gj_max(group_size, 0);
    GJ_TRY(gj_quantisation_add_scheme(q, &scheme, &q->usual));
    return read_head_flag(settings, q);
}

// Only the experts are quantised.
static gemm_jit_status read_mxfp4(const json_t *settings, gj_quantisation *q) {
    (void)settings;
    gj_scheme scheme = gj_scheme_of_floats("mxfp4");
    GJ_TRY(gj_selector_add(&q->only, GJ_NAME_PARTS, "experts", 0));
    return gj_quantisation_add_scheme(q, &scheme, &q->usual);
}

static gemm_jit_status read_bitsandbytes(const json_t *settings, gj_quantisation *q) {
    if (!gj_member_says(settings, "bnb_4bit_quant_type", "nf4") || json_is_true(gj_member(settings, "load_in_8bit")))
        return GJ_INVALID("of bitsandbytes' types only nf4 is understood");
    gj_scheme scheme = gj_scheme_of_floats("nf4");
    GJ_TRY(gj_selector_add_list(&q->skipped, GJ_NAME_PARTS, settings, "llm_int8_skip_modules", 0));
    return gj_quantisation_add_scheme(q, &scheme, &q->usual);
}

static gemm_jit_status add_quark_scheme(const json_t *part, gj_quantisation *q, int *index) {
    const json_t *weight = gj_member(part, "weight"), *inputs = gj_member(part, "input_tensors");
    gj_scheme scheme = {.weights = GEMM_JIT_E4M3};
    if (gj_member_says(weight, "dtype", "fp8_e4m3") && inputs) {
        scheme.a_scaling = gj_member_says(inputs, "qscheme", "per_tensor") ? GEMM_JIT_PER_TENSOR : GEMM_JIT_PER_CHANNEL;
        scheme.b_scaling = gj_member_says(weight, "qscheme", "per_tensor") ? GEMM_JIT_PER_TENSOR : GEMM_JIT_PER_CHANNEL;
    } else if ((gj_member_says(weight, "dtype", "int4") || gj_member_says(weight, "dtype", "uint4")) && !inputs) {
        scheme = (gj_scheme){GEMM_JIT_U4, .zero_points = true};
        GJ_TRY(gj_member_whole(weight, "group_size", 1, &scheme.group_size));
    } else if (!gj_member_says(weight, "dtype", "fp8_e4m3")) {
        return GJ_INVALID("of Quark's types only fp8_e4m3, and int4 and uint4 for weights alone, are understood");
    }
    return gj_quantisation_add_scheme(q, &scheme, index);
}

static gemm_jit_status read_quark(const json_t *settings, gj_quantisation *q) {
    json_t *layers = NULL, *layer;
    const char *pattern;
    GJ_TRY(add_quark_scheme(gj_member(settings, "global_quant_config"), q, &q->usual));
    GJ_TRY(gj_member_object(settings, "layer_quant_config", &layers));
    json_object_foreach(layers, pattern, layer) {
        int index;
        GJ_TRY(add_quark_scheme(layer, q, &index));
        GJ_TRY(gj_selector_add(&q->chosen, GJ_NAME_PARTS, pattern, index));
    }
    q->head = GJ_HEAD_UNLESS_TIED;
    return gj_selector_add_list(&q->skipped, GJ_NAME_PARTS, settings, "exclude", 0);
}

static const struct {
    const char *name;
    gemm_jit_status (*read)(const json_t *settings, gj_quantisation *q);
    gj_name_syntax syntax; // of the modules that it skips
} methods[] = {{"fp8", read_fp8, GJ_NAME_PARTS},
               {"fbgemm_fp8", read_fbgemm, GJ_NAME_PARTS},
               {"gptq", read_gptq, GJ_NAME_PARTS},
               {"awq", read_awq, GJ_SUBSTRINGS},
               {"compressed-tensors", gj_read_compressed_tensors, GJ_WHOLE_NAMES},
               {"modelopt", gj_read_modelopt, GJ_NAME_PARTS},
               {"mxfp4", read_mxfp4, GJ_NAME_PARTS},
               {"bitsandbytes", read_bitsandbytes, GJ_NAME_PARTS},
               {"quark", read_quark, GJ_NAME_PARTS}};

// Checkpoints borrow one another's names for this list.
static gemm_jit_status read_skipped(const json_t *settings, gj_name_syntax syntax, gj_quantisation *q) {
    static const char *const lists[] = {"ignore", "ignored_layers", "modules_to_not_convert", "exclude_modules"};
    for (size_t i = 0; i < GJ_COUNT(lists); i++)
        GJ_TRY(gj_selector_add_list(&q->skipped, syntax, settings, lists[i], 0));
    return GEMM_JIT_OK;
}

gemm_jit_status gj_read_quantisation(const json_t *settings, const char *method, gj_quantisation *q) {
    GJ_TRY(gj_member_text(settings, "quant_method", &method));
    // ModelOpt's own file keeps the settings a level down.
    if (json_is_object(gj_member(settings, "quantization")))
        settings = gj_member(settings, "quantization");
    if (!*method && gj_member(settings, "quant_algo"))
        method = "modelopt";
    if (!*method && gj_member(settings, "load_in_4bit"))
        method = "bitsandbytes";
    char known[128] = "";
    for (size_t i = 0; i < GJ_COUNT(methods); i++) {
        if (strcasecmp(method, methods[i].name) == 0) {
            GJ_TRY(read_skipped(settings, methods[i].syntax, q));
            return methods[i].read(settings, q);
        }
        gj_append(known, sizeof known, " %s", methods[i].name);
    }
    return GJ_INVALID("the method '%.64s' is not understood; these are:%s", method, known);
}
