#include "tools/sweep/sweep.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/problem/problem_text.h"
#include "core/util/system.h"
#include "db/image.h"

enum {
    MOST_HELD = 2,
    MOST_LOSSES = 3 // in a row, with no candidate to blame: of one job, or of one worker before it is ready
};

typedef enum worker_state {
    STARTING,
    WORKING,
    GONE
} worker_state;

typedef struct worker {
    worker_state state;
    gj_device_queue *device_queue;
    gj_sweep_job *held[MOST_HELD]; // oldest first
    int held_count, depth, false_starts;
    int64_t binaries_seen;
} worker;

typedef struct sweep {
    gj_workers *workers;
    gj_job_queue *job_queue;
    const gj_sweep_options *options;
    gj_sweep_counts *counts;
    worker *each_worker;
    double first_job; // when it was handed out
    bool stopping;
    gemm_jit_status last_breakage;
    char last_message[GJ_MESSAGE_SIZE];
} sweep;

static gemm_jit_status send_to(sweep *s, int index, gj_message_kind kind) {
    return gj_workers_send(s->workers, index, &(gj_message){.kind = kind}, (gj_image){0});
}

static size_t settled_count(const gj_sweep_counts *counts) {
    return counts->tuned + counts->compared + counts->unsupported + counts->failed;
}

