// A variant for a context that may load no more binaries.
#pragma once

#include "runtime/context.h"

// One that suits the problem and needs only a binary that is loaded: that of the held problem nearest in size.
gemm_jit_status gj_find_substitute(gemm_jit_context *context, const gj_problem *problem, gj_variant *variant);
