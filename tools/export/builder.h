// Compiles winners from their variants, for any target, with no device.
#pragma once

#include "db/catalogue.h"
#include "tuner/builds.h"
#include "tuner/staleness.h"

typedef struct gj_builder {
    gj_tuner tuner;
    gj_builds builds;
    gj_staleness staleness;
    gj_generator *generator;   // of the last row
    struct gj_needed **needed; // the binaries to deliver, in order of first use
    size_t needed_count;
    void *needed_by_id; // a tree of the same
} gj_builder;

// Binaries that `store` has are not compiled again. The builder must stay where it is.
void gj_builder_open(gj_builder *builder, const gj_template_set *templates, gj_store *store, int threads, gj_log log);
void gj_builder_close(gj_builder *builder);

// Checks the variant against the templates, spells it in full, and queues its binary. An empty one stands for the cost
// model's first choice for an application. Whatever build the row had is dropped, and on GEMM_JIT_NO_COMPILER it is
// left with none.
gemm_jit_status gj_builder_add(gj_builder *builder, gj_winner_row *winner_row);

// The same for each of the rows that has no recipe, on all threads. It goes on past those that have no compiler if
// they `may_stay_unbuilt`. On a failure, `failed` is the index of the row.
gemm_jit_status gj_builder_add_all(gj_builder *builder, gj_winner_row *winner_rows, size_t count, bool may_stay_unbuilt,
                                   size_t *failed);

// Queues the binary that the row's winner already has. If that is gone or damaged, the recipe is dropped.
gemm_jit_status gj_builder_add_stored(gj_builder *builder, gj_winner_row *winner_row);

// Queues the checker, the packer and the unpacker that a table with this row should have.
gemm_jit_status gj_builder_add_helpers(gj_builder *builder, const gj_winner_row *winner_row);

// Queues the general kernel for what gj_stand_in_problem() has given, and its checker.
gemm_jit_status gj_builder_add_stand_in(gj_builder *builder, const gj_machine *machine, const gj_problem *general);

// Compiles what is queued. Only then does it offer the catalogue to `to`, as gj_store_offer() does, with the binaries
// that were queued. The preference's user is the builder.
gemm_jit_status gj_builder_deliver(gj_builder *builder, const gj_catalogue *catalogue, gj_store *to,
                                   gj_preference prefers, gj_merge_counts *counts);
