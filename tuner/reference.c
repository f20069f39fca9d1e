#include "tuner/reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/problem/extent.h"
#include "core/util/integers.h"
#include "tuner/relay.h"

enum {
    FEWEST_SAMPLES = 256,
    MOST_SAMPLES = 1 << 15,
    MOST_TERMS = 1 << 16, // of a reduction's samples together
    FEWEST_TERMS_AT_ONCE = 64,
    ROUTING_SCANS = 2 // what finding a sample's row among the ids costs, as terms for each id
};

// The multiply-adds that the samples of one reference may cost.
static int64_t sample_work(const gj_device *device) {
    return !gj_tunes_in_host_memory(device) ? 1 << 28 : gj_in_background() ? 1 << 19 : 1 << 21;
}

static gj_operand_set outputs_of(const gj_dataset *data) {
    return gj_operands_present(&data->problem) & GJ_OUTPUTS;
}

static size_t output_count(const gj_dataset *data) {
    return (size_t)__builtin_popcountll(outputs_of(data));
}

static size_t sample_total(const gj_reference *reference) {
    return (size_t)reference->request.sample_count * output_count(reference->data);
}

static size_t reference_bytes(const gj_reference *reference) {
    return sample_total(reference) * (sizeof(gj_sample) + sizeof(double)) +
           output_count(reference->data) * sizeof(int64_t) + (size_t)reference->term_count * sizeof(gj_ball);
}

static int view_index(const gj_reference *reference, int operand) {
    return gj_place_among(operand, gj_operands_present(&reference->problem));
}

// How many terms each result of an output has; 0 unless it is a reduction.
static int64_t terms_of_each(const gj_problem *problem, int output) {
    if (!gj_is_reduction(problem, output))
        return 0;
    const gj_program_operand *declared = gj_declared(problem, output);
    int64_t columns = problem->epilogue->nodes[declared->node].width == GJ_HALF_WIDTH ? problem->n / 2 : problem->n;
    return (declared->shape == GEMM_JIT_SHAPE_PER_ROW ? 1 : problem->m) * (gj_width_of(declared->shape) ? 1 : columns);
}

// The sums that one launch of the checker may work out.
static int64_t affordable_sums(const gj_reference *reference) {
    const gj_problem *problem = &reference->problem;
    int64_t routing = problem->route ? ROUTING_SCANS * gj_rows_in(problem) + problem->top_k * problem->k : 0;
    return sample_work(reference->data->checker->device) / (problem->k + routing + 1) / (problem->rank + 1);
}

// One result of a reduction may cost more than a check can afford. Integer data is always small enough for one.
static void count_samples(gj_reference *reference) {
    const gj_problem *problem = &reference->problem;
    gj_check_request *request = &reference->request;
    int64_t sums = affordable_sums(reference);
    request->sample_count = 1;
    GJ_FOR_EACH_OPERAND (output, outputs_of(reference->data)) {
        gj_extent extent = gj_stored_extent(problem, output);
        int64_t terms = terms_of_each(problem, output);
        int64_t wanted = terms ? gj_max(gj_min(sums, MOST_TERMS) / terms, reference->data->kind == GJ_INTEGER_DATA)
                               : gj_max(sums, FEWEST_SAMPLES);
        int64_t samples = gj_min(gj_min(wanted, MOST_SAMPLES), extent.rows * extent.columns * problem->batch);
        request->views[view_index(reference, output)].samples = samples;
        request->sample_count = gj_max(request->sample_count, samples);
        reference->term_count += samples * terms;
    }
}

static gemm_jit_status allocate_samples(void *user) {
    gj_reference *reference = user;
    gj_device *device = reference->data->checker->device;
    gj_check_request *request = &reference->request;
    void *memory;
    GJ_TRY(device->backend->allocate(device, reference_bytes(reference), device->stream, &memory));
    request->samples = memory;
    request->faults = (int64_t *)(request->samples + sample_total(reference));
    request->values = (double *)(request->faults + output_count(reference->data));
    gj_ball *terms = (gj_ball *)(request->values + sample_total(reference));
    GJ_FOR_EACH_OPERAND (output, outputs_of(reference->data)) {
        gj_view *view = &request->views[view_index(reference, output)];
        view->terms = terms;
        terms += view->samples * terms_of_each(&reference->problem, output);
    }
    return GEMM_JIT_OK;
}

