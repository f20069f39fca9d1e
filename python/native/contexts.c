#include "python/native/contexts.h"

#include <string.h>

enum {
    BACKENDS = GEMM_JIT_BACKEND_CPU + 1,
    MOST_DEVICES = 64
};

// None is ever destroyed: its work may be in flight, and its graphs alive, until the process ends.
static gemm_jit_context *contexts[BACKENDS][MOST_DEVICES];
static gemm_jit_options configured = GEMM_JIT_OPTIONS_INIT;
static PyObject *owner_of_strings;

bool gj_py_context_of(gj_py_device device, gemm_jit_context **context) {
    if (device.number < 0 || device.number >= MOST_DEVICES)
        return gj_py_invalid("the arrays are on device %d, and the last that can be used is %d", device.number,
                             MOST_DEVICES - 1);
    gemm_jit_context **slot = &contexts[device.backend][device.number];
    if (!*slot) {
        gemm_jit_options options = configured;
        options.backend = device.backend;
        options.device = device.number;
        gemm_jit_status status = gemm_jit_context_create(&options, slot);
        if (status)
            return gj_py_fail(status);
    }
    *context = *slot;
    return true;
}

void gj_py_forget_contexts(void) {
    memset(contexts, 0, sizeof contexts);
}

PyObject *gj_py_configure(PyObject *Py_UNUSED(module), PyObject *arguments) {
    gemm_jit_options options = GEMM_JIT_OPTIONS_INIT;
    int mode;
    if (!PyArg_ParseTuple(arguments, "iiddzzz", &mode, &options.threads, &options.budget, &options.total_budget,
                          &options.database, &options.tables, &options.templates))
        return NULL;
    options.mode = (gemm_jit_mode)mode;
    configured = options;
    Py_XDECREF(owner_of_strings);
    owner_of_strings = Py_NewRef(arguments);
    gj_py_forget_contexts();
    Py_RETURN_NONE;
}

PyObject *gj_py_stats(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    unsigned long long cache_hits = 0, database_hits = 0, tunings = 0, compiles = 0, misses = 0;
    for (int i = 0; i < BACKENDS * MOST_DEVICES; i++) {
        gemm_jit_context *context = contexts[i / MOST_DEVICES][i % MOST_DEVICES];
        gemm_jit_stats stats = GEMM_JIT_STATS_INIT;
        if (!context || gemm_jit_get_stats(context, &stats) != GEMM_JIT_OK)
            continue;
        cache_hits += stats.cache_hits;
        database_hits += stats.database_hits;
        tunings += stats.tunings;
        compiles += stats.compiles;
        misses += stats.misses;
    }
    return Py_BuildValue("(KKKKK)", cache_hits, database_hits, tunings, compiles, misses);
}
