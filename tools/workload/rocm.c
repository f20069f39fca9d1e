// The logs of hipBLASLt and rocBLAS: command lines for their benchmarks, and profiles in YAML. All four name a call's
// arguments nearly alike.
#include "core/problem/problem_text.h"
#include "core/util/text.h"
#include "tools/workload/blas.h"
#include "tools/workload/lines.h"
#include "tools/workload/named_arguments.h"
#include "tools/workload/types.h"

static const char HIPBLASLT[] = "hipblaslt", ROCBLAS[] = "rocblas", BENCH[] = "-bench";

typedef struct logged {
    gj_named_arguments arguments;
    const char *precision; // of a matrix that has no type of its own
    bool is_rocblas, is_batched;
    bool means_fnuz; // both families of FP8 are spelt alike, so the user's --a says which is meant
} logged;

static const char *argument(const logged *l, const char *name, const char *otherwise) {
    return gj_argument(&l->arguments, name, otherwise);
}

static const char *either(const logged *l, const char *name, const char *other_name, const char *otherwise) {
    const char *value = argument(l, name, NULL);
    return value ? value : argument(l, other_name, otherwise);
}

// A command line has the switch or not. A profile always has it, with a value.
static bool is_on(const logged *l, const char *name) {
    bool truth;
    return !gj_parse_boolean(argument(l, name, "no"), &truth) || truth;
}

// BLAS has a letter for each precision.
static const char *spell_precision(const char *name, size_t length) {
    static const char *const letters[][2] = {{"h", "f16_r"}, {"s", "f32_r"}, {"d", "f64_r"}};
    for (size_t i = 0; i < GJ_COUNT(letters); i++)
        if (length == 1 && *name == *letters[i][0])
            return letters[i][1];
    return name;
}

// rocBLAS's are named like `gemm_ex` on a command line, and like `rocblas_sgemm_strided_batched` in a profile.
static gemm_jit_status read_function(logged *l) {
    const char *function =
        either(l, "function", "rocblas_function", argument(l, "f", l->is_rocblas ? "gemm" : "matmul"));
    const char *name = function + (gj_starts_with(function, "rocblas_") ? strlen("rocblas_") : 0);
    const char *precision = either(l, "precision", "r", l->is_rocblas ? "s" : "h");
    bool has_letter = *name && gj_starts_with(name + 1, "gemm");
    l->precision = has_letter ? spell_precision(name++, 1) : spell_precision(precision, strlen(precision));
    bool is_matmul = strcmp(name, "matmul") == 0;
    if (!is_matmul && strcmp(name, "gemm") != 0 && !gj_starts_with(name, "gemm_"))
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "'%.64s' is not a product of two matrices", function);
    l->is_batched = is_matmul || strstr(name, "batched");
    return GEMM_JIT_OK;
}

static gemm_jit_status read_type(const logged *l, const char *name, gemm_jit_dtype *dtype) {
    GJ_TRY(gj_foreign_dtype(argument(l, name, l->precision), dtype));
    if (l->means_fnuz)
        *dtype = *dtype == GEMM_JIT_E4M3 ? GEMM_JIT_E4M3_FNUZ : *dtype == GEMM_JIT_E5M2 ? GEMM_JIT_E5M2_FNUZ : *dtype;
    return GEMM_JIT_OK;
}

// Versions differ: a switch, then a letter, then a number.
static gemm_jit_status read_scaling(const logged *l, const char *name, gemm_jit_scaling *scaling) {
    const char *value = argument(l, name, "0");
    bool truth;
    if (gj_parse_boolean(value, &truth))
        *scaling = truth ? GEMM_JIT_PER_TENSOR : GEMM_JIT_UNSCALED;
    else if (strlen(value) <= 1 && strchr("2sv", *value))
        *scaling = *value == '2' || *value == 'v' ? GEMM_JIT_PER_CHANNEL : GEMM_JIT_PER_TENSOR;
    else
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "there are no scales of the kind %s %.16s", name, value);
    return GEMM_JIT_OK;
}

