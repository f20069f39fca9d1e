// A device whose kernels take the time that a script says, on a clock that moves with nothing else. Its kernels are
// the variants of tests/fixtures/scripted.
#pragma once

#include "tests/support/host.h"
#include "tuner/tuner.h"

enum {
    SCRIPTED_PLACES = 64,
    SCRIPTED_LAST_HOPEFUL = 60,
    SCRIPTED_REFINEMENTS = 3
};

#define SCRIPTED_SLOW 2000.0 // microseconds

typedef struct scripted_variant {
    int place, refined;
} scripted_variant;

// One replay of one variant.
typedef struct scripted_turn {
    scripted_variant variant;
    int number;     // of that variant's turns in the search, from 0
    int round;      // of those that it has been in, likewise
    double seconds; // since the search began
} scripted_turn;

typedef struct test_script {
    double microseconds[SCRIPTED_PLACES + 1][SCRIPTED_REFINEMENTS]; // of a launch; 0 is SCRIPTED_SLOW
    bool is_wrong[SCRIPTED_PLACES + 1];
    double (*disturbance)(scripted_turn turn); // a factor on that turn's time; optional
    const char *problem; // default: a tiny one. The device has memory for a slice of 256 x 256 x 256
    bool is_gpu;
    double wait_seconds; // for the device, each time that the host synchronises with it
    bool keeps_findings; // of earlier searches
} test_script;

typedef struct scripted_outcome {
    scripted_variant winner; // as the database has it
    gj_timing timing;        // likewise
    double gain;             // over the vendor's library, if the search raced it
    double seconds;
    int turns[SCRIPTED_PLACES + 1][SCRIPTED_REFINEMENTS];
} scripted_outcome;

// What the test's clock_gettime() must give as CLOCK_MONOTONIC, in seconds.
extern double scripted_clock;

// cmocka fixtures for a group.
int scripted_enter(void **state);
int scripted_leave(void **state);

scripted_outcome scripted_search(const test_script *script, gj_search_request request);

// The time that the database holds for a variant, or 0.
double scripted_time_on_record(scripted_variant variant);
