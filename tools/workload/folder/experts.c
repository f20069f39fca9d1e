#include "tools/workload/folder/experts.h"

#include <stdio.h>

#include "core/problem/dtype.h"
#include "core/problem/problem_text.h"
#include "core/util/text.h"
#include "tools/workload/model/members.h"

typedef enum gate_kind {
    USUAL_GATE,
    CLAMPED_GATE,
    OWN_GATE, // which runs between the products
    NOT_TAKEN
} gate_kind;

// How the experts of a type of model differ from the usual ones, which no tensor shows.
typedef struct family {
    const char *model_type; // or how that starts
    gate_kind gate;
    bool is_transposed, has_norm;
} family;

static const family families[] = {
    {"aria", .is_transposed = true},
    {"bailing_hybrid", .gate = OWN_GATE},
    {"beam", .gate = OWN_GATE},
    {"deepseek_v4", .gate = OWN_GATE},
    {"ergo", OWN_GATE, .is_transposed = true, .has_norm = true},
    {"glm5_next", .gate = OWN_GATE},
    {"gpt_oss", CLAMPED_GATE, .is_transposed = true},
    {"hy_v4", .gate = OWN_GATE},
    {"inkling2", .gate = OWN_GATE},
    {"lfm2_moe", .gate = OWN_GATE},
    {"llama4", .gate = NOT_TAKEN},
    {"minimax_m3", .gate = OWN_GATE},
    {"muse_spark", .has_norm = true},
    {"openai_privacy_filter", OWN_GATE, .is_transposed = true},
    {"step3p", .gate = OWN_GATE},
};

static const char *const GATE_UP[] = {"gate_up_proj", "input_linear", "fc1", NULL};
static const char *const GATE[] = {"gate_proj", "w1", NULL};
static const char *const UP[] = {"up_proj", "w3", NULL};
static const char *const DOWN[] = {"down_proj", "w2", "output_linear", "fc2", NULL};

typedef struct experts {
    gj_survey *survey;
    const char *stem;
    family family;
    int64_t count, top_k;
    const char *activation; // NULL unless an epilogue has it
} experts;

static family family_of(const gj_survey *survey) {
    const char *type = json_string_value(gj_survey_setting(survey, (const char *[]){"model_type"}, 1));
    for (size_t i = 0; type && i < GJ_COUNT(families); i++)
        if (gj_starts_with(type, families[i].model_type))
            return families[i];
    return (family){0};
}

static const char *activation_of(const gj_survey *survey) {
    static const char *const members[] = {"hidden_act", "hidden_activation", "mlp_hidden_act"};
    static const char *const ours[][2] = {{"silu", "silu"},          {"swish", "silu"},
                                          {"gelu", "gelu"},          {"relu", "relu"},
                                          {"gelu_new", "gelu_tanh"}, {"gelu_pytorch_tanh", "gelu_tanh"}};
    const char *theirs = json_string_value(gj_survey_setting(survey, members, GJ_COUNT(members)));
    for (size_t i = 0; i < GJ_COUNT(ours); i++)
        if (strcmp(theirs ? theirs : "silu", ours[i][0]) == 0)
            return ours[i][1];
    return NULL;
}

static double real_setting(const gj_survey *survey, const char *name, double otherwise) {
    const json_t *value = gj_survey_setting(survey, &name, 1);
    return json_is_number(value) ? json_number_value(value) : otherwise;
}

static gj_stored_module module_below(const experts *e, int64_t expert, const char *name) {
    char stem[640];
    if (expert < 0)
        snprintf(stem, sizeof stem, "%s.%s", e->stem, name);
    else
        snprintf(stem, sizeof stem, "%s.%d.%s", e->stem, (int)expert, name);
    return gj_module_named(&e->survey->tensors, stem);
}

// The first of a projection's names that the module, or that expert of it, has. With none it is the first.
static const char *spelling(const experts *e, int64_t expert, const char *const *names) {
    for (const char *const *each = names; *each; each++)
        if (module_below(e, expert, *each).count)
            return *each;
    return *names;
}

// A projection is stored for each expert apart, or for all as a module of its own or as a parameter of theirs.
static gemm_jit_status find(experts *e, const char *const *names, gj_stored_weight *weight) {
    const char *own = spelling(e, 0, names), *name = spelling(e, -1, names);
    gj_stored_module module = module_below(e, 0, own);
    if (module.count) {
        for (e->count = 1; module_below(e, e->count, own).count;)
            e->count++;
        GJ_TRY(gj_stored_weight_of(module, &e->survey->quantisation, weight));
        weight->has_bias = false;
        return GEMM_JIT_OK;
    }
    gj_stored_module parameters = gj_module_named(&e->survey->tensors, e->stem);
    parameters.alias = name;
    module = module_below(e, -1, name);
    if (!module.count)
        module = parameters;
    module.planes = 1;
    GJ_TRY(gj_stored_weight_of(module, &e->survey->quantisation, weight));
    const gj_tensor *values = gj_tensor_of(module, gj_tensor_of(module, "weight") ? "weight" : "weight_blocks");
    e->count = values ? values->shape[0] : 0;
    weight->has_bias = gj_tensor_of(parameters, "bias") != NULL;
    return GEMM_JIT_OK;
}

// As `joined` in _stacks.py.
static bool join(gj_stored_weight *gate, const gj_stored_weight *up) {
    bool is_scaled = gate->scheme.a_scaling, has_one_scale = gate->scale_rows * gate->scale_columns == 1;
    bool are_rows_whole = has_one_scale || gate->scale_rows == gate->n || gate->n % GJ_SCALE_BLOCK == 0;
    if (!gj_scheme_equal(&gate->scheme, &up->scheme) || (gate->scheme.weights && !(is_scaled && are_rows_whole)))
        return false;
    gate->scale_rows = 2 * (has_one_scale ? gate->n : gate->scale_rows);
    gate->n *= 2;
    return true;
}

