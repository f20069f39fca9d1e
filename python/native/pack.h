// `format` is (n, k, layout, dtype, a_dtype, scale_dtype, group_size, groups).
#pragma once

#include <Python.h>

// packed_size(format, has_zero_points, has_group_index) -> bytes
PyObject *gj_py_packed_size(PyObject *module, PyObject *arguments);

// pack(format, stream, memory, values, scales, zero_points, group_index) -> the two words of gemm_jit_matrix.packing
PyObject *gj_py_pack(PyObject *module, PyObject *arguments);
