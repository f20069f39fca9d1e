// `export`, `import`, `precompile` and `report`: winners out of a database, and into one.
#include <string.h>
#include <unistd.h>

#include "cli/desk.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "report/report.h"
#include "table/export.h"
#include "table/import.h"
#include "table/precompile.h"

static const char *format_of(const cli_request *request) {
    static const char *const by_extension[][2] = {{".json", "json"}, {".h", "c"}, {".db", "db"}};
    const char *extension = request->given[CLI_OUTPUT] ? strrchr(request->given[CLI_OUTPUT], '.') : NULL;
    if (request->given[CLI_FORMAT] || request->given[CLI_JSON])
        return request->given[CLI_FORMAT] ? request->given[CLI_FORMAT] : "json";
    for (size_t i = 0; extension && i < GJ_COUNT(by_extension); i++)
        if (strcmp(extension, by_extension[i][0]) == 0)
            return by_extension[i][1];
    return "csv";
}

static gemm_jit_status write_table(cli_desk *desk, FILE *to) {
    const char *const *given = desk->request->given, *format = format_of(desk->request);
    if (strcmp(format, "c") == 0)
        return gj_export_header(&desk->builder, &desk->catalogue, given[CLI_NAME] ? given[CLI_NAME] : "gemm_jit_tuned",
                                to);
    if (strcmp(format, "db") == 0 && !given[CLI_OUTPUT] && isatty(STDOUT_FILENO))
        return GJ_INVALID("a database is not for a terminal: name a file with -o");
    if (strcmp(format, "db") == 0)
        return gj_export_database(&desk->builder, &desk->catalogue, to);
    if (strcmp(format, "json") == 0)
        gj_export_json(&desk->catalogue, to);
    else if (strcmp(format, "csv") == 0)
        gj_export_csv(&desk->catalogue, to);
    else
        return GJ_INVALID("--format is '%s': it must be csv, json, c or db", format);
    return GEMM_JIT_OK;
}

static gemm_jit_status write_page(cli_desk *desk, FILE *to) {
    return gj_report_write(&desk->catalogue, desk->store, &desk->library, to);
}

static gemm_jit_status write_winners(cli_desk *desk, gemm_jit_status (*write)(cli_desk *desk, FILE *to)) {
    cli_document document;
    GJ_TRY(cli_check_output(desk));
    GJ_TRY(cli_list_winners(desk));
    GJ_TRY(cli_document_open(&document));
    GJ_TRY(cli_document_close(&document, write(desk, document.stream), desk->request->given[CLI_OUTPUT]));
    if (desk->catalogue.count == 0)
        GJ_WARN(&desk->builder.tuner.log, "%s has no such winners", gj_store_path(desk->store));
    return GEMM_JIT_OK;
}

static gemm_jit_status export_at(cli_desk *desk) {
    return write_winners(desk, write_table);
}

static gemm_jit_status report_at(cli_desk *desk) {
    return write_winners(desk, write_page);
}

static gemm_jit_status import_at(cli_desk *desk) {
    const cli_request *request = desk->request;
    gj_merge_counts counts;
    for (int i = 0; i < request->file_count; i++)
        GJ_TRY(gj_table_read(request->files[i], &desk->builder, &desk->catalogue));
    GJ_TRY(gj_table_import(&desk->builder, &desk->catalogue, &counts));
    size_t unbuilt = 0;
    for (size_t i = 0; i < desk->catalogue.count; i++)
        unbuilt += !desk->catalogue.items[i].winner.recipe;
    if (unbuilt)
        GJ_WARN(&desk->builder.tuner.log,
                "%zu winners have no compiler here (see `gemm-jit info`), and will be built when they are first used",
                unbuilt);
    cli_print_record(json_pack("{s:I, s:I, s:I}", "added", (json_int_t)counts.added, "replaced",
                               (json_int_t)counts.replaced, "kept", (json_int_t)counts.kept),
                     request->given[CLI_JSON]);
    return GEMM_JIT_OK;
}

static gemm_jit_status precompile_at(cli_desk *desk) {
    int64_t candidates = 0;
    gj_machine machine;
    gj_precompiled counts;
    GJ_TRY(cli_read_count(desk->request, CLI_CANDIDATES, 0, &candidates));
    GJ_TRY(cli_choose_machine(desk->request, 1, &machine));
    GJ_TRY(gj_precompile(&desk->builder, desk->user, machine.target, (size_t)candidates, &counts));
    cli_print_record(json_pack("{s:I, s:I, s:I, s:I, s:I}", "ready", (json_int_t)counts.ready, "built",
                               (json_int_t)counts.built, "predicted", (json_int_t)counts.predicted, "unsupported",
                               (json_int_t)counts.unsupported, "compiles",
                               (json_int_t)atomic_load(&desk->builder.tuner.compiles)),
                     desk->request->given[CLI_JSON]);
    return GEMM_JIT_OK;
}

static gemm_jit_status export(const cli_request *request) {
    return cli_at_desk(request, CLI_EXISTING, export_at, NULL);
}

static gemm_jit_status report(const cli_request *request) {
    return cli_at_desk(request, CLI_EXISTING, report_at, NULL);
}

static gemm_jit_status import(const cli_request *request) {
    return cli_at_desk(request, CLI_MAY_CREATE, import_at, NULL);
}

static gemm_jit_status precompile(const cli_request *request) {
    gj_workload workload;
    gemm_jit_status status = cli_read_condensed(request, 0, &workload);
    if (!status)
        status = cli_at_desk(request, CLI_MAY_CREATE, precompile_at, &workload);
    gj_workload_free(&workload);
    return status;
}

#define WRITING (CLI_BIT(CLI_DB) | CLI_BIT(CLI_TARGET) | CLI_BIT(CLI_OUTPUT))

const cli_command cli_export = {"export", "Writes the stored winners as CSV, JSON, a C header or a database to ship.",
                                CLI_NO_OPERAND, WRITING | CLI_BIT(CLI_FORMAT) | CLI_BIT(CLI_NAME) | CLI_BIT(CLI_JSON),
                                export};
const cli_command cli_report = {"report", "Writes the stored winners as one HTML page, with plots.", CLI_NO_OPERAND,
                                WRITING, report};
const cli_command cli_import = {"import", "Merges tuned tables into the database: CSV, JSON or other databases.",
                                CLI_TABLES, CLI_BIT(CLI_DB) | CLI_BIT(CLI_JSON), import};
const cli_command cli_precompile = {
    "precompile", "Compiles a workload for a target, with no need of its device.", CLI_WORKLOADS,
    CLI_WORKLOAD_OPTIONS | CLI_BIT(CLI_TARGET) | CLI_BIT(CLI_BACKEND) | CLI_BIT(CLI_CANDIDATES) | CLI_BIT(CLI_JSON),
    precompile};
