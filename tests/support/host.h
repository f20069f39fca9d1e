// Contexts on the cpu back end, and what they report.
#pragma once

#include "device/device.h"
#include "tests/support/reference.h"
#include "tests/support/sandbox.h"

// The database of every context made here, in the sandbox.
#define HOST_DATABASE "kernels.db"

// All that those contexts have logged since host_log_clear().
typedef struct host_log {
    int warnings;
    char text[1 << 14];
} host_log;

extern host_log logged;
void host_log_clear(void);

// With a budget so short that tuning tries only a few candidates.
gemm_jit_options host_options(gemm_jit_mode mode);

gemm_jit_context *host_open_with(gemm_jit_options options);
gemm_jit_context *host_open(gemm_jit_mode mode);

// Makes the product, multiplies and checks it. `info` may be NULL.
gemm_jit_status host_multiply(gemm_jit_context *context, test_spec spec, gemm_jit_kernel_info *info);

// The same, asserting success. Returns where the kernel came from.
gemm_jit_origin host_run(gemm_jit_context *context, test_spec spec);

// The same in a context of its own, as a newly started program would.
gemm_jit_origin host_run_afresh(gemm_jit_mode mode, test_spec spec);

gemm_jit_stats host_stats(gemm_jit_context *context);

// In place of the back end's `allocate`, so that a larger problem is tuned on a slice.
gemm_jit_status host_refuse_a_megabyte(gj_device *device, size_t bytes, void *stream, void **memory);

// Runs SQL on HOST_DATABASE. Returns the first value of the first row, or 0.
int64_t host_sql(const char *sql);
