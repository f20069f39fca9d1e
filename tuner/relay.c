#include "tuner/relay.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util/integers.h"
#include "core/util/system.h"

enum {
    MOST_MESSAGES = 256, // but for warnings
    MOST_MEMORY = 512 << 20,
    FREE_MEMORY_DIVISOR = 10,
    LONGEST_EXIT = 20 // seconds, for a compiler that cannot be stopped or a database that is locked
};

static const double POLL_SECONDS = 200e-6;
static const double LONGEST_BURST = 0.01;        // seconds of steps that time without any can pay for
static const double LONGEST_COUNTED_WAIT = 0.05; // beyond which the application is idle, and the budget stands still

typedef struct gj_posted_step {
    gj_device_step queue, finish;
    void *user;
    bool is_running; // a call is inside it
    bool is_in_flight, is_done;
    double seconds; // of the host and of the device
    double share;
    gemm_jit_status status;
    char message[GJ_MESSAGE_SIZE];
} posted_step;

typedef struct gj_held_message {
    struct gj_held_message *older;
    gemm_jit_log_level level;
    char text[];
} held_message;

static _Thread_local struct {
    gj_relay *relay;
    double clock, clock_set_at, share;
    int64_t memory_reserved;
} member;

void gj_relay_init(gj_relay *relay, gj_device *device, pthread_mutex_t *device_lock, const gj_log *log) {
    *relay = (gj_relay){.device = device,
                        .device_lock = device_lock,
                        .log = log,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER};
}

static void pass_on(const gj_log *log, held_message *message) {
    if (!message)
        return;
    pass_on(log, message->older);
    log->callback(log->user, message->level, message->text);
    free(message);
}

static void pass_messages_on(gj_relay *relay) {
    pthread_mutex_lock(&relay->lock);
    held_message *newest = relay->messages;
    relay->messages = NULL;
    relay->message_count = 0;
    atomic_store(&relay->has_messages, false);
    pthread_mutex_unlock(&relay->lock);
    pass_on(relay->log, newest);
}

void gj_relay_destroy(gj_relay *relay) {
    pass_messages_on(relay);
    pthread_cond_destroy(&relay->changed);
    pthread_mutex_destroy(&relay->lock);
}

void gj_log_in_calls(void *log, gemm_jit_log_level level, const char *text) {
    gj_relay *relay = member.relay;
    if (!relay) {
        ((const gj_log *)log)->callback(((const gj_log *)log)->user, level, text);
        return;
    }
    size_t size = strlen(text) + 1;
    pthread_mutex_lock(&relay->lock);
    bool has_room = level == GEMM_JIT_LOG_WARNING || relay->message_count < MOST_MESSAGES;
    held_message *message = has_room ? malloc(sizeof *message + size) : NULL;
    if (message) {
        *message = (held_message){relay->messages, level};
        memcpy(message->text, text, size);
        relay->messages = message;
        relay->message_count++;
        atomic_store(&relay->has_messages, true);
    }
    pthread_mutex_unlock(&relay->lock);
}

