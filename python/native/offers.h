// Questions about a product, which multiply nothing.
#pragma once

#include "python/native/arrays.h"

// Sets `saving`, to a negative number if the product is declined. So is one with a bad argument, if `is_lenient`.
bool gj_py_make_offer(const gj_py_loan *loan, const gemm_jit_args *args, bool is_lenient, double *saving);

// Sets `info` if the problem has been met. If `is_lenient`, one with a bad argument has not.
bool gj_py_make_query(const gj_py_loan *loan, const gemm_jit_args *args, bool is_lenient, gemm_jit_kernel_info *info,
                      bool *is_met);

PyObject *gj_py_offer(PyObject *module, PyObject *const *values, Py_ssize_t positional, PyObject *keywords);
PyObject *gj_py_query(PyObject *module, PyObject *const *values, Py_ssize_t positional, PyObject *keywords);
PyObject *gj_py_sweep_would_help(PyObject *module, PyObject *const *values, Py_ssize_t positional, PyObject *keywords);
PyObject *gj_py_problem(PyObject *module, PyObject *const *values, Py_ssize_t positional, PyObject *keywords);
