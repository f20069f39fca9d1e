// Whether a sweep would find a problem a kernel that the context may not look for by itself.
#pragma once

#include "runtime/context.h"

bool gj_sweep_would_help(gemm_jit_context *context, const gj_problem *problem);
