// What the parts that read a model's folder share.
#pragma once

#include "tools/workload/folder/weights.h"
#include "tools/workload/workload.h"

typedef struct gj_survey {
    const char *folder;
    const gj_workload_options *options;
    json_t *config;
    const json_t *language; // the part of it that is the language model's
    gemm_jit_dtype dtype;   // of the activations
    gj_tensors tensors;
    gj_quantisation quantisation;
    gj_workload layers; // not completed, and each with the m of one token
    json_t *doubts;     // for each kind of tensor whose role is unclear, what was made of it
} gj_survey;

// A member of the language model's configuration, or else of the whole one's. NULL if neither has any of these names.
const json_t *gj_survey_setting(const gj_survey *survey, const char *const *names, size_t count);

// With the types and scales that a layer of that weight calls, given inputs of that type.
gemm_jit_status gj_survey_problem(const gj_survey *survey, const gj_stored_weight *weight, gemm_jit_dtype input,
                                  gj_problem *problem);

// `name` is the last part of the module's.
gemm_jit_status gj_survey_add(gj_survey *survey, const char *name, const gj_problem *problem);

gemm_jit_status gj_survey_doubt(gj_survey *survey, const gj_tensor *tensor, const char *outcome);
