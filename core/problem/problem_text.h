// The text form of a problem, `MxNxK --field value ...`. One table of fields serves command lines, the columns of
// a workload, the database's keys and the templates.
#pragma once

#include "core/problem/problem.h"

typedef struct gj_problem_text {
    char text[896 + GJ_CANONICAL_SIZE]; // room for every field at its longest
} gj_problem_text;

typedef struct gj_field_text {
    char text[GJ_CANONICAL_SIZE];
} gj_field_text;

enum {
    GJ_MOST_FIELDS = 64
};

// Fields other than the three sizes, by index. The name is NULL past the last.
const char *gj_field_name(size_t field);
gj_field_text gj_field_value(const gj_problem *problem, size_t field);

// For --help.
typedef struct gj_field_usage {
    char flag[128]; // with the values that it takes
    const char *help;
} gj_field_usage;

gj_field_usage gj_field_usage_of(size_t field);

// Reading: start from gj_problem_blank(), set what the user gave, then complete it with the defaults.
gj_problem gj_problem_blank(void);
bool gj_problem_has_field(const char *name);
gemm_jit_status gj_problem_set(gj_problem *problem, const char *name, const char *value);
gemm_jit_status gj_problem_set_shape(gj_problem *problem, const char *text);
gemm_jit_status gj_problem_complete(gj_problem *problem);

// Sets what the text form names, and completes the problem.
gemm_jit_status gj_problem_read(gj_problem *problem, const char *text);
gemm_jit_status gj_problem_read_family(gj_problem *problem, const char *family, int64_t m);

// A whole number from 0 to GJ_MAX_SIZE, also as spreadsheets write one. `name` is for the message.
gemm_jit_status gj_parse_size(const char *name, const char *text, int64_t *size);

// The word of `scaling` that says both inputs' scales, or "none".
const char *gj_problem_shorthand(const gj_problem *problem);

// As the command line takes it.
gj_problem_text gj_problem_format(const gj_problem *problem);

// The same with a literal "M" for m: what a winner is stored under, beside its range. Fields at their default are
// left out, so a field added later changes no stored key.
gj_problem_text gj_problem_format_family(const gj_problem *problem);
