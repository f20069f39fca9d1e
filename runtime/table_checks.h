// What a table holds may come from other templates than the context's. These say when that would change a result.
#pragma once

#include "runtime/context.h"

#define GJ_HOW_TO_REBUILD_A_TABLE "to rebuild the table, `gemm-jit import` it and then `gemm-jit export --format db`"

// Fails, with the reason and the remedy, if an earlier release's kernel is known to give a wrong result, or if the
// user's templates would make another kernel.
gemm_jit_status gj_check_table_winner(gj_staleness *staleness, const gj_winner_row *row);

// For a context that compiles what its tables lack. Fails if the kernel is batch-invariant, and might give other bits
// than the one that would be compiled for another m.
gemm_jit_status gj_check_table_invariance(gj_staleness *staleness, const gj_winner_row *row);

// `packer` is what the context's templates render.
bool gj_overlay_changes_packer(const gemm_jit_context *context);
