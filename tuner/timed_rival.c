#include "tuner/timed_rival.h"

#include "core/problem/dtype.h"
#include "tuner/effort.h"
#include "tuner/relay.h"

enum {
    WORKSPACE_BYTES = 32 << 20 // what the vendors advise, and frameworks give
};

static gj_problem rivals_part_of(const gj_problem *problem) {
    gj_problem part = *problem;
    if (gj_has_d(problem) && !gj_is_gated(problem)) {
        part.epilogue = NULL;
        gj_problem_settle_program(&part);
    }
    return part;
}

gemm_jit_status gj_timed_rival_takes(const gj_backend *backend, const gj_problem *problem) {
    gj_problem part = rivals_part_of(problem);
    return gj_rival_takes(backend, &part);
}

double gj_seconds_of_pass(const gj_device *device, const gj_problem *problem) {
    double elements = (double)problem->m * (double)problem->n * (double)problem->batch;
    return problem->epilogue ? gj_seconds_to_move(device, elements * gj_dtype_size(problem->format[GJ_D].dtype)) : 0;
}

// The first launch loads the vendor's kernel, which it may be unable to do inside a recording.
static gemm_jit_status plan_and_launch(void *user) {
    gj_timed_rival *rival = user;
    const gj_dataset *data = rival->data;
    gj_problem part = rivals_part_of(&data->problem);
    GJ_TRY(
        gj_rival_plan_create(data->checker->device, &part, &data->operands, 1, rival->workspace_bytes, &rival->plan));
    rival->algorithm.plan = rival->plan;
    return gj_rival_multiply(rival->plan, 0, &data->operands);
}

gemm_jit_status gj_timed_rival_create(const gj_reference *reference, gj_timed_rival *rival) {
    gj_device *device = reference->data->checker->device;
    *rival =
        (gj_timed_rival){.data = reference->data, .workspace_bytes = device->backend->is_host ? 0 : WORKSPACE_BYTES};
    GJ_TRY(gj_timed_rival_takes(device->backend, &reference->data->problem));
    GJ_TRY(gj_reserve_memory((int64_t)rival->workspace_bytes));
    return gj_on_device(device, plan_and_launch, NULL, rival);
}

static gemm_jit_status destroy_plan(void *plan) {
    gj_rival_plan_destroy(plan);
    return GEMM_JIT_OK;
}

void gj_timed_rival_destroy(gj_timed_rival *rival) {
    if (rival->plan)
        gj_release_on_device(rival->data->checker->device, destroy_plan, rival->plan);
}
