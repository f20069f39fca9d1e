#include "tools/cli/db_session.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "core/problem/problem_text.h"
#include "runtime/settings.h"
#include "tools/cli/output.h"
#include "tools/cli/settings.h"
#include "tools/workload/tokens.h"

static const char DEFAULT_TOKENS[] = "1-8192";

static gemm_jit_status open_store(const cli_request *request, cli_access access, gemm_jit_options *settings,
                                  gj_store **store) {
    gemm_jit_options given = {.struct_size = sizeof given, .database = request->given[CLI_DB]};
    GJ_TRY(gj_settings_read(&given, settings));
    const char *path = settings->database;
    struct stat file;
    if (access == CLI_EXISTING && path && strcmp(path, ":memory:") != 0 && stat(path, &file) != 0)
        return GJ_INVALID("cannot read the database %s: %s", path, strerror(errno));
    GJ_TRY(gj_store_open(path, &(gj_log){0}, store));
    return gj_store_status(*store);
}

gemm_jit_status cli_with_db_session(const cli_request *request, cli_access access,
                                    gemm_jit_status (*work)(cli_db_session *session), void *user) {
    cli_db_session session = {.request = request, .user = user};
    gemm_jit_options settings;
    gemm_jit_status status = open_store(request, access, &settings, &session.store);
    if (!status)
        status = gj_template_set_open(settings.templates, &session.templates);
    if (!status) {
        gj_builder_open(&session.builder, &session.templates, session.store, settings.threads, (gj_log){cli_log, NULL});
        status = work(&session);
        gj_builder_close(&session.builder);
        gj_template_set_close(&session.templates);
    }
    gj_catalogue_free(&session.catalogue);
    gj_store_close(session.store);
    return status;
}

// A target that is spelt right may have no winners, and one that today's templates lack may have some.
static gemm_jit_status check_target(const cli_db_session *session) {
    gj_machine machine;
    gj_generator *generator = NULL;
    GJ_TRY(cli_choose_machine(session->request, 1, &machine));
    gemm_jit_status status = gj_generator_open_for_any(&session->templates, &machine, &generator);
    gj_generator_close(generator);
    return status;
}

gemm_jit_status cli_list_winners(cli_db_session *session) {
    const char *target = session->request->given[CLI_TARGET];
    GJ_TRY(gj_store_list(session->store, target, &session->catalogue));
    return target && session->catalogue.count == 0 ? check_target(session) : GEMM_JIT_OK;
}

typedef struct gathering {
    gj_workload *workload;
    gemm_jit_status status;
} gathering;

static void add_miss(void *user, const char *problem, int64_t count) {
    gathering *g = user;
    gj_workload_entry entry = {.problem = gj_problem_blank(), .count = count};
    if (!g->status)
        g->status = gj_problem_read(&entry.problem, problem);
    if (!g->status)
        g->status = gj_workload_add(g->workload, &entry);
}

static gemm_jit_status add_misses(const cli_request *request, gj_workload *workload) {
    gemm_jit_options settings;
    gj_store *store = NULL;
    gathering g = {workload, open_store(request, CLI_EXISTING, &settings, &store)};
    if (!g.status)
        gj_store_visit_misses(store, NULL, add_miss, &g);
    if (!g.status)
        g.status = gj_store_status(store);
    gj_store_close(store);
    return g.status;
}

gemm_jit_status cli_read_workload(const cli_request *request, int first, gj_workload *workload) {
    const char *tokens = request->given[CLI_TOKENS] ? request->given[CLI_TOKENS] : DEFAULT_TOKENS;
    gj_workload_options options = {request->problem, request->names_constant, 1,
                                   tokens,           {cli_log, NULL},         request->given[CLI_FUSED]};
    *workload = (gj_workload){0};
    GJ_TRY(cli_read_count(request, CLI_TP, 1, &options.shards));
    GJ_TRY(gj_check_tokens(tokens));
    for (int i = first; i < request->file_count; i++)
        GJ_TRY(gj_workload_read(workload, request->files[i], &options));
    for (cli_option option = CLI_TP; option <= CLI_FUSED && !workload->has_model; option++)
        if (request->given[option])
            return GJ_INVALID("%s has no effect, as no file is a model's configuration or folder", cli_flag_of(option));
    return request->given[CLI_MISSES] ? add_misses(request, workload) : GEMM_JIT_OK;
}

gemm_jit_status cli_read_condensed(const cli_request *request, int first, gj_workload *condensed) {
    gj_workload workload;
    *condensed = (gj_workload){0};
    gemm_jit_status status = cli_read_workload(request, first, &workload);
    if (!status)
        status = gj_workload_condense(&workload, condensed);
    gj_workload_free(&workload);
    return status;
}
