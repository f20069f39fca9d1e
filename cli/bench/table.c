#include "cli/bench/table.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/system.h"

#define BAD_FILE(...) GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, __VA_ARGS__)

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF", NO_BREAK_SPACE[] = "\xC2\xA0";

typedef struct cursor {
    char *at;
    int line;
    char separator;
} cursor;

static char *trim(char *start, char *end) {
    for (char *at = start; at + 1 < end; at++)
        if (memcmp(at, NO_BREAK_SPACE, 2) == 0)
            at[0] = at[1] = ' ';
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return start;
}

// Unquotes a cell in place, and returns the character that ended it.
static char read_cell(cursor *c, const char **cell) {
    char *start = c->at + strspn(c->at, " "), *to = start;
    bool quoted = *start == '"';
    for (c->at = start + quoted; *c->at; c->at++) {
        if (quoted && *c->at == '"' && c->at[1] != '"') {
            quoted = false;
            continue;
        }
        if (!quoted && (*c->at == c->separator || *c->at == '\n' || *c->at == '\r'))
            break;
        c->at += quoted && *c->at == '"';
        c->line += *c->at == '\n';
        *to++ = *c->at;
    }
    char ending = *c->at;
    c->at += (ending != '\0') + (ending == '\r' && c->at[1] == '\n');
    *cell = trim(start, to);
    return ending;
}

// `count` leaves out empty cells at the end, and is above the limit if the row is too wide.
static void read_row(cursor *c, cli_table_row *row) {
    row->line = c->line;
    row->count = 0;
    for (int index = 0, more = true; more; index++) {
        const char *cell;
        more = read_cell(c, &cell) == c->separator;
        if (index < CLI_MOST_COLUMNS)
            row->cells[index] = cell;
        if (*cell)
            row->count = index + 1;
    }
    c->line++;
}

static bool same_name(const char *a, const char *b) {
    for (; *a && *b; a++, b++)
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b) && !(strchr("-_ ", *a) && strchr("-_ ", *b)))
            return false;
    return *a == *b;
}

static int find_column(const cli_table_row *header, const char *name) {
    for (int i = 0; i < header->count && i < CLI_MOST_COLUMNS; i++)
        if (same_name(header->cells[i], name))
            return i;
    return -1;
}

static bool is_header(const cli_table_row *row) {
    return find_column(row, "m") >= 0 && find_column(row, "n") >= 0 && find_column(row, "k") >= 0;
}

// Reading changes the text, so each separator is tried on a copy.
static gemm_jit_status find_header(cli_table *table, const char *text, cursor *c) {
    for (const char *separator = ",;\t|"; *separator; separator++) {
        free(table->text);
        table->text = strdup(text);
        if (!table->text)
            return GJ_FAIL_MEMORY();
        *c = (cursor){table->text, 1, table->separator = *separator};
        while (*c->at) {
            read_row(c, &table->header);
            if (is_header(&table->header))
                return GEMM_JIT_OK;
        }
    }
    return BAD_FILE("%s has no header with the columns m, n and k", table->path);
}

static gemm_jit_status read_rows(cli_table *table, cursor *c) {
    for (int i = 0; i < table->header.count && i < CLI_MOST_COLUMNS; i++)
        if (*table->header.cells[i] && find_column(&table->header, table->header.cells[i]) != i)
            return BAD_FILE("%s has two columns named '%s'", table->path, table->header.cells[i]);
    while (*c->at) {
        cli_table_row row;
        read_row(c, &row);
        if (row.count == 0 || row.cells[0][0] == '#' || is_header(&row))
            continue;
        if (row.count > table->header.count || row.count > CLI_MOST_COLUMNS)
            return BAD_FILE("%s, line %d: %d cells, under a header of %d (at most %d)", table->path, row.line,
                            row.count, table->header.count, CLI_MOST_COLUMNS);
        cli_table_row *rows = realloc(table->rows, (table->row_count + 1) * sizeof row);
        if (!rows)
            return GJ_FAIL_MEMORY();
        table->rows = rows;
        rows[table->row_count++] = row;
    }
    return GEMM_JIT_OK;
}

gemm_jit_status cli_table_read(const char *path, cli_table *table) {
    *table = (cli_table){.path = path};
    size_t size;
    char *text = gj_read_file(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &size);
    if (!text)
        return BAD_FILE("cannot read %s: %s", path, strerror(errno));
    cursor c;
    gemm_jit_status status = strlen(text) < size
                                 ? BAD_FILE("%s is not UTF-8 text (is it UTF-16, or a workbook?); save it as CSV", path)
                                 : find_header(table, text + (strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0), &c);
    free(text);
    return status ? status : read_rows(table, &c);
}

void cli_table_free(cli_table *table) {
    free(table->text);
    free(table->rows);
}

const char *cli_table_cell(const cli_table *table, const cli_table_row *row, const char *column) {
    int index = find_column(&table->header, column);
    return index >= 0 && index < row->count ? row->cells[index] : "";
}
