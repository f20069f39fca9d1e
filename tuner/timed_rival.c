#include "tuner/timed_rival.h"

#include <math.h>

#include "core/problem/dtype.h"
#include "core/problem/extent.h"
#include "core/util/integers.h"
#include "tuner/effort.h"
#include "tuner/relay.h"

enum {
    WORKSPACE_BYTES = 32 << 20 // what the vendors advise, and frameworks give
};

// Of a routed product, the experts that a routing at random reaches.
static int64_t count_parts(const gj_problem *problem) {
    if (!problem->route)
        return problem->is_k_grouped ? problem->batch : 1;
    double experts = (double)problem->groups;
    return gj_max(llround(experts * -expm1(-(double)gj_rows_in(problem) / experts)), 1);
}

// One expert's even share, with no epilogue.
static gj_problem share_of(const gj_problem *problem) {
    gj_problem part = {.m = problem->m, .n = problem->n, .k = problem->k, .batch = 1, .math = problem->math};
    GJ_FOR_EACH_OPERAND (operand, GJ_OF_MAIN_LOOP | GJ_ONLY(GJ_D)) {
        part.format[operand] = problem->format[operand];
        part.scaling[operand] = operand == GJ_D ? 0 : problem->scaling[operand];
    }
    if (problem->route)
        part.m = gj_min(gj_ceil_div(gj_rows_in(problem), count_parts(problem)), gj_rows_of_a(problem));
    else
        part.k = gj_max(problem->k / problem->batch, 1);
    return part;
}

static gj_problem rivals_part_of(const gj_problem *problem) {
    if (problem->route || problem->is_k_grouped)
        return share_of(problem);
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

// Rows are gathered before a dispatch and gated after it, and summed after a combine.
static double elements_around_routed(const gj_problem *problem) {
    double rows = (double)gj_rows_in(problem), n = (double)problem->n;
    if (problem->route == GEMM_JIT_COMBINE)
        return (rows + (double)problem->m) * n;
    return rows * (double)problem->k + (gj_is_gated(problem) ? 1.5 * rows * n : 0);
}

double gj_seconds_of_passes(const gj_device *device, const gj_problem *problem) {
    double elements = problem->route      ? elements_around_routed(problem)
                      : problem->epilogue ? (double)problem->m * (double)problem->n * (double)problem->batch
                                          : 0;
    return elements ? gj_seconds_to_move(device, elements * gj_dtype_size(problem->format[GJ_D].dtype)) : 0;
}

static void advance(gj_placement *placement, const gj_format *format, int64_t elements) {
    placement->data = (const char *)placement->data + elements * gj_dtype_size(format->dtype);
}

static gj_operands operands_of_part(const gj_timed_rival *rival, const gj_operands *whole, int64_t part) {
    const gj_problem *problem = &rival->data->problem;
    gj_operands operands = *whole;
    gj_placement *matrix = operands.matrix;
    if (problem->route) {
        advance(&matrix[GJ_B], &problem->format[GJ_B], part * matrix[GJ_B].batch_stride);
        matrix[GJ_D] = (gj_placement){rival->own_d, problem->n, 0};
    } else if (problem->is_k_grouped) {
        int64_t first = part * (problem->k / problem->batch);
        GJ_FOR_EACH_OPERAND (input, GJ_MATRICES & GJ_OF_MAIN_LOOP)
            advance(&matrix[input], &problem->format[input], first * matrix[input].ld);
        advance(&matrix[GJ_D], &problem->format[GJ_D], part * matrix[GJ_D].batch_stride);
    }
    return operands;
}

gemm_jit_status gj_timed_rival_multiply(void *user, const gj_problem *problem, const gj_operands *operands) {
    const gj_timed_rival *rival = user;
    for (int64_t part = 0, parts = count_parts(problem); part < parts; part++) {
        gj_operands own = operands_of_part(rival, operands, part);
        GJ_TRY(gj_rival_multiply(rival->plan, 0, &own));
    }
    return GEMM_JIT_OK;
}

// A routed product's D may be too narrow, or too short.
static size_t bytes_of_own_d(const gj_problem *problem) {
    gj_problem part = rivals_part_of(problem);
    return problem->route ? (size_t)(part.m * part.n * gj_dtype_size(part.format[GJ_D].dtype)) : 0;
}

// The first launch loads the vendor's kernel, which it may be unable to do inside a recording.
static gemm_jit_status plan_and_launch(void *user) {
    gj_timed_rival *rival = user;
    const gj_dataset *data = rival->data;
    gj_device *device = data->checker->device;
    gj_problem part = rivals_part_of(&data->problem);
    size_t bytes = bytes_of_own_d(&data->problem);
    GJ_TRY(bytes ? device->backend->allocate(device, bytes, device->stream, &rival->own_d) : GEMM_JIT_OK);
    // The second part may be less aligned than the first, and no other is less than that.
    gj_operands operands = operands_of_part(rival, &data->operands, count_parts(&data->problem) > 1);
    GJ_TRY(gj_rival_plan_create(device, &part, &operands, 1, rival->workspace_bytes, &rival->plan));
    return gj_rival_multiply(rival->plan, 0, &operands);
}

gemm_jit_status gj_timed_rival_create(const gj_reference *reference, gj_timed_rival *rival) {
    gj_device *device = reference->data->checker->device;
    *rival =
        (gj_timed_rival){.data = reference->data, .workspace_bytes = device->backend->is_host ? 0 : WORKSPACE_BYTES};
    GJ_TRY(gj_timed_rival_takes(device->backend, &reference->data->problem));
    GJ_TRY(gj_reserve_memory((int64_t)(rival->workspace_bytes + bytes_of_own_d(&reference->data->problem))));
    return gj_on_device(device, plan_and_launch, NULL, rival);
}

static gemm_jit_status release(void *user) {
    const gj_timed_rival *rival = user;
    gj_device *device = rival->data->checker->device;
    gj_rival_plan_destroy(rival->plan);
    device->backend->release(rival->own_d, device->stream);
    return GEMM_JIT_OK;
}

void gj_timed_rival_destroy(gj_timed_rival *rival) {
    if (rival->plan || rival->own_d)
        gj_release_on_device(rival->data->checker->device, release, rival);
}
