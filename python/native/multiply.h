#pragma once

#include <Python.h>

PyObject *gj_py_multiply(PyObject *module, PyObject *const *values, Py_ssize_t positional, PyObject *keywords);
