// What a context holds, and how a call finds its context.
#pragma once

#include "launch/scratch.h"
#include "runtime/dispatch.h"
#include "tuner/tuner.h"

struct gemm_jit_context {
    gj_dispatch dispatch;
    gj_device *device;
    gj_scratch *scratch;
    unsigned forks; // of the process, when it was created

    gemm_jit_mode mode;
    double budget;
    char *variant;
    gj_log log;
    gj_library library;
    gj_store *store;
    bool borrows_store;
    gj_store **tables;
    size_t table_count;

    gj_tuner tuner;
    pthread_mutex_t tuner_lock; // searches that ran together would spoil one another's timings
    double seconds_left;        // of the total budget, under that lock

    pthread_mutex_t packer_lock;
    void *packer; // its module, once loaded

    pthread_mutex_t misses_lock; // guards the list of problems that some thread is resolving
    pthread_cond_t miss_resolved;
    struct gj_open_miss *open_misses;

    _Atomic uint64_t cache_hits, database_hits, tunings, misses;
};

// With a `store`, which must outlive it, the context uses that in place of the options' database.
gemm_jit_status gj_context_create(const gemm_jit_options *options, gj_store *store, gemm_jit_context **context);

// Checks the given context, or finds the default one for that back end and stream.
gemm_jit_status gj_context_for(gemm_jit_context *given, gemm_jit_backend backend, void *stream,
                               gemm_jit_context **context);
