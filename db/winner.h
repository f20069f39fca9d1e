// A stored winner: the variant that is kept for a problem, a range of m and a device.
#pragma once

#include "core/problem/machine.h"
#include "core/problem/problem.h"
#include "core/util/hash.h"

// How a winner came to be one. All zero for one that was predicted, or that the user chose.
typedef struct gj_timing {
    double microseconds;
    double untuned_microseconds; // of the cost model's first choice, in the same final; 0 if it was not in it
    double budget;               // the seconds of search that it counts for: a sweep with more redoes it
    bool provisional;
    bool unsearched;           // the predicted kernel, stored because it was timed against the rival; also provisional
    gj_hash kernel, templates; // what was verified and timed, and the template set that made it
    char compiler[160];
} gj_timing;

#define GJ_EXHAUSTIVE_BUDGET 1e6

// Our time and the vendor library's, taken side by side.
typedef struct gj_comparison {
    int64_t m;
    double microseconds, vendor_microseconds;
    char vendor[64];
} gj_comparison;

typedef struct gj_winner {
    char variant[256];
    bool pinned;
    int64_t m; // for which it was chosen
    gj_timing timing;

    // How it is built. With no recipe it is not, and the first context that needs it compiles it.
    const char *recipe; // borrowed, both when one is stored and when one is visited
    gj_hash binary, templates;
    char compiler[16], compiler_identity[160];

    // When it is visited.
    bool exact; // it is this device's, for this range of m
    bool is_of_this_device;
    char target[32]; // which may be another that serves the machine
    int sms;         // of its own device
    int64_t memory_bytes_per_second;
    int64_t created; // when it first had this kernel, in seconds since 1970; 0 in a table

    gj_comparison outcome; // in a catalogue: its newest against the rival; all zero if it has none
} gj_winner;

// A winner, with what it is the winner of.
typedef struct gj_winner_row {
    gj_problem problem; // with the winner's m
    gj_machine machine;
    gj_winner winner;
} gj_winner_row;

// A winner that a visit for this machine and problem has found, with its own m, target and size of device.
gj_winner_row gj_visited_row(const gj_machine *machine, const gj_problem *problem, const gj_winner *winner);

// Names a binary together with the recipe that launches it.
gj_hash gj_kernel_hash(const gj_hash *binary, const char *recipe);

// That of its build, or the hash of nothing if it has none.
gj_hash gj_winner_checksum(const gj_winner *winner);

// Whether what is built is the very kernel that was verified.
bool gj_winner_is_verified(const gj_winner *winner);

// Whether it is built, and from an unproven main loop.
bool gj_winner_is_unproven(const gj_winner *winner);
