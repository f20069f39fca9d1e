// `shapes` and `check`: a workload as a table, and the part of it that a tuned table leaves out.
#include <string.h>

#include "core/problem/problem_text.h"
#include "runtime/settings.h"
#include "runtime/table_checks.h"
#include "tools/cli/db_session.h"
#include "tools/cli/output.h"
#include "tools/export/import.h"

static int print_indented(const char *text, size_t length, void *user) {
    (void)user;
    fwrite(text, 1, length, stdout);
    if (length && text[length - 1] == '\n')
        fputs("  ", stdout);
    return 0;
}

// A problem at a time: the whole list would take several times the workload's memory.
static void print_json(const gj_workload *workload) {
    putchar('[');
    for (size_t i = 0; i < workload->count; i++) {
        const gj_workload_entry *entry = workload->entries[i];
        json_t *item = json_pack("{s:s, s:s, s:s, s:I}", "class", entry->class_name, "name", entry->name, "problem",
                                 gj_problem_format(&entry->problem).text, "count", (json_int_t)entry->count);
        fputs(i ? ",\n  " : "\n  ", stdout);
        json_dump_callback(item, print_indented, NULL, JSON_INDENT(2));
        json_decref(item);
    }
    puts(workload->count ? "\n]" : "]");
}

static void print_workload(const gj_workload *workload, bool as_json) {
    if (as_json)
        print_json(workload);
    else
        gj_workload_write(workload, stdout);
}

static gemm_jit_status shapes(const cli_request *request) {
    gj_workload workload;
    gemm_jit_status status = cli_read_workload(request, 0, &workload);
    if (!status)
        print_workload(&workload, request->given[CLI_JSON]);
    gj_workload_free(&workload);
    return status;
}

typedef struct comparison {
    gj_template_set templates;
    gj_staleness staleness;
    gj_catalogue table;
    json_t *refusals; // the reasons given so far, as keys
    gj_workload covered, wanted, missing;
} comparison;

// A winner with no recipe, such as a CSV's, is built afresh before it runs, and so is never refused.
static bool is_refused(comparison *c, const gj_winner_row *row) {
    if (!row->winner.recipe || !gj_check_table_winner(&c->staleness, row))
        return false;
    if (!json_object_get(c->refusals, gemm_jit_last_error()))
        fprintf(stderr, "the winner of %s does not count, nor any like it: %s\n", gj_problem_format(&row->problem).text,
                gemm_jit_last_error());
    json_object_set_new(c->refusals, gemm_jit_last_error(), json_true());
    return true;
}

static gemm_jit_status compare(const cli_request *request, comparison *c) {
    const char *target = request->given[CLI_TARGET];
    gemm_jit_options given = GEMM_JIT_OPTIONS_INIT, settings;
    GJ_TRY(gj_settings_read(&given, &settings));
    GJ_TRY(gj_template_set_open(settings.templates, &c->templates));
    c->staleness.templates = &c->templates;
    GJ_TRY(gj_table_read(request->files[0], NULL, &c->table));
    GJ_TRY(cli_read_workload(request, 1, &c->wanted));
    for (size_t i = 0; i < c->table.count; i++)
        if ((!target || gj_target_serves(c->table.items[i].machine.target, target)) &&
            !is_refused(c, &c->table.items[i]))
            GJ_TRY(gj_workload_add_range(&c->covered, &c->table.items[i].problem));
    for (size_t i = 0; i < c->wanted.count; i++)
        if (!gj_workload_has_range(&c->covered, &c->wanted.entries[i]->problem))
            GJ_TRY(gj_workload_add(&c->missing, c->wanted.entries[i]));
    print_workload(&c->missing, request->given[CLI_JSON]);
    if (c->missing.count)
        return GJ_FAIL(CLI_FAILED, "%s lacks %zu of the %zu problems", request->files[0], c->missing.count,
                       c->wanted.count);
    fprintf(stderr, "%s covers all %zu problems\n", request->files[0], c->wanted.count);
    return GEMM_JIT_OK;
}

static gemm_jit_status check(const cli_request *request) {
    comparison c = {.refusals = json_object()};
    gemm_jit_status status = compare(request, &c);
    json_decref(c.refusals);
    gj_staleness_close(&c.staleness);
    gj_template_set_close(&c.templates);
    gj_catalogue_free(&c.table);
    gj_workload_free(&c.covered);
    gj_workload_free(&c.wanted);
    gj_workload_free(&c.missing);
    return status;
}

const cli_command cli_shapes = {"shapes", "Prints the problems of any workload as CSV, with duplicates merged.",
                                CLI_WORKLOADS, CLI_WORKLOAD_OPTIONS | CLI_BIT(CLI_JSON), shapes};
const cli_command cli_check = {"check", "Prints the problems of a workload that a tuned table lacks, and fails if any.",
                               CLI_TABLE_AND_WORKLOADS, CLI_WORKLOAD_OPTIONS | CLI_BIT(CLI_TARGET) | CLI_BIT(CLI_JSON),
                               check};