static void transpose(gj_stored_weight *weight) {
    int64_t n = weight->n;
    weight->n = weight->k, weight->k = n;
}

static gemm_jit_status describe(const experts *e, gj_stored_weight weight, gemm_jit_route route, gj_problem *problem) {
    gemm_jit_dtype input = e->survey->dtype;
    bool is_quantised = weight.scheme.weights;
    if (is_quantised && (gj_dtype_size(input) > 2 || (weight.packed_for && weight.packed_for != input)))
        input = GEMM_JIT_BF16;
    if (weight.scheme.act_order || (weight.packed_for && weight.packed_for != input)) // it is dequantised
        weight.scheme = (gj_scheme){0};
    if (weight.scheme.a_scaling)
        weight.scheme.a_scaling = GEMM_JIT_DYNAMIC;
    GJ_TRY(gj_survey_problem(e->survey, &weight, input, problem));
    problem->route = (uint8_t)route, problem->has_wide_ids = true;
    problem->groups = e->count, problem->top_k = e->top_k;
    return !is_quantised && e->family.is_transposed ? gj_problem_set(problem, "layout", "nn") : GEMM_JIT_OK;
}

static gemm_jit_status set_clamped_gate(const experts *e, gj_problem *problem) {
    char program[384];
    double limit = real_setting(e->survey, "swiglu_limit", 7), alpha = real_setting(e->survey, "swiglu_alpha", 1.702);
    snprintf(program, sizeof program,
             "bias: %s[n]; x = acc + bias; gate = min(even(x), %.17g); "
             "d = (clamp(odd(x), -%.17g, %.17g) + 1) * gate * sigmoid(%.17g * gate)",
             gj_dtype_name(e->survey->dtype), limit, limit, limit, alpha);
    problem->format[GJ_BIAS].dtype = 0;
    return gj_problem_set(problem, "epilogue", program);
}

// `second` is the ups' weight if they are apart from the gates', or NULL.
static gemm_jit_status add_ups(const experts *e, const gj_stored_weight *first, const gj_stored_weight *second,
                               bool has_gate) {
    gj_problem problem;
    GJ_TRY(describe(e, *first, GEMM_JIT_DISPATCH, &problem));
    if (second) {
        char program[96];
        GJ_TRY(gj_survey_add(e->survey, "experts.gate_proj", &problem));
        GJ_TRY(describe(e, *second, GEMM_JIT_DISPATCH, &problem));
        snprintf(program, sizeof program, "gates: %s[m,n]; d = %s(gates) * acc",
                 gj_dtype_name(problem.format[GJ_A].dtype), e->activation ? e->activation : "");
        GJ_TRY(e->activation ? gj_problem_set(&problem, "epilogue", program) : GEMM_JIT_OK);
    } else if (e->family.gate == CLAMPED_GATE) {
        GJ_TRY(set_clamped_gate(e, &problem));
    } else if (e->activation) {
        problem.gating = has_gate ? GEMM_JIT_GATED_HALVES : GEMM_JIT_UNGATED;
        GJ_TRY(gj_problem_set(&problem, "activation", e->activation));
    }
    return gj_survey_add(e->survey, has_gate && !second ? "experts.gate_up_proj" : "experts.up_proj", &problem);
}

static gemm_jit_status add_down(const experts *e, const gj_stored_weight *down) {
    gj_problem problem;
    GJ_TRY(describe(e, *down, GEMM_JIT_COMBINE, &problem));
    if (e->family.has_norm) // each slot is then a token of its own
        problem.m = e->top_k, problem.top_k = 1;
    else
        problem.format[GJ_ROUTE_WEIGHTS].dtype = GEMM_JIT_F32;
    return gj_survey_add(e->survey, "experts.down_proj", &problem);
}

gemm_jit_status gj_survey_experts(gj_survey *survey, const char *stem) {
    static const char *const names_of_top_k[] = {
        "num_experts_per_tok", "num_experts_per_token", "moe_topk", "moe_top_k", "moe_k", "top_k_experts"};
    experts e = {survey, stem, .family = family_of(survey)};
    e.activation = e.family.gate == USUAL_GATE ? activation_of(survey) : NULL;
    gj_stored_weight first, second, down;
    bool is_fused = !find(&e, GATE_UP, &first);
    bool is_split = !is_fused && !find(&e, GATE, &first);
    if (!is_fused)
        GJ_TRY(find(&e, UP, is_split ? &second : &first));
    GJ_TRY(find(&e, DOWN, &down));
    if (e.family.gate == NOT_TAKEN || e.count < 1 || e.count > GJ_LARGEST_MEMBER)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "`patch` does not take these experts");
    if (!gj_json_whole(gj_survey_setting(survey, names_of_top_k, GJ_COUNT(names_of_top_k)), 1, &e.top_k))
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "config.json does not say how many experts a token has");
    // Some checkpoints have k x n, whatever the model has.
    bool is_ambiguous = !is_fused && !is_split && e.family.is_transposed && !module_below(&e, 0, "up_proj").count;
    if (is_fused && first.n != 2 * down.k && first.k != 2 * down.n)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "they have no gate");
    if (is_ambiguous || (is_fused && first.k == 2 * down.n && first.n == down.k))
        transpose(&first), transpose(&down);
    bool stays_split = is_split && !join(&first, &second);
    GJ_TRY(add_ups(&e, &first, stays_split ? &second : NULL, is_fused || is_split));
    return add_down(&e, &down);
}
