#include "tools/workload/folder/folder.h"

#include <limits.h>

#include "core/problem/dtype.h"
#include "core/problem/problem_text.h"
#include "core/util/text.h"
#include "tools/workload/folder/experts.h"
#include "tools/workload/json.h"
#include "tools/workload/model/checkpoint.h"
#include "tools/workload/model/layers.h"
#include "tools/workload/model/members.h"
#include "tools/workload/tokens.h"
#include "tools/workload/types.h"

enum {
    STEM_SIZE = 520,
    MOST_COMPARISONS = 1 << 25 // docs/workloads.md states it
};

// The last parts of modules' names, between spaces.
static const char TOKEN_TABLES[] = " embed_tokens word_embeddings wte tokens_embed embed_in shared tok_embeddings "
                                   "token_embedding word_embedding embeddings embedding input_embedding w ";
static const char OTHER_TABLES[] = " wpe position_embeddings position_embedding positions_embed embed_positions "
                                   "pos_embed token_type_embeddings relative_attention_bias ";
static const char HEADS[] = " lm_head embed_out head output decoder output_projection proj_out output_layer ";
static const char ROUTERS[] = " gate router ";
static const char CONV1D_LAYERS[] = " c_attn q_attn c_proj c_fc ";

// What only the whole model tells.
typedef struct overview {
    bool has_conv1d, has_experts, has_head, has_head_bias;
    const gj_tensor *token_table;
} overview;

typedef struct name {
    char stem[STEM_SIZE];
    const char *last;
} name;

static void name_module(gj_stored_module module, name *n) {
    snprintf(n->stem, sizeof n->stem, "%.*s", module.items->stem_length, module.items->name);
    n->last = strrchr(n->stem, '.') ? strrchr(n->stem, '.') + 1 : n->stem;
}

static bool is_among(const name *n, const char *names) {
    char spaced[STEM_SIZE + 2];
    snprintf(spaced, sizeof spaced, " %s ", n->last);
    return strstr(names, spaced) != NULL;
}

// The length of the name of the experts that it is, or lies in. 0 if there are none.
static size_t length_of_experts(const name *n) {
    if (strstr(n->stem, "moe.input_linear") || strstr(n->stem, "moe.output_linear")) // as Granite stores them
        return (size_t)(n->last - 1 - n->stem);
    for (const char *at = strstr(n->stem, ".experts"); at; at = strstr(at + 1, ".experts"))
        if (strchr(".", at[strlen(".experts")]))
            return (size_t)(at - n->stem) + strlen(".experts");
    return 0;
}

static overview look_over(const gj_tensors *tensors) {
    overview found = {0};
    name n;
    for (size_t i = 0; i < tensors->count; i += gj_module_at(tensors, i).count) {
        gj_stored_module module = gj_module_at(tensors, i);
        const gj_tensor *weight = gj_tensor_of(module, "weight"), *bias = gj_tensor_of(module, "bias");
        name_module(module, &n);
        found.has_experts |= length_of_experts(&n) > 0;
        bool is_matrix = gj_tensor_is_wide_float(weight) && weight->rank == 2;
        found.has_conv1d |= is_matrix && bias && is_among(&n, CONV1D_LAYERS) && bias->shape[0] != weight->shape[0];
        found.has_head |= is_among(&n, HEADS) && (weight || gj_tensor_of(module, "qweight") || module.count > 2) &&
                          !strstr(n.stem, "layer.") && !strstr(n.stem, "layers.");
        if (is_matrix && !bias && is_among(&n, TOKEN_TABLES) &&
            (!found.token_table || weight->shape[0] > found.token_table->shape[0]))
            found.token_table = weight;
    }
    for (size_t i = 0; found.token_table && i < tensors->count; i += gj_module_at(tensors, i).count) {
        gj_stored_module module = gj_module_at(tensors, i);
        const gj_tensor *bias = gj_tensor_of(module, "bias");
        found.has_head_bias |= bias && bias->shape[0] == found.token_table->shape[0] && module.count == 1;
    }
    return found;
}

// A wider input than a quantised layer's kernels take is converted, as in python/gemm_jit/torch/_kernels.py.
static gemm_jit_status add_linear(gj_survey *s, const char *last, gj_stored_weight weight, bool is_by_channels) {
    gemm_jit_dtype input = weight.packed_for ? weight.packed_for : s->dtype;
    if (weight.scheme.weights && gj_dtype_size(input) > 2)
        input = weight.scheme.a_scaling ? GEMM_JIT_BF16 : GEMM_JIT_F16;
    bool is_rescaled = input == GEMM_JIT_F16 && s->dtype != input;
    weight.has_bias &= !is_rescaled;
    gj_problem problem;
    GJ_TRY(gj_survey_problem(s, &weight, input, &problem));
    problem.format[GJ_D].dtype = (uint8_t)(is_rescaled ? GEMM_JIT_F32 : s->dtype);
    problem.format[GJ_B].constant = weight.scheme.weights && s->options->defaults.format[GJ_B].constant;
    GJ_TRY(is_by_channels ? GEMM_JIT_OK : gj_problem_set(&problem, "layout", "nn"));
    return gj_survey_add(s, last, &problem);
}

