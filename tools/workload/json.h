// A small JSON document of a user's, as Python's json module reads and writes them.
#pragma once

#include <jansson.h>

#include "tools/workload/input.h"

// Reads all that is left. Every number comes as a real; Infinity and NaN come as empty strings.
gemm_jit_status gj_json_read(gj_input *input, json_t **value);
gemm_jit_status gj_json_read_file(const char *path, json_t **value);