static void show_progress(const sweep *s, const char *detail) {
    size_t settled = settled_count(s->counts), jobs = s->job_queue->jobs;
    char left[48] = "";
    if (s->counts->tuned) {
        double each = (gj_now() - s->first_job) / (double)s->counts->tuned;
        long seconds = lround(fmax(fmin(each * (double)(jobs - settled), s->options->deadline - gj_now()), 0));
        snprintf(left, sizeof left, ", %ld:%02ld:%02ld left", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    gj_log_write(&s->options->log, GEMM_JIT_LOG_PROGRESS, "%zu of %zu done%s; %s", settled, jobs, left, detail);
}

static gemm_jit_status hand_out(sweep *s, int index) {
    worker *w = &s->each_worker[index];
    gj_sweep_job *job = gj_device_queue_take(w->device_queue);
    if (!job)
        return GEMM_JIT_OK;
    w->held[w->held_count++] = job;
    s->first_job = s->first_job ? s->first_job : gj_now();
    gj_image image;
    GJ_TRY(
        gj_store_export_job(s->job_queue->store, &w->device_queue->machine, job->problem, &w->binaries_seen, &image));
    gj_message order = {.kind = GJ_JOB,
                        .problem = *job->problem,
                        .variant = job->variant,
                        .only_proven = gj_is_at_fault_limit(w->device_queue, job)};
    gemm_jit_status status = gj_workers_send(s->workers, index, &order, image);
    free(image.bytes);
    return status;
}

// No worker gets a job to look ahead to while another could be starting on it.
static gemm_jit_status keep_busy(sweep *s) {
    for (int held = 0; held < MOST_HELD && !s->stopping; held++) {
        bool any_starting = false;
        for (int i = 0; i < s->workers->size; i++) {
            const worker *w = &s->each_worker[i];
            any_starting |= w->state == STARTING;
            if (w->state == WORKING && w->held_count == held && held < w->depth)
                GJ_TRY(hand_out(s, i));
        }
        if (any_starting)
            break;
    }
    return GEMM_JIT_OK;
}

static gj_sweep_job *take_oldest(worker *w) {
    gj_sweep_job *job = w->held[0];
    memmove(w->held, w->held + 1, (size_t)--w->held_count * sizeof(gj_sweep_job *));
    return job;
}

static void put_back_all(worker *w) {
    while (w->held_count > 0)
        gj_device_queue_put_back(w->device_queue, take_oldest(w));
}

static void settle(sweep *s, int index, const gj_message *done) {
    worker *w = &s->each_worker[index];
    gj_sweep_counts *counts = s->counts;
    gj_sweep_job *job = take_oldest(w);
    if (!done->status && !(done->only_compared ? done->gain : done->timing.microseconds)) { // it was stopped
        gj_device_queue_put_back(w->device_queue, job);
        return;
    }
    gj_device_queue_settle(w->device_queue, job);
    if (done->status)
        ++*(done->status == GEMM_JIT_UNSUPPORTED ? &counts->unsupported : &counts->failed);
    else
        ++*(done->only_compared ? &counts->compared : &counts->tuned);
    counts->busy += done->device_was_busy;
    s->options->settled(s->options->user, index, &w->device_queue->machine, done);
}

static void give_up_on(sweep *s, int index, gemm_jit_status status, const char *cause) {
    worker *w = &s->each_worker[index];
    put_back_all(w);
    w->state = GONE;
    s->last_breakage = status;
    snprintf(s->last_message, sizeof s->last_message, "%s", cause);
    if (s->workers->size > 1)
        GJ_WARN(&s->options->log, "worker %d cannot go on: %s", index, cause);
}

static gemm_jit_status handle_ready(sweep *s, int index, const gj_message *ready) {
    worker *w = &s->each_worker[index];
    if (!gj_hash_equal(&ready->templates, &s->job_queue->staleness->templates->hash)) {
        give_up_on(s, index, GEMM_JIT_TEMPLATE_ERROR, "its templates are not those of the first rank");
        return GEMM_JIT_OK;
    }
    *w = (worker){.state = WORKING, .depth = ready->depth};
    return gj_job_queue_device_queue(s->job_queue, &ready->machine, &w->device_queue);
}

static gemm_jit_status blame(sweep *s, int index, const gj_message *lost) {
    worker *w = &s->each_worker[index];
    const gj_problem *problem = w->held[0]->problem;
    bool is_known = gj_store_knows_fault(s->job_queue->store, &w->device_queue->machine, problem, &lost->kernel);
    if (!*lost->variant.text || is_known) {
        GJ_WARN(&s->options->log, "worker %d is lost: %s", index, lost->text);
        gj_message done = {.kind = GJ_DONE, .status = GEMM_JIT_DEVICE_ERROR, .problem = *problem};
        snprintf(done.text, sizeof done.text, "its worker was lost %d times; the last time %.200s", MOST_LOSSES,
                 lost->text);
        if (++w->held[0]->losses == MOST_LOSSES)
            settle(s, index, &done);
        return GEMM_JIT_OK;
    }
    GJ_WARN(&s->options->log, "rejected %s for %s: %s", lost->variant.text, gj_problem_format(problem).text,
            lost->text);
    s->counts->faults++;
    w->held[0]->faults++;
    gj_measurement fault = {lost->variant.text, lost->kernel, 0, lost->text};
    gj_store_save(s->job_queue->store, &w->device_queue->machine, problem,
                  &(gj_findings){.measurements = &fault, .measurement_count = 1});
    return gj_store_status(s->job_queue->store);
}

static gemm_jit_status replace(sweep *s, int index, const gj_message *lost) {
    worker *w = &s->each_worker[index];
    if (w->held_count > 0)
        GJ_TRY(blame(s, index, lost));
    put_back_all(w);
    if (w->state == STARTING && ++w->false_starts == MOST_LOSSES) {
        give_up_on(s, index, GEMM_JIT_DEVICE_ERROR, lost->text);
        return GEMM_JIT_OK;
    }
    w->state = s->stopping ? GONE : STARTING;
    return s->stopping ? GEMM_JIT_OK : send_to(s, index, GJ_START);
}

// A winner among them is that of the worker's oldest job.
static gemm_jit_status merge_findings(sweep *s, int index, const gj_message *found) {
    const worker *w = &s->each_worker[index];
    bool spares_final = w->held_count > 0 &&
                        gj_job_queue_has_final_winner(s->job_queue, &w->device_queue->machine, w->held[0]->problem);
    return gj_store_merge(s->job_queue->store, gj_message_image(found), spares_final);
}

static gemm_jit_status handle(sweep *s, int index, const gj_message *message) {
    if (s->each_worker[index].state == GONE)
        return GEMM_JIT_OK;
    switch (message->kind) {
    case GJ_READY:
        return handle_ready(s, index, message);
    case GJ_FOUND:
        return merge_findings(s, index, message);
    case GJ_LOST:
        return replace(s, index, message);
    case GJ_DONE:
        if (message->status == GEMM_JIT_NO_COMPILER) // which every other problem would find too
            give_up_on(s, index, message->status, message->text);
        else
            settle(s, index, message);
        return GEMM_JIT_OK;
    case GJ_BROKEN:
        give_up_on(s, index, message->status, message->text);
        return GEMM_JIT_OK;
    case GJ_STOP:
        s->counts->signalled = true;
        return GEMM_JIT_OK;
    default:
        if (message->level == GEMM_JIT_LOG_PROGRESS)
            show_progress(s, message->text);
        else
            gj_log_write(&s->options->log, message->level, "%s", message->text);
        return GEMM_JIT_OK;
    }
}

static gemm_jit_status stop_if_due(sweep *s) {
    s->counts->signalled |= gj_workers_signals() > 0;
    if (s->stopping || !(s->counts->signalled || gj_now() >= s->options->deadline))
        return GEMM_JIT_OK;
    s->stopping = true;
    for (int i = 0; i < s->workers->size; i++)
        GJ_TRY(send_to(s, i, GJ_STOP));
    return GEMM_JIT_OK;
}

// A second signal does not wait for the jobs in hand.
static bool is_waiting_for_any(const sweep *s) {
    for (int i = 0; i < s->workers->size; i++)
        if (s->each_worker[i].held_count > 0 ||
            (s->each_worker[i].state == STARTING && !(s->stopping && s->job_queue->device_queues)))
            return gj_workers_signals() < 2;
    return false;
}

static gemm_jit_status run(sweep *s) {
    gj_workers_watch_signals();
    for (int i = 0; i < s->workers->size; i++)
        GJ_TRY(send_to(s, i, GJ_START));
    while (is_waiting_for_any(s)) {
        int index;
        gj_message *message = gj_workers_receive(s->workers, &index);
        gemm_jit_status status = message ? handle(s, index, message) : GEMM_JIT_OK;
        free(message);
        GJ_TRY(status);
        GJ_TRY(stop_if_due(s));
        GJ_TRY(keep_busy(s));
    }
    bool is_unfinished = !s->job_queue->device_queues || settled_count(s->counts) < s->job_queue->jobs;
    return is_unfinished && !s->stopping ? GJ_FAIL(s->last_breakage, "%s", s->last_message) : GEMM_JIT_OK;
}

gemm_jit_status gj_sweep(gj_workers *workers, gj_job_queue *job_queue, const gj_sweep_options *options,
                         gj_sweep_counts *counts) {
    *counts = (gj_sweep_counts){0};
    sweep s = {workers, job_queue, options, counts, .each_worker = calloc((size_t)workers->size, sizeof(worker))};
    gemm_jit_status status = s.each_worker ? run(&s) : GJ_FAIL_MEMORY();
    counts->already_tuned = job_queue->already_tuned;
    counts->left = job_queue->jobs - settled_count(counts);
    free(s.each_worker);
    return status;
}
