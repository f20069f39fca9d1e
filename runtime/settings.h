// A context's options, completed from the environment and the defaults.
#pragma once

#include "core/util/status.h"

// `given` may be NULL. The strings in `settings` are the caller's or the environment's.
gemm_jit_status gj_settings_read(const gemm_jit_options *given, gemm_jit_options *settings);

typedef enum gj_verbosity {
    GJ_SILENT,
    GJ_FIRST_WARNING,
    GJ_VERBOSE
} gj_verbosity;

// By GEMM_JIT_LOG.
gj_verbosity gj_asked_verbosity(void);

gemm_jit_status gj_mode_named(const char *name, gemm_jit_mode *mode);

// The options as they were given, in our version of the struct. `given` may be NULL.
gemm_jit_status gj_options_copy(const gemm_jit_options *given, gemm_jit_options *copy);

// The same, for the mode that is meant if nothing names one. Above, that is tune.
gemm_jit_status gj_settings_read_with(const gemm_jit_options *given, gemm_jit_mode usual_mode,
                                      gemm_jit_options *settings);
