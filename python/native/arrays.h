// Borrows the memory of Python's arrays through DLPack, for the length of one call.
#pragma once

#include "python/native/errors.h"
#include "python/native/tensors.h"

enum {
    GJ_PY_MOST_ARRAYS = 23 + GEMM_JIT_MAX_OPERANDS
};

// The type of a router's ids in PyTorch. No matrix has it.
#define GJ_PY_I64 ((gemm_jit_dtype)(GEMM_JIT_E2M1 + 1))

typedef struct gj_py_device {
    gemm_jit_backend backend;
    int number;
} gj_py_device;

typedef struct gj_py_array {
    const char *name;
    void *data;
    gemm_jit_dtype dtype; // GEMM_JIT_U4 for unsigned bytes
    bool read_only;
    bool needs_copy; // it is lazy, or not aligned to an element, as in a mapped file
    int dimensions;
    int64_t shape[GJ_PY_MOST_DIMENSIONS], strides[GJ_PY_MOST_DIMENSIONS];
} gj_py_array;

// The addresses from an array's lowest byte up to, but not including, `end`.
typedef struct gj_py_bounds {
    const char *name;
    uintptr_t start, end;
} gj_py_bounds;

// The first array that is borrowed sets the device, and the stream too if it can tell its framework's current one.
typedef struct gj_py_loan {
    void *stream;
    gj_py_device device;
    const char *first;
    bool takes_layouts; // nothing will be read or written, so a Layout may stand for an array
    bool takes_int64;
    int array_count, capsule_count;
    gj_py_bounds bounds[GJ_PY_MOST_ARRAYS];
    PyObject *capsules[GJ_PY_MOST_ARRAYS];
} gj_py_loan;

// `stream` is a Python integer, or NULL for the default one.
bool gj_py_open_loan(PyObject *stream, gj_py_loan *loan);
bool gj_py_borrow(gj_py_loan *loan, const char *name, PyObject *object, gj_py_array *array);
bool gj_py_borrow_typed(gj_py_loan *loan, const char *name, PyObject *given, gemm_jit_dtype dtype, gj_py_array *array);
void gj_py_close_loan(gj_py_loan *loan);

// Only where and how it lies, for a caller that reads none of its values.
bool gj_py_borrow_memory(gj_py_loan *loan, const char *name, PyObject *object, gj_py_array *array);

gj_py_bounds gj_py_bounds_of(const gj_py_array *array);

static inline size_t gj_py_bytes_of(const gj_py_array *array) {
    gj_py_bounds bounds = gj_py_bounds_of(array);
    return bounds.end - bounds.start;
}

// Whether the bounds of the array of that name meet those of any other.
bool gj_py_may_overlap(const gj_py_loan *loan, const char *name);

// As NumPy and PyTorch spell it.
const char *gj_py_dtype_name(gemm_jit_dtype dtype);

// describe(array, name, stream) -> (shape, dtype)
PyObject *gj_py_describe(PyObject *module, PyObject *const *values, Py_ssize_t count);
