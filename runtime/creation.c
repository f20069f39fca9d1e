#include "runtime/creation.h"

#include <string.h>

#include "core/util/integers.h"
#include "runtime/background/jobs.h"
#include "runtime/settings.h"
#include "runtime/unpackers.h"

enum {
    FEWEST_SMS = 8, // the largest cluster
    RESERVE_BYTES = 16 << 20
};

// To the templates and the database, a GPU under a budget is one with fewer SMs.
static void apply_sm_budget(gj_device *device, int64_t budget) {
    int sms = device->machine.sms;
    if (budget && !device->backend->is_host)
        device->machine.sms = (int)gj_max(budget > 0 ? gj_min(budget, sms) : sms + budget, gj_min(FEWEST_SMS, sms));
}

// NULL if memory is out.
static gemm_jit_context *new_context(const gemm_jit_options *settings) {
    gemm_jit_context *context = calloc(1, sizeof *context);
    if (!context)
        return NULL;
    context->forks = gj_fork_count();
    context->mode = settings->mode;
    context->budget = settings->budget;
    context->total_budget = settings->total_budget;
    atomic_init(&context->seconds_left, settings->total_budget);
    context->users_log = (gj_log){settings->log, settings->log_user};
    context->log = (gj_log){settings->log ? gj_log_in_calls : NULL, &context->users_log};
    context->tuner = (gj_tuner){.templates = &context->templates, .log = context->log, .threads = settings->threads};
    context->dispatch.problem_limit = settings->problem_limit;
    gj_selections_init(&context->selections, settings->module_limit);
    context->device_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; // its holder may verify a winner
    context->staleness.templates = &context->templates;
    pthread_mutex_init(&context->staleness_lock, NULL);
    pthread_mutex_init(&context->packer_lock, NULL);
    pthread_mutex_init(&context->misses_lock, NULL);
    pthread_cond_init(&context->miss_resolved, NULL);
    return context;
}

static gemm_jit_status open_device(gemm_jit_context *context, const gj_backend *backend, int index) {
    GJ_TRY(backend->open(index, context->tuner.threads, &context->device));
    context->tuner.device = context->device;
    context->scratch = gj_scratch_create(context->device);
    return context->scratch ? GEMM_JIT_OK : GJ_FAIL_MEMORY();
}

// A full device cannot even load a kernel, and in background mode a call must still run.
static void set_reserve_aside(gemm_jit_context *context) {
    const gj_backend *backend = context->device->backend;
    gj_entry entry;
    if (context->mode != GEMM_JIT_MODE_BACKGROUND || backend->is_host || backend->enter(context->device, true, &entry))
        return;
    if (backend->allocate_fixed(false, RESERVE_BYTES, &context->reserve) != GEMM_JIT_OK)
        context->reserve = NULL;
    backend->leave(&entry);
}

// Last of all. On the host, unloading waits for nothing, and each module holds a file open.
static void start_tuners(gemm_jit_context *context) {
    bool in_background = context->mode == GEMM_JIT_MODE_BACKGROUND;
    context->tuner.store = context->store;
    context->brief_tuner = context->tuner;
    context->brief_tuner.keeper =
        in_background && !context->device->backend->is_host ? &context->selections.modules : NULL;
    if (in_background)
        gj_background_init(&context->background,
                           (gj_background_settings){&context->brief_tuner, &context->device_lock, &context->users_log,
                                                    context->budget, context->total_budget, gj_run_job,
                                                    gj_record_unfinished, context});
}

static gemm_jit_status open_tables(gemm_jit_context *context, const char *list) {
    context->tables = calloc(strlen(list), sizeof(gj_store *));
    char *paths = strdup(list), *rest = NULL;
    gemm_jit_status status = context->tables && paths ? GEMM_JIT_OK : GJ_FAIL_MEMORY();
    for (char *path = status ? NULL : strtok_r(paths, ":", &rest); path; path = strtok_r(NULL, ":", &rest)) {
        status = gj_store_open_table(path, NULL, &context->log, &context->tables[context->table_count]);
        if (status)
            break;
        context->table_count++;
    }
    free(paths);
    return status;
}

static void close_tables(gemm_jit_context *context) {
    for (size_t i = 0; i < context->table_count; i++)
        gj_store_close(context->tables[i]);
    free(context->tables);
}

