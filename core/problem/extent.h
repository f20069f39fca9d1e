// How large each operand of a problem is, from its shape in the table of operands.
#pragma once

#include "core/problem/problem.h"

// The shape of a matrix as it lies in memory.
typedef struct gj_extent {
    int64_t rows, columns;
} gj_extent;

// Packed weights count as one row of bytes, and a row of E2M1 as its bytes.
gj_extent gj_stored_extent(const gj_problem *problem, int operand);

// How many of that matrix there are, batch_stride apart: one for each product of the batch, group or adapter.
int64_t gj_planes_of(const gj_problem *problem, int operand);

// The alignment class of an operand placed so.
int gj_alignment_of(const gj_problem *problem, int operand, const gj_placement *placement);

// The bytes of all its operands, each counted once.
double gj_bytes_moved(const gj_problem *problem);

// The same from its address, and the bitwise or of the strides in bytes that a kernel steps by.
static inline int gj_alignment_class(const void *data, uint64_t strides) {
    return 1 << __builtin_ctzll((uintptr_t)data | strides | GJ_FULL_ALIGNMENT);
}
