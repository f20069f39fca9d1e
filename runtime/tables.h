// Where a context looks for stored kernels: the tables that its options name, those that the program has registered,
// and last its database.
#pragma once

#include "runtime/context.h"

// Visits the tables until `visit` returns true.
bool gj_tables_visit(gemm_jit_context *context, bool (*visit)(void *user, gj_store *table), void *user);

// Quickly, whether a table or the database may have a winner of the problem's n and k.
bool gj_may_be_stored(gemm_jit_context *context, const gj_problem *problem);

bool gj_tables_find_binary(gemm_jit_context *context, const gj_hash *id, gj_binary *binary);

// A kernel that has no variants, such as the checker.
typedef struct gj_helper {
    gemm_jit_status (*render)(gj_generator *generator, gj_rendered *rendered);
    const gj_problem *problem; // NULL if it is the same for all
} gj_helper;

// Looks for it under each target that serves the device. If it is not stored, the binary has no code and `rendered` is
// for the device's own target. The caller frees both.
gemm_jit_status gj_context_find_helper(gemm_jit_context *context, gj_helper helper, gj_rendered *rendered,
                                       gj_binary *binary);

// Compiles and stores it. `lacking` ends frozen mode's refusal.
gemm_jit_status gj_context_compile_helper(gemm_jit_context *context, const gj_rendered *rendered, const char *lacking,
                                          gj_binary *binary);

// The checker for a problem: from a table, so that it needs no compiler, or else from the tuner.
gemm_jit_status gj_context_load_checker(gemm_jit_context *context, const gj_problem *problem, bool may_compile,
                                        gj_checker *checker);
