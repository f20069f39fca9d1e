// The hipblaslt-bench command lines that HIPBLASLT_LOG_MASK=32 writes.
#include <ctype.h>

#include "core/problem_text.h"
#include "core/text.h"
#include "workload/blas.h"
#include "workload/lines.h"
#include "workload/types.h"

enum {
    MOST_FLAGS = 128
};

static const char COMMAND[] = "hipblaslt-bench ";

typedef struct command {
    struct {
        const char *name, *value; // without its dashes; "" for a switch
    } flags[MOST_FLAGS];
    int count;
} command;

static bool claims(const char *line) {
    return strstr(line, COMMAND) != NULL;
}

static gemm_jit_status split(char *text, command *c) {
    char *rest = NULL;
    c->count = 0;
    for (char *word = strtok_r(text, " \t=\"", &rest); word; word = strtok_r(NULL, " \t=\"", &rest)) {
        const char *name = word + strspn(word, "-");
        if (name > word && isalpha((unsigned char)*name)) {
            if (c->count == MOST_FLAGS)
                return GJ_INVALID("it has more than %d flags", MOST_FLAGS);
            c->flags[c->count].name = name;
            c->flags[c->count++].value = "";
        } else if (c->count > 0) {
            c->flags[c->count - 1].value = word;
        }
    }
    return GEMM_JIT_OK;
}

static const char *flag(const command *c, const char *name, const char *otherwise) {
    for (int i = 0; i < c->count; i++)
        if (*c->flags[i].name == *name && strcmp(c->flags[i].name, name) == 0)
            return c->flags[i].value;
    return otherwise;
}

// Its log spells both families of FP8 alike, so the user's --a says which is meant.
static gemm_jit_status read_type(const command *c, const char *name, const gj_problem *defaults,
                                 gemm_jit_dtype *dtype) {
    GJ_TRY(gj_foreign_dtype(flag(c, name, flag(c, "precision", flag(c, "r", "f16_r"))), dtype));
    gemm_jit_dtype family = defaults->format[GJ_A].dtype;
    if (family == GEMM_JIT_E4M3_FNUZ || family == GEMM_JIT_E5M2_FNUZ)
        *dtype = *dtype == GEMM_JIT_E4M3 ? GEMM_JIT_E4M3_FNUZ : *dtype == GEMM_JIT_E5M2 ? GEMM_JIT_E5M2_FNUZ : *dtype;
    return GEMM_JIT_OK;
}

// Versions differ: a switch, then a letter, then a number.
static gemm_jit_status read_scaling(const command *c, const char *name, gemm_jit_scaling *scaling) {
    const char *value = flag(c, name, "0");
    if (strlen(value) > 1 || !strchr("012sv", *value))
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "there are no scales of the kind --%s %.16s", name, value);
    *scaling = *value == '0'                    ? GEMM_JIT_UNSCALED
               : *value == '2' || *value == 'v' ? GEMM_JIT_PER_CHANNEL
                                                : GEMM_JIT_PER_TENSOR;
    return GEMM_JIT_OK;
}

static gemm_jit_status read_matrices(const command *c, const gj_problem *defaults, gj_blas_matrix *matrix) {
    static const struct {
        int matrix;
        const char *type, *ld, *stride, *transpose, *scale;
    } names[] = {{GJ_A, "a_type", "lda", "stride_a", "transA", "scaleA"},
                 {GJ_B, "b_type", "ldb", "stride_b", "transB", "scaleB"},
                 {GJ_D, "d_type", "ldd", "stride_d", "", "scaleD"}};
    for (size_t i = 0; i < GJ_COUNT(names); i++) {
        gj_blas_matrix *each = &matrix[names[i].matrix];
        const char *stride = flag(c, names[i].stride, "0");
        GJ_TRY(read_type(c, names[i].type, defaults, &each->dtype));
        GJ_TRY(gj_parse_size(names[i].ld, flag(c, names[i].ld, "0"), &each->ld));
        if (!gj_parse_integer(stride, &each->batch_stride))
            return GJ_INVALID("%s is '%s': it must be a whole number", names[i].stride, stride);
        GJ_TRY(gj_parse_transpose(names[i].transpose, flag(c, names[i].transpose, "N"), &each->transposed));
        GJ_TRY(read_scaling(c, names[i].scale, &each->scaling));
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status read_epilogue(const command *c, const gj_problem *defaults, gj_blas_call *call) {
    static const char *const activations[][2] = {
        {"none", "none"}, {"relu", "relu"}, {"gelu", "gelu_tanh"}, {"swish", "silu"}};
    double beta;
    if (!gj_parse_real(flag(c, "beta", "0"), &beta))
        return GJ_INVALID("beta is '%s': it must be a number", flag(c, "beta", "0"));
    if (beta != 0)
        GJ_TRY(read_type(c, "c_type", defaults, &call->matrix[GJ_C].dtype));
    if (flag(c, "bias_vector", NULL))
        GJ_TRY(
            read_type(c, flag(c, "bias_type", NULL) ? "bias_type" : "d_type", defaults, &call->matrix[GJ_BIAS].dtype));
    const char *activation = flag(c, "activation_type", "none");
    for (size_t i = 0; i < GJ_COUNT(activations); i++)
        if (strcmp(activation, activations[i][0]) == 0)
            call->activation = activations[i][1];
    if (!call->activation || flag(c, "gradient", NULL) || flag(c, "use_e", NULL) || flag(c, "grouped_gemm", NULL))
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "it is grouped, or has an epilogue that gemm-jit does not");
    return GEMM_JIT_OK;
}

static gemm_jit_status read_line(char *line, gj_problem *problem) {
    command c;
    gj_blas_call call = {0};
    GJ_TRY(split(strstr(line, COMMAND) + strlen(COMMAND), &c));
    GJ_TRY(gj_parse_size("-m", flag(&c, "m", flag(&c, "sizem", "")), &call.m));
    GJ_TRY(gj_parse_size("-n", flag(&c, "n", flag(&c, "sizen", "")), &call.n));
    GJ_TRY(gj_parse_size("-k", flag(&c, "k", flag(&c, "sizek", "")), &call.k));
    GJ_TRY(gj_parse_size("batch_count", flag(&c, "batch_count", "1"), &call.batch));
    GJ_TRY(read_matrices(&c, problem, call.matrix));
    GJ_TRY(read_epilogue(&c, problem, &call));
    if (call.matrix[GJ_A].dtype == GEMM_JIT_F32 && strstr(flag(&c, "compute_type", ""), "xf32"))
        call.math = GEMM_JIT_MATH_TF32;
    return gj_blas_problem(&call, problem);
}

const gj_line_format gj_hipblaslt_format = {true, claims, read_line};