// AutoGPTQ stores zeros for a layer that has no bias, and loading drops them.
static gemm_jit_status drop_bias_of_zeros(gj_stored_module module, gj_stored_weight *weight) {
    static const char zeros[256];
    char bytes[sizeof zeros];
    if (!weight->has_bias || !gj_tensor_of(module, "qweight"))
        return GEMM_JIT_OK;
    GJ_TRY(gj_tensor_peek(gj_tensor_of(module, "bias"), bytes, sizeof bytes));
    weight->has_bias = memcmp(bytes, zeros, sizeof zeros) != 0;
    return GEMM_JIT_OK;
}

static gemm_jit_status doubt_matrices(gj_survey *s, gj_stored_module module, const gj_tensor *known, const char *why) {
    for (const gj_tensor *each = module.items; each < module.items + module.count; each++) {
        bool is_flat_weight = each == gj_tensor_of(module, "weight") && !gj_tensor_is_wide_float(each);
        bool is_matrix = (each->rank == 2 || each->rank == 3) && each->shape[0] > 1 && each->shape[1] > 1;
        if (each != known && (is_matrix || is_flat_weight))
            GJ_TRY(gj_survey_doubt(s, each, why));
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status add_module(gj_survey *s, const overview *model, gj_stored_module module, const name *n) {
    static const char LEFT_OUT[] = "was left out: it is no linear layer's weight that gemm-jit loads";
    gj_stored_weight weight;
    gemm_jit_status status = gj_stored_weight_of(module, &s->quantisation, &weight);
    if (status)
        return status == GEMM_JIT_UNSUPPORTED ? doubt_matrices(s, module, NULL, LEFT_OUT) : status;
    const gj_tensor *matrix = weight.scheme.weights ? NULL : gj_tensor_of(module, "weight");
    if (matrix) {
        GJ_TRY(doubt_matrices(s, module, matrix, LEFT_OUT));
        if (!weight.has_bias && (is_among(n, TOKEN_TABLES) || is_among(n, OTHER_TABLES)))
            return GEMM_JIT_OK;
        if (!weight.has_bias && strstr(n->last, "emb") && !is_among(n, HEADS))
            GJ_TRY(gj_survey_doubt(s, matrix, "was taken for a linear layer's, but may be an embedding's"));
        if (model->has_experts && (is_among(n, ROUTERS) || strstr(n->stem, ".router.")))
            GJ_TRY(gj_survey_doubt(s, matrix, "was taken for a linear layer's, but most routers are not patched"));
    }
    bool is_conv1d = matrix && model->has_conv1d && is_among(n, CONV1D_LAYERS);
    if (is_conv1d)
        weight.n = matrix->shape[1], weight.k = matrix->shape[0];
    gj_stored_weight as_stored = weight;
    GJ_TRY(drop_bias_of_zeros(module, &weight));
    if (as_stored.has_bias != weight.has_bias) // the model may have one all the same
        GJ_TRY(add_linear(s, n->last, as_stored, true));
    return add_linear(s, n->last, weight, !is_conv1d);
}

static bool names_a_head(const json_t *config) {
    static const char *const marks[] = {"CausalLM", "MaskedLM", "LMHead", "Generation", "PreTraining"};
    const char *architecture = json_string_value(json_array_get(json_object_get(config, "architectures"), 0));
    for (size_t i = 0; architecture && i < GJ_COUNT(marks); i++)
        if (strstr(architecture, marks[i]))
            return true;
    return !architecture;
}

static gemm_jit_status add_modules(gj_survey *s) {
    const overview model = look_over(&s->tensors);
    char experts[STEM_SIZE] = "";
    bool are_taken = false;
    name n;
    for (size_t i = 0; i < s->tensors.count; i += gj_module_at(&s->tensors, i).count) {
        gj_stored_module module = gj_module_at(&s->tensors, i);
        name_module(module, &n);
        size_t length = length_of_experts(&n);
        if (length && (length != strlen(experts) || strncmp(n.stem, experts, length) != 0)) {
            snprintf(experts, sizeof experts, "%.*s", (int)length, n.stem);
            gemm_jit_status status = gj_survey_experts(s, experts);
            are_taken = !status;
            GJ_TRY(status == GEMM_JIT_UNSUPPORTED ? gj_survey_doubt(s, module.items, "is of experts that are not known")
                                                  : status);
        }
        GJ_TRY(length && are_taken ? GEMM_JIT_OK : add_module(s, &model, module, &n));
    }
    if (model.has_head || !model.token_table || !names_a_head(s->config))
        return GEMM_JIT_OK;
    const int64_t *shape = model.token_table->shape;
    return add_linear(s, "lm_head", (gj_stored_weight){shape[0], shape[1], .has_bias = model.has_head_bias}, true);
}

// As transformers does: the configuration's, or else that of the first tensor that could have it.
static gemm_jit_status read_dtype(gj_survey *s) {
    static const char *const members[] = {"dtype", "torch_dtype"};
    const char *stated =
        json_string_value(gj_member(s->config, gj_member(s->config, "dtype") ? "dtype" : "torch_dtype"));
    stated = stated ? stated : json_string_value(gj_survey_setting(s, members, GJ_COUNT(members)));
    for (size_t i = 0; !stated && i < s->tensors.count; i++)
        stated = gj_tensor_is_wide_float(&s->tensors.items[i]) ? s->tensors.items[i].dtype : NULL;
    s->dtype = s->options->defaults.format[GJ_A].dtype;
    if (!s->dtype && gj_foreign_dtype(stated ? stated : "bf16", &s->dtype))
        return GJ_INVALID("%s: the model's dtype: %s", s->folder, gemm_jit_last_error());
    s->dtype = gj_dtype_size(s->dtype) == 1 ? GEMM_JIT_BF16 : s->dtype;
    return GEMM_JIT_OK;
}

static gemm_jit_status check_options(const char *folder, const gj_workload_options *options) {
    gj_problem rest = options->defaults, blank = gj_problem_blank();
    if (gj_dtype_size(rest.format[GJ_A].dtype) > 1)
        rest.format[GJ_A].dtype = 0;
    rest.format[GJ_B].constant = rest.math = rest.batch_invariant = 0;
    if (options->shards == 1 && memcmp(&rest, &blank, sizeof rest) == 0)
        return GEMM_JIT_OK;
    return GJ_INVALID("%s is a model's folder, which takes only --tokens, --a, --math, --constant b and "
                      "--batch-invariant. Give --fused too, or use gemm_jit.torch.problems",
                      folder);
}

static gemm_jit_status survey_folder(gj_survey *s) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/config.json", s->folder);
    GJ_TRY(gj_json_read_file(path, &s->config));
    s->language = gj_nested_language_config(s->config);
    if (!s->language)
        s->language = s->config;
    if (!gj_member_says(gj_member(s->config, "quantization_config"), "quant_method", "gemm_jit"))
        GJ_TRY(gj_checkpoint_quantisation(s->config, s->language, path, &s->quantisation));
    GJ_TRY(gj_tensors_read(s->folder, &s->tensors));
    if ((int64_t)(s->tensors.count * s->quantisation.chosen.pattern_count) > MOST_COMPARISONS)
        return GJ_INVALID("%s has more tensors to compare with patterns than the limit allows", s->folder);
    GJ_TRY(read_dtype(s));
    gemm_jit_status status = add_modules(s);
    return status ? GJ_FAIL(status, "%s: %s", s->folder, gemm_jit_last_error()) : status;
}

static gemm_jit_status deliver(const gj_survey *s, gj_workload *workload) {
    const char *tensor;
    json_t *outcome;
    for (size_t i = 0; i < s->layers.count; i++)
        if (gj_add_for_tokens(workload, s->options->tokens, s->layers.entries[i], s->layers.entries[i]->problem.m))
            return GJ_INVALID("%s, in %s: %s", s->folder, s->layers.entries[i]->name, gemm_jit_last_error());
    json_object_foreach(s->doubts, tensor, outcome) {
        GJ_WARN(&s->options->log, "%s: %s %s", s->folder, tensor, json_string_value(outcome));
    }
    if (!s->layers.count)
        GJ_WARN(&s->options->log, "%s has no linear layers", s->folder);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_folder_read(gj_workload *workload, const char *folder, const gj_workload_options *options) {
    GJ_TRY(check_options(folder, options));
    gj_survey s = {folder, options, .doubts = json_object()};
    gemm_jit_status status = s.doubts ? survey_folder(&s) : GJ_FAIL_MEMORY();
    if (!status)
        status = deliver(&s, workload);
    json_decref(s.doubts);
    json_decref(s.config);
    gj_workload_free(&s.layers);
    gj_quantisation_free(&s.quantisation);
    gj_tensors_free(&s.tensors);
    return status;
}
