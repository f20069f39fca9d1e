// Recognises a file's format by its content, and reads it.
#include <inttypes.h>

#include "core/text.h"
#include "workload/lines.h"
#include "workload/model/model.h"
#include "workload/shapes.h"

static const gj_line_format *const line_formats[] = {&gj_hipblaslt_format, &gj_cublaslt_format, &gj_miss_log_format,
                                                     &gj_tunableop_format, &gj_listed_format};

typedef struct reading {
    gj_workload *workload;
    const gj_workload_options *options;
    gj_input input;
    gj_csv csv;
    gj_shape_columns columns;
    int64_t problems, skipped;
    char first_skipped[GJ_MESSAGE_SIZE];
} reading;

static gemm_jit_status add_row(void *user, const gj_csv *csv) {
    reading *r = user;
    gj_demand demand;
    GJ_TRY(gj_shape_of_row(csv, &r->columns, &r->options->defaults, &demand));
    r->problems++;
    return gj_workload_add(r->workload, &demand);
}

static gemm_jit_status add_line(reading *r, const gj_line_format *format, char *line) {
    gj_demand demand = {.problem = r->options->defaults, .count = 1};
    gemm_jit_status status = format->read(line, &demand.problem);
    if (status == GEMM_JIT_UNSUPPORTED) {
        if (r->skipped++ == 0)
            snprintf(r->first_skipped, sizeof r->first_skipped, "line %" PRId64 ": %s", r->input.line,
                     gemm_jit_last_error());
        return GEMM_JIT_OK;
    }
    GJ_TRY(status);
    r->problems += !gj_problem_is_empty(&demand.problem);
    return gj_workload_add(r->workload, &demand);
}

static bool is_blank_or_comment(const char *line) {
    line += strspn(line, " \t\",;");
    return !*line || *line == '#';
}

static gemm_jit_status read_lines(reading *r, const gj_line_format *format, char *line) {
    while (line) {
        gemm_jit_status status = GEMM_JIT_OK;
        if (!is_blank_or_comment(line) && format->claims(line))
            status = add_line(r, format, line);
        else if (!is_blank_or_comment(line) && !format->is_log)
            status = GJ_INVALID("'%.60s' is not a problem like those above it", line);
        GJ_TRY(gj_input_blame(&r->input, status));
        GJ_TRY(gj_input_line(&r->input, 0, &line));
    }
    return GEMM_JIT_OK;
}

// What comes before the first line that says which format this is, is a title or another program's output.
static gemm_jit_status read_text(reading *r) {
    for (;;) {
        char *line;
        GJ_TRY(gj_input_line(&r->input, 0, &line));
        if (!line)
            return GJ_INVALID("%s is no workload: it has no header with m, n and k, no line such as 16x4096x4096, "
                              "and none from TunableOp, hipBLASLt or cuBLASLt",
                              r->input.name);
        if (is_blank_or_comment(line))
            continue;
        for (size_t i = 0; i < GJ_COUNT(line_formats); i++)
            if (line_formats[i]->claims(line))
                return read_lines(r, line_formats[i], line);
        if (gj_csv_begin(&r->csv, &r->input, line, gj_is_shapes_header)) {
            r->columns = gj_shape_columns_of(&r->csv);
            return gj_csv_read(&r->csv, add_row, r);
        }
    }
}

static gemm_jit_status read_configuration(reading *r) {
    json_t *config;
    GJ_TRY(gj_input_json(&r->input, &config));
    gemm_jit_status status = gj_input_blame(&r->input, gj_model_read(r->workload, config, r->options));
    json_decref(config);
    return status;
}

static gemm_jit_status read_file(reading *r) {
    if (gj_input_starts_with(&r->input, "{"))
        return read_configuration(r);
    GJ_TRY(read_text(r));
    if (r->skipped)
        GJ_WARN(&r->options->log, "%s: skipped %" PRId64 " that gemm-jit cannot describe, first at %s", r->input.name,
                r->skipped, r->first_skipped);
    else if (r->problems == 0)
        GJ_WARN(&r->options->log, "%s has no problems", r->input.name);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_workload_read(gj_workload *workload, const char *path, const gj_workload_options *options) {
    reading r = {.workload = workload, .options = options};
    gemm_jit_status status = gj_input_open(path, &r.input);
    if (!status)
        status = read_file(&r);
    gj_input_close(&r.input);
    return status;
}
