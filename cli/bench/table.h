// A table of text with a header that has the columns m, n and k. It reads what spreadsheets save: commas, semicolons,
// tabs or bars, quotes, a byte-order mark, any line ending, a title above the header, blanks and empty rows.
#pragma once

#include <stdbool.h>

#include "core/status.h"

enum {
    CLI_MOST_COLUMNS = 128
};

typedef struct cli_table_row {
    int line;
    int count;
    const char *cells[CLI_MOST_COLUMNS];
} cli_table_row;

typedef struct cli_table {
    const char *path;
    char *text;
    char separator;
    cli_table_row header;
    cli_table_row *rows;
    size_t row_count;
} cli_table;

// "-" is standard input. Whether or not this succeeds, the table must be freed.
gemm_jit_status cli_table_read(const char *path, cli_table *table);
void cli_table_free(cli_table *table);

// "" if the table has no such column. Names match in any case, with '-' and '_' alike.
const char *cli_table_cell(const cli_table *table, const cli_table_row *row, const char *column);
