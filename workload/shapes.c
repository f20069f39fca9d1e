#include "workload/shapes.h"

#include <ctype.h>

#include "core/dtype.h"
#include "core/text.h"
#include "workload/types.h"

static const char *const size_names[] = {"m", "n", "k"};

bool gj_is_shapes_header(const gj_csv *csv) {
    return (gj_csv_column(csv, "m") >= 0 && gj_csv_column(csv, "n") >= 0 && gj_csv_column(csv, "k") >= 0) ||
           (gj_csv_column(csv, "problem") >= 0 && csv->header.count > 1);
}

gj_shape_columns gj_shape_columns_of(const gj_csv *csv) {
    gj_shape_columns columns = {.problem = gj_csv_column(csv, "m") < 0 ? gj_csv_column(csv, "problem") : -1,
                                .class_name = gj_csv_column(csv, "class"),
                                .name = gj_csv_column(csv, "name"),
                                .count = gj_csv_column(csv, "count"),
                                .dtype = gj_csv_column(csv, "dtype"),
                                .out_dtype = gj_csv_column(csv, "outdtype"),
                                .scaled = gj_csv_column(csv, "scaleAB"),
                                .transposed = {gj_csv_column(csv, "a_t"), gj_csv_column(csv, "b_t")}};
    for (size_t i = 0; i < GJ_COUNT(size_names); i++)
        columns.sizes[i] = gj_csv_column(csv, size_names[i]);
    for (size_t field = 0; gj_field_name(field); field++)
        columns.fields[field] = gj_csv_column(csv, gj_field_name(field));
    return columns;
}

// An empty cell is false.
static gemm_jit_status read_boolean(const gj_csv *csv, int column, bool *value) {
    const char *text = gj_csv_cell(csv, column);
    *value = false;
    if (*text && !gj_parse_boolean(text, value))
        return GJ_INVALID("%s is '%s': it must be true or false", csv->header.cells[column], text);
    return GEMM_JIT_OK;
}

static bool holds_type(const char *field) {
    return strcmp(field, "bias") == 0 || field[1] == '\0';
}

// `wants_bias` is for a cell that says that there is one, but not of which type.
static gemm_jit_status set_field(gj_problem *problem, const char *field, const char *text, bool *wants_bias) {
    gemm_jit_dtype dtype;
    bool truth;
    if (strcmp(field, "b") == 0 && isdigit((unsigned char)*text))
        return gj_problem_set(problem, "batch", text);
    if (strcmp(field, "bias") == 0 && gj_parse_boolean(text, wants_bias))
        return gj_problem_set(problem, field, "none");
    if (holds_type(field) && gj_foreign_dtype(text, &dtype) == GEMM_JIT_OK)
        return gj_problem_set(problem, field, gj_dtype_name(dtype));
    bool is_switch = strcmp(field, "zero-points") == 0 || strcmp(field, "act-order") == 0;
    if (is_switch && gj_parse_boolean(text, &truth))
        text = truth ? "yes" : "no";
    return gj_problem_set(problem, field, text);
}

static gemm_jit_status read_aiter_columns(const gj_csv *csv, const gj_shape_columns *columns, gj_problem *problem) {
    const char *input = gj_csv_cell(csv, columns->dtype), *output = gj_csv_cell(csv, columns->out_dtype);
    if (*input) {
        GJ_TRY(set_field(problem, "a", input, NULL));
        GJ_TRY(set_field(problem, "b", input, NULL));
    }
    if (*output)
        GJ_TRY(set_field(problem, "d", output, NULL));
    bool scaled;
    GJ_TRY(read_boolean(csv, columns->scaled, &scaled));
    return scaled ? gj_problem_set(problem, "scaling", "tensor") : GEMM_JIT_OK;
}

// DeepBench's products are column-major, and ours are their transposes.
static gemm_jit_status read_deepbench_columns(const gj_csv *csv, const gj_shape_columns *columns, gj_problem *problem) {
    if (columns->transposed[0] < 0 && columns->transposed[1] < 0)
        return GEMM_JIT_OK;
    int64_t their_m = problem->m;
    problem->m = problem->n;
    problem->n = their_m;
    for (int input = GJ_A; input <= GJ_B; input++) {
        bool transposed;
        GJ_TRY(read_boolean(csv, columns->transposed[GJ_B - input], &transposed));
        problem->format[input].transposed = transposed;
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status read_problem(const gj_csv *csv, const gj_shape_columns *columns, gj_problem *problem) {
    if (columns->problem >= 0)
        return gj_problem_read(problem, gj_csv_cell(csv, columns->problem));
    for (size_t i = 0; i < GJ_COUNT(size_names); i++)
        GJ_TRY(gj_problem_set(problem, size_names[i], gj_csv_cell(csv, columns->sizes[i])));
    GJ_TRY(read_aiter_columns(csv, columns, problem));
    GJ_TRY(read_deepbench_columns(csv, columns, problem));
    bool wants_bias = false;
    for (size_t field = 0; gj_field_name(field); field++) {
        const char *text = gj_csv_cell(csv, columns->fields[field]);
        if (*text)
            GJ_TRY(set_field(problem, gj_field_name(field), text, &wants_bias));
    }
    GJ_TRY(gj_problem_complete(problem));
    if (wants_bias)
        problem->format[GJ_BIAS].dtype = problem->format[GJ_D].dtype;
    return GEMM_JIT_OK;
}

gemm_jit_status gj_shape_of_row(const gj_csv *csv, const gj_shape_columns *columns, const gj_problem *defaults,
                                gj_demand *demand) {
    *demand = (gj_demand){.problem = *defaults, .count = 1};
    GJ_TRY(read_problem(csv, columns, &demand->problem));
    if (gj_problem_is_empty(&demand->problem))
        return GJ_INVALID("m, n and batch must be at least 1");
    gj_copy_printable(demand->class_name, sizeof demand->class_name, gj_csv_cell(csv, columns->class_name));
    gj_copy_printable(demand->name, sizeof demand->name, gj_csv_cell(csv, columns->name));
    const char *count = gj_csv_cell(csv, columns->count);
    bool is_plain = gj_parse_integer(count, &demand->count) && demand->count >= 0;
    return is_plain ? GEMM_JIT_OK : gj_parse_size("count", *count ? count : "1", &demand->count);
}
