// Products for tensor parallelism, and each rank's view of one.
#pragma once

#include "tests/support/reference.h"

typedef struct sharding_case {
    gemm_jit_collective collective;
    test_spec spec;
    int chunks; // with chunks of 128 rows
} sharding_case;

int sharding_case_count(void);
sharding_case sharding_case_at(int number, int ranks);

// `whole` is the product's arguments, with its operands wherever they are.
gemm_jit_args sharding_args(const sharding_case *chosen, gemm_jit_args whole, int rank, int ranks);
