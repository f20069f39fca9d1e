#include "tools/workload/folder/survey.h"

#include "core/problem/problem_text.h"
#include "core/util/text.h"
#include "tools/workload/model/members.h"

enum {
    MOST_DOUBTS = 100 // docs/workloads.md states it
};

const json_t *gj_survey_setting(const gj_survey *survey, const char *const *names, size_t count) {
    const json_t *places[] = {survey->language, survey->config};
    for (size_t place = 0; place < GJ_COUNT(places); place++)
        for (size_t i = 0; i < count; i++)
            if (gj_member(places[place], names[i]))
                return gj_member(places[place], names[i]);
    return NULL;
}

gemm_jit_status gj_survey_problem(const gj_survey *survey, const gj_stored_weight *weight, gemm_jit_dtype input,
                                  gj_problem *problem) {
    const gj_problem *given = &survey->options->defaults;
    const gj_scheme *scheme = &weight->scheme;
    *problem = gj_problem_blank();
    problem->m = 1, problem->n = weight->n, problem->k = weight->k;
    problem->format[GJ_A].dtype = problem->format[GJ_D].dtype = (uint8_t)input;
    problem->format[GJ_BIAS].dtype = weight->has_bias ? (uint8_t)survey->dtype : 0;
    problem->math = input == GEMM_JIT_F32 ? given->math : 0;
    problem->batch_invariant = given->batch_invariant;
    if (!scheme->weights)
        return GEMM_JIT_OK;
    if (!scheme->a_scaling)
        return gj_scheme_apply(scheme, 1, problem);
    problem->format[GJ_B].dtype = (uint8_t)scheme->weights;
    problem->scaling[GJ_A] = (uint8_t)scheme->a_scaling;
    problem->scaling[GJ_B] = (uint8_t)gj_scaling_of_stored(weight);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_survey_add(gj_survey *survey, const char *name, const gj_problem *problem) {
    gj_workload_entry entry = {*problem, .count = 1};
    const char *type = json_string_value(json_object_get(survey->config, "model_type"));
    gj_copy_printable(entry.class_name, sizeof entry.class_name, type ? type : "");
    gj_copy_printable(entry.name, sizeof entry.name, name);
    return gj_workload_add(&survey->layers, &entry);
}

// Those of numbered layers are listed once.
gemm_jit_status gj_survey_doubt(gj_survey *survey, const gj_tensor *tensor, const char *outcome) {
    char printable[256], kind[sizeof printable];
    size_t length = 0;
    gj_copy_printable(printable, sizeof printable, tensor->name);
    for (const char *at = printable; *at; at++) {
        size_t digits = at > printable && at[-1] == '.' ? strspn(at, "0123456789") : 0;
        bool is_number = digits && at[digits] == '.';
        kind[length++] = (char)(is_number ? '*' : *at);
        at += is_number ? digits - 1 : 0;
    }
    kind[length] = '\0';
    bool is_listed = json_object_get(survey->doubts, kind) || json_object_size(survey->doubts) < MOST_DOUBTS;
    json_t *text = json_string(is_listed ? outcome : "are in doubt too");
    return json_object_set_new(survey->doubts, is_listed ? kind : "further tensors", text) ? GJ_FAIL_MEMORY()
                                                                                           : GEMM_JIT_OK;
}
