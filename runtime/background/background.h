// Background mode's threads, which move problems up through the tiers while calls go on. They render, compile and use
// the database; all that touches the device goes through the relay. They end whenever there is nothing to do.
#pragma once

#include "core/util/exit_hooks.h"
#include "runtime/dispatch.h"
#include "tuner/relay.h"
#include "tuner/resources.h"

enum {
    GJ_BACKGROUND_THREADS = 2
};

// The steps by which a problem rises.
typedef enum gj_background_job {
    GJ_NO_JOB,
    GJ_PREDICT, // load a stored winner, or compile and verify the cost model's choice
    GJ_RACE,    // time its kernel against the vendor's library
    GJ_SEARCH
} gj_background_job;

typedef struct gj_background_settings {
    const gj_tuner *tuner; // the foreground's, for all that it borrows
    pthread_mutex_t *device_lock;
    const gj_log *users_log;
    double budget, total_budget;
    // GEMM_JIT_NOT_TUNED: another process is at it.
    gemm_jit_status (*run_job)(void *user, gj_dispatch_entry *entry, gj_background_job job);
    void (*ended)(void *user); // at exit, or as it is destroyed
    void *user;
} gj_background_settings;

typedef struct gj_background_thread {
    struct gj_background *background;
    pthread_t id;
    enum {
        GJ_THREAD_ABSENT,
        GJ_THREAD_RUNNING,
        GJ_THREAD_ENDED // and not yet joined
    } state;
} gj_background_thread;

typedef struct gj_background {
    gj_background_settings settings;
    gj_relay relay;
    gj_tuner tuner;
    _Atomic double seconds_left; // of the total budget
    atomic_bool has_warned;
    _Atomic uint64_t pending;

    pthread_mutex_t lock;
    gj_background_thread threads[GJ_BACKGROUND_THREADS];
    gj_dispatch_entry *queue;
    gj_dispatch_entry *typical_problems;
    bool is_timing; // one job at a time may
    int pauses;

    gj_exit_hook exit_hook;
} gj_background;

void gj_background_init(gj_background *background, gj_background_settings settings);

// With the device entered. What was under way is dropped.
void gj_background_destroy(gj_background *background);

// In between, it does nothing and holds no memory on the device.
void gj_background_pause(gj_background *background);
void gj_background_resume(gj_background *background);

gj_background_job gj_next_job(const gj_background *background, const gj_dispatch_entry *entry, bool wants_kernel,
                              bool wants_outcome);

// The seconds of the device's time that a problem must have used, for the job to be worth its cost. For a search, that
// is its budget.
double gj_job_price(const gj_background *background, gj_background_job job);

// The share of the application's time that the job may take.
double gj_job_share(const gj_dispatch_entry *entry, gj_background_job job);

// Whether its calls are declined for want of a race, which a somewhat longer run would have earned.
bool gj_awaits_race(const gj_background *background, const gj_dispatch_entry *entry);

// Notes what the call wants. Whether more calls like it could change what the entry holds.
bool gj_background_has_work_for(gj_background *background, gj_dispatch_entry *entry, bool may_decline);

// Counts calls of such an entry, and queues it once its next job is worth doing.
void gj_background_count_calls(gj_background *background, gj_dispatch_entry *entry, int calls);

// Counts the first call of a problem towards a stand-in for all of about its size, since it may never come again.
void gj_background_note_newcomer(gj_background *background, const gj_problem *problem);
