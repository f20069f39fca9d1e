// The steps of one call or offer. A warm one checks, looks up and launches: no allocation, lock, Lua or SQL.
#pragma once

#include "core/problem/call.h"
#include "runtime/request.h"

typedef struct gj_visit {
    gemm_jit_context *context;
    gj_call *call;
    void *stream;
    bool is_offer; // and so has no data
    gj_request request;
    bool knows_occasion, is_hit;
    gj_resolved resolved;
    gj_memory memory;
    gj_lease lease;
} gj_visit;

// GEMM_JIT_DECLINED in place of a failure that the call would rather be declined for.
gemm_jit_status gj_or_declined(const gemm_jit_args *args, gemm_jit_status status);

// Finds the context. What follows needs its device entered.
gemm_jit_status gj_visit_begin(gemm_jit_context *given, gj_visit *visit);

// Finds a kernel, or declines.
gemm_jit_status gj_visit_choose(gj_visit *visit);

// From `workspace` if there is one, which must be aligned and large enough, or else from the call's allocator or the
// library's own.
gemm_jit_status gj_visit_find_memory(gj_visit *visit, gj_needs needs, void *workspace);

// Ends no lease.
gemm_jit_status gj_visit_launch(gj_visit *visit);

// Counts it, and lends its stream to the background.
void gj_visit_end(gj_visit *visit, gemm_jit_status status);
