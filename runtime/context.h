// What a context holds.
#pragma once

#include "device/launch/scratch.h"
#include "runtime/background/background.h"
#include "tuner/staleness.h"
#include "tuner/tuner.h"

struct gemm_jit_context {
    gj_dispatch dispatch;
    gj_selections selections;
    gj_device *device;
    gj_scratch *scratch;
    unsigned forks; // of the process, when it was created

    // Green contexts are served by partitions: contexts for fewer SMs, in a list that the whole device's begins and
    // owns.
    _Atomic(gemm_jit_context *) next_partition;
    int partition_sms; // 0 for the whole device

    gemm_jit_mode mode;
    double budget, total_budget;
    char *variant;
    gj_log users_log, log; // the second reaches the first only on a calling thread
    gj_template_set templates;
    gj_store *store;
    bool borrows_store;
    gj_store **tables;
    size_t table_count;

    gj_staleness staleness;
    pthread_mutex_t staleness_lock;

    gj_tuner tuner;
    gj_tuner brief_tuner;     // for what a call compiles and verifies without a search
    gj_background background; // set up only in background mode
    pthread_mutex_t
        device_lock; // for the device's own stream: searches that ran together would spoil one another's timings
    _Atomic double seconds_left; // of the total budget; changed under that lock
    void *reserve;               // device memory, freed under that lock when no other is left; may be NULL
    atomic_bool has_captured_stand_in;

    pthread_mutex_t packer_lock;
    void *packer; // its module, once loaded
    bool packer_is_first_edition;
    struct gj_unpacker *unpackers; // under the same lock

    pthread_mutex_t misses_lock; // guards the list of problems that some thread is resolving
    pthread_cond_t miss_resolved;
    struct gj_open_miss *open_misses;

    _Atomic uint64_t cache_hits, database_hits, tunings, misses, declined;
};

// How many lie between the first context's process and this one.
unsigned gj_fork_count(void);

// That it was created in this process, and is on that back end unless that is the default.
gemm_jit_status gj_context_check(const gemm_jit_context *context, gemm_jit_backend backend);

// The one for this thread, unless it is about to search in the foreground.
gj_tuner *gj_context_tuner(gemm_jit_context *context);

// Around work on the device's own stream. They nest. A background thread's steps take it one by one instead.
void gj_context_take_device(gemm_jit_context *context);
void gj_context_give_device_back(gemm_jit_context *context);
