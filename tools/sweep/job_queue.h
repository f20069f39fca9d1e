// What a sweep has to do: each problem once on each model of device that its workers turn out to have.
#pragma once

#include "db/catalogue.h"
#include "tools/workload/workload.h"
#include "tuner/staleness.h"

typedef enum gj_job_state {
    GJ_WAITING,
    GJ_RUNNING,
    GJ_SETTLED
} gj_job_state;

typedef struct gj_sweep_job {
    const gj_problem *problem;
    gj_variant variant; // if it is set, this winner is only to be timed against the rival
    gj_job_state state;
    int losses; // of workers, through no candidate's fault
    int faults; // candidates that have crashed or hung
} gj_sweep_job;

typedef struct gj_device_queue {
    struct gj_device_queue *next;
    gj_machine machine;
    int jobs_at_limit; // in a row, that have reached their limit of faults
    size_t count;
    size_t first_waiting; // none is before it
    gj_sweep_job jobs[];
} gj_device_queue;

typedef struct gj_job_queue {
    const gj_workload *workload; // condensed
    size_t shard, shards;
    double budget;           // a winner that has had as much is left as it is; infinite to retune
    gj_rival_test has_rival; // if it is set, such a winner is still a job while it lacks an outcome that it could have
    gj_staleness *staleness;
    gj_store *store;

    gj_device_queue *device_queues;
    size_t jobs, already_tuned;
} gj_job_queue;

// The queue of that model of device, which is filled when it is first asked for.
gemm_jit_status gj_job_queue_device_queue(gj_job_queue *job_queue, const gj_machine *machine,
                                          gj_device_queue **device_queue);
void gj_job_queue_free(gj_job_queue *job_queue);

// Whether the device's own winner for the problem is not stale, and is final.
bool gj_job_queue_has_final_winner(const gj_job_queue *job_queue, const gj_machine *machine, const gj_problem *problem);

// The heaviest that is waiting, now running; or NULL.
gj_sweep_job *gj_device_queue_take(gj_device_queue *device_queue);
void gj_device_queue_put_back(gj_device_queue *device_queue, gj_sweep_job *job);
void gj_device_queue_settle(gj_device_queue *device_queue, gj_sweep_job *job);

// A wrong barrier may hang every variant of a main loop, each for the whole time limit. So a job tries only so many
// that crash or hang, and only one once other jobs have found nothing else.
bool gj_is_at_fault_limit(const gj_device_queue *device_queue, const gj_sweep_job *job);
