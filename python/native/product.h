// From the arguments of multiply() to gemm_jit_args. The library sees only pointers, so every size is checked here.
#pragma once

#include "python/native/fields.h"
#include "python/native/views.h"

typedef struct gj_py_product {
    gemm_jit_args args;
    gj_py_loan loan;
    gj_py_reading rows; // how `a` is read, and all else that has a row for each of its own
    int64_t segments, segment_ends[GEMM_JIT_MAX_SEGMENTS];
    gemm_jit_operand operands[GEMM_JIT_MAX_OPERANDS];
    size_t b_bytes;
    PyObject *made_out; // for `makes_out`; the caller owns it, also after a failure
} gj_py_product;

// The loan must be open.
bool gj_py_describe_product(const gj_py_fields *fields, gj_py_product *product);

// From PackedWeights.label: all of the matrix but its data and batch_stride.
bool gj_py_read_label(PyObject *label, gemm_jit_matrix *matrix, int64_t *n, int64_t *k);
