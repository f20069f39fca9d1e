// Epilogue programs, and the arrays of their operands.
#pragma once

#include "python/native/fields.h"
#include "python/native/views.h"

// epilogue(text, [(name, dtype, shape)]) -> (program, the shape of d, the shape of each as an output or else 0)
PyObject *gj_py_epilogue(PyObject *module, PyObject *arguments);

// Of the program that epilogue() gave. It is 0 if that has no d, and -1 with an exception if it is no program.
int gj_py_shape_of_d(PyObject *program);

// A product whose sizes are known, and the room for where its operands lie.
typedef struct gj_py_operands {
    gj_py_loan *loan;
    gj_py_reading rows;
    gemm_jit_args *args;
    gemm_jit_operand *placed;
} gj_py_operands;

bool gj_py_read_operands(const gj_py_fields *fields, gj_py_operands into);
