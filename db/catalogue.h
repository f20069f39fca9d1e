// A store's winners as a whole, for the commands that list, merge and tidy them. Unlike the rest of db/, these fail
// if the file cannot be used.
#pragma once

#include "db/store.h"

// Leaves its winner unbuilt.
void gj_winner_row_drop_recipe(gj_winner_row *winner_row);

// It owns its winners' recipes.
typedef struct gj_catalogue {
    gj_winner_row *items;
    size_t count;
} gj_catalogue;

// Takes the row's recipe, even if it fails.
gemm_jit_status gj_catalogue_add(gj_catalogue *catalogue, const gj_winner_row *winner_row);
void gj_catalogue_filter(gj_catalogue *catalogue, bool (*keeps)(void *user, const gj_winner_row *winner_row),
                         void *user);
void gj_catalogue_free(gj_catalogue *catalogue);

// Adds its winners, by target, device, problem and m; with a `target`, only those of its architecture.
gemm_jit_status gj_store_list(gj_store *store, const char *target, gj_catalogue *catalogue);

// Whether an offered winner should take the place of the one that is held for the same problem and device.
typedef bool (*gj_preference)(void *user, const gj_winner_row *offered, const gj_winner_row *held);

typedef struct gj_merge_counts {
    size_t added, replaced, kept;
} gj_merge_counts;

typedef struct gj_target_binary {
    const char *target;
    gj_binary binary;
} gj_target_binary;

typedef struct gj_offer {
    const gj_catalogue *winners;
    const gj_target_binary *binaries;
    size_t binary_count;
    gj_preference prefers; // NULL takes every winner, even in the place of a pinned one
    void *user;
} gj_offer;

// All of it, or nothing. A winner that is taken brings its outcome.
gemm_jit_status gj_store_offer(gj_store *store, const gj_offer *offer, gj_merge_counts *counts);

// Removes the winners, and the measurements and faults of their ranges of m: all of them, or none.
gemm_jit_status gj_store_forget(gj_store *store, const gj_catalogue *winners);

// Removes the binaries and times of losing candidates. A `binary_bytes` that is not negative becomes
// the limit on binaries, and the oldest winners that are not pinned give theirs up to meet it.
gemm_jit_status gj_store_prune(gj_store *store, int64_t binary_bytes);

// Whether the target's rival has a call for the problem.
typedef bool (*gj_rival_test)(const char *target, const gj_problem *problem);

// Forgets the misses that now have a searched winner that no sweep need redo, and either its outcome against the rival
// or no rival.
gemm_jit_status gj_store_clear_misses(gj_store *store, gj_rival_test has_rival);

// The one nearest in m within the winner's range. False if there is none.
bool gj_store_find_comparison(gj_store *store, const gj_winner_row *winner_row, gj_comparison *comparison);
