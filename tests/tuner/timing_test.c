// Turns under a clock that falls at a power limit. The times are scripted.
#include "tuner/timing.h"

#include <math.h>

#include "tests/support/test.h"

enum {
    KERNELS = 20,
    TURNS_AT_FULL_CLOCK = 8,
    LAUNCHES = 32
};

static double microseconds[KERNELS];
static const gj_timed_kernel *queued;
static int turns_taken, interrupted_turn;

static gemm_jit_status record(gj_device *device, gj_enqueue enqueue, void *user, void **replay) {
    (void)device, (void)enqueue;
    *replay = user;
    return GEMM_JIT_OK;
}

static gemm_jit_status queue_replay(gj_device *device, void *replay) {
    (void)device;
    queued = replay;
    return GEMM_JIT_OK;
}

static gemm_jit_status read_time(gj_device *device, double *seconds) {
    (void)device;
    double slowdown = fmin(1 + 0.015 * fmax(turns_taken - TURNS_AT_FULL_CLOCK, 0), 1.15);
    slowdown *= turns_taken++ == interrupted_turn ? 3 : 1;
    *seconds = *(const double *)queued->user * LAUNCHES * slowdown / 1e6;
    return GEMM_JIT_OK;
}

static gemm_jit_status synchronize(void *stream) {
    (void)stream;
    return GEMM_JIT_OK;
}

static void discard_replay(void *replay) {
    (void)replay;
}

// The largest error in the ratio of two kernels' times, after one turn each.
static double error_of_ratios(bool follows_clock, int interrupted) {
    gj_backend backend = {.record = record,
                          .synchronize = synchronize,
                          .queue_replay = queue_replay,
                          .read_time = read_time,
                          .discard_replay = discard_replay};
    gj_device device = {.backend = &backend};
    gj_checker checker = {.device = &device};
    gj_dataset data = {.checker = &checker, .b_copies = 1};
    gj_timed_kernel timed[KERNELS];
    for (int i = 0; i < KERNELS; i++) {
        microseconds[i] = 1000 + i * 37 % 100;
        timed[i] = (gj_timed_kernel){.user = &microseconds[i]};
    }
    turns_taken = 0;
    interrupted_turn = interrupted;
    assert_ok(gj_time_kernels(&(gj_reference){.data = &data}, timed, KERNELS,
                              (gj_timing_rules){0, 1, INFINITY, 0, follows_clock}));
    double least = INFINITY, most = 0;
    for (int i = 0; i < KERNELS; i++) {
        least = fmin(least, timed[i].microseconds / microseconds[i]);
        most = fmax(most, timed[i].microseconds / microseconds[i]);
    }
    return most / least - 1;
}

TEST(following_the_clock_keeps_the_ratios_that_one_turn_would_lose) {
    assert_true(error_of_ratios(false, -1) > 0.1);
    assert_true(error_of_ratios(true, -1) < 0.02);
}

// After the first, every other turn is the baseline's.
TEST(an_interrupted_baseline_flatters_no_kernel) {
    assert_true(error_of_ratios(true, 2 * KERNELS - 4) < 0.02);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(following_the_clock_keeps_the_ratios_that_one_turn_would_lose),
                                       cmocka_unit_test(an_interrupted_baseline_flatters_no_kernel)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
