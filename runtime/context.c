#include "runtime/context.h"

#include <string.h>

#include "core/integers.h"
#include "runtime/settings.h"
#include "runtime/tables.h"

enum {
    BACKEND_SLOTS = GEMM_JIT_BACKEND_CPU + 1,
    DEVICE_SLOTS = 64,
    FEWEST_SMS = 8 // the largest cluster
};

// Default contexts are never destroyed: work may be in flight, and graphs alive, until the process ends.
static _Atomic(gemm_jit_context *) default_contexts[BACKEND_SLOTS][DEVICE_SLOTS];
static _Atomic(const gj_backend *) default_backend;
static pthread_mutex_t defaults_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned forks;

// The child has one thread, and whoever held the lock is not it.
static void count_fork(void) {
    forks++;
    pthread_mutex_init(&defaults_lock, NULL);
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

// To the templates and the database, a GPU under a budget is one with fewer SMs.
static void apply_sm_budget(gj_device *device, int64_t budget) {
    int sms = device->machine.sms;
    if (budget && !device->backend->is_host)
        device->machine.sms = (int)gj_max(budget > 0 ? gj_min(budget, sms) : sms + budget, gj_min(FEWEST_SMS, sms));
}

// The database comes last, so that a context that fails has not touched it.
static gemm_jit_status set_up(gemm_jit_context *context, const gemm_jit_options *settings) {
    const gj_backend *backend;
    GJ_TRY(gj_backend_choose(settings->backend, &backend));
    GJ_TRY(backend->open(settings->device, settings->threads, &context->device));
    apply_sm_budget(context->device, settings->sm_budget);
    context->scratch = gj_scratch_create(context->device);
    context->variant = settings->variant ? strdup(settings->variant) : NULL;
    if (!context->scratch || (settings->variant && !context->variant))
        return GJ_FAIL_MEMORY();
    GJ_TRY(gj_library_open(settings->templates, &context->library));
    if (settings->tables)
        GJ_TRY(gj_tables_open(context, settings->tables));
    if (!context->borrows_store)
        GJ_TRY(gj_store_open(settings->database, &context->log, &context->store));

    context->tuner = (gj_tuner){.device = context->device,
                                .library = &context->library,
                                .store = context->store,
                                .log = context->log,
                                .threads = settings->threads};
    const gj_machine *machine = &context->device->machine;
    GJ_INFORM(&context->log, "%s back end on %s (%s), with the database %s", backend->name, machine->name,
              machine->target, gj_store_path(context->store));
    return GEMM_JIT_OK;
}

gemm_jit_status gj_context_create(const gemm_jit_options *options, gj_store *store, gemm_jit_context **created) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!created)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "context is NULL: there is nowhere to put the new one");
    *created = NULL;
    gemm_jit_options settings;
    GJ_TRY(gj_settings_read(options, &settings));
    pthread_once(&once, watch_forks);

    gemm_jit_context *context = calloc(1, sizeof *context);
    if (!context)
        return GJ_FAIL_MEMORY();
    context->forks = forks;
    context->store = store;
    context->borrows_store = store != NULL;
    context->mode = settings.mode;
    context->budget = settings.budget;
    context->seconds_left = settings.total_budget;
    context->log = (gj_log){settings.log, settings.log_user};
    gj_dispatch_init(&context->dispatch, settings.module_limit, settings.problem_limit);
    context->tuner_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; // its holder may verify a winner
    pthread_mutex_init(&context->packer_lock, NULL);
    pthread_mutex_init(&context->misses_lock, NULL);
    pthread_cond_init(&context->miss_resolved, NULL);

    gemm_jit_status status = set_up(context, &settings);
    if (status)
        gemm_jit_context_destroy(context);
    else
        *created = context;
    return status;
}

gemm_jit_status gemm_jit_context_create(const gemm_jit_options *options, gemm_jit_context **created) {
    return gj_context_create(options, NULL, created);
}

void gemm_jit_context_destroy(gemm_jit_context *context) {
    // After a fork its threads, locks and device handles are the parent's.
    if (!context || context->forks != forks)
        return;
    gj_device *device = context->device;
    if (device) {
        gj_entry entry = {0};
        device->backend->enter(device, true, &entry);
        device->backend->drain();
        gj_scratch_destroy(context->scratch);
        gj_dispatch_clear(&context->dispatch, device);
        if (context->packer)
            device->backend->unload(context->packer);
        device->backend->leave(&entry);
        device->backend->close(device);
    }
    gj_tables_close(context);
    if (!context->borrows_store)
        gj_store_close(context->store);
    gj_library_close(&context->library);
    free(context->variant);
    pthread_cond_destroy(&context->miss_resolved);
    pthread_mutex_destroy(&context->misses_lock);
    pthread_mutex_destroy(&context->packer_lock);
    pthread_mutex_destroy(&context->tuner_lock);
    free(context);
}

static gemm_jit_status create_default(const gj_backend *backend, int device, gemm_jit_context **context) {
    _Atomic(gemm_jit_context *) *slot = &default_contexts[backend->id][device];
    gemm_jit_options options = GEMM_JIT_OPTIONS_INIT;
    options.backend = backend->id;
    options.device = device;
    pthread_mutex_lock(&defaults_lock);
    *context = atomic_load(slot);
    gemm_jit_status status = *context ? GEMM_JIT_OK : gemm_jit_context_create(&options, context);
    atomic_store(slot, *context);
    pthread_mutex_unlock(&defaults_lock);
    return status;
}

static gemm_jit_status find_default(gemm_jit_backend id, void *stream, gemm_jit_context **context) {
    const gj_backend *backend = id ? NULL : atomic_load(&default_backend);
    if (!backend) {
        GJ_TRY(gj_backend_choose(id, &backend));
        if (!id)
            atomic_store(&default_backend, backend);
    }
    int device;
    GJ_TRY(backend->device_of_stream(stream, &device));
    if (device >= DEVICE_SLOTS)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "device %d has no default context; create one", device);
    *context = atomic_load(&default_contexts[backend->id][device]);
    return *context ? GEMM_JIT_OK : create_default(backend, device, context);
}

gemm_jit_status gj_context_for(gemm_jit_context *given, gemm_jit_backend backend, void *stream,
                               gemm_jit_context **context) {
    *context = given;
    if (!given)
        GJ_TRY(find_default(backend, stream, context));
    if ((*context)->forks != forks)
        return GJ_FAIL(GEMM_JIT_FORKED, "the context was created before a fork; create another in this process");
    const gj_backend *own = (*context)->device->backend;
    if (backend && backend != own->id)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "backend is %d, but the context is on the %s back end", (int)backend,
                       own->name);
    return GEMM_JIT_OK;
}