// The database comes last, so that a context that fails has not touched it.
static gemm_jit_status set_up(gemm_jit_context *context, const gemm_jit_options *settings) {
    const gj_backend *backend;
    GJ_TRY(gj_backend_choose(settings->backend, &backend));
    GJ_TRY(open_device(context, backend, settings->device));
    apply_sm_budget(context->device, settings->sm_budget);
    context->variant = settings->variant ? strdup(settings->variant) : NULL;
    if (settings->variant && !context->variant)
        return GJ_FAIL_MEMORY();
    GJ_TRY(gj_template_set_open(settings->templates, &context->templates));
    if (settings->tables)
        GJ_TRY(open_tables(context, settings->tables));
    if (!context->borrows_store)
        GJ_TRY(gj_store_open(settings->database, &context->log, &context->store));
    set_reserve_aside(context);
    start_tuners(context);

    const gj_machine *machine = &context->device->machine;
    GJ_INFORM(&context->log, "%s back end on %s (%s), with the database %s", backend->name, machine->name,
              machine->target, gj_store_path(context->store));
    return GEMM_JIT_OK;
}

static gemm_jit_status keep_unless_failed(gemm_jit_status status, gemm_jit_context *context, gemm_jit_context **kept) {
    if (status)
        gemm_jit_context_destroy(context);
    else
        *kept = context;
    return status;
}

static gemm_jit_status create(const gemm_jit_options *options, gemm_jit_mode usual_mode, gj_store *store,
                              gemm_jit_context **created) {
    if (!created)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "context is NULL: there is nowhere to put the new one");
    *created = NULL;
    gemm_jit_options settings;
    GJ_TRY(gj_settings_read_with(options, usual_mode, &settings));

    gemm_jit_context *context = new_context(&settings);
    if (!context)
        return GJ_FAIL_MEMORY();
    context->store = store;
    context->borrows_store = store != NULL;
    return keep_unless_failed(set_up(context, &settings), context, created);
}

gemm_jit_status gj_context_create_partition(const gemm_jit_context *whole, int sms, gemm_jit_context **created) {
    gemm_jit_context *context = new_context(&(gemm_jit_options){.mode = whole->mode,
                                                                .threads = whole->tuner.threads,
                                                                .budget = whole->budget,
                                                                .total_budget = whole->total_budget,
                                                                .log = whole->users_log.callback,
                                                                .log_user = whole->users_log.user,
                                                                .module_limit = whole->selections.modules.limit,
                                                                .problem_limit = whole->dispatch.problem_limit});
    if (!context)
        return GJ_FAIL_MEMORY();
    context->partition_sms = sms;
    context->variant = whole->variant;
    context->templates = whole->templates;
    context->store = whole->store;
    context->tables = whole->tables;
    context->table_count = whole->table_count;
    gemm_jit_status status = open_device(context, whole->device->backend, whole->device->index);
    if (!status) {
        context->device->is_partition = true;
        context->device->machine.sms = (int)gj_min(sms, whole->device->machine.sms);
        start_tuners(context);
    }
    return keep_unless_failed(status, context, created);
}

gemm_jit_status gemm_jit_context_create(const gemm_jit_options *options, gemm_jit_context **created) {
    return create(options, GEMM_JIT_MODE_BACKGROUND, NULL, created);
}

gemm_jit_status gj_context_create_member(const gemm_jit_options *options, gj_store *store, gemm_jit_context **created) {
    return create(options, GEMM_JIT_MODE_TUNE, store, created);
}

void gemm_jit_context_destroy(gemm_jit_context *context) {
    // After a fork its threads, locks and device handles are the parent's.
    if (!context || context->forks != gj_fork_count())
        return;
    gemm_jit_context_destroy(atomic_load(&context->next_partition));
    gj_device *device = context->device;
    if (device) {
        gj_entry entry = {0};
        device->is_partition = false; // only the primary context can wait for the whole device
        device->backend->enter(device, true, &entry);
        if (context->background.settings.run_job)
            gj_background_destroy(&context->background);
        device->backend->drain();
        device->backend->release_fixed(false, context->reserve);
        gj_scratch_destroy(context->scratch);
        gj_dispatch_clear(&context->dispatch);
        gj_selections_destroy(&context->selections, device);
        if (context->packer)
            device->backend->unload(context->packer);
        gj_unpackers_destroy(context);
        device->backend->leave(&entry);
        device->backend->close(device);
    }
    gj_staleness_close(&context->staleness);
    if (!context->partition_sms) {
        close_tables(context);
        if (!context->borrows_store)
            gj_store_close(context->store);
        gj_template_set_close(&context->templates);
        free(context->variant);
    }
    pthread_cond_destroy(&context->miss_resolved);
    pthread_mutex_destroy(&context->misses_lock);
    pthread_mutex_destroy(&context->packer_lock);
    pthread_mutex_destroy(&context->staleness_lock);
    pthread_mutex_destroy(&context->device_lock);
    free(context);
}
