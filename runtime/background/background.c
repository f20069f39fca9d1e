#include "runtime/background/background.h"

#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/problem/cover.h"
#include "core/problem/problem_text.h"
#include "core/util/system.h"
#include "tuner/effort.h"

enum {
    NICENESS = 5 // any more, and beside a busy application a compile would take a minute
};

// In the foreground most of a budget goes on compiling. Here it counts the device's time, so a third does as much.
static const double SHARE_OF_BUDGET = 1.0 / 3;

static const double LEAST_SHARE = 0.01; // of the time

// All in seconds.
static const double RACE_PRICE = 0.02;
static const double RECURRENCE = 0.1; // a problem that is not called again after so long may be one of a ragged batch
static const double DISUSE = 2;       // with no call, after which it leaves the queue
static const double TYPICAL_PRICE = 0.1; // of the device, that problems of about one size must have used
static const double CLAIM_RETRY = 2, FAILURE_RETRY = 10;
static const double LEAST_PRICE = 0.01; // for ordering the jobs that have none

// Whatever fails for one candidate or problem tends to fail for all, again and again. Only the first is a warning.
static void log_one_warning(void *user, gemm_jit_log_level level, const char *message) {
    gj_background *background = user;
    if (atomic_load(&background->relay.is_cancelled))
        return;
    if (level == GEMM_JIT_LOG_WARNING && atomic_exchange(&background->has_warned, true))
        level = GEMM_JIT_LOG_INFO;
    gj_log_write(&background->settings.tuner->log, level, "%s", message);
}

gj_background_job gj_next_job(const gj_background *background, const gj_dispatch_entry *entry, bool wants_kernel,
                              bool wants_outcome) {
    const gj_selection *current = atomic_load(&entry->current);
    wants_outcome &= !atomic_load(&entry->has_no_rival);
    if ((!wants_kernel && !wants_outcome) || atomic_load(&entry->has_no_kernel))
        return GJ_NO_JOB;
    if (!current || current->owner != entry || current->capture_only)
        return GJ_PREDICT;
    if (wants_outcome && !current->gain)
        return GJ_RACE;
    bool may_search = !entry->demand.is_typical && atomic_load(&background->seconds_left) > 0;
    return may_search && gj_tier_of(entry, current) == GEMM_JIT_TIER_PREDICTED ? GJ_SEARCH : GJ_NO_JOB;
}

double gj_job_price(const gj_background *background, gj_background_job job) {
    double search = background->settings.budget * SHARE_OF_BUDGET;
    return job == GJ_SEARCH ? search : job == GJ_RACE ? fmin(RACE_PRICE, search) : 0;
}

static gj_background_job job_of(const gj_background *background, const gj_dispatch_entry *entry) {
    return gj_next_job(background, entry, atomic_load(&entry->demand.wants_kernel),
                       atomic_load(&entry->demand.wants_outcome));
}

// A kernel that only declined calls wait for is of no use before its race, and loading it can hold a call up.
static double price_for(const gj_background *background, const gj_dispatch_entry *entry, gj_background_job job) {
    bool only_leads_to_race = job == GJ_PREDICT && !atomic_load(&entry->demand.wants_kernel);
    return gj_job_price(background, only_leads_to_race ? GJ_RACE : job);
}

static double seconds_used(const gj_dispatch_entry *entry) {
    return (double)atomic_load_explicit(&entry->demand.nanoseconds, memory_order_relaxed) * 1e-9;
}

bool gj_awaits_race(const gj_background *background, const gj_dispatch_entry *entry) {
    const gj_demand *demand = &entry->demand;
    gj_background_job job = gj_next_job(background, entry, false, atomic_load(&demand->wants_outcome));
    return (job == GJ_PREDICT || job == GJ_RACE) && seconds_used(entry) >= RACE_PRICE / 4 &&
           atomic_load(&demand->latest_call) >= atomic_load(&demand->first_call) + RECURRENCE;
}

static void release_entry(gj_background *background, gj_dispatch_entry *entry) {
    atomic_store(&entry->demand.is_queued, false);
    atomic_fetch_sub(&background->pending, 1);
}

// The one that has used most for what its job costs. With the lock held.
static gj_dispatch_entry *take_heaviest(gj_background *background, gj_background_job *job) {
    gj_dispatch_entry **heaviest = NULL;
    double most = -1, now = gj_now();
    for (gj_dispatch_entry **link = &background->queue; *link;) {
        gj_dispatch_entry *entry = *link;
        gj_background_job next = job_of(background, entry);
        double price = price_for(background, entry, next);
        if (!next || background->pauses || seconds_used(entry) < price ||
            now > atomic_load(&entry->demand.latest_call) + DISUSE) {
            *link = entry->demand.next_queued;
            release_entry(background, entry);
            continue;
        }
        double weight = seconds_used(entry) / fmax(price, LEAST_PRICE);
        if (weight > most && (next == GJ_PREDICT || !background->is_timing)) {
            most = weight;
            heaviest = link;
            *job = next;
        }
        link = &entry->demand.next_queued;
    }
    gj_dispatch_entry *taken = heaviest ? *heaviest : NULL;
    if (taken)
        *heaviest = taken->demand.next_queued;
    return taken;
}

