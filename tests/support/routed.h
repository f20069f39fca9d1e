// Routed products, held against the grouped product that they stand for, whose rows are sorted here.
#pragma once

#include "tests/support/reference.h"

typedef enum routing_kind {
    ROUTED_AT_RANDOM, // so an id may come twice in a row
    ROUTED_TO_ONE,
    ROUTED_PARTLY, // some ids are no expert's
    ROUTED_NOWHERE,
    ROUTING_KINDS
} routing_kind;

typedef struct routed_spec {
    test_spec product; // with groups, and an m that counts tokens
    int top_k;
    routing_kind kind;
    bool has_wide_ids;
    gemm_jit_dtype weights_dtype;
} routed_spec;

// Multiplies operands in host memory.
typedef gemm_jit_status (*test_multiply)(void *user, const gemm_jit_args *args);

// Each succeeds if the result is right, and nothing else was written.
gemm_jit_status check_dispatch(routed_spec spec, test_multiply multiply, void *user);
gemm_jit_status check_combine(routed_spec spec, test_multiply multiply, void *user);

// The batch shares out k, with empty stretches and ends that are out of order or out of range.
gemm_jit_status check_k_groups(test_spec spec, test_multiply multiply, void *user);
