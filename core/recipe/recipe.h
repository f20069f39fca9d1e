// A launch recipe: how to run a binary, as plain data. Templates write it as JSON and the database stores that
// beside the binary; docs/database.md gives the format.
#pragma once

#include "core/problem/problem.h"
#include "core/recipe/expression.h"

enum {
    GJ_RECIPE_VERSION = 2, // earlier ones are read too
    GJ_MAX_KERNELS = 10,
    GJ_MAX_MAPS = 8,
    GJ_MAX_ARGUMENTS = 192,
    GJ_MAP_RANK = 3,
    GJ_MAP_BYTES = 128,
    GJ_MAX_PARAMETER_BYTES = GJ_MAX_MAPS * GJ_MAP_BYTES + GJ_MAX_ARGUMENTS * 8
};

// The slots that hold a recipe's inputs.
enum {
    GJ_INPUT_M,
    GJ_INPUT_N,
    GJ_INPUT_K,
    GJ_INPUT_BATCH,
    GJ_INPUT_SMS,
    GJ_INPUT_RESIDENT, // the CTAs of the main kernel that the device can hold at once
    GJ_INPUT_SCRATCH,
    GJ_INPUT_COUNTERS,
    GJ_INPUT_PACKED_DEPTH, // this and the next two are those of gj_packed_layout
    GJ_INPUT_PACKED_SCALES,
    GJ_INPUT_PACKED_ORDER,
    GJ_INPUT_NEXT_WEIGHTS,
    GJ_INPUT_NEXT_WEIGHTS_BYTES,
    GJ_INPUT_SEGMENT_ENDS,
    GJ_INPUT_OPERANDS =
        GJ_INPUT_SEGMENT_ENDS + GEMM_JIT_MAX_SEGMENTS - 1, // address, ld and batch stride of each in turn
    GJ_INPUT_COUNT = GJ_INPUT_OPERANDS + 3 * GJ_OPERAND_COUNT
};

typedef enum gj_argument_kind {
    GJ_ARGUMENT_I32,
    GJ_ARGUMENT_I64,
    GJ_ARGUMENT_F32,
    GJ_ARGUMENT_F64
} gj_argument_kind;

typedef struct gj_recipe_argument {
    uint8_t kind;
    gj_slot value; // for a float, which of the call's factors: alpha, beta or LoRA's scale
    uint16_t offset;
} gj_recipe_argument;

typedef struct gj_recipe_map {
    gj_slot address, size[GJ_MAP_RANK], stride[GJ_MAP_RANK - 1];
    gj_slot box_rows; // 0 in a launch that does not use the map
    int element_bytes, box_columns, swizzle, promotion;
    bool rounds_to_tf32, interleaves_halves;
} gj_recipe_map;

typedef struct gj_recipe_kernel {
    char name[32];
    gj_slot grid;
    int threads, shared_bytes, cluster;
    bool dependent; // may start before the kernel ahead has ended
} gj_recipe_kernel;

// Every kernel takes one struct: the tensor maps, then the arguments, each at its natural alignment.
typedef struct gj_recipe {
    int version;
    bool is_unproven; // its main loop is, so the kernel may hang or fault wherever no sweep has verified it
    gj_program program;
    gj_recipe_kernel kernels[GJ_MAX_KERNELS];
    gj_recipe_map maps[GJ_MAX_MAPS];
    gj_recipe_argument arguments[GJ_MAX_ARGUMENTS];
    int kernel_count, map_count, argument_count;
    int main_kernel;
    gj_slot scratch_bytes, counter_count;
} gj_recipe;

gemm_jit_status gj_recipe_parse(const char *json, gj_recipe *recipe);

// Quick where it is false.
bool gj_recipe_is_unproven(const char *json);
