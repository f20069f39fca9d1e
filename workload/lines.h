// The formats that have a problem a line.
#pragma once

#include "core/problem.h"

typedef struct gj_line_format {
    bool is_log; // other programs' lines may come between its own
    bool (*claims)(const char *line);
    // `problem` holds the defaults, and is completed; it stays empty if the line names none. GEMM_JIT_UNSUPPORTED is
    // for a sound line about a product that gemm-jit cannot describe.
    gemm_jit_status (*read)(char *line, gj_problem *problem);
} gj_line_format;

extern const gj_line_format gj_listed_format, gj_miss_log_format, gj_tunableop_format, gj_hipblaslt_format,
    gj_cublaslt_format;
