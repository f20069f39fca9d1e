#include "python/native/warnings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct warning {
    struct warning *next;
    char message[];
} warning;

static _Thread_local warning *waiting;

static bool keep(const char *message) {
    size_t size = strlen(message) + 1;
    warning *added = calloc(1, sizeof *added + size), **end = &waiting;
    GJ_PY_TRY(added);
    memcpy(added->message, message, size);
    while (*end)
        end = &(*end)->next;
    *end = added;
    return true;
}

void gj_py_log(void *Py_UNUSED(unused), gemm_jit_log_level level, const char *message) {
    const char *log = getenv("GEMM_JIT_LOG");
    if (level == GEMM_JIT_LOG_WARNING && !keep(message))
        fprintf(stderr, "gemm-jit: warning: %s\n", message);
    if (level == GEMM_JIT_LOG_INFO && log && *log && strcmp(log, "0") != 0 && strcmp(log, "warning") != 0)
        fprintf(stderr, "gemm-jit: %s\n", message);
}

bool gj_py_issue_warnings(void) {
    if (!waiting)
        return !PyErr_Occurred();
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    while (waiting) {
        warning *first = waiting;
        waiting = first->next;
        if (!gj_py_warn(first->message) && !type)
            PyErr_Fetch(&type, &error, &traceback);
        PyErr_Clear();
        free(first);
    }
    PyErr_Restore(type, error, traceback);
    return !type;
}