static void count_member(gj_relay *relay, int change) {
    pthread_mutex_lock(&relay->lock);
    relay->members += change;
    pthread_cond_broadcast(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
}

void gj_relay_count_member(gj_relay *relay) {
    count_member(relay, 1);
}

void gj_relay_join(gj_relay *relay) {
    member.relay = relay;
    member.share = GJ_BACKGROUND_SHARE;
    member.clock_set_at = gj_now();
}

void gj_relay_leave(gj_relay *relay) {
    member.relay = NULL;
    count_member(relay, -1);
}

bool gj_in_background(void) {
    return member.relay != NULL;
}

double gj_tuning_clock(void) {
    return member.relay ? member.clock + (gj_now() - member.clock_set_at) * member.share : gj_now();
}

void gj_set_background_share(double share) {
    member.clock = gj_tuning_clock();
    member.clock_set_at = gj_now();
    member.share = share;
}

const atomic_bool *gj_cancellation(void) {
    return member.relay ? &member.relay->is_cancelled : NULL;
}

static gemm_jit_status measure_allowance(void *user) {
    gj_relay *relay = user;
    size_t free_bytes = 0;
    GJ_TRY(relay->device->backend->count_free_bytes(&free_bytes));
    int64_t available = (int64_t)free_bytes + atomic_load(&relay->memory_reserved);
    atomic_store(&relay->memory_allowance, gj_min(available / FREE_MEMORY_DIVISOR, MOST_MEMORY));
    return GEMM_JIT_OK;
}

gemm_jit_status gj_find_memory_allowance(int64_t *bytes) {
    GJ_TRY(gj_on_device(member.relay->device, NULL, measure_allowance, member.relay));
    *bytes = atomic_load(&member.relay->memory_allowance);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_reserve_memory(int64_t bytes) {
    gj_relay *relay = member.relay;
    if (!relay)
        return GEMM_JIT_OK;
    if (atomic_fetch_add(&relay->memory_reserved, bytes) + bytes > atomic_load(&relay->memory_allowance)) {
        atomic_fetch_sub(&relay->memory_reserved, bytes);
        return GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY,
                       "its data needs more than the background may take of the device's free memory");
    }
    member.memory_reserved += bytes;
    return GEMM_JIT_OK;
}

void gj_unreserve_all_memory(void) {
    if (member.relay)
        atomic_fetch_sub(&member.relay->memory_reserved, member.memory_reserved);
    member.memory_reserved = 0;
}

static bool is_refused(const gj_relay *relay, const posted_step *step) {
    if (step->is_running)
        return false;
    return relay->is_abandoned || (step->queue && !step->is_in_flight && atomic_load(&relay->is_cancelled));
}

static void set_step(gj_relay *relay, posted_step *step) {
    relay->step = step;
    atomic_store(&relay->has_step, step != NULL);
    pthread_cond_broadcast(&relay->changed);
}

static gemm_jit_status post(gj_relay *relay, posted_step *step) {
    double posted_at = gj_now();
    member.clock = gj_tuning_clock();
    pthread_mutex_lock(&relay->lock);
    while (!step->is_done && !is_refused(relay, step)) {
        if (!relay->step)
            set_step(relay, step);
        pthread_cond_wait(&relay->changed, &relay->lock);
    }
    if (relay->step == step)
        set_step(relay, NULL);
    pthread_mutex_unlock(&relay->lock);
    member.clock_set_at = gj_now();
    member.clock += fmax(step->seconds, fmin(gj_now() - posted_at, LONGEST_COUNTED_WAIT) * member.share);
    if (!step->is_done)
        return GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "the background was stopped"); // a status that ends any search
    return step->status ? GJ_FAIL(step->status, "%s", step->message) : GEMM_JIT_OK;
}

gemm_jit_status gj_on_device(gj_device *device, gj_device_step queue, gj_device_step finish, void *user) {
    if (member.relay)
        return post(member.relay,
                    &(posted_step){.queue = queue, .finish = finish, .user = user, .share = member.share});
    if (queue) {
        GJ_TRY(queue(user));
        GJ_TRY(device->backend->synchronize(device->stream));
    }
    return finish ? finish(user) : GEMM_JIT_OK;
}

void gj_release_on_device(gj_device *device, gj_device_step release, void *user) {
    // Only exit refuses it. The host has no driver that could be gone by then, and leak checkers watch its memory.
    if (gj_on_device(device, NULL, release, user) != GEMM_JIT_OK && device->backend->is_host)
        release(user);
}

static void note_status(posted_step *step, gemm_jit_status status) {
    if (!status || step->status)
        return;
    step->status = status;
    snprintf(step->message, sizeof step->message, "%s", gemm_jit_last_error());
}

// The work runs in the caller's stream, since beside the application's it would time noise. And once a second stream
// has run a few kernels, NVIDIA's driver makes every kernel of the process's graphs take longer.
static gemm_jit_status queue_between(gj_relay *relay, posted_step *step, void *stream) {
    gj_device *device = relay->device;
    void *own = device->stream;
    if (device->backend->is_host)
        return step->queue(step->user);
    GJ_TRY(device->backend->mark(device->step_start, stream));
    device->stream = stream;
    note_status(step, step->queue(step->user));
    device->stream = own;
    GJ_TRY(device->backend->mark(device->step_end, stream));
    step->is_in_flight = true;
    return GEMM_JIT_OK;
}

