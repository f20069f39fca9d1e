// The gemm-jit command, run in the sandbox.
#pragma once

#include "tests/support/sandbox.h"

// Runs a line of shell in which `gemm-jit` is `program`, and asserts its exit status. Returns all that it printed,
// which lasts until the next.
const char *command_run(const char *program, int status, const char *line);

#define assert_lacks(text, words) assert_null(strstr(text, words))
