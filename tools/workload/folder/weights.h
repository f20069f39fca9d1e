// What `from_pretrained` makes of one stored weight. python/gemm_jit/torch/_checkpoints/readers has the same rules.
#pragma once

#include "tools/workload/folder/tensors.h"
#include "tools/workload/model/quantisation.h"

typedef struct gj_stored_weight {
    int64_t n, k;
    gj_scheme scheme;
    int64_t scale_rows, scale_columns; // of 8-bit weights whose inputs are rounded too
    bool has_bias;
    gemm_jit_dtype packed_for; // 0 unless it was saved packed
} gj_stored_weight;

// GEMM_JIT_UNSUPPORTED if the module's tensors are those of no linear layer that can be loaded.
gemm_jit_status gj_stored_weight_of(gj_stored_module module, const gj_quantisation *settings, gj_stored_weight *weight);

// The kind of scale that the binding finds in an array of that shape.
gemm_jit_scaling gj_scaling_of_stored(const gj_stored_weight *weight);
