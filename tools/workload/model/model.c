#include "tools/workload/model/model.h"

#include "core/problem/dtype.h"
#include "core/problem/problem_text.h"
#include "core/util/integers.h"
#include "tools/workload/json.h"
#include "tools/workload/model/checkpoint.h"
#include "tools/workload/model/members.h"
#include "tools/workload/model/products.h"
#include "tools/workload/tokens.h"
#include "tools/workload/types.h"

typedef struct model {
    const gj_workload_options *options;
    gj_layers layers;
    gemm_jit_dtype dtype; // of its activations
    gj_quantisation quantisation;
} model;

// A larger model's type holds for its language model too.
static gemm_jit_status read_dtype(const json_t *config, model *m) {
    const json_t *places[] = {m->layers.config, config};
    const char *name = "bf16";
    for (size_t i = 0; i < GJ_COUNT(places); i++)
        GJ_TRY(gj_member_text(places[i], gj_member(places[i], "dtype") ? "dtype" : "torch_dtype", &name));
    return gj_foreign_dtype(name, &m->dtype) ? GJ_INVALID("its dtype: %s", gemm_jit_last_error()) : GEMM_JIT_OK;
}

// Types on the command line replace the file's.
static gemm_jit_status read_types(const json_t *config, const char *path, model *m) {
    const gj_format *given = m->options->defaults.format;
    m->dtype = given[GJ_A].dtype;
    if (gj_dtype_size(m->dtype) <= 1)
        GJ_TRY(read_dtype(config, m));
    bool is_replaced = given[GJ_B].dtype || gj_dtype_size(given[GJ_A].dtype) == 1;
    return is_replaced ? GEMM_JIT_OK : gj_checkpoint_quantisation(config, m->layers.config, path, &m->quantisation);
}

// Scales on the command line replace those of the layers that the checkpoint quantises, and the others have none.
static gemm_jit_status quantise(const model *m, const gj_layer *layer, gj_scheme scheme, gj_problem *problem) {
    if (m->quantisation.last_scheme == GJ_UNQUANTISED)
        return GEMM_JIT_OK;
    gj_problem asked = *problem;
    GJ_TRY(gj_problem_complete(&asked));
    problem->shorthand = problem->scaling[GJ_A] = problem->scaling[GJ_B] = 0;
    if (!scheme.weights)
        return GEMM_JIT_OK;
    if (asked.scaling[GJ_A] || asked.scaling[GJ_B])
        gj_scheme_set_scales(&scheme, asked.scaling[GJ_A], asked.scaling[GJ_B]);
    return gj_scheme_apply(&scheme, layer->splits_k ? m->options->shards : 1, problem);
}

// All of a product's problem but m, and not completed.
static gemm_jit_status describe(const model *m, const gj_layer *layer, const gj_product *product, gj_problem *problem) {
    const gj_problem *defaults = &m->options->defaults;
    *problem = layer->is_router || layer->place == GJ_AFTER_THE_BLOCKS ? gj_problem_blank() : *defaults;
    problem->workspace_limit = defaults->workspace_limit;
    problem->n = product->n;
    problem->k = layer->k;
    problem->groups = layer->experts;
    problem->rank = layer->experts ? 0 : problem->rank;
    gj_format *format = problem->format;
    format[GJ_A].dtype = format[GJ_A].dtype ? format[GJ_A].dtype : (uint8_t)m->dtype;
    format[GJ_D].dtype = format[GJ_D].dtype ? format[GJ_D].dtype : (uint8_t)m->dtype;
    format[GJ_B].constant = m->options->names_constant ? defaults->format[GJ_B].constant : 1;
    if (layer->has_bias)
        format[GJ_BIAS].dtype = (uint8_t)m->dtype;
    return quantise(m, layer, *product->scheme, problem);
}

static gemm_jit_status add_product(gj_workload *workload, const model *m, const gj_layer *layer,
                                   const gj_product *product) {
    gj_workload_entry entry = {.count = product->count};
    GJ_TRY(describe(m, layer, product, &entry.problem));
    snprintf(entry.class_name, sizeof entry.class_name, "%s", m->layers.model_type);
    snprintf(entry.name, sizeof entry.name, "%s", product->name);
    return gj_add_for_tokens(workload, m->options->tokens, &entry, gj_max(layer->experts_per_token, 1));
}

static gemm_jit_status add_layers(gj_workload *workload, const json_t *config, const char *path, model *m) {
    GJ_TRY(gj_layers_of(config, m->options->shards, &m->layers));
    GJ_TRY(read_types(config, path, m));
    bool is_nested = m->layers.config != config;
    for (const gj_layer *layer = m->layers.items; layer < m->layers.items + m->layers.count; layer++) {
        gj_products products;
        GJ_TRY(gj_products_of(&m->layers, layer, &m->quantisation, is_nested, m->options->shards, &products));
        for (size_t i = 0; i < products.count; i++)
            GJ_TRY(add_product(workload, m, layer, &products.items[i]));
    }
    if (is_nested)
        GJ_WARN(&m->options->log, "%s: only its language model was read", path);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_model_read(gj_workload *workload, gj_input *input, const gj_workload_options *options) {
    json_t *config;
    GJ_TRY(gj_json_read(input, &config));
    model m = {.options = options};
    gemm_jit_status status = gj_input_blame(input, add_layers(workload, config, input->name, &m));
    gj_quantisation_free(&m.quantisation);
    json_decref(config);
    return status;
}
