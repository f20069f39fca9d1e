#include "core/problem_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/dtype.h"
#include "core/integers.h"
#include "core/text.h"

typedef enum field_kind {
    REQUIRED_TYPE,
    OPTIONAL_TYPE,
    LAYOUT,
    TRANSPOSED,
    ALIGNMENT,
    CONSTANT,
    BATCH,
    ACTIVATION,
    WORKSPACE
} field_kind;

typedef struct field {
    const char *name;
    field_kind kind;
    int matrix;
    const char *omitted;  // the value that the text form leaves out, if any
    const char *words[5]; // for a field that is one of a few words
} field;

static const field fields[] = {
    {"a", REQUIRED_TYPE, GJ_A, NULL, {0}},
    {"b", REQUIRED_TYPE, GJ_B, NULL, {0}},
    {"d", REQUIRED_TYPE, GJ_D, NULL, {0}},
    {"layout", LAYOUT, 0, NULL, {"nn", "nt", "tn", "tt"}},
    {"batch", BATCH, 0, "1", {0}},
    {"c", OPTIONAL_TYPE, GJ_C, "none", {0}},
    {"c-layout", TRANSPOSED, GJ_C, "n", {"n", "t"}},
    {"bias", OPTIONAL_TYPE, GJ_BIAS, "none", {0}},
    {"bias-per", TRANSPOSED, GJ_BIAS, "column", {"column", "row"}},
    {"activation", ACTIVATION, 0, "none", {0}},
    {"align-a", ALIGNMENT, GJ_A, NULL, {"1", "2", "4", "8", "16"}},
    {"align-b", ALIGNMENT, GJ_B, NULL, {"1", "2", "4", "8", "16"}},
    {"align-d", ALIGNMENT, GJ_D, NULL, {"1", "2", "4", "8", "16"}},
    {"constant", CONSTANT, 0, "none", {"none", "b", "a", "ab"}},
    {"workspace", WORKSPACE, 0, "unlimited", {0}},
};

static const char *const size_names[] = {"m", "n", "k"};

const char *gj_field_name(size_t index) {
    return index < GJ_COUNT(fields) ? fields[index].name : NULL;
}

static gj_field_text word_text(const char *word) {
    gj_field_text value;
    snprintf(value.text, sizeof value.text, "%s", word);
    return value;
}

static gj_field_text number_text(int64_t number) {
    gj_field_text value;
    snprintf(value.text, sizeof value.text, "%" PRId64, number);
    return value;
}

gj_field_text gj_field_value(const gj_problem *problem, size_t index) {
    const field *f = &fields[index];
    const gj_format *format = problem->format;
    switch (f->kind) {
    case REQUIRED_TYPE:
    case OPTIONAL_TYPE:
        return word_text(gj_dtype_name(format[f->matrix].dtype));
    case LAYOUT:
        return word_text(f->words[2 * format[GJ_A].transposed + format[GJ_B].transposed]);
    case TRANSPOSED:
        return word_text(f->words[format[f->matrix].transposed]);
    case ALIGNMENT:
        return number_text(format[f->matrix].alignment);
    case CONSTANT:
        return word_text(f->words[2 * format[GJ_A].constant + format[GJ_B].constant]);
    case BATCH:
        return number_text(problem->batch);
    case ACTIVATION:
        return word_text(problem->activation[0] ? problem->activation : f->omitted);
    default:
        return problem->workspace_limit == GJ_UNLIMITED ? word_text(f->omitted) : number_text(problem->workspace_limit);
    }
}

// Data frames write 4096 as 4096.0, and spreadsheets as 4.096E+03. But 4.000 could be either 4 or 4000.
static bool parse_whole_real(const char *text, int64_t *whole) {
    const char *point = strchr(text, '.');
    double real;
    if (!(strpbrk(text, "eE") || (point && strcmp(point, ".0") == 0)) || !gj_parse_real(text, &real) ||
        !(real >= 0 && real < 0x1p62))
        return false;
    *whole = (int64_t)real;
    return (double)*whole == real;
}

static gemm_jit_status parse_size(const char *name, const char *text, int64_t *size) {
    if (!(gj_parse_integer(text, size) || parse_whole_real(text, size)) || *size < 0 || *size > GJ_MAX_SIZE)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "%s is '%s': it must be a whole number from 0 to %" PRId64, name,
                       text, GJ_MAX_SIZE);
    return GEMM_JIT_OK;
}

static gemm_jit_status parse_type(const field *f, const char *text, uint8_t *dtype) {
    *dtype = (uint8_t)gj_dtype_from_name(text);
    if (*dtype || (f->omitted && strcasecmp(text, f->omitted) == 0))
        return GEMM_JIT_OK;
    char known[128] = "";
    for (int each = 1; gj_dtype_valid(each); each++)
        gj_append(known, sizeof known, " %s", gj_dtype_name(each));
    return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "%s is '%s': the types are%s", f->name, text, known);
}

static gemm_jit_status parse_word(const field *f, const char *text, uint8_t *index) {
    char known[64] = "";
    for (*index = 0; *index < GJ_COUNT(f->words) && f->words[*index]; ++*index) {
        if (strcasecmp(text, f->words[*index]) == 0)
            return GEMM_JIT_OK;
        gj_append(known, sizeof known, " %s", f->words[*index]);
    }
    return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "%s is '%s': it must be one of%s", f->name, text, known);
}

