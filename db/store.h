// What tuning has found, in SQLite; docs/database.md gives the schema. A store never fails a multiplication: if its
// file is locked, damaged, newer or not writable, it warns once and goes on without it. Any thread may use it.
#pragma once

#include "core/binary.h"
#include "core/log.h"
#include "core/machine.h"
#include "core/problem.h"

typedef struct gj_store gj_store;

// Strings are borrowed, both when one is stored and when one is visited.
typedef struct gj_winner {
    const char *variant, *recipe;
    const char *compiler, *compiler_identity;
    gj_hash binary, templates;
    double microseconds;
    bool provisional;
    bool exact; // when visited: it is this device's, for this range of m
} gj_winner;

typedef struct gj_measurement {
    const char *variant;
    gj_hash kernel;      // of the binary and the recipe
    double microseconds; // 0 if it was not timed
    const char *fault;   // why it was rejected, or NULL
} gj_measurement;

// All that one search found, to be written at once.
typedef struct gj_findings {
    const gj_binary *const *binaries;
    size_t binary_count;
    const gj_measurement *measurements;
    size_t measurement_count;
    const gj_winner *winner; // may be NULL
} gj_findings;

// NULL opens the user's cache.
gemm_jit_status gj_store_open(const char *path, const gj_log *log, gj_store **store);
// Read-only, with no locks. Unlike the above it fails if the file cannot be used.
gemm_jit_status gj_store_open_table(const char *path, const gj_log *log, gj_store **store);
void gj_store_close(gj_store *store);
const char *gj_store_path(const gj_store *store);

// Visits the sound winners of the problem on the machine's target until `visit` returns true: those of its range of
// m first, then the nearest, and this device's before another's. `visit` may use the store.
typedef bool (*gj_winner_visitor)(void *user, const gj_winner *winner);
bool gj_store_visit_winners(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                            gj_winner_visitor visit, void *user);

// False if it is absent or damaged.
bool gj_store_find_binary(gj_store *store, const gj_hash *id, gj_binary *binary);

// Whether that kernel has given a wrong result for this problem.
bool gj_store_knows_fault(gj_store *store, const gj_machine *machine, const gj_problem *problem, const gj_hash *kernel);

void gj_store_save(gj_store *store, const gj_machine *machine, const gj_problem *problem, const gj_findings *findings);

void gj_store_add_miss(gj_store *store, const gj_machine *machine, const gj_problem *problem);
void gj_store_visit_misses(gj_store *store, const gj_machine *machine,
                           void (*visit)(void *user, const char *problem, int64_t count), void *user);

typedef struct gj_store_counts {
    int64_t winners, binaries, measurements, misses;
} gj_store_counts;

gj_store_counts gj_store_count(gj_store *store);

// Waits up to `patience` seconds while another process tunes the same problem. The claim ends when it is dropped
// or its process dies. It is only ever advice, so this cannot fail.
int gj_store_claim(gj_store *store, const gj_machine *machine, const gj_problem *problem, double patience);
void gj_store_drop_claim(int claim);
