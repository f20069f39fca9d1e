#include "cli/bench/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/problem_text.h"
#include "core/text.h"

// Columns for kinds of product that have no kernels, with the value that asks for none.
static const struct { const char *column, *neutral; } other_kinds[] = {{"rank", "0"}, {"groups", "0"}};

// Columns of times that are not a peer's time for the row's problem.
static const char *const not_peers[] = {"limit_us", "best_us", "cublaslt_default_us", "base_only_us", "dense_f16_us"};

static gemm_jit_status read_case(const cli_table *table, const cli_table_row *row, cli_case *c) {
    *c = (cli_case){cli_table_cell(table, row, "class"), cli_table_cell(table, row, "name"), gj_problem_blank(), "",
                    row};
    c->problem.format[GJ_B].constant = 1;
    for (const char *size = "m\0n\0k\0"; *size; size += 2)
        GJ_TRY(gj_problem_set(&c->problem, size, cli_table_cell(table, row, size)));
    for (size_t i = 0; gj_field_name(i); i++) {
        const char *value = cli_table_cell(table, row, gj_field_name(i));
        if (strcasecmp(value, "tf32") == 0)
            snprintf(c->unsupported, sizeof c->unsupported, "there is no kernel for tf32");
        else if (*value)
            GJ_TRY(gj_problem_set(&c->problem, gj_field_name(i), value));
    }
    for (size_t i = 0; i < GJ_COUNT(other_kinds); i++) {
        const char *value = cli_table_cell(table, row, other_kinds[i].column);
        if (*value && strcasecmp(value, other_kinds[i].neutral) != 0)
            snprintf(c->unsupported, sizeof c->unsupported, "there is no kernel for %s=%s", other_kinds[i].column,
                     value);
    }
    if (c->problem.m == 0 || c->problem.n == 0 || c->problem.batch == 0)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "m, n and batch must be at least 1");
    return gj_problem_complete(&c->problem);
}

static gemm_jit_status at_line(const cli_table *table, const cli_table_row *row, gemm_jit_status status) {
    return status ? GJ_FAIL(status, "%s, line %d: %s", table->path, row->line, gemm_jit_last_error()) : GEMM_JIT_OK;
}

gemm_jit_status cli_suite_read(const char *path, cli_suite *suite) {
    *suite = (cli_suite){0};
    const cli_table *table = &suite->table;
    GJ_TRY(cli_table_read(path, &suite->table));
    if (table->row_count == 0)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "%s has a header but no problems", path);
    suite->cases = calloc(table->row_count, sizeof *suite->cases);
    if (!suite->cases)
        return GJ_FAIL_MEMORY();
    for (size_t i = 0; i < table->row_count; i++)
        GJ_TRY(at_line(table, &table->rows[i], read_case(table, &table->rows[i], &suite->cases[suite->count++])));
    return GEMM_JIT_OK;
}

void cli_suite_free(cli_suite *suite) {
    free(suite->cases);
    cli_table_free(&suite->table);
}

static bool is_peer(const char *column, const char *left_out) {
    size_t length = strlen(column);
    for (size_t i = 0; i < GJ_COUNT(not_peers); i++)
        if (strcasecmp(column, not_peers[i]) == 0)
            return false;
    return length > 3 && strcasecmp(column + length - 3, "_us") == 0 && strcasecmp(column, left_out) != 0;
}

static gemm_jit_status fastest_in_row(const cli_table *table, const cli_table_row *row, const char *left_out,
                                      cli_peer *peer) {
    for (int i = 0; i < row->count; i++) {
        const char *column = table->header.cells[i];
        double time;
        if (!*row->cells[i] || !is_peer(column, left_out))
            continue;
        if (!gj_parse_real(row->cells[i], &time) || !(time > 0))
            return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "%s is '%s': it must be microseconds, such as 13.85", column,
                           row->cells[i]);
        if (!peer->microseconds || time < peer->microseconds) {
            peer->microseconds = time;
            snprintf(peer->name, sizeof peer->name, "%.*s", (int)strlen(column) - 3, column);
        }
    }
    return GEMM_JIT_OK;
}

gemm_jit_status cli_fastest_peer(const cli_suite *peers, const gj_problem *problem, const char *left_out,
                                 cli_peer *peer) {
    *peer = (cli_peer){"", 0};
    for (size_t i = 0; i < peers->count; i++) {
        const cli_case *c = &peers->cases[i];
        if (!c->unsupported[0] && memcmp(&c->problem, problem, sizeof *problem) == 0)
            GJ_TRY(at_line(&peers->table, c->row, fastest_in_row(&peers->table, c->row, left_out, peer)));
    }
    return GEMM_JIT_OK;
}