static gemm_jit_status parse_workspace(const field *f, const char *text, int64_t *limit) {
    if (strcasecmp(text, f->omitted) == 0)
        *limit = GJ_UNLIMITED;
    else if (gj_parse_integer(text, limit) && *limit >= 0)
        *limit = gj_floor_power_of_two(*limit);
    else
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "workspace is '%s': it must be bytes or 'unlimited'", text);
    return GEMM_JIT_OK;
}

static gemm_jit_status set_field(gj_problem *problem, const field *f, const char *text) {
    gj_format *format = problem->format;
    uint8_t word = 0;
    if (f->words[0])
        GJ_TRY(parse_word(f, text, &word));
    switch (f->kind) {
    case REQUIRED_TYPE:
    case OPTIONAL_TYPE:
        return parse_type(f, text, &format[f->matrix].dtype);
    case LAYOUT:
        format[GJ_A].transposed = word / 2;
        format[GJ_B].transposed = word % 2;
        return GEMM_JIT_OK;
    case TRANSPOSED:
        format[f->matrix].transposed = word;
        return GEMM_JIT_OK;
    case ALIGNMENT:
        format[f->matrix].alignment = (uint8_t)(1 << word);
        return GEMM_JIT_OK;
    case CONSTANT:
        format[GJ_A].constant = word / 2;
        format[GJ_B].constant = word % 2;
        return GEMM_JIT_OK;
    case BATCH:
        return parse_size(f->name, text, &problem->batch);
    case ACTIVATION:
        return gj_problem_set_activation(problem, text);
    default:
        return parse_workspace(f, text, &problem->workspace_limit);
    }
}

gj_problem gj_problem_blank(void) {
    return (gj_problem){.batch = 1, .workspace_limit = GJ_UNLIMITED, .format[GJ_B].transposed = 1};
}

static const field *find_field(const char *name) {
    for (size_t i = 0; i < GJ_COUNT(fields); i++)
        if (strcmp(name, fields[i].name) == 0)
            return &fields[i];
    return NULL;
}

bool gj_problem_has_field(const char *name) {
    return find_field(name) != NULL;
}

gemm_jit_status gj_problem_set(gj_problem *problem, const char *name, const char *value) {
    int64_t *sizes[] = {&problem->m, &problem->n, &problem->k};
    for (size_t i = 0; i < GJ_COUNT(sizes); i++)
        if (strcmp(name, size_names[i]) == 0)
            return parse_size(name, value, sizes[i]);
    const field *f = find_field(name);
    if (!f)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "a problem has no field '%s'", name);
    return set_field(problem, f, value);
}

gemm_jit_status gj_problem_set_shape(gj_problem *problem, const char *text) {
    char sizes[3][24];
    int end = 0;
    if (sscanf(text, "%23[0-9]%*1[xX]%23[0-9]%*1[xX]%23[0-9]%n", sizes[0], sizes[1], sizes[2], &end) != 3 || text[end])
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "'%s' is not a shape: write MxNxK, such as 16x2560x8192", text);
    for (size_t i = 0; i < GJ_COUNT(sizes); i++)
        GJ_TRY(gj_problem_set(problem, size_names[i], sizes[i]));
    return GEMM_JIT_OK;
}

static int dense_alignment(const gj_problem *problem, int matrix) {
    gj_extent extent = gj_stored_extent(problem, matrix);
    gj_placement dense = {.ld = extent.columns, .batch_stride = extent.rows * extent.columns};
    return gj_alignment_of(problem, matrix, &dense);
}

gemm_jit_status gj_problem_complete(gj_problem *problem) {
    gj_format *format = problem->format;
    if (!format[GJ_A].dtype)
        format[GJ_A].dtype = GEMM_JIT_BF16;
    if (!format[GJ_B].dtype)
        format[GJ_B].dtype = format[GJ_A].dtype;
    if (!format[GJ_D].dtype)
        format[GJ_D].dtype = (uint8_t)gj_dtype_natural_output(format[GJ_A].dtype);
    for (size_t i = 0; i < GJ_COUNT(fields); i++) {
        gj_format *f = &format[fields[i].matrix];
        if (fields[i].kind == OPTIONAL_TYPE && !f->dtype)
            *f = (gj_format){0};
        if (fields[i].kind != ALIGNMENT)
            continue;
        if (!f->alignment)
            f->alignment = (uint8_t)dense_alignment(problem, fields[i].matrix);
        if (f->alignment < gj_dtype_size(f->dtype))
            return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "%s is %d, less than one element of %s", fields[i].name,
                           f->alignment, gj_dtype_name(f->dtype));
    }
    return GEMM_JIT_OK;
}

static gj_problem_text format_problem(const gj_problem *problem, bool family) {
    gj_problem_text out = {""};
    gj_append(out.text, sizeof out.text, "%sx%" PRId64 "x%" PRId64, family ? "M" : number_text(problem->m).text,
              problem->n, problem->k);
    for (size_t i = 0; i < GJ_COUNT(fields); i++) {
        const field *f = &fields[i];
        gj_field_text value = gj_field_value(problem, i);
        bool omitted = f->omitted && strcmp(value.text, f->omitted) == 0;
        // A dense matrix's alignment can depend on m, which a family does not name.
        if (f->kind == ALIGNMENT)
            omitted = problem->format[f->matrix].alignment ==
                      (family ? GJ_FULL_ALIGNMENT : dense_alignment(problem, f->matrix));
        if (!omitted)
            gj_append(out.text, sizeof out.text, " --%s %s", f->name, value.text);
    }
    return out;
}

gj_problem_text gj_problem_format(const gj_problem *problem) {
    return format_problem(problem, false);
}

gj_problem_text gj_problem_format_family(const gj_problem *problem) {
    return format_problem(problem, true);
}
