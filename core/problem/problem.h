// A problem is all that can change the choice of kernel; its operands are the rest of a call. Both are in one
// canonical form, in which D is stored by rows.
#pragma once

#include <stdbool.h>

#include "core/problem/epilogue/epilogue.h"
#include "core/problem/operands.h"
#include "core/util/status.h"

enum {
    GJ_ACTIVATION_SIZE = 24,
    GJ_FULL_ALIGNMENT = 16,      // bytes; no kernel gains from more
    GJ_WORKSPACE_ALIGNMENT = 256 // bytes
};

#define GJ_MAX_SIZE INT64_C(0x7fff0000) // leaves kernels room to round a size up in 32 bits
#define GJ_LONGEST_I8_SUM (INT32_MAX / (128 * 128))
#define GJ_UNLIMITED INT64_C(-1)

// A scaling is a gemm_jit_scaling or, for packed weights, the size of their groups. Nothing that is stored holds these
// numbers: a label has codes of its own, and a key has words.
enum {
    GJ_PER_GROUP_16 = 16,
    GJ_PER_GROUP_32 = 32,
    GJ_PER_GROUP_64 = 64,
    GJ_PER_GROUP_128 = 128
};

// 0 unless the scaling is by groups.
static inline int gj_group_size_of(int scaling) {
    return scaling >= GJ_PER_GROUP_16 ? scaling : 0;
}

enum {
    GJ_SCALE_BLOCK = 128
};

static inline bool gj_is_per_block(int scaling) {
    return scaling == GEMM_JIT_PER_1X128 || scaling == GEMM_JIT_PER_128X128;
}

typedef enum gj_microscaling {
    GJ_NOT_MICROSCALED,
    GJ_MX,
    GJ_NVFP4
} gj_microscaling;

enum {
    GJ_MX_BLOCK = 32,
    GJ_NVFP4_BLOCK = 16
};

typedef struct gj_format {
    uint8_t dtype; // 0: it is absent, as are scales that are dynamic or packed
    uint8_t transposed;
    uint8_t alignment; // in bytes, of every stored row; 0 for those that are read by element
    uint8_t constant;
} gj_format;

// Has no padding, so that it can be hashed and compared as bytes.
typedef struct gj_problem {
    int64_t m, n, k, batch;
    int64_t workspace_limit; // bytes, or GJ_UNLIMITED
    int64_t k_padding;       // the steps of zeros among sorted weights
    int64_t rank;            // of LoRA's adapters; 0: there are none
    int64_t adapters;        // their slots; 0: one serves all rows
    int64_t lora_segments;
    int64_t groups;
    int64_t top_k;               // of a routed product, whose m counts tokens
    const gj_epilogue *epilogue; // NULL for the built-in one, which the other fields describe
    char activation[GJ_ACTIVATION_SIZE];
    char weight_format[GEMM_JIT_WEIGHT_FORMAT_SIZE]; // of packed weights; empty for that of B's own type
    gj_format format[GJ_OPERAND_COUNT];
    uint8_t scaling[GJ_OPERAND_COUNT]; // under the operand that is scaled
    uint8_t segments;
    uint8_t microscaling;
    uint8_t math;
    uint8_t zero_points, sorted; // of packed weights: see core/problem/packing.h
    uint8_t shorthand;           // only while its text is being read
    uint8_t gating, batch_invariant;
    uint8_t route, has_wide_ids, is_k_grouped;
    uint8_t unused[8 - (GJ_OPERAND_COUNT * (sizeof(gj_format) + 1) + 11) % 8]; // fills the last word
} gj_problem;

typedef gemm_jit_operand gj_placement;

typedef struct gj_operands {
    gj_placement matrix[GJ_OPERAND_COUNT];
    double alpha, beta, lora_scale;
    int64_t segment_ends[GEMM_JIT_MAX_SEGMENTS];
    const void *next_weights; // only ever prefetched
    int64_t next_weights_bytes;
} gj_operands;

gj_operand_set gj_operands_present(const gj_problem *problem);

// The name of one that it has beside those of the set, or NULL.
const char *gj_operand_beside(const gj_problem *problem, gj_operand_set set);

// 16-bit activations with no scale of their own, and narrower weights with no microscales.
bool gj_is_packed(const gj_problem *problem);

static inline int gj_scaling_of(const gj_problem *problem, int scale) {
    return problem->scaling[gj_operand_table[scale].scales];
}

// The steps of k that share a microscale.
static inline int gj_microscale_block(const gj_problem *problem) {
    return problem->microscaling == GJ_MX ? GJ_MX_BLOCK : GJ_NVFP4_BLOCK;
}

// Those that are multiplied.
static inline int64_t gj_rows_in(const gj_problem *problem) {
    return problem->route ? problem->m * problem->top_k : problem->m;
}

static inline int64_t gj_rows_of_a(const gj_problem *problem) {
    return problem->route == GEMM_JIT_DISPATCH ? problem->m : gj_rows_in(problem);
}

// The rows of A, or the columns of B, for a scale of either.
static inline int64_t gj_channels_of(const gj_problem *problem, int scale) {
    return scale == GJ_A_SCALE ? gj_rows_of_a(problem) : problem->n;
}

// Gives each scale that the caller must supply its type, and the others no format.
void gj_problem_settle_scales(gj_problem *problem);

// Gives the operands of LoRA, groups and routing their types, or no format.
void gj_problem_settle_fusion(gj_problem *problem);

// Gives the slots the types that the program declares, and D one if the program has no use for it.
void gj_problem_settle_program(gj_problem *problem);

static inline const gj_program_operand *gj_declared(const gj_problem *problem, int slot) {
    return &problem->epilogue->slots[slot - GJ_X0];
}

static inline bool gj_has_d(const gj_problem *problem) {
    return !problem->epilogue || problem->epilogue->d.shape;
}

// Whether D has a column for each pair of the n.
static inline bool gj_is_gated(const gj_problem *problem) {
    return problem->epilogue ? problem->epilogue->d.shape == GEMM_JIT_SHAPE_MATRIX_OF_PAIRS : problem->gating;
}

static inline bool gj_pairs_columns(const gj_problem *problem) {
    return problem->epilogue ? problem->epilogue->pairs_columns : problem->gating;
}

static inline bool gj_is_reduction(const gj_problem *problem, int operand) {
    return gj_is_among(operand, GJ_PROGRAM_SLOTS & GJ_OUTPUTS) &&
           !gj_is_matrix_shape(gj_declared(problem, operand)->shape);
}

// Whether their number fits the kernels' counts.
gemm_jit_status gj_check_rows(const gj_problem *problem);

double gj_multiply_adds(const gj_problem *problem);

static inline bool gj_problem_is_empty(const gj_problem *problem) {
    return problem->m == 0 || problem->n == 0 || problem->batch == 0;
}

// Winners are kept per range of m.
typedef struct gj_range {
    int64_t low, high;
} gj_range;

gj_range gj_range_of(int64_t m);

// The problem with m at the top of its range: equal for all calls that share a winner.
gj_problem gj_problem_key(const gj_problem *problem);

// NULL, "" and "none" all mean none. Whether the name exists is for the templates to say.
gemm_jit_status gj_problem_set_activation(gj_problem *problem, const char *name);

// Likewise.
gemm_jit_status gj_problem_set_weight_format(gj_problem *problem, const char *name);
