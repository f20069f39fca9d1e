#include "tests/support/scripted.h"

#include "runtime/context.h"
#include "tests/support/generate.h"

double scripted_clock;

static gemm_jit_context *context;
static gj_backend backend;
static gj_watch watch;
static void *product_kernel;

static struct search {
    const test_script *script;
    scripted_outcome outcome;
    int rounds[SCRIPTED_PLACES + 1][SCRIPTED_REFINEMENTS];
    double start;
    double disturbance; // of the turn that is being timed; 0 outside one
} search;

static scripted_variant parse(const char *text) {
    assert_contains(text, "place=");
    assert_contains(text, "refined=");
    return (scripted_variant){(int)strtol(strstr(text, "place=") + strlen("place="), NULL, 10),
                              (int)strtol(strstr(text, "refined=") + strlen("refined="), NULL, 10)};
}

static gemm_jit_status find_function(gj_device *device, void *module, const char *name, const gj_launch_shape *shape,
                                     void **function, int *resident) {
    GJ_TRY(gj_cpu_backend.find_function(device, module, name, shape, function, resident));
    if (strcmp(name, "gemm") == 0)
        product_kernel = *function;
    return GEMM_JIT_OK;
}

// A wrong kernel does nothing, and one that is being timed need not either.
static gemm_jit_status launch(gj_device *device, void *function, const gj_launch_shape *shape, int64_t grid,
                              void *parameters, void *stream) {
    bool runs = !search.disturbance;
    if (function == product_kernel) {
        scripted_variant variant = parse(watch.variant.text);
        double given = search.script->microseconds[variant.place][variant.refined];
        scripted_clock += (given ? given : SCRIPTED_SLOW) * 1e-6 * (runs ? 1 : search.disturbance);
        runs &= !search.script->is_wrong[variant.place];
    }
    return runs ? gj_cpu_backend.launch(device, function, shape, grid, parameters, stream) : GEMM_JIT_OK;
}

static gemm_jit_status synchronize(void *stream) {
    (void)stream;
    scripted_clock += search.script ? search.script->wait_seconds : 0;
    return GEMM_JIT_OK;
}

static gemm_jit_status record(gj_device *device, gj_enqueue enqueue, void *user, void **replay) {
    scripted_variant variant = parse(watch.variant.text);
    search.rounds[variant.place][variant.refined]++;
    return gj_cpu_backend.record(device, enqueue, user, replay);
}

static gemm_jit_status queue_replay(gj_device *device, void *replay) {
    scripted_variant variant = parse(watch.variant.text);
    scripted_turn turn = {variant, search.outcome.turns[variant.place][variant.refined]++,
                          search.rounds[variant.place][variant.refined] - 1, scripted_clock - search.start};
    search.disturbance = search.script->disturbance ? search.script->disturbance(turn) : 1;
    gemm_jit_status status = gj_cpu_backend.queue_replay(device, replay);
    search.disturbance = 0;
    return status;
}

int scripted_enter(void **state) {
    if (sandbox_enter(state) != 0)
        return -1;
    gemm_jit_options options = host_options(GEMM_JIT_MODE_TUNE);
    options.templates = TEST_FIXTURES "/scripted";
    options.threads = 1;
    context = host_open_with(options);
    context->tuner.watch = &watch;
    backend = gj_cpu_backend;
    backend.find_function = find_function;
    backend.allocate = host_refuse_a_megabyte;
    backend.launch = launch;
    backend.synchronize = synchronize;
    backend.record = record;
    backend.queue_replay = queue_replay;
    context->device->backend = &backend;
    return 0;
}

int scripted_leave(void **state) {
    gemm_jit_context_destroy(context);
    return sandbox_leave(state);
}

static bool read_winner(void *user, const gj_winner *winner) {
    scripted_outcome *outcome = user;
    outcome->winner = parse(winner->variant);
    outcome->timing = winner->timing;
    return true;
}

scripted_outcome scripted_search(const test_script *script, gj_search_request request) {
    if (!script->keeps_findings && gj_store_count(context->store).measurements) {
        host_sql("DELETE FROM winners");
        host_sql("DELETE FROM measurements");
    }
    gj_problem problem;
    assert_ok(problem_parse(script->problem ? script->problem : "2x4x8 --a f32", &problem));
    search = (struct search){.script = script, .start = scripted_clock};
    backend.is_host = !script->is_gpu;
    gj_choice choice;
    assert_ok(gj_tuner_choose(&context->tuner, &problem, request, &choice));
    search.script = NULL;
    search.outcome.gain = choice.gain;
    search.outcome.seconds = scripted_clock - search.start;
    assert_true(
        gj_store_visit_winners(context->store, &context->device->machine, &problem, read_winner, &search.outcome));
    scripted_variant chosen = parse(choice.variant.text);
    assert_memory_equal(&chosen, &search.outcome.winner, sizeof chosen);
    gj_binary_free(&choice.binary);
    free(choice.recipe);
    return search.outcome;
}

double scripted_time_on_record(scripted_variant variant) {
    char sql[160];
    snprintf(sql, sizeof sql,
             "SELECT round(1000 * microseconds) FROM measurements WHERE variant LIKE '%%place=%d,%%refined=%d%%'",
             variant.place, variant.refined);
    return (double)host_sql(sql) / 1000;
}
