#include "tools/sweep/sweep.h"

#include <math.h>

#include "core/problem/problem_text.h"
#include "core/util/system.h"
#include "runtime/settings.h"
#include "tools/cli/db_session.h"
#include "tools/cli/output.h"
#include "tools/cli/settings.h"
#include "tuner/timed_rival.h"

// With compiling done ahead, and each winner a guess for the next, this is nearly as good as any longer search.
static const double DEFAULT_BUDGET = 1.2, DEFAULT_TIME_LIMIT = 10;

typedef struct run {
    gj_workers_options workers_options;
    gj_workers workers;
    gj_workload workload;
    gj_job_queue job_queue;
    gj_sweep_options options;
} run;

static gemm_jit_status read_shard(const char *text, gj_job_queue *job_queue) {
    int shard = 0, shards = 1, end = 0;
    if (text && (sscanf(text, "%6d/%6d%n", &shard, &shards, &end) != 2 || text[end] || shard < 0 || shards < 1 ||
                 shard > shards))
        return GJ_INVALID("--shard is '%s': it must be I/N, such as 3/8, with I from 0 to N", text);
    job_queue->shard = (size_t)(shard % shards);
    job_queue->shards = (size_t)shards;
    return GEMM_JIT_OK;
}

static gemm_jit_status read_options(const cli_request *request, run *r) {
    gemm_jit_options environment;
    GJ_TRY(gj_settings_read(NULL, &environment));
    gj_worker_settings *worker = &r->workers_options.worker;
    *worker = (gj_worker_settings){.threads = gj_environment("GEMM_JIT_THREADS") ? environment.threads : 0,
                                   .budget = gj_environment("GEMM_JIT_BUDGET") ? environment.budget : DEFAULT_BUDGET,
                                   .exhaustive = request->given[CLI_EXHAUSTIVE]};
    r->workers_options.time_limit = DEFAULT_TIME_LIMIT;
    r->workers_options.alone = request->given[CLI_SHARD];
    int64_t device = -1;
    double duration = INFINITY;
    GJ_TRY(cli_read_backend(request, &worker->backend));
    GJ_TRY(cli_read_count(request, CLI_DEVICE, 0, &device));
    GJ_TRY(cli_read_seconds(request, CLI_BUDGET, &worker->budget));
    GJ_TRY(cli_read_seconds(request, CLI_TIME_LIMIT, &r->workers_options.time_limit));
    GJ_TRY(cli_read_seconds(request, CLI_DEADLINE, &duration));
    worker->device = (int)device;
    r->options.deadline = gj_now() + duration;
    r->job_queue.budget = request->given[CLI_RETUNE] ? INFINITY
                          : worker->exhaustive       ? GJ_EXHAUSTIVE_BUDGET
                                                     : worker->budget;
    return read_shard(request->given[CLI_SHARD], &r->job_queue);
}

static void print_result(void *results, int worker, const gj_machine *machine, const gj_message *done) {
    const char *outcome = done->status == GEMM_JIT_UNSUPPORTED ? "unsupported"
                          : done->status                       ? "failed"
                          : done->only_compared                ? "compared"
                          : done->timing.provisional           ? "provisional"
                                                               : "final";
    gj_problem_text problem = gj_problem_format(&done->problem);
    if (results) {
        json_t *result = json_pack("{s:s, s:s, s:i, s:s}", "problem", problem.text, "device", machine->name, "worker",
                                   worker, "outcome", outcome);
        json_object_update_new(result, done->status ? json_pack("{s:o?}", "reason", json_string(done->text))
                                                    : json_pack("{s:s, s:f, s:f, s:f}", "variant", done->variant.text,
                                                                "microseconds", done->timing.microseconds,
                                                                "untuned_microseconds",
                                                                done->timing.untuned_microseconds, "gain", done->gain));
        json_array_append_new(results, result);
        return;
    }
    cli_clear_progress();
    if (done->status)
        printf("%-11s %13s  %s: %s\n", outcome, "", problem.text, done->text);
    else if (done->gain)
        printf("%-11s %10.2f us  %s: %s (gain %.2f)\n", outcome, done->timing.microseconds, problem.text,
               done->variant.text, done->gain);
    else
        printf("%-11s %10.2f us  %s: %s\n", outcome, done->timing.microseconds, problem.text, done->variant.text);
    fflush(stdout);
}

