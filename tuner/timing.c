#include "tuner/timing.h"

#include <math.h>
#include <string.h>

#include "core/problem/extent.h"
#include "core/util/integers.h"
#include "core/util/system.h"
#include "tuner/effort.h"
#include "tuner/relay.h"

enum {
    TURNS_TO_LOSE = 2, // one slow turn may only have been interrupted
    PROBES = 16
};

static const double PROMPT_SECONDS = 200e-6;    // an idle GPU answers in 10 or 20 us, and a time slice is over 1 ms
static const double BACKGROUND_REPLAY = 1.5e-3; // seconds
static const double LONG_REPLAY = 10e-3;        // seconds, beside which an interruption is small

// Enough to hide the start of a replay, and a whole number of passes over the copies of B.
static int64_t launches_in_replay(const gj_dataset *data) {
    double work = gj_multiply_adds(&data->problem);
    if (data->checker->device->backend->is_host)
        return work > 0x1p24 ? 1 : 8;
    bool is_long = work > 0x1p35 || (data->problem.groups && gj_bytes_moved(&data->problem) > 0x1p29);
    double launches = is_long ? 4 : 32;
    if (gj_in_background())
        launches = fmin(launches, fmax(BACKGROUND_REPLAY / gj_rough_seconds(data->checker->device, &data->problem), 2));
    return gj_round_up((int64_t)launches, data->b_copies);
}

static gemm_jit_status enqueue(void *user) {
    const gj_timed_kernel *timed_kernel = user;
    const gj_dataset *data = timed_kernel->reference->data;
    int64_t launches = timed_kernel->launches;
    for (int64_t launch = 0; launch < launches; launch++) {
        gj_operands operands = gj_dataset_operands(data, launch);
        // Those back to back form one run: some kernels slow down only in a long chain, as their CTAs drift.
        if (launch * GJ_SPACED < launches * timed_kernel->spacing)
            GJ_TRY(gj_checker_run(data->checker, data->checker->spacer_kernel, &timed_kernel->reference->request));
        if (timed_kernel->product)
            GJ_TRY(timed_kernel->product(timed_kernel->user, &data->problem, &operands));
    }
    return GEMM_JIT_OK;
}

static void add_time(gj_timed_kernel *timed_kernel, double microseconds) {
    double *times = timed_kernel->times;
    int place = timed_kernel->turns++;
    timed_kernel->in_turn[place] = microseconds;
    for (; place > 0 && times[place - 1] > microseconds; place--)
        times[place] = times[place - 1];
    times[place] = microseconds;
    int last = timed_kernel->turns - 1;
    timed_kernel->microseconds = times[last / 2]; // the lower of two in the middle: an interruption only ever adds time
    timed_kernel->spread = (times[last - last / 4] - times[last / 4]) / timed_kernel->microseconds;
}

static void shuffle(size_t *order, size_t count, uint64_t *random) {
    for (size_t i = 0; i < count; i++) {
        *random = *random * UINT64_C(6364136223846793005) + 1;
        size_t other = (size_t)(*random >> 33) % (i + 1);
        order[i] = i == other ? i : order[other];
        order[other] = i;
    }
}

static double leading_time(const gj_timed_kernel *timed_kernels, size_t count) {
    double best = INFINITY;
    for (size_t i = 0; i < count; i++)
        if (timed_kernels[i].turns)
            best = fmin(best, timed_kernels[i].microseconds);
    return best;
}

// Whether `turn`, counted from 0, is taken even after the deadline.
static bool is_needed(const gj_timed_kernel *timed_kernel, int turn, double leading_microseconds) {
    bool is_short = leading_microseconds * (double)timed_kernel->launches < LONG_REPLAY * 1e6;
    return turn < timed_kernel->least_turns || turn < (is_short ? TURNS_TO_LOSE : 1);
}

static gemm_jit_status queue_turn(void *user) {
    gj_timed_kernel *timed_kernel = user;
    gj_device *device = timed_kernel->reference->data->checker->device;
    return timed_kernel->replay ? device->backend->queue_replay(device, timed_kernel->replay)
                                : device->backend->queue_timed(device, enqueue, timed_kernel);
}

static gemm_jit_status read_turn(void *user) {
    gj_timed_kernel *timed_kernel = user;
    gj_device *device = timed_kernel->reference->data->checker->device;
    return device->backend->read_time(device, &timed_kernel->latest_seconds);
}

