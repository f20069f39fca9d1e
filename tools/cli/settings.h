// The values of options. Each reader leaves its result as it was if the option is absent.
#pragma once

#include "core/problem/machine.h"
#include "tools/cli/options.h"

gemm_jit_status cli_read_backend(const cli_request *request, gemm_jit_backend *backend);
gemm_jit_status cli_read_count(const cli_request *request, cli_option option, int64_t least, int64_t *count);

// A number above 0, with s, m or h after it or none.
gemm_jit_status cli_read_seconds(const cli_request *request, cli_option option, double *seconds);

// With K, M or G after it or none.
gemm_jit_status cli_read_bytes(const cli_request *request, cli_option option, int64_t *bytes);

// --target, or else the first device of the back end.
gemm_jit_status cli_choose_machine(const cli_request *request, int threads, gj_machine *machine);
