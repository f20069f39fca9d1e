#include "tools/cli/output.h"

#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/util/system.h"
#include "runtime/settings.h"

static const double QUIET_SECONDS = 5;

void cli_clear_progress(void) {
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

void cli_progress(const char *format, ...) {
    static double last_line;
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (isatty(STDERR_FILENO)) {
        struct winsize size = {0};
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
        fprintf(stderr, "\r\033[K%.*s", size.ws_col ? size.ws_col - 1 : 79, text);
    } else if (gj_now() - last_line >= QUIET_SECONDS) {
        last_line = gj_now();
        fprintf(stderr, "%s\n", text);
    }
}

void cli_log(void *user, gemm_jit_log_level level, const char *message) {
    (void)user;
    if (level == GEMM_JIT_LOG_PROGRESS) {
        cli_progress("%s", message);
    } else if (level == GEMM_JIT_LOG_WARNING || gj_asked_verbosity() == GJ_VERBOSE) {
        cli_clear_progress();
        fprintf(stderr, "gemm-jit: %s%s\n", level == GEMM_JIT_LOG_WARNING ? "warning: " : "", message);
    }
}

void cli_print_json(json_t *value) {
    cli_clear_progress();
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(value);
}

void cli_print_record(json_t *value, bool as_json) {
    if (as_json) {
        cli_print_json(value);
        return;
    }
    const char *name;
    json_t *member;
    cli_clear_progress();
    json_object_foreach(value, name, member) {
        printf("%-13s ", name);
        if (json_is_string(member))
            puts(json_string_value(member));
        else if (json_is_boolean(member))
            puts(json_is_true(member) ? "yes" : "no");
        else
            printf(json_is_integer(member) ? "%.0f\n" : "%.5g\n", json_number_value(member));
    }
    json_decref(value);
}