static gemm_jit_status read_matrices(const logged *l, gj_blas_matrix *matrix) {
    // rocBLAS's plain gemm writes its result over C.
    bool is_in_place = l->is_rocblas && !argument(l, "ldd", NULL);
    const struct {
        int matrix;
        const char *type, *ld, *stride, *transpose, *long_transpose, *scale;
    } names[] = {
        {GJ_A, "a_type", "lda", "stride_a", "transA", "transposeA", "scaleA"},
        {GJ_B, "b_type", "ldb", "stride_b", "transB", "transposeB", "scaleB"},
        {GJ_D, "d_type", is_in_place ? "ldc" : "ldd", is_in_place ? "stride_c" : "stride_d", "", "", "scaleD"}};
    for (size_t i = 0; i < GJ_COUNT(names); i++) {
        gj_blas_matrix *each = &matrix[names[i].matrix];
        const char *stride = argument(l, names[i].stride, "0");
        const char *letter = either(l, names[i].transpose, names[i].long_transpose, "N");
        GJ_TRY(read_type(l, names[i].type, &each->dtype));
        GJ_TRY(gj_parse_size(names[i].ld, argument(l, names[i].ld, "0"), &each->ld));
        if (!gj_parse_integer(stride, &each->batch_stride))
            return GJ_INVALID("%s is '%s': it must be a whole number", names[i].stride, stride);
        GJ_TRY(gj_parse_transpose(names[i].transpose, letter, &each->transposed));
        GJ_TRY(read_scaling(l, names[i].scale, &each->scaling));
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status read_epilogue(const logged *l, gj_blas_call *call) {
    static const char *const beyond_us[] = {"gradient", "use_e", "grouped_gemm", "scaleAlpha_vector"};
    for (size_t i = 0; i < GJ_COUNT(beyond_us); i++)
        if (is_on(l, beyond_us[i]))
            return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "there is nothing like its %s", beyond_us[i]);
    double beta;
    if (!gj_parse_real(argument(l, "beta", "0"), &beta))
        return GJ_INVALID("beta is '%s': it must be a number", argument(l, "beta", "0"));
    if (beta != 0)
        GJ_TRY(read_type(l, "c_type", &call->matrix[GJ_C].dtype));
    // PyTorch writes profiles too, and gives `activation` to just those calls that have a bias.
    if (is_on(l, "bias_vector") || argument(l, "activation", NULL)) {
        bool is_like_d = strcmp(argument(l, "bias_type", "default"), "default") == 0;
        GJ_TRY(read_type(l, is_like_d ? "d_type" : "bias_type", &call->matrix[GJ_BIAS].dtype));
    }
    return gj_parse_blas_activation(either(l, "activation_type", "activation", "none"), &call->activation);
}

static gemm_jit_status read_call(logged *l, gj_workload_entry *entry) {
    gemm_jit_dtype family = entry->problem.format[GJ_A].dtype;
    l->means_fnuz = family == GEMM_JIT_E4M3_FNUZ || family == GEMM_JIT_E5M2_FNUZ;
    gj_blas_call call = {0};
    GJ_TRY(read_function(l));
    GJ_TRY(gj_parse_size("-m", either(l, "m", "M", argument(l, "sizem", "")), &call.m));
    GJ_TRY(gj_parse_size("-n", either(l, "n", "N", argument(l, "sizen", "")), &call.n));
    GJ_TRY(gj_parse_size("-k", either(l, "k", "K", argument(l, "sizek", "")), &call.k));
    GJ_TRY(gj_parse_size("batch_count", l->is_batched ? argument(l, "batch_count", "1") : "1", &call.batch));
    GJ_TRY(gj_parse_count(argument(l, "call_count", "1"), &entry->count));
    GJ_TRY(read_matrices(l, call.matrix));
    GJ_TRY(read_epilogue(l, &call));
    bool allows_tf32 = strstr(argument(l, "compute_type", ""), "xf32") ||
                       strcmp(argument(l, "compute_type", ""), "x") == 0 || is_on(l, "math_mode");
    if (call.matrix[GJ_A].dtype == GEMM_JIT_F32 && allows_tf32)
        call.math = GEMM_JIT_MATH_TF32;
    return gj_blas_problem(&call, &entry->problem);
}

static bool follows(const char *line, const char *at, const char *word) {
    return (size_t)(at - line) >= strlen(word) && gj_starts_with(at - strlen(word), word);
}

// Where the benchmark's name has BENCH, or NULL.
static char *find_command(const char *line) {
    for (char *at = strstr(line, BENCH); at; at = strstr(at + 1, BENCH))
        if (strspn(at + strlen(BENCH), " \t\\") && (follows(line, at, HIPBLASLT) || follows(line, at, ROCBLAS)))
            return at;
    return NULL;
}

static bool is_command(const char *line) {
    return find_command(line) != NULL;
}

static gemm_jit_status read_command(char *line, gj_workload_entry *entry) {
    logged l;
    char *name = find_command(line), *flags = name + strlen(BENCH);
    if (is_command(flags))
        return GJ_INVALID("it has two commands: give each a line");
    GJ_TRY(gj_arguments_of_command(flags, &l.arguments));
    l.is_rocblas = follows(line, name, ROCBLAS);
    return read_call(&l, entry);
}

static bool is_profile(const char *line) {
    const char *mapping = strstr(line, "- {");
    return mapping && (strstr(mapping, "function:") || strstr(mapping, "transA:"));
}

static bool lacks_closing_brace(char *line) {
    return !strchr(strstr(line, "- {"), '}');
}

static gemm_jit_status read_mapping(yaml_document_t *document, gj_workload_entry *entry) {
    logged l;
    GJ_TRY(gj_arguments_of_mapping(document, yaml_document_get_root_node(document), &l.arguments));
    l.is_rocblas = argument(&l, "rocblas_function", NULL) != NULL;
    return read_call(&l, entry);
}

// Each call is parsed by itself, since a program's other output may come between them.
gemm_jit_status gj_read_profiled_call(const char *text, size_t length, gj_workload_entry *entry) {
    yaml_parser_t parser;
    yaml_document_t document;
    if (!yaml_parser_initialize(&parser))
        return GJ_FAIL_MEMORY();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
    gemm_jit_status status;
    if (yaml_parser_load(&parser, &document)) {
        status = read_mapping(&document, entry);
        yaml_document_delete(&document);
    } else {
        status = parser.problem ? GJ_INVALID("it is not valid YAML: %s", parser.problem) : GJ_FAIL_MEMORY();
    }
    yaml_parser_delete(&parser);
    return status;
}

static gemm_jit_status read_profile(char *line, gj_workload_entry *entry) {
    const char *start = strstr(line, "- {") + strlen("- "), *end = strchr(start, '}');
    if (!end || strchr(start + 1, '{'))
        return GJ_INVALID("it is not one call between a pair of braces");
    return gj_read_profiled_call(start, (size_t)(end + 1 - start), entry);
}

const gj_line_format gj_rocm_command_format = {true, is_command, read_command, gj_take_backslash};
const gj_line_format gj_rocm_profile_format = {true, is_profile, read_profile, lacks_closing_brace};
