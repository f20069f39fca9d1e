// Our own text form: a list of problems, and the lines about misses that GEMM_JIT_LOG=1 writes.
#include <ctype.h>
#include <string.h>

#include "core/problem_text.h"
#include "workload/lines.h"

static const char MISS[] = "gemm-jit: miss: ";

// What a spreadsheet may put around a list's one column.
static const char PADDING[] = " \t\",;";

static bool looks_like_shape(const char *line) {
    line += strspn(line, PADDING);
    size_t digits = strspn(line, "0123456789");
    return digits > 0 && tolower((unsigned char)line[digits]) == 'x';
}

static gemm_jit_status read_listed(char *line, gj_problem *problem) {
    line += strspn(line, PADDING);
    char *end = line + strcspn(line, "#");
    while (end > line && strchr(PADDING, end[-1]))
        end--;
    *end = '\0';
    GJ_TRY(gj_problem_read(problem, line));
    return gj_problem_is_empty(problem) ? GJ_INVALID("m, n and batch must be at least 1") : GEMM_JIT_OK;
}

static bool is_miss(const char *line) {
    return strstr(line, MISS) != NULL;
}

// The line says all there is to say of the problem.
static gemm_jit_status read_miss(char *line, gj_problem *problem) {
    *problem = gj_problem_blank();
    return gj_problem_read(problem, strstr(line, MISS) + strlen(MISS));
}

const gj_line_format gj_listed_format = {false, looks_like_shape, read_listed};
const gj_line_format gj_miss_log_format = {true, is_miss, read_miss};
