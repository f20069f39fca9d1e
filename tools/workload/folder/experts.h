// The routed products of a module of experts. python/gemm_jit/torch/_experts calls them.
#pragma once

#include "tools/workload/folder/survey.h"

// `stem` is the module's name. GEMM_JIT_UNSUPPORTED if its tensors are not those of experts that `patch` takes.
gemm_jit_status gj_survey_experts(gj_survey *survey, const char *stem);
