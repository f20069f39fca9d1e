// The autotuner: chooses a kernel for a problem, on data of its own. The caller has made the device's context current
// and the stream-capture mode relaxed, or else has joined a relay.
#pragma once

#include "tuner/checker.h"
#include "tuner/resources.h"

typedef struct gj_search_request {
    double budget;       // seconds; 0 takes the first variant that is right, and stores no winner
    bool unverified;     // with no budget: run nothing on the device. Otherwise one search at a time may use it
    const char *variant; // with no budget: this one alone
    bool in_sweep;       // its first candidates are compiled already, so a shorter budget is a full one
    bool exhaustive;     // after the budget, go on through every variant
    bool general;        // with no budget: a variant that is fit to stand in for any size
    bool must_verify;    // fail if there is no memory to verify in
    // Time the vendor's library too, and store the outcome. With no budget and no variant, the kernel is then stored as
    // an unsearched winner.
    bool races;

    // A kernel of an unproven main loop runs only if it is the one that a sweep has verified, or with the first of
    // these.
    bool risks_unproven;   // the process may be lost: it is a sweep's worker, or the user has named the variant
    const gj_hash *proven; // NULL: the kernel that the store's winner was timed with
} gj_search_request;

// The caller frees `recipe` and the binary.
typedef struct gj_choice {
    gj_variant variant;
    char *recipe;
    gj_binary binary;
    gj_timing timing;
    double gain; // the vendor's time over the kernel's; 0 if it was not timed
    bool is_verified, device_was_busy;
    bool awaits_sweep; // an unproven main loop was left out
} gj_choice;

// A failure leaves the store as it was, but for kernels found to be wrong.
gemm_jit_status gj_tuner_choose(gj_tuner *tuner, const gj_problem *problem, gj_search_request request,
                                gj_choice *choice);

// Compiles and stores what a sweep would try early, up to `most` new binaries. It needs only the device's machine, and
// may run beside a search.
gemm_jit_status gj_tuner_precompile(gj_tuner *tuner, const gj_problem *problem, size_t most);

// The checker for a problem, from the store or else the compiler.
gemm_jit_status gj_tuner_load_checker(gj_tuner *tuner, const gj_problem *problem, bool may_compile,
                                      gj_checker *checker);
