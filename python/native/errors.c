#include "python/native/errors.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Takes `arguments`.
static bool raise_made_by(const char *maker, PyObject *arguments) {
    PyObject *module = arguments ? PyImport_ImportModule("gemm_jit._errors") : NULL;
    PyObject *make = module ? PyObject_GetAttrString(module, maker) : NULL;
    PyObject *error = make ? PyObject_CallObject(make, arguments) : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(make);
    Py_XDECREF(module);
    Py_XDECREF(arguments);
    return false;
}

// A message may quote a path, which need not be UTF-8.
static bool raise_status(gemm_jit_status status, const char *message) {
    PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
    return raise_made_by("for_status", Py_BuildValue("(iN)", (int)status, text));
}

bool gj_py_fail(gemm_jit_status status) {
    return raise_status(status, gemm_jit_last_error());
}

bool gj_py_invalid(const char *format, ...) {
    char message[512];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    return raise_status(GEMM_JIT_INVALID_ARGUMENT, message);
}

bool gj_py_needs_copy(const char *name) {
    return raise_made_by("NeedsCopy", Py_BuildValue("(s)", name));
}
