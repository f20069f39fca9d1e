// The shapes of a model's linear layers, on one of its shards, and their names in its checkpoint.
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "core/util/status.h"

enum {
    GJ_MOST_LAYERS = 16,
    GJ_MOST_PARTS = 3,
    GJ_MOST_BLOCKS = 4096
};

// A module of the checkpoint. Engines fuse those that have one input.
typedef struct gj_part {
    const char *name; // of its product, where it cannot be fused
    const char *module;
    int64_t n;
    bool is_whole; // every shard has all of its channels
} gj_part;

typedef enum gj_layer_place {
    GJ_IN_EVERY_BLOCK,
    GJ_IN_DENSE_BLOCKS,
    GJ_IN_SPARSE_BLOCKS,
    GJ_AFTER_THE_BLOCKS // the head
} gj_layer_place;

typedef struct gj_layer {
    const char *name;
    gj_layer_place place;
    const char *parent;       // the module of a block that holds its parts, or the experts that do
    const char *fused_module; // engines' name for it, if it has several parts
    int64_t k;
    gj_part parts[GJ_MOST_PARTS]; // up to the first that has no module
    bool has_bias;
    bool splits_k; // the shards each have a part of it
    bool is_router;
    int64_t experts, experts_per_token;
} gj_layer;

typedef struct gj_layers {
    const char *model_type;
    const json_t *config; // the language model's: all of the file, or a part where the model has others
    bool ties_head;       // to the embedding
    int64_t depth;
    bool is_sparse[GJ_MOST_BLOCKS];
    gj_layer items[GJ_MOST_LAYERS];
    size_t count;
} gj_layers;

// An architecture that it does not know is refused.
gemm_jit_status gj_layers_of(const json_t *config, int64_t shards, gj_layers *layers);

// A model that also sees or hears keeps its language model's configuration in a member. NULL if there is none.
const json_t *gj_nested_language_config(const json_t *config);

int gj_part_count(const gj_layer *layer);
int64_t gj_fused_n(const gj_layer *layer);

// The head counts as the first block's.
bool gj_block_has(const gj_layers *layers, int64_t block, const gj_layer *layer);
