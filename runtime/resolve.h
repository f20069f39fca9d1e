// What happens on a miss of the dispatch cache: tables, the database, and then whatever the mode allows.
#pragma once

#include "runtime/context.h"

typedef enum gj_occasion {
    GJ_ORDINARY_CALL,
    GJ_CAPTURED_CALL, // nothing may be timed or waited for
    GJ_RETUNE
} gj_occasion;

// Of threads that miss the same problem one does the work, and hits on other problems go on meanwhile.
gemm_jit_status gj_resolve(gemm_jit_context *context, const gj_problem *problem, gj_occasion occasion,
                           const gj_dispatch_entry **entry);

const char *gj_origin_name(gemm_jit_origin origin);
