// A context for each device that an array has been on. The library's default one would follow the thread's current
// device, which need not be the array's. The interpreter's lock guards them.
#pragma once

#include "python/native/arrays.h"

bool gj_py_context_of(gj_py_device device, gemm_jit_context **context);

// configure(mode, threads, budget, total_budget, database, tables, templates)
PyObject *gj_py_configure(PyObject *module, PyObject *arguments);

// stats() -> (cache_hits, database_hits, tunings, compiles, misses), over all of them
PyObject *gj_py_stats(PyObject *module, PyObject *unused);

// For the child of a fork, which cannot use its parent's.
void gj_py_forget_contexts(void);
