// The formats that have a problem a line.
#pragma once

#include "tools/workload/workload.h"

typedef struct gj_line_format {
    bool is_log; // other programs' lines may come between its own
    bool (*claims)(const char *line);
    // The entry's problem holds the defaults, and is completed; it stays empty if the line names none.
    // GEMM_JIT_UNSUPPORTED is for a sound line about a product that gemm-jit cannot describe.
    gemm_jit_status (*read)(char *line, gj_workload_entry *entry);
    // Whether the next line is part of this one; it takes off any mark that says so. May be NULL.
    bool (*continues)(char *line);
} gj_line_format;

extern const gj_line_format gj_listed_format, gj_miss_log_format, gj_tunableop_format, gj_rocm_command_format,
    gj_rocm_profile_format, gj_cublaslt_format;

// `continues`, for lines that are typed as for a shell.
bool gj_take_backslash(char *line);

// One item of a profile of hipBLASLt's or rocBLAS's, as a YAML mapping in any style.
gemm_jit_status gj_read_profiled_call(const char *text, size_t length, gj_workload_entry *entry);
