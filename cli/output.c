#include "cli/output.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/system.h"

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
    const char *verbose = gj_environment("GEMM_JIT_LOG");
    if (level == GEMM_JIT_LOG_PROGRESS) {
        cli_progress("%s", message);
    } else if (level == GEMM_JIT_LOG_WARNING || (verbose && strcmp(verbose, "0") != 0)) {
        cli_clear_progress();
        fprintf(stderr, "gemm-jit: %s%s\n", level == GEMM_JIT_LOG_WARNING ? "warning: " : "", message);
    }
}

gemm_jit_status cli_document_open(cli_document *document) {
    document->stream = open_memstream(&document->bytes, &document->size);
    return document->stream ? GEMM_JIT_OK : GJ_FAIL_MEMORY();
}

// A running program may have the old file open as a table, so a plain file is replaced and not written over.
static bool replace_file(const char *path, const cli_document *document) {
    struct stat old;
    char beside[PATH_MAX];
    if (lstat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return gj_write_file(path, document->bytes, document->size);
    snprintf(beside, sizeof beside, "%s.%d.new", path, (int)getpid());
    if (gj_write_file(beside, document->bytes, document->size) && rename(beside, path) == 0)
        return true;
    int cause = errno;
    unlink(beside);
    errno = cause;
    return false;
}

gemm_jit_status cli_document_close(cli_document *document, gemm_jit_status status, const char *path) {
    bool is_whole = !ferror(document->stream);
    if ((fclose(document->stream) != 0 || !is_whole) && !status)
        status = GJ_FAIL_MEMORY();
    cli_clear_progress();
    if (!status && (!path || strcmp(path, "-") == 0))
        fwrite(document->bytes, 1, document->size, stdout);
    else if (!status && !replace_file(path, document))
        status = GJ_FAIL(CLI_FAILED, "cannot write %s: %s", path, strerror(errno));
    free(document->bytes);
    return status;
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
