// Counts a process's products, and prints them as it exits.
#pragma once

#include <stdbool.h>

extern bool gj_is_reporting;

// `reason` is why it went to cuBLAS, and lasts for good; NULL if it was ours. `gain` is 0 if it is not known.
void gj_report_call(const char *function, const char *problem, const char *reason, double gain);
