// How one layer is quantised.
#pragma once

#include "core/problem/problem.h"

// Zeroed, it leaves the layer in the model's type.
typedef struct gj_scheme {
    gemm_jit_dtype weights;
    // Either the activations are of the same type, and both have scales...
    gemm_jit_scaling a_scaling, b_scaling;
    // ...or the weights are packed. A group of 0 is a whole channel.
    int64_t group_size;
    bool zero_points, act_order;
    const char *format; // of 4-bit floats
} gj_scheme;

bool gj_scheme_equal(const gj_scheme *a, const gj_scheme *b);

// How many channels, and steps of k, must stay together because they share a scale.
int64_t gj_scheme_block_n(const gj_scheme *scheme);
int64_t gj_scheme_block_k(const gj_scheme *scheme);

// For "mxfp4", "nvfp4" or "nf4". Inputs keep their 16 bits, whatever the checkpoint asks for.
gj_scheme gj_scheme_of_floats(const char *format);

// In a problem's terms. Without scales for A, the weights are packed.
void gj_scheme_set_scales(gj_scheme *scheme, int a_scaling, int b_scaling);

// Sets B's type and the scales of a problem that has its sizes and a 16-bit A. `k_shards` share the layer's k.
gemm_jit_status gj_scheme_apply(const gj_scheme *scheme, int64_t k_shards, gj_problem *problem);
