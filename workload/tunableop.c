// PyTorch's TunableOp files, tuned or not: `Op_Types_TN,tn_m_n_k[_B_batch][_ld_a_b_c][_rw_0_bias_Type][,...]`.
#include <strings.h>

#include "core/problem_text.h"
#include "core/text.h"
#include "workload/blas.h"
#include "workload/lines.h"
#include "workload/types.h"

static const char MARK[] = "TunableOp_", SEPARATORS[] = ",;\t\" ";

static bool claims(const char *line) {
    line += strspn(line, SEPARATORS);
    const char *mark = strcasestr(line, MARK);
    return gj_starts_with(line, "Validator") || (mark && mark < line + strcspn(line, SEPARATORS));
}

// The text up to the next underscore; "" once there is none left.
static char *next_word(char **rest) {
    char *word = *rest, *end = word + strcspn(word, "_");
    *rest = end + (*end != '\0');
    *end = '\0';
    return word;
}

static gemm_jit_status next_type(char **rest, gemm_jit_dtype *dtype, uint8_t *math) {
    char *name = next_word(rest);
    if (strcasecmp(name, "Float8") == 0 && **rest) { // whose names have an underscore of their own
        (*rest)[-1] = '_';
        next_word(rest);
    }
    bool is_tf32 = strcmp(name, "tf32") == 0;
    *math = is_tf32 ? GEMM_JIT_MATH_TF32 : *math;
    return gj_foreign_dtype(is_tf32 ? "f32" : name, dtype);
}

static gemm_jit_status read_operation(char *rest, gj_blas_call *call) {
    gj_blas_matrix *matrix = call->matrix;
    const char *name = next_word(&rest);
    bool scaled = strcmp(name, "ScaledGemmTunableOp") == 0, biased = strcmp(name, "GemmAndBiasTunableOp") == 0;
    if (!scaled && !biased && strcmp(name, "GemmTunableOp") != 0 && strcmp(name, "GemmStridedBatchedTunableOp") != 0)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "there is no operation '%.64s'", name);
    GJ_TRY(next_type(&rest, &matrix[GJ_A].dtype, &call->math));
    matrix[GJ_B].dtype = matrix[GJ_D].dtype = matrix[GJ_A].dtype;
    matrix[GJ_BIAS].dtype = biased ? matrix[GJ_A].dtype : 0;
    if (!scaled)
        return GEMM_JIT_OK;
    matrix[GJ_A].scaling = matrix[GJ_B].scaling = GEMM_JIT_PER_TENSOR;
    GJ_TRY(next_type(&rest, &matrix[GJ_B].dtype, &call->math));
    return next_type(&rest, &matrix[GJ_D].dtype, &call->math);
}

static gemm_jit_status read_labelled(const char *label, char **rest, gj_blas_call *call) {
    gj_blas_matrix *matrix = call->matrix;
    if (strcmp(label, "B") == 0)
        return gj_parse_size("the batch", next_word(rest), &call->batch);
    if (strcmp(label, "ld") == 0) {
        GJ_TRY(gj_parse_size("lda", next_word(rest), &matrix[GJ_A].ld));
        GJ_TRY(gj_parse_size("ldb", next_word(rest), &matrix[GJ_B].ld));
        return gj_parse_size("ldc", next_word(rest), &matrix[GJ_D].ld);
    }
    if (strcmp(label, "rw") == 0) {
        if (strcmp(next_word(rest), "1") == 0)
            matrix[GJ_A].scaling = matrix[GJ_B].scaling = GEMM_JIT_PER_CHANNEL;
        return GEMM_JIT_OK;
    }
    if (strcmp(label, "bias") != 0)
        return GJ_INVALID("its parameters have '%s', which is none of B, ld, rw and bias", label);
    if (!gj_starts_with(*rest, "None"))
        return next_type(rest, &matrix[GJ_BIAS].dtype, &call->math);
    next_word(rest);
    return GEMM_JIT_OK;
}

static gemm_jit_status read_parameters(char *rest, gj_blas_call *call) {
    const char *letters = next_word(&rest);
    if (strlen(letters) != 2)
        return GJ_INVALID("its parameters start with '%s', not with two letters such as tn", letters);
    for (int input = GJ_A; input <= GJ_B; input++)
        GJ_TRY(gj_parse_transpose("a letter", (char[]){letters[input], '\0'}, &call->matrix[input].transposed));
    GJ_TRY(gj_parse_size("m", next_word(&rest), &call->m));
    GJ_TRY(gj_parse_size("n", next_word(&rest), &call->n));
    GJ_TRY(gj_parse_size("k", next_word(&rest), &call->k));
    while (*rest) {
        const char *label = next_word(&rest);
        GJ_TRY(read_labelled(label, &rest, call));
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status read_line(char *line, gj_problem *problem) {
    char *rest = NULL, *operation = strtok_r(line, SEPARATORS, &rest), *parameters = strtok_r(NULL, SEPARATORS, &rest);
    if (gj_starts_with(operation, "Validator"))
        return GEMM_JIT_OK;
    if (!parameters)
        return GJ_INVALID("%s has no parameters", operation);
    gj_blas_call call = {.batch = 1};
    GJ_TRY(read_operation(operation, &call));
    GJ_TRY(read_parameters(parameters, &call));
    return gj_blas_problem(&call, problem);
}

const gj_line_format gj_tunableop_format = {false, claims, read_line};