// A caller that has a library of its own asks never to be slower, and a job gains only a part of its problem's time.
// The first race is short, and may gain most of it.
double gj_job_share(const gj_dispatch_entry *entry, gj_background_job job) {
    const gj_demand *demand = &entry->demand;
    if (atomic_load(&demand->wants_kernel))
        return GJ_BACKGROUND_SHARE;
    double own_share = seconds_used(entry) / (atomic_load(&demand->latest_call) - atomic_load(&demand->first_call));
    return fmax(fmin(own_share * (job == GJ_SEARCH ? 0.5 : 2), GJ_BACKGROUND_SHARE), LEAST_SHARE);
}

static void run_job(gj_background *background, gj_dispatch_entry *entry, gj_background_job job) {
    gj_set_background_share(gj_job_share(entry, job));
    gemm_jit_status status = background->settings.run_job(background->settings.user, entry, job);
    if (atomic_load(&background->relay.is_cancelled))
        return;
    if (status == GEMM_JIT_NOT_TUNED) {
        atomic_store(&entry->demand.not_before, gj_now() + CLAIM_RETRY);
    } else if (status) {
        gj_problem problem = gj_entry_problem(entry);
        GJ_WARN(&background->tuner.log, "%s stays as it is for now: %s", gj_problem_format(&problem).text,
                gemm_jit_last_error());
        atomic_store(&entry->demand.not_before, gj_now() + ldexp(FAILURE_RETRY, entry->demand.failures++));
    }
}

static void *work(void *user) {
    gj_background_thread *self = user;
    gj_background *background = self->background;
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, (id_t)gettid()) + NICENESS);
    gj_relay_join(&background->relay);
    pthread_mutex_lock(&background->lock);
    gj_background_job job = GJ_NO_JOB;
    for (gj_dispatch_entry *entry; (entry = take_heaviest(background, &job));) {
        background->is_timing |= job != GJ_PREDICT;
        pthread_mutex_unlock(&background->lock);
        run_job(background, entry, job);
        pthread_mutex_lock(&background->lock);
        background->is_timing &= job == GJ_PREDICT;
        release_entry(background, entry);
    }
    self->state = GJ_THREAD_ENDED;
    gj_relay_leave(&background->relay);
    pthread_mutex_unlock(&background->lock);
    return NULL;
}

// With the lock held, which one that has ended no longer needs.
static void join_if_ended(gj_background_thread *thread) {
    if (thread->state == GJ_THREAD_ENDED) {
        pthread_join(thread->id, NULL);
        thread->state = GJ_THREAD_ABSENT;
    }
}

// False if none is running.
static bool start_a_thread(gj_background *background) {
    bool is_running = false;
    for (gj_background_thread *thread = background->threads; thread < background->threads + GJ_BACKGROUND_THREADS;
         thread++) {
        if (thread->state == GJ_THREAD_RUNNING) {
            is_running = true;
            continue;
        }
        join_if_ended(thread);
        thread->background = background;
        if (!gj_start_thread(&thread->id, work, thread))
            break;
        gj_relay_count_member(&background->relay);
        thread->state = GJ_THREAD_RUNNING;
        return true;
    }
    return is_running;
}

static void enqueue(gj_background *background, gj_dispatch_entry *entry) {
    pthread_mutex_lock(&background->lock);
    if (!background->pauses && !atomic_load(&entry->demand.is_queued)) {
        if (start_a_thread(background)) {
            atomic_store(&entry->demand.is_queued, true);
            atomic_fetch_add(&background->pending, 1);
            entry->demand.next_queued = background->queue;
            background->queue = entry;
        } else {
            atomic_store(&entry->demand.not_before, gj_now() + FAILURE_RETRY);
        }
    }
    pthread_mutex_unlock(&background->lock);
}

bool gj_background_has_work_for(gj_background *background, gj_dispatch_entry *entry, bool may_decline) {
    atomic_bool *wish = may_decline ? &entry->demand.wants_outcome : &entry->demand.wants_kernel;
    if (!atomic_load_explicit(wish, memory_order_relaxed))
        atomic_store(wish, true);
    return gj_next_job(background, entry, !may_decline, may_decline) != GJ_NO_JOB;
}

