// How `gemm-jit exec` tells the drop-in of its options.
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define GJ_ALWAYS_VARIABLE "GEMM_JIT_CUBLAS_ALWAYS"
#define GJ_REPRODUCIBLE_VARIABLE "GEMM_JIT_CUBLAS_REPRODUCIBLE"
#define GJ_REPORT_VARIABLE "GEMM_JIT_CUBLAS_REPORT" // `exec` gives it the command's process id

static inline bool gj_is_switched_on(const char *variable) {
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}