static gemm_jit_status take_turn(gj_timed_kernel *timed_kernel, double *microseconds) {
    gj_device *device = timed_kernel->reference->data->checker->device;
    if (timed_kernel->takes_turn)
        timed_kernel->takes_turn(timed_kernel->user);
    if (!timed_kernel->replay && !gj_in_background())
        GJ_TRY(device->backend->record(device, enqueue, timed_kernel, &timed_kernel->replay));
    GJ_TRY(gj_on_device(device, queue_turn, read_turn, timed_kernel));
    *microseconds = timed_kernel->latest_seconds * 1e6 / (double)timed_kernel->launches;
    return GEMM_JIT_OK;
}

// The fastest kernel so far, and its time when it last ran.
typedef struct baseline {
    gj_timed_kernel *timed_kernel;
    double latest;
} baseline;

// The baseline runs before and after the kernel, and so shows how fast the clock was. The shorter time counts, since
// an interruption would make the kernel look faster.
static gemm_jit_status take_turn_against(baseline *base, gj_timed_kernel *timed_kernel) {
    double measured, before = base->latest, correction = 1;
    GJ_TRY(take_turn(timed_kernel, &measured));
    if (base->timed_kernel == timed_kernel) {
        correction = timed_kernel->microseconds / measured;
    } else if (base->timed_kernel) {
        GJ_TRY(take_turn(base->timed_kernel, &base->latest));
        correction = base->timed_kernel->microseconds / fmin(before, base->latest);
    }
    add_time(timed_kernel, measured * correction);
    if (!base->timed_kernel || timed_kernel->microseconds <= base->timed_kernel->microseconds)
        *base = (baseline){timed_kernel, measured};
    return GEMM_JIT_OK;
}

static gemm_jit_status run_turns(gj_timed_kernel *timed_kernels, size_t *order, size_t count, gj_timing_rules rules) {
    baseline base = {0};
    uint64_t random = 1;
    for (int turn = -rules.dropped_turns; turn < rules.turns && turn < GJ_MAX_TURNS; turn++) {
        bool is_late = gj_tuning_clock() > rules.deadline;
        if (is_late && turn < 0)
            turn = 0;
        double leading = leading_time(timed_kernels, count);
        double slowest = rules.tolerance ? leading * (1 + rules.tolerance) : INFINITY;
        shuffle(order, count, &random);
        for (size_t i = 0; i < count; i++) {
            gj_timed_kernel *timed_kernel = &timed_kernels[order[i]];
            bool has_lost = timed_kernel->turns >= TURNS_TO_LOSE && timed_kernel->microseconds > slowest;
            if (!timed_kernel->is_reference && (has_lost || (is_late && !is_needed(timed_kernel, turn, leading))))
                continue;
            if (rules.follows_clock && turn >= 0) {
                GJ_TRY(take_turn_against(&base, timed_kernel));
                continue;
            }
            double microseconds;
            GJ_TRY(take_turn(timed_kernel, &microseconds));
            if (turn >= 0)
                add_time(timed_kernel, microseconds);
        }
    }
    return GEMM_JIT_OK;
}

gemm_jit_status gj_time_kernels(const gj_reference *reference, gj_timed_kernel *timed_kernels, size_t count,
                                gj_timing_rules rules) {
    if (count == 0)
        return GEMM_JIT_OK;
    size_t *order = malloc(count * sizeof *order);
    if (!order)
        return GJ_FAIL_MEMORY();
    for (size_t i = 0; i < count; i++) {
        timed_kernels[i].reference = reference;
        timed_kernels[i].launches = launches_in_replay(reference->data);
        timed_kernels[i].replay = NULL;
        timed_kernels[i].turns = 0;
    }
    gemm_jit_status status = run_turns(timed_kernels, order, count, rules);
    for (size_t i = 0; i < count; i++)
        if (timed_kernels[i].replay)
            reference->data->checker->device->backend->discard_replay(timed_kernels[i].replay);
    free(order);
    return status;
}

gemm_jit_status gj_device_is_busy(const gj_reference *reference, bool *busy) {
    const gj_checker *checker = reference->data->checker;
    const gj_device *device = checker->device;
    *busy = !device->backend->is_host && !gj_in_background(); // where the application's own work would answer
    // A busy host delays some of the probes too, but not all.
    for (int probe = 0, prompt = 0; *busy && probe < PROBES; probe++) {
        double start = gj_now();
        GJ_TRY(gj_checker_run(checker, checker->spacer_kernel, &reference->request));
        GJ_TRY(device->backend->synchronize(device->stream));
        prompt += gj_now() - start < PROMPT_SECONDS;
        *busy = prompt < PROBES / 4;
    }
    return GEMM_JIT_OK;
}
