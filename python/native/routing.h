// The arguments of the products of a mixture of experts.
#pragma once

#include "python/native/arrays.h"
#include "python/native/fields.h"

// After this, m counts tokens.
bool gj_py_read_routing(const gj_py_fields *fields, gj_py_loan *loan, gemm_jit_args *args);

// The batch has a product for each.
bool gj_py_read_k_ends(PyObject *given, gj_py_loan *loan, gemm_jit_args *args);

static inline int64_t gj_py_rows_of_a(const gemm_jit_args *args) {
    return args->route == GEMM_JIT_COMBINE ? args->m * args->routing.top_k : args->m;
}

static inline int64_t gj_py_rows_of_d(const gemm_jit_args *args) {
    return args->route == GEMM_JIT_DISPATCH ? args->m * args->routing.top_k : args->m;
}
