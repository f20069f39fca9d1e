// Device groups, and products of every kind that they can cut up.
#pragma once

#include "tests/support/reference.h"

// Its chunks have 128 rows.
gemm_jit_device_group *group_open(gemm_jit_options options, const int32_t *devices, int count);

gemm_jit_member_info group_member(gemm_jit_device_group *group, int member);

// The kinds have every operand that has rows, in each of its layouts.
int group_kind_count(void);
test_spec group_kind(int kind);
