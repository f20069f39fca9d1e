// A mixture of experts, as its two routed products.
#pragma once

#include "core/problem/arguments.h"

typedef struct gj_moe {
    gemm_jit_moe_args given;
    gemm_jit_args up, down; // the matrix between them has no data yet, and they have no workspace
    int64_t between_bytes;  // of that matrix, a multiple of GJ_WORKSPACE_ALIGNMENT
} gj_moe;

gemm_jit_status gj_moe_read(const gemm_jit_moe_args *theirs, gj_moe *moe);
