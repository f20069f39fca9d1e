// How a search reaches the device. In the foreground it simply uses it. A background thread never may: loading a module
// or freeing memory can wait for the whole device, and so deadlock with another thread's collective. It posts each step
// to a relay instead, and the application's next call runs the step on its own thread, between two points of its
// stream.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "core/util/log.h"
#include "device/device.h"

// The most of the time that the background may take from the application.
#define GJ_BACKGROUND_SHARE 0.05

typedef gemm_jit_status (*gj_device_step)(void *user);

// Runs `queue`, which puts work in the device's `stream`, and once that has ended, `finish`, which must leave the
// stream idle and launch no kernel. Either may be NULL. Neither may call this itself.
gemm_jit_status gj_on_device(gj_device *device, gj_device_step queue, gj_device_step finish, void *user);

// For a step that only frees, and cannot fail.
void gj_release_on_device(gj_device *device, gj_device_step release, void *user);

// Whether this thread has joined a relay.
bool gj_in_background(void);

// The clock of a search's budget. In the background it counts the steps' time, and a share of all else but idleness.
double gj_tuning_clock(void);

// Of the time, for this thread's later steps. It starts as GJ_BACKGROUND_SHARE.
void gj_set_background_share(double share);

// For gj_compile(). NULL in the foreground.
const atomic_bool *gj_cancellation(void);

// What the data of all background threads may total. Only in the background.
gemm_jit_status gj_find_memory_allowance(int64_t *bytes);

// Counts bytes of device memory against that, until they are given back. In the foreground there is no limit.
gemm_jit_status gj_reserve_memory(int64_t bytes);
void gj_unreserve_all_memory(void);

// A log callback whose user is a gj_log. It passes messages on, those of a background thread in a later call.
void gj_log_in_calls(void *log, gemm_jit_log_level level, const char *message);

typedef struct gj_relay {
    gj_device *device;
    pthread_mutex_t *device_lock; // its holder has the device's own stream
    const gj_log *log;

    atomic_bool has_step, has_messages;
    _Atomic double not_before; // like `repaid_at`, on a clock that leaves out `idle_seconds`
    _Atomic double latest_call, idle_seconds;
    atomic_bool is_cancelled; // steps that would queue work fail, and so do compiles

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct gj_posted_step *step;
    struct gj_held_message *messages;
    int message_count, members;
    bool is_abandoned; // no call will come, so every step fails

    double repaid_at; // when the steps so far will have been within their share; under `device_lock`

    _Atomic int64_t memory_allowance, memory_reserved;
} gj_relay;

void gj_relay_init(gj_relay *relay, gj_device *device, pthread_mutex_t *device_lock, const gj_log *log);
// With no members.
void gj_relay_destroy(gj_relay *relay);

// Whoever starts a thread counts it, so that it is a member before it has run. The thread itself joins and leaves.
void gj_relay_count_member(gj_relay *relay);
void gj_relay_join(gj_relay *relay);
void gj_relay_leave(gj_relay *relay);

static inline bool gj_relay_needs_call(gj_relay *relay) {
    return atomic_load_explicit(&relay->has_step, memory_order_relaxed) ||
           atomic_load_explicit(&relay->has_messages, memory_order_relaxed);
}

// For a call on that stream: passes messages on, and moves a step forward if one is due. It waits for nothing.
void gj_relay_serve(gj_relay *relay, void *stream);

// Once it is cancelled: runs the steps with which its members clean up, until all have left.
void gj_relay_drain(gj_relay *relay);

// For the end of the process, when the driver may be gone: fails every step, and waits a while for the members to
// leave.
void gj_relay_abandon(gj_relay *relay);
