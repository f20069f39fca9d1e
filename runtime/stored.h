// Finds a stored winner for a problem, and loads it. The caller has made the device's context current and the
// stream-capture mode relaxed, or is in the background.
#pragma once

#include "runtime/context.h"
#include "tuner/verification.h"

// Why a table's winner was passed over. It is left as it was if none is.
typedef struct gj_refusal {
    char text[GJ_MESSAGE_SIZE / 2];
} gj_refusal;

typedef struct gj_wanted {
    bool any_valid;     // it may be for another range of m, another device of the target, or other constant flags
    bool only_verified; // already, on this device
    bool only_searched;
    bool in_capture;
    gj_refusal *refusal; // optional
} gj_wanted;

// NULL if there is none that may be used.
gj_selection *gj_find_stored(gemm_jit_context *context, const gj_dispatch_entry *entry, gj_wanted wanted);

// Verifies a kernel that was compiled elsewhere. The caller has taken the device.
gemm_jit_status gj_check_selection(gemm_jit_context *context, const gj_problem *problem, const gj_selection *selection,
                                   gj_verdict *verdict);

void gj_warn_of_refusal(gemm_jit_context *context, const gj_dispatch_entry *entry, const gj_refusal *refusal);
