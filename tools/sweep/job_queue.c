#include "tools/sweep/job_queue.h"

#include <string.h>

enum {
    MOST_FAULTS = 8,
    MOST_JOBS_AT_LIMIT = 2
};

static bool copy_winner(void *user, const gj_winner *winner) {
    gj_winner *copy = user;
    *copy = *winner;
    copy->recipe = NULL; // which is only borrowed
    return true;
}

// False if the device has none of its own for that range of m.
static bool find_winner(const gj_job_queue *job_queue, const gj_machine *machine, const gj_problem *problem,
                        gj_winner_row *row) {
    gj_winner winner = {0};
    gj_store_visit_winners(job_queue->store, machine, problem, copy_winner, &winner);
    *row = gj_visited_row(machine, problem, &winner);
    return winner.exact;
}

// One of another target was chosen without the main loops that the device's own has.
static bool is_tuned(const gj_job_queue *job_queue, const gj_machine *machine, const gj_winner_row *row) {
    const gj_timing *timing = &row->winner.timing;
    return row->winner.pinned || (gj_same_machine(&row->machine, machine) && !timing->unsearched &&
                                  timing->budget >= job_queue->budget && !gj_stale_timing(job_queue->staleness, row));
}

// False if there is nothing to do.
static bool plan_job(const gj_job_queue *job_queue, const gj_machine *machine, const gj_problem *problem,
                     gj_sweep_job *job) {
    gj_winner_row row;
    *job = (gj_sweep_job){.problem = problem};
    if (!find_winner(job_queue, machine, problem, &row) || !is_tuned(job_queue, machine, &row))
        return true;
    memcpy(job->variant.text, row.winner.variant, sizeof job->variant.text);
    return job_queue->has_rival && !gj_store_gain(job_queue->store, &row.machine, problem, row.winner.created) &&
           job_queue->has_rival(machine->target, problem);
}

bool gj_job_queue_has_final_winner(const gj_job_queue *job_queue, const gj_machine *machine,
                                   const gj_problem *problem) {
    gj_winner_row row;
    return find_winner(job_queue, machine, problem, &row) && !row.winner.timing.provisional &&
           !gj_stale_timing(job_queue->staleness, &row);
}

gemm_jit_status gj_job_queue_device_queue(gj_job_queue *job_queue, const gj_machine *machine, gj_device_queue **found) {
    for (gj_device_queue *device_queue = job_queue->device_queues; (*found = device_queue);
         device_queue = device_queue->next)
        if (gj_same_machine(&device_queue->machine, machine))
            return GEMM_JIT_OK;
    const gj_workload *workload = job_queue->workload;
    gj_device_queue *device_queue = *found = malloc(sizeof *device_queue + workload->count * sizeof(gj_sweep_job));
    if (!device_queue)
        return GJ_FAIL_MEMORY();
    *device_queue = (gj_device_queue){.next = job_queue->device_queues, .machine = *machine};
    job_queue->device_queues = device_queue;
    for (size_t index = job_queue->shard; index < workload->count; index += job_queue->shards) {
        if (plan_job(job_queue, machine, &workload->entries[index]->problem, &device_queue->jobs[device_queue->count]))
            device_queue->count++;
        else
            job_queue->already_tuned++;
    }
    job_queue->jobs += device_queue->count;
    return gj_store_status(job_queue->store);
}

void gj_job_queue_free(gj_job_queue *job_queue) {
    for (gj_device_queue *device_queue = job_queue->device_queues, *next; device_queue; device_queue = next) {
        next = device_queue->next;
        free(device_queue);
    }
}

gj_sweep_job *gj_device_queue_take(gj_device_queue *device_queue) {
    for (; device_queue->first_waiting < device_queue->count; device_queue->first_waiting++) {
        gj_sweep_job *job = &device_queue->jobs[device_queue->first_waiting];
        if (job->state == GJ_WAITING) {
            job->state = GJ_RUNNING;
            return job;
        }
    }
    return NULL;
}

void gj_device_queue_put_back(gj_device_queue *device_queue, gj_sweep_job *job) {
    job->state = GJ_WAITING;
    if (job < &device_queue->jobs[device_queue->first_waiting])
        device_queue->first_waiting = (size_t)(job - device_queue->jobs);
}

void gj_device_queue_settle(gj_device_queue *device_queue, gj_sweep_job *job) {
    job->state = GJ_SETTLED;
    device_queue->jobs_at_limit = gj_is_at_fault_limit(device_queue, job) ? device_queue->jobs_at_limit + 1 : 0;
}

bool gj_is_at_fault_limit(const gj_device_queue *device_queue, const gj_sweep_job *job) {
    return job->faults >= (device_queue->jobs_at_limit >= MOST_JOBS_AT_LIMIT ? 1 : MOST_FAULTS);
}
