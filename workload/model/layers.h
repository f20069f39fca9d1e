// The shapes of a model's linear layers, on one of its shards.
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "core/status.h"

enum {
    GJ_MOST_LAYERS = 16
};

typedef struct gj_layer {
    const char *name;
    int64_t n, k;
    int64_t count; // in the model
    bool has_bias;
    bool splits_k;   // the shards each have a part of it
    bool stays_wide; // it is neither quantised nor adapted
    int64_t experts, experts_per_token;
} gj_layer;

typedef struct gj_layers {
    const char *model_type;
    gj_layer items[GJ_MOST_LAYERS];
    size_t count;
} gj_layers;

// An architecture that it does not know is refused.
gemm_jit_status gj_layers_of(const json_t *config, int64_t shards, gj_layers *layers);
