#include "workload/model/model.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/dtype.h"
#include "core/integers.h"
#include "core/problem_text.h"
#include "core/text.h"
#include "workload/model/layers.h"
#include "workload/model/quantisation.h"
#include "workload/types.h"

typedef struct model {
    const gj_workload_options *options;
    gj_layers layers;
    gemm_jit_dtype dtype; // of its activations
    gj_quantisation quantisation;
} model;

// Reads `LOW`, `LOW-HIGH` or `LOW..HIGH`. `rest` becomes NULL after the last.
static bool next_tokens(const char **rest, gj_range *tokens) {
    char *end;
    tokens->low = tokens->high = strtoll(*rest, &end, 10);
    if (*end == '-' || gj_starts_with(end, ".."))
        tokens->high = strtoll(end + (*end == '-' ? 1 : 2), &end, 10);
    *rest = *end == ',' ? end + 1 : NULL;
    return (*rest || !*end) && tokens->low >= 1 && tokens->low <= tokens->high && tokens->high <= GJ_MAX_SIZE;
}

gemm_jit_status gj_model_check_tokens(const char *tokens) {
    gj_range range;
    for (const char *rest = tokens; rest;)
        if (!next_tokens(&rest, &range))
            return GJ_INVALID("--tokens is '%s': it must be numbers or ranges, such as 1-256,512,1024", tokens);
    return GEMM_JIT_OK;
}

// Types on the command line replace the file's.
static gemm_jit_status read_types(const json_t *config, model *m) {
    const gj_format *given = m->options->defaults.format;
    const json_t *named =
        json_object_get(config, json_is_string(json_object_get(config, "dtype")) ? "dtype" : "torch_dtype");
    m->dtype = GEMM_JIT_BF16;
    if (gj_dtype_size(given[GJ_A].dtype) > 1)
        m->dtype = given[GJ_A].dtype;
    else if (json_is_string(named))
        GJ_TRY(gj_foreign_dtype(json_string_value(named), &m->dtype));
    bool is_replaced = given[GJ_B].dtype || gj_dtype_size(given[GJ_A].dtype) == 1;
    return gj_quantisation_read(is_replaced ? NULL : json_object_get(config, "quantization_config"), &m->quantisation);
}

// All of a layer's problem but m, and not completed.
static gemm_jit_status describe(const model *m, const gj_layer *layer, gj_problem *problem) {
    const gj_problem *defaults = &m->options->defaults;
    *problem = layer->stays_wide ? gj_problem_blank() : *defaults;
    problem->workspace_limit = defaults->workspace_limit;
    problem->n = layer->n;
    problem->k = layer->k;
    problem->groups = layer->experts;
    problem->rank = layer->experts ? 0 : problem->rank;
    gj_format *format = problem->format;
    format[GJ_A].dtype = format[GJ_A].dtype ? format[GJ_A].dtype : (uint8_t)m->dtype;
    format[GJ_D].dtype = format[GJ_D].dtype ? format[GJ_D].dtype : (uint8_t)m->dtype;
    format[GJ_B].constant = m->options->names_constant ? defaults->format[GJ_B].constant : 1;
    if (layer->has_bias)
        format[GJ_BIAS].dtype = (uint8_t)m->dtype;
    int64_t k_shards = layer->splits_k ? m->options->shards : 1;
    return layer->stays_wide ? GEMM_JIT_OK : gj_quantisation_apply(&m->quantisation, k_shards, problem);
}

// A range of tokens gives the last m of each range that has a winner of its own.
static gemm_jit_status add_layer(gj_workload *workload, const model *m, const gj_layer *layer, gj_range tokens) {
    gj_problem problem;
    GJ_TRY(describe(m, layer, &problem));
    gj_demand demand = {.count = layer->count};
    snprintf(demand.class_name, sizeof demand.class_name, "%s", m->layers.model_type);
    snprintf(demand.name, sizeof demand.name, "%s", layer->name);
    int64_t rows_per_token = gj_max(layer->experts_per_token, 1), last = tokens.high * rows_per_token;
    if (last > GJ_MAX_SIZE)
        return GJ_INVALID("%" PRId64 " tokens give %s more rows than a product can have", tokens.high, layer->name);
    for (int64_t low = tokens.low * rows_per_token; low <= last; low = gj_round_up(problem.m + 1, rows_per_token)) {
        problem.m = gj_min(gj_range_of(low).high, last) / rows_per_token * rows_per_token;
        demand.problem = problem;
        GJ_TRY(gj_problem_complete(&demand.problem));
        GJ_TRY(gj_workload_add(workload, &demand));
    }
    return GEMM_JIT_OK;
}

gemm_jit_status gj_model_read(gj_workload *workload, const json_t *config, const gj_workload_options *options) {
    model m = {.options = options};
    GJ_TRY(gj_layers_of(config, options->shards, &m.layers));
    GJ_TRY(read_types(config, &m));
    for (size_t i = 0; i < m.layers.count; i++) {
        gj_range tokens;
        for (const char *rest = options->tokens; rest && next_tokens(&rest, &tokens);)
            GJ_TRY(add_layer(workload, &m, &m.layers.items[i], tokens));
    }
    return GEMM_JIT_OK;
}