static gemm_jit_status look_at_flight(gj_relay *relay, posted_step *step, bool may_block) {
    const gj_backend *backend = relay->device->backend;
    bool has_ended = true;
    gemm_jit_status status = backend->await_event(relay->device->step_end, may_block, &has_ended);
    step->is_in_flight = !status && !has_ended;
    double seconds = 0;
    if (!status && has_ended)
        status = backend->seconds_between(relay->device->step_start, relay->device->step_end, &seconds);
    step->seconds += seconds;
    return status;
}

// Returns true once the step is over.
static bool run_step(gj_relay *relay, posted_step *step, void *stream, bool may_block) {
    bool was_in_flight = step->is_in_flight;
    if (was_in_flight)
        note_status(step, look_at_flight(relay, step, may_block));
    if (step->is_in_flight)
        return false;
    double start = gj_now();
    if (step->queue && !was_in_flight)
        note_status(step, queue_between(relay, step, stream));
    if (step->finish && !step->is_in_flight && !step->status)
        note_status(step, step->finish(step->user));
    step->seconds += gj_now() - start;
    return !step->is_in_flight;
}

// A clock that stops while the application is idle. Or one that works in bursts would lose several times the share.
static double busy_time(gj_relay *relay) {
    double now = gj_now(), pause = now - atomic_exchange(&relay->latest_call, now);
    double idle = atomic_load(&relay->idle_seconds);
    if (pause > LONGEST_COUNTED_WAIT)
        atomic_store(&relay->idle_seconds, idle += pause - LONGEST_COUNTED_WAIT);
    return now - idle;
}

// With the device's lock held.
static void advance(gj_relay *relay, void *stream, bool may_block) {
    pthread_mutex_lock(&relay->lock);
    posted_step *step = relay->step && !is_refused(relay, relay->step) ? relay->step : NULL;
    if (step)
        step->is_running = true;
    pthread_mutex_unlock(&relay->lock);
    if (!step)
        return;

    gj_entry entered;
    gemm_jit_status status = relay->device->backend->enter(relay->device, true, &entered);
    note_status(step, status);
    bool is_over = status || run_step(relay, step, stream, may_block);
    if (!status)
        relay->device->backend->leave(&entered);
    double now = busy_time(relay);
    if (is_over)
        relay->repaid_at =
            fmax(relay->repaid_at, now - LONGEST_BURST / GJ_BACKGROUND_SHARE) + step->seconds / step->share;
    atomic_store(&relay->not_before, is_over ? relay->repaid_at : now + POLL_SECONDS);

    pthread_mutex_lock(&relay->lock);
    step->is_running = false;
    step->is_done = is_over;
    if (is_over)
        set_step(relay, NULL);
    else if (relay->is_abandoned)
        pthread_cond_broadcast(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
}

void gj_relay_serve(gj_relay *relay, void *stream) {
    if (atomic_load(&relay->has_messages))
        pass_messages_on(relay);
    if (!atomic_load(&relay->has_step) || busy_time(relay) < atomic_load(&relay->not_before) ||
        pthread_mutex_trylock(relay->device_lock) != 0)
        return;
    gj_stream_identity identity;
    if (relay->device->backend->identify_stream(stream, &identity) == GEMM_JIT_OK && !identity.capture)
        advance(relay, stream, false);
    pthread_mutex_unlock(relay->device_lock);
}

void gj_relay_drain(gj_relay *relay) {
    pthread_mutex_lock(&relay->lock);
    pthread_cond_broadcast(&relay->changed);
    while (relay->members) {
        if (!relay->step || is_refused(relay, relay->step)) {
            pthread_cond_wait(&relay->changed, &relay->lock);
            continue;
        }
        pthread_mutex_unlock(&relay->lock);
        pthread_mutex_lock(relay->device_lock);
        advance(relay, relay->device->stream, true);
        pthread_mutex_unlock(relay->device_lock);
        pthread_mutex_lock(&relay->lock);
    }
    pthread_mutex_unlock(&relay->lock);
    pass_messages_on(relay);
}

void gj_relay_abandon(gj_relay *relay) {
    pthread_mutex_lock(&relay->lock);
    atomic_store(&relay->is_cancelled, true);
    relay->is_abandoned = true;
    pthread_cond_broadcast(&relay->changed);
    struct timespec deadline = gj_deadline_in(LONGEST_EXIT);
    while (relay->members && pthread_cond_timedwait(&relay->changed, &relay->lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&relay->lock);
}
