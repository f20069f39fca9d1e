// The problems of a benchmark file, and the times recorded for them in a file of peers.
#pragma once

#include "cli/bench/table.h"
#include "core/problem.h"

typedef struct cli_case {
    const char *class_name, *name; // in the table
    gj_problem problem;
    char unsupported[64]; // what the row asks for that no problem can say, if anything
    const cli_table_row *row;
} cli_case;

typedef struct cli_suite {
    cli_table table;
    cli_case *cases;
    size_t count;
} cli_suite;

typedef struct cli_peer {
    char name[32];
    double microseconds; // 0 if there is none
} cli_peer;

// B is constant unless a column says otherwise. Whether or not this succeeds, the suite must be freed.
gemm_jit_status cli_suite_read(const char *path, cli_suite *suite);
void cli_suite_free(cli_suite *suite);

// The fastest recorded peer for the problem, leaving out the column of a library that is timed afresh.
gemm_jit_status cli_fastest_peer(const cli_suite *peers, const gj_problem *problem, const char *left_out,
                                 cli_peer *peer);
