// NVIDIA's Model Optimizer: one algorithm for all modules, or one for each.
#include <strings.h>

#include "core/util/text.h"
#include "tools/workload/model/members.h"
#include "tools/workload/model/methods.h"

static const struct {
    const char *name;
    gj_scheme scheme;
} algorithms[] = {
    {"NO_QUANT", {0}},
    {"FP8", {GEMM_JIT_E4M3, .a_scaling = GEMM_JIT_PER_TENSOR, .b_scaling = GEMM_JIT_PER_TENSOR}},
    {"FP8_PER_CHANNEL_PER_TOKEN",
     {GEMM_JIT_E4M3, .a_scaling = GEMM_JIT_PER_CHANNEL, .b_scaling = GEMM_JIT_PER_CHANNEL}},
    {"FP8_BLOCK_SCALES", {GEMM_JIT_E4M3, .a_scaling = GEMM_JIT_PER_1X128, .b_scaling = GEMM_JIT_PER_128X128}},
    {"FP8_PB_WO", {GEMM_JIT_E4M3, .group_size = 128}},
    {"W8A8_SQ_PER_CHANNEL", {GEMM_JIT_I8, .a_scaling = GEMM_JIT_PER_TENSOR, .b_scaling = GEMM_JIT_PER_CHANNEL}},
    {"W8A16", {.weights = GEMM_JIT_I8}},
    {"W4A16_AWQ", {GEMM_JIT_U4, .group_size = 128}},
    {"NVFP4", {GEMM_JIT_U4, .group_size = 16, .format = "nvfp4"}},
    {"W4A16_NVFP4", {GEMM_JIT_U4, .group_size = 16, .format = "nvfp4"}},
};

// A checkpoint that quantises only its key-value cache names no algorithm.
static gemm_jit_status add_scheme(const json_t *settings, gj_quantisation *q, int *index) {
    const char *name = algorithms[0].name;
    if (!json_object_get(settings, "quant_algo"))
        return GJ_INVALID("it has no quant_algo");
    GJ_TRY(gj_member_text(settings, "quant_algo", &name));
    char known[256] = "";
    for (size_t i = 0; i < GJ_COUNT(algorithms); i++) {
        gj_append(known, sizeof known, " %s", algorithms[i].name);
        if (strcasecmp(name, algorithms[i].name) != 0)
            continue;
        gj_scheme scheme = algorithms[i].scheme;
        if (scheme.group_size) {
            GJ_TRY(gj_member_whole(settings, "group_size", 1, &scheme.group_size));
            GJ_TRY(gj_member_flag(settings, "has_zero_point", &scheme.zero_points));
        }
        return gj_quantisation_add_scheme(q, &scheme, index);
    }
    return GJ_INVALID("the quant_algo '%.64s' is not understood; these are: MIXED_PRECISION%s", name, known);
}

gemm_jit_status gj_read_modelopt(const json_t *settings, gj_quantisation *q) {
    bool is_mixed = gj_member_says(settings, "quant_algo", "MIXED_PRECISION");
    // Its early versions never quantised the head, and listed nothing.
    q->head = is_mixed || !gj_selector_is_empty(&q->skipped) ? GJ_HEAD_UNLESS_TIED : GJ_HEAD_UNQUANTISED;
    if (!is_mixed)
        return add_scheme(settings, q, &q->usual);
    json_t *layers = gj_member(settings, "quantized_layers"), *layer;
    if (!json_is_object(layers))
        return GJ_INVALID("MIXED_PRECISION needs the object quantized_layers");
    const char *name;
    json_object_foreach(layers, name, layer) {
        int index;
        GJ_TRY(add_scheme(layer, q, &index));
        GJ_TRY(gj_selector_add(&q->chosen, GJ_NAME_PARTS, name, index));
    }
    return GEMM_JIT_OK;
}