static void print_counts(const gj_sweep_counts *counts, double seconds, json_t *results) {
    json_t *record =
        json_pack("{s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:f}", "tuned", (json_int_t)counts->tuned, "compared",
                  (json_int_t)counts->compared, "already_tuned", (json_int_t)counts->already_tuned, "unsupported",
                  (json_int_t)counts->unsupported, "failed", (json_int_t)counts->failed, "left",
                  (json_int_t)counts->left, "faults", (json_int_t)counts->faults, "seconds", seconds);
    if (results)
        json_object_set_new(record, "results", results);
    cli_print_record(record, results);
}

static bool has_rival(const char *target, const gj_problem *problem) {
    for (size_t i = 0; gj_backend_at(i); i++)
        if (gj_backend_at(i)->id == gj_backend_of_target(target))
            return gj_timed_rival_takes(gj_backend_at(i), problem) == GEMM_JIT_OK;
    return false;
}

static gemm_jit_status coordinate(cli_db_session *session) {
    run *r = session->user;
    gj_log log = {cli_log, NULL};
    json_t *results = session->request->given[CLI_JSON] ? json_array() : NULL;
    r->job_queue.workload = &r->workload;
    r->job_queue.staleness = &session->builder.staleness;
    r->job_queue.store = session->store;
    r->job_queue.has_rival = session->request->given[CLI_MISSES] ? has_rival : NULL;
    r->options = (gj_sweep_options){r->options.deadline, log, print_result, results};
    gj_sweep_counts counts;
    double start = gj_now();
    gemm_jit_status status = gj_sweep(&r->workers, &r->job_queue, &r->options, &counts);
    if (r->job_queue.device_queues)
        print_counts(&counts, gj_now() - start, results);
    else
        json_decref(results);
    GJ_TRY(status);
    GJ_TRY(gj_store_clear_misses(session->store, has_rival));
    if (counts.busy)
        GJ_WARN(&log, "something else was using the GPU, so %zu winners are provisional; sweep again to redo them",
                counts.busy);
    if (counts.signalled)
        return GJ_FAIL(CLI_FAILED, "stopped with %zu problems left; the same command resumes", counts.left);
    if (counts.left)
        GJ_WARN(&log, "the deadline came with %zu problems left; the same command resumes", counts.left);
    return counts.failed ? GJ_FAIL(CLI_FAILED, "%zu problems failed", counts.failed) : GEMM_JIT_OK;
}

// Only the first rank reads the workload or the database.
static gemm_jit_status sweep(const cli_request *request) {
    run r = {0};
    GJ_TRY(read_options(request, &r));
    gemm_jit_status status = gj_workers_open(&r.workers_options, &r.workers);
    if (r.workers.cluster.rank > 0)
        status = gj_workers_relay(&r.workers, status);
    else if (!status && !(status = cli_read_condensed(request, 0, &r.workload)))
        status = cli_with_db_session(request, CLI_MAY_CREATE, coordinate, &r);
    gj_workers_close(&r.workers);
    gj_job_queue_free(&r.job_queue);
    gj_workload_free(&r.workload);
    return status;
}

const cli_command cli_sweep = {
    "sweep",
    "Tunes a workload, heaviest problems first, on every local GPU or every MPI rank. It resumes where it stopped.",
    CLI_WORKLOADS,
    CLI_WORKLOAD_OPTIONS | CLI_BIT(CLI_BACKEND) | CLI_BIT(CLI_DEVICE) | CLI_BIT(CLI_BUDGET) | CLI_BIT(CLI_RETUNE) |
        CLI_BIT(CLI_EXHAUSTIVE) | CLI_BIT(CLI_DEADLINE) | CLI_BIT(CLI_TIME_LIMIT) | CLI_BIT(CLI_SHARD) |
        CLI_BIT(CLI_JSON),
    sweep,
};
