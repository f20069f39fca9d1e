// Recognises a file's format by its content, and reads it.
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "core/util/text.h"
#include "tools/workload/folder/folder.h"
#include "tools/workload/lines.h"
#include "tools/workload/model/model.h"
#include "tools/workload/shapes.h"

// A line of TunableOp's may hold a profile's.
static const gj_line_format *const line_formats[] = {&gj_rocm_command_format, &gj_cublaslt_format,
                                                     &gj_miss_log_format,     &gj_tunableop_format,
                                                     &gj_rocm_profile_format, &gj_listed_format};

typedef struct reading {
    gj_workload *workload;
    const gj_workload_options *options;
    gj_input input;
    gj_csv csv;
    gj_shape_columns columns;
    int64_t problems, skipped, first_skipped_line;
    char first_skipped[GJ_MESSAGE_SIZE];
    char joined[GJ_LONGEST_LINE + 1];
} reading;

static gemm_jit_status add_row(void *user, const gj_csv *csv) {
    reading *r = user;
    gj_workload_entry entry;
    GJ_TRY(gj_shape_of_row(csv, &r->columns, &r->options->defaults, &entry));
    r->problems++;
    return gj_workload_add(r->workload, &entry);
}

static gemm_jit_status read_table(reading *r) {
    r->columns = gj_shape_columns_of(&r->csv);
    GJ_TRY(gj_csv_read(&r->csv, add_row, r));
    gj_warn_of_unknown_columns(&r->csv, &r->columns, &r->options->log);
    return GEMM_JIT_OK;
}

// The input's line number stays that of the first.
static gemm_jit_status join_lines(reading *r, const gj_line_format *format, char **line) {
    int64_t first = r->input.line;
    memcpy(r->joined, *line, strlen(*line) + 1);
    do {
        char *next;
        GJ_TRY(gj_input_line(&r->input, NULL, &next));
        r->input.line = first;
        if (!next)
            return gj_input_blame(&r->input, GJ_INVALID("the file ends before it does"));
        if (strlen(r->joined) + strlen(next) >= GJ_LONGEST_LINE)
            return gj_input_blame(&r->input, GJ_INVALID("it goes on beyond the limit of %d bytes", GJ_LONGEST_LINE));
        gj_append(r->joined, sizeof r->joined, " %s", next);
    } while (format->continues(r->joined));
    *line = r->joined;
    return GEMM_JIT_OK;
}

static gemm_jit_status add_line(reading *r, gemm_jit_status (*read)(char *, gj_workload_entry *), char *line) {
    gj_workload_entry entry = {.problem = r->options->defaults, .count = 1};
    gemm_jit_status status = read(line, &entry);
    if (status == GEMM_JIT_UNSUPPORTED) {
        if (r->skipped++ == 0) {
            r->first_skipped_line = r->input.line;
            gj_copy_printable(r->first_skipped, sizeof r->first_skipped, gemm_jit_last_error());
        }
        return GEMM_JIT_OK;
    }
    GJ_TRY(status);
    r->problems += !gj_problem_is_empty(&entry.problem);
    return gj_workload_add(r->workload, &entry);
}

static const char *unpadded(const char *line) {
    return line + strspn(line, " \t\",;");
}

static bool is_blank_or_comment(const char *line) {
    line = unpadded(line);
    return !*line || (*line == '#' && !gj_csv_is_error_value(line));
}

static const gj_line_format *format_of(const char *line, bool among_logs) {
    for (size_t i = 0; i < GJ_COUNT(line_formats); i++)
        if ((line_formats[i]->is_log || !among_logs) && line_formats[i]->claims(line))
            return line_formats[i];
    return NULL;
}

static bool starts_with_flag(const char *line) {
    line = unpadded(line);
    return *line == '-' && isalpha((unsigned char)line[1 + (line[1] == '-')]);
}

// One program may write several libraries' logs to one stream.
static gemm_jit_status read_lines(reading *r, const gj_line_format *first, char *line) {
    for (const gj_line_format *above = NULL; line;) {
        bool is_blank = is_blank_or_comment(line);
        const gj_line_format *format = is_blank ? NULL : first->claims(line) ? first : NULL;
        if (!is_blank && !format && first->is_log)
            format = format_of(line, true);
        if (format && format->continues && format->continues(line))
            GJ_TRY(join_lines(r, format, &line));
        gemm_jit_status status = GEMM_JIT_OK;
        if (format)
            status = add_line(r, format->read, line);
        else if (above == &gj_rocm_command_format && starts_with_flag(line))
            status = GJ_INVALID("it goes on with the command above it, which does not end in a backslash");
        else if (!is_blank && !first->is_log)
            status = GJ_INVALID("'%.60s' is not a problem like those above it", line);
        GJ_TRY(gj_input_blame(&r->input, status));
        above = format;
        GJ_TRY(gj_input_line(&r->input, NULL, &line));
    }
    return GEMM_JIT_OK;
}

