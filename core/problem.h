// A problem is all that can change the choice of kernel; its operands are the rest of a call. Both are in one
// canonical form, in which D is stored by rows.
#pragma once

#include <stdbool.h>

#include "core/status.h"

enum {
    GJ_ACTIVATION_SIZE = 24,
    GJ_FULL_ALIGNMENT = 16,      // bytes; no kernel gains from more
    GJ_WORKSPACE_ALIGNMENT = 256 // bytes
};

#define GJ_MAX_SIZE INT64_C(0x7fff0000) // leaves kernels room to round a size up in 32 bits
#define GJ_UNLIMITED INT64_C(-1)

enum {
    GJ_A,
    GJ_B,
    GJ_C,
    GJ_D,
    GJ_BIAS,
    GJ_MATRIX_COUNT
};

extern const char *const gj_matrix_names[GJ_MATRIX_COUNT];

typedef struct gj_format {
    uint8_t dtype; // 0: C or the bias is absent
    uint8_t transposed;
    uint8_t alignment; // in bytes, of every stored row; 0 for C and the bias, which are read by element
    uint8_t constant;
} gj_format;

// Has no padding, so that it can be hashed and compared as bytes.
typedef struct gj_problem {
    int64_t m, n, k, batch;
    int64_t workspace_limit; // bytes, or GJ_UNLIMITED
    char activation[GJ_ACTIVATION_SIZE];
    gj_format format[GJ_MATRIX_COUNT];
    uint32_t unused;
} gj_problem;

typedef struct gj_placement {
    const void *data;
    int64_t ld, batch_stride;
} gj_placement;

typedef struct gj_operands {
    gj_placement matrix[GJ_MATRIX_COUNT];
    double alpha, beta;
} gj_operands;

// The shape of a matrix as it lies in memory.
typedef struct gj_extent {
    int64_t rows, columns;
} gj_extent;

gj_extent gj_stored_extent(const gj_problem *problem, int matrix);

// The alignment class of a matrix placed so.
int gj_alignment_of(const gj_problem *problem, int matrix, const gj_placement *placement);

double gj_multiply_adds(const gj_problem *problem);

// Winners are kept per range of m.
typedef struct gj_range {
    int64_t low, high;
} gj_range;

gj_range gj_range_of(int64_t m);

// The problem with m at the top of its range: equal for all calls that share a winner.
gj_problem gj_problem_key(const gj_problem *problem);

// NULL, "" and "none" all mean none. Whether the name exists is for the templates to say.
gemm_jit_status gj_problem_set_activation(gj_problem *problem, const char *name);
