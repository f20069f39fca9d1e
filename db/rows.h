// Winners and binaries as rows. Only db/ includes this, and the store must be locked.
#pragma once

#include "core/recipe/binary.h"
#include "db/connection.h"
#include "db/winner.h"

#define GJ_WINNER_COLUMNS                                                                                              \
    "variant, pinned, m, microseconds, untuned_microseconds, budget, provisional, timed_kernel, timed_templates,"      \
    " timed_compiler, binary, recipe, checksum, templates, compiler, compiler_identity, created"

enum {
    GJ_WINNER_COLUMN_COUNT = 17,
    GJ_UNSEARCHED = 2 // in the column `provisional`
};

// As parameters of a statement.
#define GJ_EACH_TARGET(targets) (targets).names[0], (targets).names[1], (targets).names[2], (targets).names[3]
_Static_assert(GJ_MOST_SERVING == 4, "statements name so many");

// From a row that starts with those columns. The caller frees the recipe. False if the winner's build is damaged, and
// it then has none.
bool gj_read_winner(sqlite3_stmt *row, gj_winner *winner);

// `is_taken`, which may be NULL, says whether the stored winner gave way.
bool gj_write_winner(gj_store *store, const gj_machine *machine, const gj_problem *problem, const gj_winner *winner,
                     bool *is_taken);
bool gj_write_comparison(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                         const gj_comparison *comparison);
bool gj_write_binary(gj_store *store, const char *target, const gj_binary *binary);

gj_hash gj_binary_checksum(const gj_hash *id, const void *code, size_t size);

// In SQL, whether a binary is a candidate's and not a helper's or a stand-in. The schema does not say, so this looks
// for the main kernel's name among its symbols.
#define GJ_IS_CANDIDATE "id NOT LIKE 'stand-in%' AND instr(code, CAST('gemm' || char(0) AS BLOB))"

// Keeps the binaries within the store's limit, as far as dropping those of losing candidates can.
bool gj_trim_binaries(gj_store *store);
