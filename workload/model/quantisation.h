// A config.json's `quantization_config`.
#pragma once

#include <jansson.h>

#include "core/problem.h"

// Zeroed, it quantises nothing.
typedef struct gj_quantisation {
    gemm_jit_dtype weights;
    // Either the activations are of the same type, and both have scales...
    bool converts_activations;
    const char *scaling;
    // ...or the weights are packed.
    int64_t group_size;
    bool zero_points, act_order;
} gj_quantisation;

// `config` may be NULL.
gemm_jit_status gj_quantisation_read(const json_t *config, gj_quantisation *quantisation);

// Sets B's type and the scales of a problem that has its sizes and a 16-bit A. `k_shards` share the layer's k.
gemm_jit_status gj_quantisation_apply(const gj_quantisation *quantisation, int64_t k_shards, gj_problem *problem);
