// The templates' work on a problem, with no device.
#pragma once

#include "codegen/generator.h"
#include "tests/support/test.h"

// A problem from the command line's form, such as "16x64x128 --a f16".
gemm_jit_status problem_parse(const char *text, gj_problem *problem);

// These use the templates in GEMM_JIT_TEMPLATES, if it is set, and the target's typical device.
gemm_jit_status generate_ranking(const char *target, const gj_problem *problem, bool refinements, gj_ranking *ranking);
gemm_jit_status generate_neighbours(const char *target, const gj_problem *problem, const char *variant,
                                    gj_ranking *ranking);
gemm_jit_status generate_throttling(const char *target, const gj_problem *problem, const char *variant, double *factor);
gemm_jit_status generate_source(const char *target, const gj_problem *problem, const char *variant,
                                gj_rendered *rendered);

// Whether the variant is legal for the problem, which is in the command line's form.
bool generate_accepts(const char *target, const char *problem_text, const char *variant);

// Skips the test if NVRTC is missing, unless GEMM_JIT_TEST_STRICT is set: then it fails.
void require_nvrtc(void);