static int64_t nanoseconds_of(const gj_background *background, const gj_problem *problem) {
    return (int64_t)(fmin(gj_rough_seconds(background->tuner.device, problem), 1e3) * 1e9);
}

static void count(gj_background *background, gj_dispatch_entry *entry, int64_t nanoseconds, double least_price) {
    gj_demand *demand = &entry->demand;
    double now = gj_now();
    atomic_store_explicit(&demand->latest_call, now, memory_order_relaxed);
    if (atomic_fetch_add_explicit(&demand->nanoseconds, nanoseconds, memory_order_relaxed) == 0) {
        atomic_store(&demand->first_call, now);
        atomic_store(&demand->not_before, now + RECURRENCE);
    } else if (!atomic_load(&demand->is_queued) && now >= atomic_load(&demand->not_before)) {
        gj_background_job job = job_of(background, entry);
        if (job && seconds_used(entry) >= fmax(price_for(background, entry, job), least_price))
            enqueue(background, entry);
    }
}

void gj_background_count_calls(gj_background *background, gj_dispatch_entry *entry, int calls) {
    int64_t each = atomic_load_explicit(&entry->demand.nanoseconds_each, memory_order_relaxed);
    if (!each) {
        gj_problem problem = gj_entry_problem(entry);
        each = nanoseconds_of(background, &problem);
        atomic_store(&entry->demand.nanoseconds_each, each);
    }
    count(background, entry, each * calls, 0);
}

// NULL if memory is out.
static gj_dispatch_entry *entry_of_typical(gj_background *background, const gj_problem *typical) {
    gj_problem key = gj_problem_key(typical);
    pthread_mutex_lock(&background->lock);
    gj_dispatch_entry *entry = background->typical_problems;
    while (entry && memcmp(&entry->key, &key, sizeof key) != 0)
        entry = entry->next;
    if (!entry && (entry = malloc(sizeof *entry))) {
        *entry = (gj_dispatch_entry){background->typical_problems, key, typical->m,
                                     .demand = {.wants_kernel = true, .is_typical = true}};
        background->typical_problems = entry;
    }
    pthread_mutex_unlock(&background->lock);
    return entry;
}

void gj_background_note_newcomer(gj_background *background, const gj_problem *problem) {
    gj_problem typical;
    bool has_typical = !background->tuner.templates->overlaid && gj_typical_problem(problem, &typical);
    gj_dispatch_entry *entry = has_typical ? entry_of_typical(background, &typical) : NULL;
    if (entry)
        count(background, entry, nanoseconds_of(background, problem), TYPICAL_PRICE);
}

static void stop_taking_jobs(gj_background *background) {
    pthread_mutex_lock(&background->lock);
    background->pauses++;
    atomic_store(&background->relay.is_cancelled, true);
    pthread_mutex_unlock(&background->lock);
}

static void join_threads(gj_background *background) {
    pthread_mutex_lock(&background->lock);
    for (int i = 0; i < GJ_BACKGROUND_THREADS; i++)
        join_if_ended(&background->threads[i]);
    pthread_mutex_unlock(&background->lock);
}

void gj_background_pause(gj_background *background) {
    stop_taking_jobs(background);
    gj_relay_drain(&background->relay);
    join_threads(background);
}

void gj_background_resume(gj_background *background) {
    pthread_mutex_lock(&background->lock);
    if (--background->pauses == 0)
        atomic_store(&background->relay.is_cancelled, false);
    pthread_mutex_unlock(&background->lock);
}

// It waits only for the threads to store what they have finished.
static void stop_for_exit(void *user) {
    gj_background *background = user;
    stop_taking_jobs(background);
    gj_relay_abandon(&background->relay);
    join_threads(background);
    background->settings.ended(background->settings.user);
}

void gj_background_init(gj_background *background, gj_background_settings settings) {
    *background = (gj_background){.settings = settings,
                                  .tuner = *settings.tuner,
                                  .seconds_left = settings.total_budget,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .exit_hook = {stop_for_exit, background, NULL}};
    background->tuner.log = (gj_log){settings.tuner->log.callback ? log_one_warning : NULL, background};
    background->tuner.threads = 1;
    gj_relay_init(&background->relay, settings.tuner->device, settings.device_lock, settings.users_log);
    gj_add_exit_hook(&background->exit_hook);
}

void gj_background_destroy(gj_background *background) {
    gj_background_pause(background);
    gj_remove_exit_hook(&background->exit_hook);
    background->settings.ended(background->settings.user);
    gj_relay_destroy(&background->relay);
    for (gj_dispatch_entry *entry = background->typical_problems, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    pthread_mutex_destroy(&background->lock);
}
