// What the background may do to a GPU. The cpu back end plays one here, whose work ends only when the test lets it.
#include <malloc.h>
#include <pthread.h>

#include "runtime/context.h"
#include "tests/support/calling.h"

static char applications_stream, own_stream;

static struct pretend_gpu {
    gj_backend backend;
    pthread_t application;
    bool is_capturing;
    bool collective_is_pending; // in the application's stream, so nothing behind it ends
    bool step_is_open, step_is_in_flight;
    int steps;
    size_t free_bytes, held_bytes, most_held_bytes;
    const char *_Atomic trespass;
} gpu;

static void on_the_calling_thread(void) {
    if (!pthread_equal(pthread_self(), gpu.application))
        gpu.trespass = "another thread has touched the device";
}

static gemm_jit_status allocate(gj_device *device, size_t bytes, void *stream, void **memory) {
    on_the_calling_thread();
    GJ_TRY(gj_cpu_backend.allocate(device, bytes, stream, memory));
    gpu.held_bytes += malloc_usable_size(*memory);
    gpu.most_held_bytes = gpu.held_bytes > gpu.most_held_bytes ? gpu.held_bytes : gpu.most_held_bytes;
    return GEMM_JIT_OK;
}

static void release(void *memory, void *stream) {
    on_the_calling_thread();
    gpu.held_bytes -= malloc_usable_size(memory);
    gj_cpu_backend.release(memory, stream);
}

static gemm_jit_status count_free_bytes(size_t *bytes) {
    on_the_calling_thread();
    *bytes = gpu.free_bytes - gpu.held_bytes;
    return GEMM_JIT_OK;
}

static gemm_jit_status load(const void *code, size_t size, void **module) {
    on_the_calling_thread();
    return gj_cpu_backend.load(code, size, module);
}

static void unload(void *module) {
    gpu.trespass = "a module was unloaded";
    gj_cpu_backend.unload(module);
}

static gemm_jit_status launch(gj_device *device, void *function, const gj_launch_shape *shape, int64_t grid,
                              void *parameters, void *stream) {
    on_the_calling_thread();
    if (stream != &applications_stream || (gpu.step_is_open && gpu.is_capturing))
        gpu.trespass = "the tuner's work was not in the application's live stream";
    return gj_cpu_backend.launch(device, function, shape, grid, parameters, stream);
}

static gemm_jit_status synchronize(void *stream) {
    on_the_calling_thread();
    if (stream != &own_stream || gpu.step_is_open)
        gpu.trespass = "a call waited for the application's stream";
    return GEMM_JIT_OK;
}

static gemm_jit_status mark(void *event, void *stream) {
    (void)event;
    on_the_calling_thread();
    if (stream != &applications_stream || gpu.step_is_in_flight)
        gpu.trespass = "a step was marked in another stream, or before the last had ended";
    gpu.step_is_in_flight = gpu.step_is_open;
    gpu.step_is_open = !gpu.step_is_open;
    gpu.steps += gpu.step_is_open;
    return GEMM_JIT_OK;
}

static gemm_jit_status await_event(void *event, bool may_block, bool *has_happened) {
    (void)event;
    on_the_calling_thread();
    if (may_block || !gpu.step_is_in_flight)
        gpu.trespass = "a call waited for a step, or looked for one that was not there";
    *has_happened = !gpu.collective_is_pending;
    gpu.step_is_in_flight = !*has_happened;
    return GEMM_JIT_OK;
}

static gemm_jit_status record(gj_device *device, gj_enqueue enqueue, void *user, void **replay) {
    gpu.trespass = "a capture was begun, which would fail another thread's wait for the device";
    return gj_cpu_backend.record(device, enqueue, user, replay);
}

static gemm_jit_status seconds_between(void *earlier, void *later, double *seconds) {
    (void)earlier, (void)later;
    *seconds = 0; // the host has done it all
    return GEMM_JIT_OK;
}

static gemm_jit_status identify_stream(void *stream, gj_stream_identity *identity) {
    (void)stream;
    *identity = (gj_stream_identity){1, gpu.is_capturing};
    return GEMM_JIT_OK;
}

static void log_on_the_calling_thread(void *user, gemm_jit_log_level level, const char *message) {
    if (!pthread_equal(pthread_self(), gpu.application))
        gpu.trespass = "another thread has logged";
    host_options(GEMM_JIT_MODE_DEFAULT).log(user, level, message);
}

