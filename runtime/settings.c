#include "runtime/settings.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "core/problem/arguments.h"
#include "core/util/system.h"
#include "core/util/text.h"

enum {
    MOST_THREADS = 4096,
    DEFAULT_MODULE_LIMIT = 4096,
    DEFAULT_PROBLEM_LIMIT = 1 << 18
};

gemm_jit_status gj_mode_named(const char *name, gemm_jit_mode *mode) {
    static const char *const names[] = {[GEMM_JIT_MODE_TUNE] = "tune",
                                        [GEMM_JIT_MODE_PREDICT] = "predict",
                                        [GEMM_JIT_MODE_FROZEN] = "frozen",
                                        [GEMM_JIT_MODE_BACKGROUND] = "background"};
    for (size_t each = GEMM_JIT_MODE_TUNE; each < GJ_COUNT(names); each++) {
        *mode = (gemm_jit_mode)each;
        if (strcmp(name, names[each]) == 0)
            return GEMM_JIT_OK;
    }
    return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "there is no mode '%s'; there are: background tune predict frozen", name);
}

// Whoever edits templates wants to hear of their faults in the call, and a forced variant leaves the background
// nothing.
static gemm_jit_status complete_mode(gemm_jit_options *settings, gemm_jit_mode usual) {
    gemm_jit_mode *mode = &settings->mode;
    if ((unsigned)*mode > GEMM_JIT_MODE_BACKGROUND)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "options.mode is %d, which is no gemm_jit_mode", (int)*mode);
    const char *name = gj_environment("GEMM_JIT_MODE");
    if (!*mode && name && gj_mode_named(name, mode))
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "GEMM_JIT_MODE: %s", gemm_jit_last_error());
    if (!*mode)
        *mode = settings->templates ? GEMM_JIT_MODE_TUNE : usual;
    if (*mode == GEMM_JIT_MODE_BACKGROUND && settings->variant)
        *mode = GEMM_JIT_MODE_TUNE;
    return GEMM_JIT_OK;
}

static gemm_jit_status complete_seconds(const char *field, const char *variable, double fallback, double *seconds) {
    if (!(*seconds >= 0))
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "options.%s is %g: it must be a number of seconds", field, *seconds);
    if (*seconds > 0)
        return GEMM_JIT_OK;
    const char *text = gj_environment(variable);
    *seconds = fallback;
    if (text && (!gj_parse_real(text, seconds) || !(*seconds > 0)))
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "%s is '%s': it must be a number of seconds above 0, such as 2.5",
                       variable, text);
    return GEMM_JIT_OK;
}

static gemm_jit_status complete_threads(int32_t *threads) {
    const char *text = gj_environment("GEMM_JIT_THREADS");
    if (*threads < 0 || *threads > MOST_THREADS)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "options.threads is %d: it must be from 0 to %d", *threads,
                       MOST_THREADS);
    int64_t count = *threads ? *threads : gj_core_count();
    if (!*threads && text && (!gj_parse_integer(text, &count) || count < 1 || count > MOST_THREADS))
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "GEMM_JIT_THREADS is '%s': it must be from 1 to %d", text,
                       MOST_THREADS);
    *threads = (int32_t)count;
    return GEMM_JIT_OK;
}

static gemm_jit_status complete_sm_budget(int64_t *budget) {
    const char *text = gj_environment("GEMM_JIT_SM_BUDGET");
    if (!*budget && text && !gj_parse_integer(text, budget))
        return GJ_INVALID("GEMM_JIT_SM_BUDGET is '%s': it must be a number of SMs, or minus those to leave free", text);
    return GEMM_JIT_OK;
}

static gemm_jit_status complete_limit(const char *field, const char *variable, int64_t fallback, int64_t *limit) {
    if (*limit < 0)
        return GJ_INVALID("options.%s is %" PRId64 ": it must not be negative", field, *limit);
    if (*limit > 0)
        return GEMM_JIT_OK;
    const char *text = gj_environment(variable);
    *limit = fallback;
    if (text && (!gj_parse_integer(text, limit) || *limit < 1))
        return GJ_INVALID("%s is '%s': it must be a whole number above 0", variable, text);
    return GEMM_JIT_OK;
}

// An empty string asks for the default, whatever the environment says.
static void complete_text(const char *variable, const char **text) {
    if (!*text)
        *text = gj_environment(variable);
    else if (!**text)
        *text = NULL;
}

gj_verbosity gj_asked_verbosity(void) {
    const char *log = gj_environment("GEMM_JIT_LOG");
    return !log || strcmp(log, "0") == 0 ? GJ_SILENT : strcmp(log, "warning") == 0 ? GJ_FIRST_WARNING : GJ_VERBOSE;
}

static void log_to_stderr(void *user, gemm_jit_log_level level, const char *message) {
    (void)user;
    if (level <= GEMM_JIT_LOG_INFO)
        fprintf(stderr, "gemm-jit: %s%s\n", level == GEMM_JIT_LOG_WARNING ? "warning: " : "", message);
}

static void log_first_warning(void *user, gemm_jit_log_level level, const char *message) {
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (level == GEMM_JIT_LOG_WARNING && !atomic_flag_test_and_set(&has_warned))
        log_to_stderr(user, level, message);
}

gemm_jit_status gj_options_copy(const gemm_jit_options *given, gemm_jit_options *copy) {
    *copy = (gemm_jit_options)GEMM_JIT_OPTIONS_INIT;
    if (given)
        GJ_TRY(gj_read_sized("options", given, GJ_SIZE_THROUGH(gemm_jit_options, sm_budget), copy, sizeof *copy));
    copy->struct_size = sizeof *copy;
    return GEMM_JIT_OK;
}

gemm_jit_status gj_settings_read(const gemm_jit_options *given, gemm_jit_options *settings) {
    return gj_settings_read_with(given, GEMM_JIT_MODE_TUNE, settings);
}

gemm_jit_status gj_settings_read_with(const gemm_jit_options *given, gemm_jit_mode usual_mode,
                                      gemm_jit_options *settings) {
    GJ_TRY(gj_options_copy(given, settings));
    complete_text("GEMM_JIT_DB", &settings->database);
    complete_text("GEMM_JIT_TABLES", &settings->tables);
    complete_text("GEMM_JIT_TEMPLATES", &settings->templates);
    if (!settings->log && gj_asked_verbosity() != GJ_SILENT)
        settings->log = gj_asked_verbosity() == GJ_VERBOSE ? log_to_stderr : log_first_warning;
    GJ_TRY(complete_mode(settings, usual_mode));
    GJ_TRY(complete_threads(&settings->threads));
    GJ_TRY(complete_sm_budget(&settings->sm_budget));
    GJ_TRY(complete_limit("module_limit", "GEMM_JIT_MODULE_LIMIT", DEFAULT_MODULE_LIMIT, &settings->module_limit));
    GJ_TRY(complete_limit("problem_limit", "GEMM_JIT_PROBLEM_LIMIT", DEFAULT_PROBLEM_LIMIT, &settings->problem_limit));
    GJ_TRY(complete_seconds("budget", "GEMM_JIT_BUDGET", 3, &settings->budget));
    return complete_seconds("total_budget", "GEMM_JIT_TOTAL_BUDGET", 60, &settings->total_budget);
}
