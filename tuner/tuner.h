// Chooses a kernel for a problem, on data of its own. The device must be entered and relaxed.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "codegen/generator.h"
#include "db/store.h"
#include "tuner/checker.h"

// What every search of one context shares. It borrows all of it.
typedef struct gj_tuner {
    gj_device *device;
    const gj_library *library;
    gj_store *store;
    gj_log log;
    int threads;
    _Atomic uint64_t compiles;
} gj_tuner;

typedef struct gj_search_request {
    double budget;       // seconds; 0 takes the first variant that is right, and stores no winner
    bool unverified;     // with no budget: run nothing on the device. Otherwise one search at a time may use it
    const char *variant; // with no budget: this one alone
} gj_search_request;

// The caller frees `recipe` and the binary.
typedef struct gj_choice {
    gj_variant variant;
    char *recipe;
    gj_binary binary;
    double microseconds;
    bool verified, provisional;
} gj_choice;

// A failure leaves the store as it was, but for kernels found to be wrong.
gemm_jit_status gj_tuner_choose(gj_tuner *tuner, const gj_problem *problem, gj_search_request request,
                                gj_choice *choice);

// The checker for a problem, from the store or the compiler.
gemm_jit_status gj_tuner_load_checker(gj_tuner *tuner, const gj_problem *problem, gj_checker *checker);
