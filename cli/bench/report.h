// What `bench` prints: a row for each problem as it is done, losses too, then the lead of each class.
#pragma once

#include <jansson.h>

#include "cli/bench/measure.h"
#include "cli/bench/suite.h"

typedef struct cli_report {
    json_t *document;
    bool as_json; // print it whole at the end
} cli_report;

// `vendor` may be NULL.
void cli_report_begin(cli_report *report, const char *device, const char *vendor, bool as_json);
void cli_report_row(cli_report *report, const cli_case *c, const cli_measured *measured, const cli_peer *peer);
void cli_report_gap(cli_report *report, const cli_case *c, const char *kind, const char *reason);
void cli_report_end(cli_report *report);
