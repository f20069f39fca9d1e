// Timing that can be trusted: kernels are replayed in shuffled turns, so that a drifting clock treats all alike,
// and each one's time is the median of its turns. The tuner and `gemm-jit bench` both time this way.
#pragma once

#include "tuner/reference.h"

enum {
    GJ_MAX_TURNS = 31
};

typedef gemm_jit_status (*gj_product)(void *user, const gj_problem *problem, const gj_operands *operands);

// In a model, most products follow some other kernel. Its stand-in is a tiny ordinary one, which counts in the time.
typedef enum gj_spacing {
    GJ_BACK_TO_BACK = 0,
    GJ_MIXED = 2, // of every GJ_SPACED launches, so many stand behind that kernel
    GJ_SPACED = 3
} gj_spacing;

typedef struct gj_timed_kernel {
    gj_product product; // queues one launch on the device's own stream; NULL to time the spacer kernels alone
    void *user;
    gj_spacing spacing;
    void (*takes_turn)(void *user); // optional
    bool is_reference; // other times are scaled by its own, so it takes every turn whatever the deadline or tolerance
    int least_turns;   // that it takes whatever the deadline

    double microseconds; // a launch
    double spread;       // between its quartiles, as a share of the median
    int turns;
    double times[GJ_MAX_TURNS];   // of a launch in each, rising
    double in_turn[GJ_MAX_TURNS]; // the same, in the order of the turns

    // Private to gj_time_kernels().
    const gj_reference *reference;
    void *replay;
    int64_t launches; // in a replay
    double latest_seconds;
} gj_timed_kernel;

typedef struct gj_timing_rules {
    int dropped_turns, turns;
    double deadline;  // on gj_tuning_clock(), after which a kernel takes only its first turn, or two if they are short
    double tolerance; // a kernel that much slower than the leader in two turns takes no more; 0 keeps all
    // For too few turns to even out a clock that falls under a power limit. Only the ratios of the times are then
    // right.
    bool follows_clock;
} gj_timing_rules;

// Whether another process is using the GPU. The two then take it in slices, and even a tiny kernel waits for its own.
gemm_jit_status gj_device_is_busy(const gj_reference *reference, bool *busy);

// Launches rotate over the copies of B in the reference's dataset.
gemm_jit_status gj_time_kernels(const gj_reference *reference, gj_timed_kernel *timed_kernels, size_t count,
                                gj_timing_rules rules);
