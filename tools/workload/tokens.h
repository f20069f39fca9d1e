// The numbers of tokens that a model's layers are wanted for.
#pragma once

#include "tools/workload/workload.h"

gemm_jit_status gj_check_tokens(const char *tokens);

// Adds a layer's problem, which is not completed, for each of them. A range stands for the last m of each range of m
// that has a winner of its own.
gemm_jit_status gj_add_for_tokens(gj_workload *workload, const char *tokens, const gj_workload_entry *layer,
                                  int64_t rows_per_token);
