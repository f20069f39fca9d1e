// The candidates of one search: bringing each from its text to a verified kernel.
#pragma once

#include "tuner/builds.h"
#include "tuner/verification.h"

typedef enum gj_candidate_state {
    GJ_QUEUED,
    GJ_READY,   // compiled; if the search verifies, also loaded and found right
    GJ_DROPPED, // it does not compile, fit or run well
    GJ_WRONG
} gj_candidate_state;

typedef struct gj_candidate {
    struct gj_candidates *owner;
    gj_variant variant;
    char *recipe;
    char compiler[16];
    gj_hash kernel_hash;
    gj_build *build;
    gj_kernel kernel;
    gj_candidate_state state;
    char fault[200];
    double microseconds; // 0 until it is timed
    double score;        // the same, scaled to the clock speed of the latest round
    double slice_bias;   // its time on the slice that is timed, over what the whole would take for as much work
    double throttling;   // what it would take alone, at the clock that its power then allows, over what its turns take
    bool is_unproven;    // its main loop
    bool explored;       // its neighbours have been queued
} gj_candidate;

typedef struct gj_candidates {
    gj_tuner *tuner;
    gj_problem problem;
    gj_generator *generator;
    gj_builds builds;
    gj_build *checker_build;
    gj_checker checker;
    gj_verification verification;
    bool verifies, timed;
    bool must_verify; // a want of memory fails the search, where it would otherwise end the verifying
    bool checks_are_ready;
    bool risks_unproven;
    gj_hash proven;       // without that, the only kernel of an unproven main loop that may be added
    gj_candidate **items; // in the order added
    size_t count;
    size_t prepared, timed_count; // how many of them have been
    gj_variant first_choice;      // the cost model's
    gemm_jit_status last_failure;
    char last_message[GJ_MESSAGE_SIZE];
} gj_candidates;

// Whether or not this succeeds, `candidates` must be closed.
gemm_jit_status gj_candidates_open(gj_tuner *tuner, const gj_problem *problem, bool verifies, bool timed,
                                   gj_candidates *candidates);
void gj_candidates_close(gj_candidates *candidates);

// The share of the problem's multiply-adds that is timed: 1 unless that is a slice. Some must have been prepared.
double gj_candidates_timed_share(const gj_candidates *candidates);

// Whether their product meets a GPU's power limit, under which timings wander.
bool gj_candidates_are_heavy(const gj_candidates *candidates);

// NULL if it has not been added.
gj_candidate *gj_candidates_find(const gj_candidates *candidates, const char *variant);

// Renders it and queues its binary. Without `may_compile`, it is dropped unless its binary is at hand.
// Every kernel that the tuner runs comes through here, so this is what refuses those of unproven main loops.
gemm_jit_status gj_candidates_add(gj_candidates *candidates, const char *variant, bool may_compile);

// It has crashed, hung or given a wrong result, and so will not be run.
bool gj_candidate_has_failed_before(const gj_candidate *candidate);

// Compiles, loads and verifies those added since the last time. If memory is too short to verify at all, the
// search stops verifying and timing.
gemm_jit_status gj_candidates_prepare(gj_candidates *candidates);

// Tells the tuner's watch, if it has one, that the candidate now has the device; NULL, that none has.
void gj_candidates_announce(const gj_candidates *candidates, const gj_candidate *candidate);
