#include <stdarg.h>
#include <stdio.h>

#include "codegen/compiler.h"
#include "core/problem/problem_text.h"
#include "core/util/system.h"
#include "db/catalogue.h"
#include "device/rival/rival.h"
#include "runtime/settings.h"
#include "tools/cli/options.h"
#include "tools/cli/output.h"
#include "tuner/unproven.h"

static void add_line(json_t *record, const char *name, const char *format, ...) GJ_PRINTF(3);

static void add_line(json_t *record, const char *name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    json_object_set_new(record, name, json_vsprintf(format, arguments));
    va_end(arguments);
}

static void add_rival(json_t *record, gj_device *device) {
    const gj_backend *backend = device->backend;
    char name[32], text[128];
    snprintf(name, sizeof name, "%s_rival", backend->name);
    gj_entry entered;
    gemm_jit_status status = backend->enter(device, true, &entered);
    if (!status) {
        status = gj_rival_describe(device, text, sizeof text);
        backend->leave(&entered);
    }
    add_line(record, name, "%s%s", status ? "unavailable: " : "", status ? gemm_jit_last_error() : text);
}

static void add_driver(json_t *record, const gj_device *device) {
    int version = device->driver_version;
    if (device->backend->id == GEMM_JIT_BACKEND_CUDA)
        add_line(record, "cuda_driver", "CUDA %d.%d", version / 1000, version % 1000 / 10);
    else if (device->backend->id == GEMM_JIT_BACKEND_HIP)
        add_line(record, "hip_driver", "HIP %d.%d.%d", version / 10000000, version / 100000 % 100, version % 100000);
}

typedef struct setup {
    int threads;
    gj_store *store;
    gj_staleness staleness;
} setup;

// An unproven main loop may serve only some types, so this asks about the usual ones.
static gj_loop_name unproven_loop_of(setup *s, const gj_machine *machine) {
    static const char *const problems[] = {"4096x4096x4096 --a bf16", "4096x4096x4096 --a e4m3"};
    gj_loop_name loop = {""};
    for (size_t i = 0; i < GJ_COUNT(problems) && !*loop.text; i++) {
        gj_problem problem = gj_problem_blank();
        if (gj_problem_read(&problem, problems[i]) == GEMM_JIT_OK)
            loop = gj_unproven_loop(&s->staleness, machine, &problem);
    }
    return loop;
}

static size_t count_swept(setup *s, const gj_machine *machine) {
    gj_catalogue winners = {0};
    size_t count = 0;
    gj_store_list(s->store, machine->target, &winners); // a database that cannot be read has none
    for (size_t i = 0; i < winners.count; i++) {
        const gj_winner_row *row = &winners.items[i];
        count += gj_same_machine(&row->machine, machine) && gj_winner_has_met_unproven(row) &&
                 *gj_unproven_loop(&s->staleness, machine, &row->problem).text && !gj_stale_timing(&s->staleness, row);
    }
    gj_catalogue_free(&winners);
    return count;
}

static void add_advice(json_t *record, const char *device_name, const gj_machine *machine, setup *s) {
    gj_loop_name loop = unproven_loop_of(s, machine);
    if (!*loop.text)
        return;
    char name[48];
    snprintf(name, sizeof name, "%s_advice", device_name);
    size_t swept = count_swept(s, machine);
    if (swept)
        add_line(record, name,
                 "the %s main loop has been tried for %zu of the database's winners; `gemm-jit sweep` tries it for "
                 "other problems",
                 loop.text, swept);
    else
        add_line(record, name,
                 "a sweep would help: applications use the %s main loop only where `gemm-jit sweep` has verified it",
                 loop.text);
}

static void add_devices(json_t *record, const gj_backend *backend, setup *s) {
    int count;
    if (backend->count_devices(&count)) {
        add_line(record, backend->name, "unavailable: %s", gemm_jit_last_error());
        return;
    }
    for (int i = 0; i < count; i++) {
        char name[32];
        gj_device *device;
        snprintf(name, sizeof name, "%s:%d", backend->name, i);
        if (backend->open(i, s->threads, &device)) {
            add_line(record, name, "unusable: %s", gemm_jit_last_error());
            continue;
        }
        const gj_machine *machine = &device->machine;
        add_line(record, name, "%s, %s, %d %s", machine->name, machine->target, machine->sms,
                 backend->is_host ? "threads" : "SMs");
        add_advice(record, name, machine, s);
        if (i == count - 1) {
            add_driver(record, device);
            add_rival(record, device);
        }
        backend->close(device);
    }
}

static void add_default_backend(json_t *record) {
    const gj_backend *backend;
    if (gj_backend_choose(GEMM_JIT_BACKEND_DEFAULT, &backend))
        add_line(record, "default", "none: %s", gemm_jit_last_error());
    else if (gj_environment("GEMM_JIT_BACKEND"))
        add_line(record, "default", "%s, as GEMM_JIT_BACKEND says", backend->name);
    else
        add_line(record, "default", "%s, the first back end that has a device", backend->name);
}

static void add_database(json_t *record, gj_store *store) {
    gj_store_counts counts = gj_store_count(store);
    add_line(record, "database", "%s", gj_store_path(store));
    json_object_update_new(record, json_pack("{s:I, s:I, s:I, s:I, s:I}", "winners", (json_int_t)counts.winners,
                                             "binaries", (json_int_t)counts.binaries, "binary_bytes",
                                             (json_int_t)counts.binary_bytes, "measurements",
                                             (json_int_t)counts.measurements, "misses", (json_int_t)counts.misses));
}

static gemm_jit_status info(const cli_request *request) {
    gemm_jit_options given = GEMM_JIT_OPTIONS_INIT, settings;
    given.database = request->given[CLI_DB];
    gj_template_set templates;
    GJ_TRY(gj_settings_read(&given, &settings));
    GJ_TRY(gj_template_set_open(settings.templates, &templates));
    setup s = {.threads = settings.threads, .staleness.templates = &templates};
    gemm_jit_status status = gj_store_open(settings.database, &(gj_log){cli_log, NULL}, &s.store);
    if (status) {
        gj_template_set_close(&templates);
        return status;
    }

    json_t *record = json_pack("{s:s}", "version", gemm_jit_version());
    for (size_t i = 0; gj_backend_at(i); i++)
        add_devices(record, gj_backend_at(i), &s);
    add_default_backend(record);
    for (size_t i = 0; gj_compiler_at(i); i++) {
        const gj_compiler *compiler = gj_compiler_at(i);
        gj_compiler_identity identity;
        bool missing = compiler->identify(&identity);
        add_line(record, compiler->name, "%s%s", missing ? "unavailable: " : "",
                 missing ? gemm_jit_last_error() : identity.text);
    }
    add_line(record, "templates", "%s, %s", settings.templates ? settings.templates : "built in", templates.hash.text);
    add_database(record, s.store);
    cli_print_record(record, request->given[CLI_JSON]);
    gj_store_close(s.store);
    gj_staleness_close(&s.staleness);
    gj_template_set_close(&templates);
    return GEMM_JIT_OK;
}

const cli_command cli_info = {
    "info", "Shows the devices, rivals, compilers and database found, and how to get what is missing.", CLI_NO_OPERAND,
    CLI_BIT(CLI_DB) | CLI_BIT(CLI_JSON), info};
