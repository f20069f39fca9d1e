// Selections that the tuner makes. The caller has entered the device and, outside a capture, taken it; or is in the
// background.
#pragma once

#include "runtime/context.h"

// With no `owner` it is only a stand-in.
gemm_jit_status gj_make_selection(gemm_jit_context *context, const gj_problem *problem, const gj_dispatch_entry *owner,
                                  gj_search_request request, gj_selection **made);

// The same for an entry's own problem. One that is not tuned, or awaits a sweep, is recorded as a miss.
gemm_jit_status gj_make_own(gemm_jit_context *context, gj_dispatch_entry *entry, gj_search_request request,
                            gj_selection **made);

// Of a winner that stands but has no binary to load: it is pinned and stale, or was imported or pruned. NULL if there
// is none.
gj_selection *gj_rebuild_winner(gemm_jit_context *context, const gj_dispatch_entry *entry, bool in_capture);

// Times the entry's own selection against the rival, and gives the same kernel with the outcome.
gemm_jit_status gj_race(gemm_jit_context *context, gj_dispatch_entry *entry, const gj_selection *own,
                        gj_selection **raced);

// Asks the vendor's library, which may first have to be loaded, and notes a refusal in the entry.
bool gj_has_rival(gemm_jit_context *context, gj_dispatch_entry *entry);

// Once for each entry.
void gj_record_miss(gemm_jit_context *context, gj_dispatch_entry *entry);

// Promotes it, or makes it current whatever is, and says so in the log. Returns the current one.
const gj_selection *gj_install(gemm_jit_context *context, gj_dispatch_entry *entry, const gj_selection *selection,
                               bool replaces);
