// The share of the time that a relay gives the background.
#include <unistd.h>

#include "runtime/context.h"
#include "tests/support/calling.h"
#include "tuner/relay.h"

enum {
    STEP_MICROSECONDS = 25000 // which is repaid in half a second
};

static atomic_int steps;

static gemm_jit_status take_a_while(void *user) {
    (void)user;
    steps++;
    usleep(STEP_MICROSECONDS);
    return GEMM_JIT_OK;
}

static void *post_two_steps(void *user) {
    gj_relay *relay = user;
    gj_relay_join(relay);
    for (int i = 0; i < 2; i++)
        gj_on_device(relay->device, NULL, take_a_while, NULL);
    gj_relay_leave(relay);
    return NULL;
}

static void call_until(gj_relay *relay, int count) {
    for (; steps < count; usleep(1000))
        gj_relay_serve(relay, NULL);
}

TEST(a_pause_between_calls_repays_no_step) {
    gemm_jit_context *context = host_open(GEMM_JIT_MODE_PREDICT);
    pthread_mutex_t device_lock = PTHREAD_MUTEX_INITIALIZER;
    gj_relay relay;
    pthread_t thread;
    gj_relay_init(&relay, context->device, &device_lock, &context->log);
    gj_relay_count_member(&relay);
    assert_int_equal(pthread_create(&thread, NULL, post_two_steps, &relay), 0);

    call_until(&relay, 1);
    sleep(1);
    gj_relay_serve(&relay, NULL);
    assert_int_equal(steps, 1);
    call_until(&relay, 2);

    pthread_join(thread, NULL);
    gj_relay_destroy(&relay);
    gemm_jit_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {SANDBOXED(a_pause_between_calls_repays_no_step)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
