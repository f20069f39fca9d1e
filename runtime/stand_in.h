// Kernels that serve a problem until it has one of its own.
#pragma once

#include "runtime/context.h"

// The loaded one that was made for the problem most like it, or NULL. Only in a capture may it be unverified.
const gj_selection *gj_find_stand_in(gemm_jit_context *context, const gj_problem *problem, bool in_capture);

// The same, but if there is none it compiles the general kernel for the problem's types, with the device entered.
// `stand_in` is NULL if even that would need more workspace than the problem has.
gemm_jit_status gj_provide_stand_in(gemm_jit_context *context, const gj_problem *problem, bool in_capture,
                                    const gj_selection **stand_in);

// The problem that such a general kernel is made for, and the one that a table has for it, under
// gj_exported_stand_in_id().
gj_problem gj_stand_in_problem(const gj_template_set *templates, const char *target, const gj_problem *problem);
gemm_jit_status gj_render_stand_in(const gj_template_set *templates, const char *target, const gj_problem *general,
                                   gj_rendered *rendered);
