// One SQLite file: opening it, its schema, and statements. Only db/ includes this.
#pragma once

#include <sqlite3.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "core/util/log.h"
#include "core/util/status.h"
#include "db/handles.h"
#include "db/lock.h"

enum {
    GJ_SIZE_BITS = 1 << 16
};

// For db/sizes.c, and used without the lock.
typedef struct gj_stored_sizes {
    _Atomic uint64_t bits[GJ_SIZE_BITS / 64]; // by a hash of n and k, and never cleared
    _Atomic double good_until;
    atomic_bool is_complete;
} gj_stored_sizes;

struct gj_store {
    gj_store_lock lock; // one statement or transaction at a time
    sqlite3 *sqlite;    // NULL once even memory has failed
    char *path;
    gj_log log;
    bool is_table;
    bool is_file;                  // false from the start for ":memory:", and after the file has failed
    atomic_bool is_shared;         // it is a file, and has never failed; read without the lock
    char failure[GJ_MESSAGE_SIZE]; // the first, or ""
    gj_stored_sizes sizes;
};

static inline uint64_t gj_bit_of_size(int64_t n, int64_t k) {
    return ((uint64_t)n << 32 ^ (uint64_t)k) * UINT64_C(0x9E3779B97F4A7C15) / (UINT64_MAX / GJ_SIZE_BITS + 1);
}

static inline void gj_note_stored_size(gj_store *store, int64_t n, int64_t k) {
    uint64_t bit = gj_bit_of_size(n, k);
    atomic_fetch_or(&store->sizes.bits[bit / 64], UINT64_C(1) << bit % 64);
}

// Opens `name`, and gives it the schema if it is empty.
gemm_jit_status gj_connect_for_writing(gj_store *store, const char *name);
// Opens the image, or with NULL the store's path.
gemm_jit_status gj_connect_for_reading(gj_store *store, const gj_image *image);
void gj_disconnect(gj_store *store);

// Warns of the last error, and leaves the file as it is.
void gj_fall_back_to_memory(gj_store *store);

// Prepares `sql` and binds an argument for each letter of `types`: t text, i int64_t, d double, b a pointer and a
// size_t. The store must be locked. NULL on failure, which gj_next_row() and gj_finish() take in their stride.
sqlite3_stmt *gj_statement(gj_store *store, const char *sql, const char *types, ...);

bool gj_next_row(sqlite3_stmt *statement);

// Resets it. If it failed, this is false, and the store warns and goes on as well as it can.
bool gj_finish(gj_store *store, sqlite3_stmt *statement);

// Both of those, for a statement that gives no rows.
bool gj_run(gj_store *store, sqlite3_stmt *statement);
bool gj_run_sql(gj_store *store, const char *sql);

// Makes the image, read-only, what `schema` names.
bool gj_attach_image(sqlite3 *sqlite, const char *schema, gj_image image);

// Never NULL.
const char *gj_column_text(sqlite3_stmt *statement, int column);