typedef struct rig {
    gemm_jit_context *context;
    test_product product;
} rig;

// The general kernel is made first, at the size that suits a CPU.
static rig open_rig(size_t free_bytes) {
    gemm_jit_options options = host_options(GEMM_JIT_MODE_BACKGROUND);
    options.log = log_on_the_calling_thread;
    gpu = (struct pretend_gpu){gj_cpu_backend, pthread_self(), .free_bytes = free_bytes};
    host_log_clear();
    rig r = {host_open_with(options), product_create(spec_plain(24, 40, 48, GEMM_JIT_F32))};
    r.product.args.stream = &applications_stream;
    host_run(r.context, spec_plain(1, 1, 1, GEMM_JIT_F32));
#define PRETEND(function) gpu.backend.function = function
    PRETEND(allocate), PRETEND(release), PRETEND(count_free_bytes), PRETEND(load), PRETEND(unload), PRETEND(launch);
    PRETEND(synchronize), PRETEND(mark), PRETEND(await_event), PRETEND(record);
    PRETEND(seconds_between), PRETEND(identify_stream);
    gpu.backend.is_host = false;
    r.context->device->backend = &gpu.backend;
    r.context->device->stream = &own_stream;
    r.context->background.tuner.keeper = &r.context->selections.modules;
    return r;
}

static void close_rig(rig *r) {
    if (gpu.trespass)
        fail_msg("%s", gpu.trespass);
    gpu.collective_is_pending = false;
    gemm_jit_context_destroy(r->context);
    product_destroy(&r->product);
    assert_int_equal(gpu.held_bytes, 0);
}

TEST(tuning_happens_inside_calls_within_a_tenth_of_free_memory) {
    rig r = open_rig(4 << 20);
    assert_ok(calling_until_settled(r.context, &r.product));
    assert_int_equal(calling_query(r.context, &r.product).tier, GEMM_JIT_TIER_TUNED);
    assert_in_range(gpu.most_held_bytes, 1, gpu.free_bytes / 10);
    assert_int_equal(gpu.held_bytes, 0);
    assert_int_equal(logged.warnings, 0);
    close_rig(&r);
}

TEST(calls_go_on_while_a_collective_holds_the_stream_up) {
    rig r = open_rig(4 << 20);
    gpu.collective_is_pending = true;
    while (!gpu.steps)
        assert_ok(calling_for_a_while(r.context, &r.product));
    assert_ok(calling_for_a_while(r.context, &r.product));
    assert_int_equal(gpu.steps, 1);
    gpu.collective_is_pending = false;
    assert_ok(calling_until_tier(r.context, &r.product, GEMM_JIT_TIER_PREDICTED));
    close_rig(&r);
}

TEST(a_capture_gets_no_step_and_is_a_miss) {
    rig r = open_rig(4 << 20);
    while (!gpu.steps)
        assert_ok(gemm_jit(r.context, &r.product.args));
    int steps = gpu.steps;
    gpu.is_capturing = true;
    assert_ok(calling_for_a_while(r.context, &r.product));
    assert_int_equal(gpu.steps, steps);
    assert_int_equal(host_sql("SELECT count(*) FROM misses WHERE problem LIKE '24x40x48 %'"), 1);
    assert_int_equal(logged.warnings, 1);
    assert_contains(logged.text, "a graph holds a stand-in");
    close_rig(&r);
}

TEST(with_no_free_memory_the_stand_in_goes_on_after_one_warning) {
    rig r = open_rig(1000);
    assert_ok(calling_until_logged(r.context, &r.product, "free memory"));
    assert_ok(calling_for_a_while(r.context, &r.product));
    assert_int_equal(calling_query(r.context, &r.product).tier, GEMM_JIT_TIER_STAND_IN);
    assert_int_equal(logged.warnings, 1);
    close_rig(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(tuning_happens_inside_calls_within_a_tenth_of_free_memory),
        SANDBOXED(calls_go_on_while_a_collective_holds_the_stream_up),
        SANDBOXED(a_capture_gets_no_step_and_is_a_miss),
        SANDBOXED(with_no_free_memory_the_stand_in_goes_on_after_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
