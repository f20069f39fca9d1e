// What tuning has found, in SQLite; docs/database.md gives the schema. A store never fails a multiplication: if its
// file is locked, damaged, newer or not writable, it warns once and goes on without it. Any thread may use it.
#pragma once

#include "core/recipe/binary.h"
#include "core/util/log.h"
#include "db/handles.h"
#include "db/winner.h"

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
    const gj_winner *winner;         // may be NULL
    const gj_comparison *comparison; // of that winner, or else of the stored one; may be NULL
} gj_findings;

// The file that a path means: NULL or "" is the user's cache.
void gj_store_locate(const char *named, char *path, size_t size);

gemm_jit_status gj_store_open(const char *path, const gj_log *log, gj_store **store);
// Read-only, with no locks. Unlike the above it fails if the file cannot be used. With an `image`, which must outlive
// the store, `path` is only its name.
gemm_jit_status gj_store_open_table(const char *path, const gj_image *image, const gj_log *log, gj_store **store);
void gj_store_close(gj_store *store);
const char *gj_store_path(const gj_store *store);

// Fails if the store has ever had to go on without its file: for commands whose whole point is that file.
gemm_jit_status gj_store_status(gj_store *store);

// For a call that may not stall. False, with no warning, if another thread has the store or another process has its
// file for longer than `patience` seconds. Otherwise the store is this thread's alone until it is released.
bool gj_store_hold(gj_store *store, double patience);
void gj_store_release(gj_store *store);

// Visits the sound winners of the problem, of any target that serves the machine, until `visit` returns true: those of
// its range of m first, then the nearest; this device's before another's; and its own target's before another's, unless
// that is pinned. `visit` may use the store.
typedef bool (*gj_winner_visitor)(void *user, const gj_winner *winner);
bool gj_store_visit_winners(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                            gj_winner_visitor visit, void *user);

// False if it is absent or damaged.
bool gj_store_find_binary(gj_store *store, const gj_hash *id, gj_binary *binary);

// Whether that kernel has given a wrong result for this problem, crashed or hung.
bool gj_store_knows_fault(gj_store *store, const gj_machine *machine, const gj_problem *problem, const gj_hash *kernel);

// What that kernel, or with NULL the fastest, took at this very m; 0 if it was not timed.
double gj_store_time_of(gj_store *store, const gj_machine *machine, const gj_problem *problem, const gj_hash *kernel);

// The vendor's time over ours, from the newest comparison in the problem's range of m that was made at or after
// `since`, which is the winner's `created`. 0 if there is none, or if the device has a newer winner there of another
// target than the machine's, whose comparisons they then are.
double gj_store_gain(gj_store *store, const gj_machine *machine, const gj_problem *problem, int64_t since);

// A pinned winner gives way only to another, and a searched one not to an unsearched one of the same templates. The
// comparison of a winner that is turned away is dropped with it. A new kernel ends its range's older comparisons.
// Beyond the store's limit, the oldest losing candidates' binaries go.
void gj_store_save(gj_store *store, const gj_machine *machine, const gj_problem *problem, const gj_findings *findings);

void gj_store_add_misses(gj_store *store, const gj_machine *machine, const gj_problem *problems, size_t count);

// With no machine, those of all.
void gj_store_visit_misses(gj_store *store, const gj_machine *machine,
                           void (*visit)(void *user, const char *problem, int64_t count), void *user);

typedef struct gj_store_counts {
    int64_t winners, binaries, binary_bytes, measurements, misses;
} gj_store_counts;

gj_store_counts gj_store_count(gj_store *store);

// Waits up to `patience` seconds while another process tunes the same problem. The claim ends when it is dropped
// or its process dies. It is only ever advice, so this cannot fail.
int gj_store_claim(gj_store *store, const gj_machine *machine, const gj_problem *problem, double patience);
// Never waits. False, with a claim of -1, if another holds it.
bool gj_store_try_claim(gj_store *store, const gj_machine *machine, const gj_problem *problem, int *claim);
void gj_store_drop_claim(int claim);