typedef struct some_terms {
    const gj_reference *reference;
    int output;
} some_terms;

static gemm_jit_status queue_terms(void *user) {
    const some_terms *terms = user;
    const gj_reference *reference = terms->reference;
    return gj_checker_run_for(reference->data->checker, "terms_of", terms->output, &reference->request);
}

static gemm_jit_status work_out_terms(gj_reference *reference, int output) {
    gj_check_request *request = &reference->request;
    int64_t count = request->views[view_index(reference, output)].samples * terms_of_each(&reference->problem, output);
    int64_t at_once = gj_max(affordable_sums(reference), FEWEST_TERMS_AT_ONCE);
    for (request->first_term = 0; request->first_term < count; request->first_term += at_once) {
        request->end_term = gj_min(request->first_term + at_once, count);
        GJ_TRY(gj_on_device(reference->data->checker->device, queue_terms, NULL, &(some_terms){reference, output}));
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status choose_samples(void *user) {
    gj_reference *reference = user;
    const gj_checker *checker = reference->data->checker;
    GJ_TRY(reference->request.samples ? GEMM_JIT_OK : allocate_samples(reference));
    return gj_checker_run(checker, checker->choose_samples, &reference->request);
}

static gemm_jit_status fetch_samples(void *user) {
    const gj_reference *reference = user;
    const gj_device *device = reference->data->checker->device;
    GJ_TRY(device->backend->copy(reference->samples, reference->request.samples,
                                 sample_total(reference) * sizeof(gj_sample), device->stream));
    return device->backend->synchronize(device->stream);
}

gemm_jit_status gj_reference_create(const gj_dataset *data, int64_t m, double alpha, double beta,
                                    gj_reference *reference) {
    gj_device *device = data->checker->device;
    *reference = (gj_reference){data, data->problem, data->operands, gj_dataset_request(data), NULL, NULL, 0};
    gj_check_request *request = &reference->request;
    request->m = reference->problem.m = m;
    if (data->problem.format[GJ_D].dtype == GEMM_JIT_I32) {
        alpha = copysign(ceil(fabs(alpha)), alpha);
        beta = copysign(ceil(fabs(beta)), beta);
    }
    // The product of two sums would overflow f16, and a program's exponential f32.
    if (data->problem.gating || (data->problem.epilogue && data->kind == GJ_INTEGER_DATA))
        alpha = ldexp(alpha, -ilogb((double)request->k + 1) / 2);
    request->alpha = reference->operands.alpha = alpha;
    request->beta = reference->operands.beta = beta * data->operands.beta;

    count_samples(reference);
    reference->samples = malloc(sample_total(reference) * sizeof(gj_sample));
    reference->values = malloc(sample_total(reference) * sizeof(double));
    if (!reference->samples || !reference->values)
        return GJ_FAIL_MEMORY();
    GJ_TRY(gj_reserve_memory((int64_t)reference_bytes(reference)));
    GJ_TRY(reference->term_count ? gj_on_device(device, allocate_samples, NULL, reference) : GEMM_JIT_OK);
    GJ_FOR_EACH_OPERAND (output, outputs_of(data))
        GJ_TRY(work_out_terms(reference, output));
    return gj_on_device(device, choose_samples, fetch_samples, reference);
}

void gj_reference_destroy(gj_reference *reference) {
    if (reference->data) {
        gj_device *device = reference->data->checker->device;
        device->backend->release(reference->request.samples, device->stream);
    }
    free(reference->samples);
    free(reference->values);
    *reference = (gj_reference){0};
}

gemm_jit_status gj_reference_poison(const gj_reference *reference) {
    const gj_dataset *data = reference->data;
    gj_device *device = data->checker->device;
    GJ_FOR_EACH_OPERAND (output, outputs_of(data))
        GJ_TRY(device->backend->set_bytes(data->allocation[output], GJ_POISON, (size_t)data->bytes[output],
                                          device->stream));
    return device->backend->set_bytes(reference->request.faults, 0, output_count(data) * sizeof(int64_t),
                                      device->stream);
}

static size_t first_sample_of(const gj_reference *reference, int output) {
    return (size_t)(gj_place_among(output, outputs_of(reference->data)) * reference->request.sample_count);
}

static size_t end_of_samples(const gj_reference *reference, int output) {
    return first_sample_of(reference, output) + (size_t)reference->request.views[view_index(reference, output)].samples;
}

static bool takes_anything(const gj_sample *sample) {
    return sample->low == -INFINITY && sample->high == INFINITY;
}

gj_operand_set gj_reference_judged_outputs(const gj_reference *reference) {
    gj_operand_set judged = 0;
    GJ_FOR_EACH_OPERAND (output, outputs_of(reference->data))
        for (size_t i = first_sample_of(reference, output); i < end_of_samples(reference, output); i++)
            judged |= takes_anything(&reference->samples[i]) ? 0 : GJ_ONLY(output);
    return judged;
}

// `fault` is what the checker's `inspect` left for that output.
static void judge_output(const gj_reference *reference, int output, int64_t fault, gj_verdict *verdict) {
    const char *name = gj_operand_table[output].name;
    double errors = 0, values = 0;
    for (size_t i = first_sample_of(reference, output); i < end_of_samples(reference, output); i++) {
        const gj_sample *sample = &reference->samples[i];
        double value = reference->values[i];
        if (takes_anything(sample))
            continue;
        if (isfinite(sample->low) && isfinite(sample->high)) {
            errors += (value - sample->expected) * (value - sample->expected);
            values += sample->expected * sample->expected;
        }
        if (verdict->right && !(value >= sample->low && value <= sample->high)) {
            verdict->right = false;
            snprintf(verdict->fault, sizeof verdict->fault,
                     "in %s at m=%" PRId64 ", row %" PRId64 " and column %" PRId64 " of batch %" PRId64
                     " is %.9g, not %.9g",
                     name, reference->problem.m, sample->row, sample->column, sample->batch, value, sample->expected);
        }
    }
    double error = values > 0 ? sqrt(errors / values) : sqrt(errors);
    if (isnan(error) || error > verdict->error)
        verdict->error = error;
    if (verdict->right && fault) {
        int64_t ld = reference->operands.matrix[output].ld;
        verdict->right = false;
        snprintf(verdict->fault, sizeof verdict->fault,
                 "in %s at m=%" PRId64 ", row %" PRId64 " and column %" PRId64
                 " is inside it and has no result, or outside it and written",
                 name, reference->problem.m, (fault - 1) / ld - 1, (fault - 1) % ld);
    }
}

gemm_jit_status gj_reference_inspect(const gj_reference *reference) {
    const gj_checker *checker = reference->data->checker;
    return gj_checker_run(checker, checker->inspect, &reference->request);
}

gemm_jit_status gj_reference_read_verdict(gj_reference *reference, gj_verdict *verdict) {
    const gj_check_request *request = &reference->request;
    const gj_device *device = reference->data->checker->device;
    gj_operand_set outputs = outputs_of(reference->data);
    int64_t faults[GJ_OPERAND_COUNT];
    GJ_TRY(device->backend->copy(reference->values, request->values, sample_total(reference) * sizeof(double),
                                 device->stream));
    GJ_TRY(
        device->backend->copy(faults, request->faults, output_count(reference->data) * sizeof *faults, device->stream));
    GJ_TRY(device->backend->synchronize(device->stream));

    *verdict = (gj_verdict){.right = true};
    GJ_FOR_EACH_OPERAND (output, outputs)
        judge_output(reference, output, faults[gj_place_among(output, outputs)], verdict);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_reference_judge(gj_reference *reference, gj_verdict *verdict) {
    GJ_TRY(gj_reference_inspect(reference));
    return gj_reference_read_verdict(reference, verdict);
}