// As a YAML library writes a profile that it has loaded: a dash, and then a line for each argument.
static bool starts_block(const char *line) {
    size_t name = gj_starts_with(line, "- ") ? strcspn(line + 2, ": {") : 0;
    return name && gj_starts_with(line + 2 + name, ": ");
}

static gemm_jit_status read_block(char *text, gj_workload_entry *entry) {
    return gj_read_profiled_call(text, strlen(text), entry);
}

static gemm_jit_status read_blocks(reading *r, char *line) {
    while (line) {
        int64_t first = r->input.line;
        size_t length = (size_t)snprintf(r->joined, sizeof r->joined, " %s\n", line + 1);
        do {
            GJ_TRY(gj_input_line(&r->input, NULL, &line));
            if (line && *line != '-' && length < sizeof r->joined)
                length += (size_t)snprintf(r->joined + length, sizeof r->joined - length, "%s\n", line);
        } while (line && *line != '-');
        int64_t next = r->input.line;
        r->input.line = first;
        GJ_TRY(gj_input_blame(&r->input, length < sizeof r->joined
                                             ? add_line(r, read_block, r->joined)
                                             : GJ_INVALID("it goes on beyond the limit of %d bytes", GJ_LONGEST_LINE)));
        r->input.line = next;
    }
    return GEMM_JIT_OK;
}

// What comes before the first line that says which format this is, is a title or another program's output.
static gemm_jit_status read_text(reading *r) {
    bool is_first = true;
    for (int64_t error_value_line = 0;;) {
        char *line;
        GJ_TRY(gj_input_line(&r->input, NULL, &line));
        if (!line)
            return GJ_INVALID("%s is no workload: it does not start with '{' as a config.json does, and it has no "
                              "header with m, n and k, no line such as 16x4096x4096, and none from TunableOp, "
                              "hipBLASLt, rocBLAS or cuBLASLt",
                              r->input.name);
        if (is_blank_or_comment(line))
            continue;
        if (is_first && starts_block(line))
            return read_blocks(r, line);
        is_first &= strcmp(line, "---") == 0;
        const gj_line_format *format = format_of(line, false);
        if (format && !format->is_log && error_value_line) {
            r->input.line = error_value_line;
            return gj_input_blame(&r->input, GJ_INVALID("it has a spreadsheet's error value in place of a problem"));
        }
        if (format)
            return read_lines(r, format, line);
        if (strpbrk(line, "mM") && gj_csv_begin(&r->csv, &r->input, line, gj_is_shapes_header))
            return read_table(r);
        if (!error_value_line && gj_csv_is_error_value(unpadded(line)))
            error_value_line = r->input.line;
    }
}

static gemm_jit_status read_file(reading *r) {
    if (gj_input_is_json(&r->input)) {
        r->workload->has_model = true;
        return gj_model_read(r->workload, &r->input, r->options);
    }
    GJ_TRY(read_text(r));
    if (r->skipped)
        GJ_WARN(&r->options->log,
                "%s: skipped %" PRId64 " that gemm-jit cannot describe, first at line %" PRId64 ": %s", r->input.name,
                r->skipped, r->first_skipped_line, r->first_skipped);
    else if (r->problems == 0)
        GJ_WARN(&r->options->log, "%s has no problems", r->input.name);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_workload_read(gj_workload *workload, const char *path, const gj_workload_options *options) {
    struct stat file;
    char config[PATH_MAX];
    if (stat(path, &file) == 0 && S_ISDIR(file.st_mode) && strcmp(path, "-") != 0) {
        workload->has_model = true;
        if (!options->is_fused)
            return gj_folder_read(workload, path, options);
        snprintf(config, sizeof config, "%s/config.json", path);
        path = config;
    }
    reading r = {.workload = workload, .options = options};
    gemm_jit_status status = gj_input_open(path, &r.input);
    if (!status)
        status = read_file(&r);
    gj_input_close(&r.input);
    return status;
}
