#include "core/problem/problem_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/problem/dtype.h"
#include "core/problem/extent.h"
#include "core/problem/microscales.h"
#include "core/problem/weight_formats.h"
#include "core/util/integers.h"
#include "core/util/text.h"

typedef enum field_kind {
    REQUIRED_TYPE,
    OPTIONAL_TYPE,
    LAYOUT,
    WORD,
    SCALING,
    SHORTHAND,
    SEGMENTS,
    COUNT,
    ALIGNMENT,
    CONSTANT,
    ACTIVATION,
    WEIGHT_FORMAT,
    PROGRAM,
    WORKSPACE
} field_kind;

typedef struct field {
    const char *name;
    field_kind kind;
    int place;             // an operand; for a WORD or a COUNT, the offset of the problem's member
    const char *omitted;   // the value that the text form leaves out, if any
    const char *words[12]; // for a field that is one of a few words
    const char *help;      // NULL: the operand's
} field;

#define BYTE(member) ((int)offsetof(gj_problem, member))
#define SCALINGS                                                                                                       \
    "none", "tensor", "row", "segment", "1x128", "128x128", "dynamic", "group16", "group32", "group64", "group128"

// What those words mean.
static const uint8_t scalings[] = {GEMM_JIT_UNSCALED,  GEMM_JIT_PER_TENSOR,  GEMM_JIT_PER_CHANNEL, GEMM_JIT_PER_SEGMENT,
                                   GEMM_JIT_PER_1X128, GEMM_JIT_PER_128X128, GEMM_JIT_DYNAMIC,     GJ_PER_GROUP_16,
                                   GJ_PER_GROUP_32,    GJ_PER_GROUP_64,      GJ_PER_GROUP_128};

// What the words of `scaling` mean for A and for B.
static const uint8_t shorthands[][2] = {
    {[GJ_A] = 0, [GJ_B] = 0},
    {GEMM_JIT_PER_TENSOR, GEMM_JIT_PER_TENSOR},
    {GEMM_JIT_PER_CHANNEL, GEMM_JIT_PER_CHANNEL},
    {GEMM_JIT_PER_1X128, GEMM_JIT_PER_128X128},
    {GEMM_JIT_DYNAMIC, GEMM_JIT_PER_CHANNEL},
    {0, GEMM_JIT_PER_CHANNEL},
    {0, GJ_PER_GROUP_16},
    {0, GJ_PER_GROUP_32},
    {0, GJ_PER_GROUP_64},
    {0, GJ_PER_GROUP_128},
};

// An operand that is there if the caller gives it has a field, which names its type.
#define FIELD_IF_GIVEN(id, name) {#name, OPTIONAL_TYPE, GJ_##id, "none", {0}, NULL},
#define FIELD_ALWAYS(id, name)
#define FIELD_IF_BETA(id, name)
#define FIELD_IF_SCALED(id, name)
#define FIELD_IF_MICROSCALED(id, name)
#define FIELD_IF_LORA(id, name)
#define FIELD_IF_SLOTS(id, name)
#define FIELD_IF_GROUPED(id, name)
#define FIELD_IF_K_GROUPED(id, name)
#define FIELD_IF_ROUTED(id, name)
#define FIELD_IF_WEIGHTED(id, name)
#define FIELD_IF_PROGRAM(id, name)
#define FIELD_OF_OPERAND(id, name, field, form, role, rows, columns, planes, stage, when, ...) FIELD_##when(id, name)

#define ALIGNMENTS "1", "2", "4", "8", "16"

// Stored keys have their fields in this order.
// clang-format off
static const field fields[] = {
    {"a", REQUIRED_TYPE, GJ_A, NULL, {0},
     "bf16 (default), f16, f32, f64, e4m3, e5m2, e4m3_fnuz, e5m2_fnuz, e2m1, i8, i32 or u4"},
    {"b", REQUIRED_TYPE, GJ_B, NULL, {0}, "default: as --a; also the packed formats mxfp4, nvfp4 and nf4"},
    {"d", REQUIRED_TYPE, GJ_D, NULL, {0}, "default: the natural output of those inputs"},
    {"layout", LAYOUT, 0, NULL, {"nn", "nt", "tn", "tt"},
     "whether A and B are stored transposed; default nt, as in a linear layer"},
    {"batch", COUNT, BYTE(batch), "1", {0}, "how many such products"},
    {"c", OPTIONAL_TYPE, GJ_C, "none", {0}, "add beta * C"},
    {"c-layout", WORD, BYTE(format[GJ_C].transposed), "n", {"n", "t"}, "whether C is stored transposed"},
    GJ_OPERAND_TABLE(FIELD_OF_OPERAND)
    {"bias-per", WORD, BYTE(format[GJ_BIAS].transposed), "column", {"column", "row"}, "what the bias has a value for"},
    {"activation", ACTIVATION, 0, "none", {0}, "relu, gelu, gelu_tanh, silu, or one that templates add"},
    {"scaling", SHORTHAND, 0, "none",
     {"none", "tensor", "row", "block128", "dynamic", "channel", "group16", "group32", "group64", "group128"},
     "both inputs' scales: up to dynamic for 8-bit products, the rest for packed weights"},
    {"scale-a", SCALING, GJ_A, "none", {SCALINGS}, "A's scale alone"},
    {"scale-b", SCALING, GJ_B, "none", {SCALINGS}, "B's scale alone"},
    {"scale-d", WORD, BYTE(scaling[GJ_D]), "none", {"none", "tensor"}, "for an FP8 D"},
    {"scale-a-layout", WORD, BYTE(format[GJ_A_SCALE].transposed), "n", {"n", "t"},
     "whether A's scales of blocks are stored transposed"},
    {"scale-b-layout", WORD, BYTE(format[GJ_B_SCALE].transposed), "n", {"n", "t"}, "the same for B's"},
    {"segments", SEGMENTS, 0, "0", {0}, "of the input whose scale is per segment"},
    {"microscaling", WORD, BYTE(microscaling), "none", {"none", "mx", "nvfp4"},
     "both inputs have scales for blocks of 32 or 16; a 16-bit one is converted"},
    {"weight-format", WEIGHT_FORMAT, 0, "none", {0}, "of packed weights: those three, or one that templates add"},
    {"zero-points", WORD, BYTE(zero_points), "no", {"no", "yes"}, "whether packed u4 weights have them"},
    {"act-order", WORD, BYTE(sorted), "no", {"no", "yes"}, "whether packed weights are sorted by group"},
    {"k-padding", COUNT, BYTE(k_padding), "0", {0}, "the steps of zeros among act-order weights"},
    {"rank", COUNT, BYTE(rank), "0", {0}, "add LoRA of that rank, up to 256"},
    {"adapters", COUNT, BYTE(adapters), "0", {0}, "each row picks one of N slots of adapters"},
    {"lora-segments", COUNT, BYTE(lora_segments), "0", {0},
     "2 to 8 parts of a fused weight, each with adapters of its own"},
    {"groups", COUNT, BYTE(groups), "0", {0}, "share the M rows among N groups, each with a B of its own (MoE)"},
    {"route", WORD, BYTE(route), "none", {"none", "dispatch", "combine"},
     "the groups are experts, and M counts the tokens that A or D has a row for"},
    {"top-k", COUNT, BYTE(top_k), "0", {0}, "the experts of each token"},
    {"id-bits", WORD, BYTE(has_wide_ids), "32", {"32", "64"}, "of the ids that name those"},
    {"route-weights", OPTIONAL_TYPE, GJ_ROUTE_WEIGHTS, "none", {0}, "combine with weights of that type"},
    {"k-groups", WORD, BYTE(is_k_grouped), "no", {"no", "yes"}, "the batch shares out the K of one A and one B"},
    {"gating", WORD, BYTE(gating), "none", {"none", "pairs", "halves"},
     "D has N/2 columns: the activation of each gate, times its up"},
    {"batch-invariant", WORD, BYTE(batch_invariant), "no", {"no", "yes"}, "a row has the same bits whatever M is"},
    {"math", WORD, BYTE(math), "default", {"default", "fast-fp8", "tf32", "3xtf32", "3xf16"},
     "let FP8 sums stay in the tensor cores, or make f32 products of TF32, or of three of TF32 or f16"},
    {"align-a", ALIGNMENT, GJ_A, NULL, {ALIGNMENTS}, "bytes that A's rows start on; default: as in a dense matrix"},
    {"align-b", ALIGNMENT, GJ_B, NULL, {ALIGNMENTS}, "the same for B"},
    {"align-d", ALIGNMENT, GJ_D, NULL, {ALIGNMENTS}, "for D"},
    {"align-down", ALIGNMENT, GJ_LORA_DOWN, NULL, {ALIGNMENTS}, "for LoRA's first matrix"},
    {"align-up", ALIGNMENT, GJ_LORA_UP, NULL, {ALIGNMENTS}, "and for its second"},
    {"constant", CONSTANT, 0, "none", {"none", "b", "a", "ab"}, "the inputs that are marked GEMM_JIT_CONSTANT"},
    {"workspace", WORKSPACE, 0, "unlimited", {0}, "the most scratch that a kernel may use"},
    {"epilogue", PROGRAM, 0, "none", {0}, "a program, such as 'r: bf16[m,n]; d = relu(acc + r)'"},
};
// clang-format on

_Static_assert(GJ_COUNT(fields) <= GJ_MOST_FIELDS, "callers keep something for each field");

static const char NAME_CHARACTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

static const char *const size_names[] = {"m", "n", "k"};

const char *gj_field_name(size_t index) {
    return index < GJ_COUNT(fields) ? fields[index].name : NULL;
}

gj_field_usage gj_field_usage_of(size_t index) {
    static const char *const placeholders[] = {
        [REQUIRED_TYPE] = "TYPE", [OPTIONAL_TYPE] = "TYPE", [SEGMENTS] = "N",      [COUNT] = "N",
        [ACTIVATION] = "NAME",    [WEIGHT_FORMAT] = "NAME", [WORKSPACE] = "BYTES", [PROGRAM] = "TEXT",
    };
    const field *f = &fields[index];
    gj_field_usage usage = {.help = f->help ? f->help : gj_operand_table[f->place].help};
    gj_append(usage.flag, sizeof usage.flag, "--%s %s", f->name, f->words[0] ? f->words[0] : placeholders[f->kind]);
    for (size_t i = 1; i < GJ_COUNT(f->words) && f->words[i]; i++)
        gj_append(usage.flag, sizeof usage.flag, "|%s", f->words[i]);
    return usage;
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
        return word_text(gj_dtype_name(format[f->place].dtype));
    case LAYOUT:
        return word_text(f->words[2 * format[GJ_A].transposed + format[GJ_B].transposed]);
    case WORD:
        return word_text(f->words[((const uint8_t *)problem)[f->place]]);
    case SCALING:
        return word_text(
            f->words[(const uint8_t *)memchr(scalings, problem->scaling[f->place], sizeof scalings) - scalings]);
    case SHORTHAND:
        return word_text(f->omitted);
    case SEGMENTS:
        return number_text(problem->segments);
    case COUNT:
        return number_text(*(const int64_t *)((const char *)problem + f->place));
    case ALIGNMENT:
        return number_text(format[f->place].alignment);
    case CONSTANT:
        return word_text(f->words[2 * format[GJ_A].constant + format[GJ_B].constant]);
    case ACTIVATION:
        return word_text(problem->activation[0] ? problem->activation : f->omitted);
    case WEIGHT_FORMAT:
        return word_text(problem->weight_format[0] ? problem->weight_format : f->omitted);
    case PROGRAM:
        return word_text(problem->epilogue ? problem->epilogue->text : f->omitted);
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

gemm_jit_status gj_parse_size(const char *name, const char *text, int64_t *size) {
    if (!(gj_parse_integer(text, size) || parse_whole_real(text, size)) || *size < 0 || *size > GJ_MAX_SIZE)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT,
                       "%s is '%s': it must be a whole number, with no separators, from 0 to %" PRId64, name, text,
                       GJ_MAX_SIZE);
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
    char known[128] = "";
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

static gemm_jit_status parse_segments(const char *text, uint8_t *segments) {
    int64_t count;
    if (gj_parse_size("segments", text, &count) || count > GEMM_JIT_MAX_SEGMENTS)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "segments is '%s': it must be a whole number up to %d", text,
                       GEMM_JIT_MAX_SEGMENTS);
    *segments = (uint8_t)count;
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
        if (strcasecmp(text, "tf32") == 0) {
            problem->math = GEMM_JIT_MATH_TF32;
            text = "f32";
        } else if (f->place == GJ_B && gj_weight_format_named(text)) {
            format[GJ_B].dtype = GEMM_JIT_U4;
            return gj_problem_set_weight_format(problem, text);
        }
        return parse_type(f, text, &format[f->place].dtype);
    case LAYOUT:
        format[GJ_A].transposed = word / 2;
        format[GJ_B].transposed = word % 2;
        return GEMM_JIT_OK;
    case WORD:
        ((uint8_t *)problem)[f->place] = word;
        return GEMM_JIT_OK;
    case SCALING:
        problem->scaling[f->place] = scalings[word];
        return GEMM_JIT_OK;
    case SHORTHAND:
        problem->shorthand = word;
        return GEMM_JIT_OK;
    case SEGMENTS:
        return parse_segments(text, &problem->segments);
    case COUNT:
        return gj_parse_size(f->name, text, (int64_t *)((char *)problem + f->place));
    case ALIGNMENT:
        format[f->place].alignment = (uint8_t)(1 << word);
        return GEMM_JIT_OK;
    case CONSTANT:
        format[GJ_A].constant = word / 2;
        format[GJ_B].constant = word % 2;
        return GEMM_JIT_OK;
    case ACTIVATION:
    case WEIGHT_FORMAT:
        if (text[strspn(text, NAME_CHARACTERS)]) // which would not survive the text form
            return GJ_INVALID("%s is '%s': a name has only letters, digits, '_' and '-'", f->name, text);
        return f->kind == ACTIVATION ? gj_problem_set_activation(problem, text)
                                     : gj_problem_set_weight_format(problem, text);
    case PROGRAM:
        problem->epilogue = NULL;
        return strcasecmp(text, f->omitted) == 0 ? GEMM_JIT_OK : gj_epilogue_read(text, &problem->epilogue);
    default:
        return parse_workspace(f, text, &problem->workspace_limit);
    }
}

enum {
    NOT_GIVEN = UINT8_MAX
};

gj_problem gj_problem_blank(void) {
    return (gj_problem){.batch = 1,
                        .workspace_limit = GJ_UNLIMITED,
                        .format[GJ_B].transposed = 1,
                        .format[GJ_A_SCALE].transposed = NOT_GIVEN};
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
            return gj_parse_size(name, value, sizes[i]);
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

const char *gj_problem_shorthand(const gj_problem *problem) {
    size_t word = GJ_COUNT(shorthands) - 1;
    while (word > 0 && memcmp(shorthands[word], problem->scaling, sizeof shorthands[word]) != 0)
        word--;
    return find_field("scaling")->words[word];
}

static int dense_alignment(const gj_problem *problem, int operand) {
    gj_extent extent = gj_stored_extent(problem, operand);
    // The product could overflow, and only its lowest bits matter.
    gj_placement dense = {.ld = extent.columns,
                          .batch_stride = extent.rows % GJ_FULL_ALIGNMENT * (extent.columns % GJ_FULL_ALIGNMENT)};
    return gj_alignment_of(problem, operand, &dense);
}

static void complete_scales(gj_problem *problem) {
    GJ_FOR_EACH_OPERAND (input, GJ_MATRICES & GJ_OF_MAIN_LOOP)
        if (!problem->scaling[input])
            problem->scaling[input] = shorthands[problem->shorthand][input];
    const gj_weight_format *own = gj_weight_format_named(problem->weight_format);
    if (own && !problem->scaling[GJ_B])
        problem->scaling[GJ_B] = (uint8_t)own->group_size;

    // block128 is the product as PyTorch, cuBLASLt and DeepGEMM take it, with A's scales stored by columns.
    if (problem->format[GJ_A_SCALE].transposed == NOT_GIVEN)
        problem->format[GJ_A_SCALE].transposed = shorthands[problem->shorthand][GJ_A] == GEMM_JIT_PER_1X128;
    problem->shorthand = 0;
    gj_problem_settle_scales(problem);
}

gemm_jit_status gj_problem_complete(gj_problem *problem) {
    gj_format *format = problem->format;
    if (problem->k + problem->k_padding > GJ_MAX_SIZE)
        return GJ_INVALID("k and k-padding together must be at most %" PRId64, GJ_MAX_SIZE);
    if (!problem->route != !problem->top_k || (problem->route && !problem->groups))
        return GJ_INVALID("a routed product needs all of route, top-k and groups");
    if ((problem->has_wide_ids && !problem->route) ||
        (format[GJ_ROUTE_WEIGHTS].dtype && problem->route != GEMM_JIT_COMBINE))
        return GJ_INVALID("id-bits is for a routed product, and route-weights for one that combines");
    GJ_TRY(gj_check_rows(problem));
    if (!format[GJ_A].dtype)
        format[GJ_A].dtype = GEMM_JIT_BF16;
    if (!format[GJ_B].dtype)
        format[GJ_B].dtype = format[GJ_A].dtype;
    GJ_TRY(gj_problem_settle_microscales(problem));
    complete_scales(problem);
    if (!format[GJ_D].dtype) {
        gemm_jit_dtype natural = gj_dtype_natural_output(format[GJ_A].dtype);
        bool scaled = problem->scaling[GJ_A] || problem->scaling[GJ_B];
        format[GJ_D].dtype = (uint8_t)(natural == GEMM_JIT_I32 && scaled ? GEMM_JIT_BF16 : natural);
    }
    gj_problem_settle_fusion(problem);
    gj_problem_settle_program(problem);
    for (size_t i = 0; i < GJ_COUNT(fields); i++) {
        if (fields[i].kind != OPTIONAL_TYPE && fields[i].kind != ALIGNMENT)
            continue;
        gj_format *f = &format[fields[i].place];
        if (fields[i].kind == OPTIONAL_TYPE && !f->dtype)
            *f = (gj_format){0};
        if (fields[i].kind != ALIGNMENT || !f->dtype)
            continue;
        if (!f->alignment)
            f->alignment = (uint8_t)dense_alignment(problem, fields[i].place);
        if (f->alignment < gj_dtype_size(f->dtype))
            return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "%s is %d, less than one element of %s", fields[i].name,
                           f->alignment, gj_dtype_name(f->dtype));
    }
    return GEMM_JIT_OK;
}

// The next word, or all that is between quotes. NULL at the text's end.
static char *take_value(char **rest) {
    *rest += strspn(*rest, " \t");
    return strtok_r(*rest, **rest == '\'' ? "'" : **rest == '"' ? "\"" : " \t", rest);
}

gemm_jit_status gj_problem_read(gj_problem *problem, const char *text) {
    gj_problem_text words;
    if (strlen(text) >= sizeof words.text)
        return GJ_INVALID("'%.40s...' is too long to be a problem", text);
    char *rest = NULL, *shape = strtok_r(memcpy(words.text, text, strlen(text) + 1), " \t", &rest);
    GJ_TRY(gj_problem_set_shape(problem, shape ? shape : ""));
    for (char *flag; (flag = strtok_r(NULL, " \t=", &rest));) {
        const char *value = take_value(&rest);
        if (strncmp(flag, "--", 2) != 0 || !value)
            return GJ_INVALID("'%s' is not a flag with a value, such as --a f16", flag);
        GJ_TRY(gj_problem_set(problem, flag + 2, value));
    }
    return gj_problem_complete(problem);
}

gemm_jit_status gj_problem_read_family(gj_problem *problem, const char *family, int64_t m) {
    gj_problem_text text;
    snprintf(text.text, sizeof text.text, "%" PRId64 "%s", m, family + (*family == 'M'));
    *problem = gj_problem_blank();
    for (size_t i = 0; i < GJ_COUNT(fields); i++)
        if (fields[i].kind == ALIGNMENT)
            problem->format[fields[i].place].alignment = GJ_FULL_ALIGNMENT;
    return gj_problem_read(problem, text.text);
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
            omitted = !problem->format[f->place].dtype ||
                      problem->format[f->place].alignment ==
                          (family ? GJ_FULL_ALIGNMENT : dense_alignment(problem, f->place));
        if (!omitted)
            gj_append(out.text, sizeof out.text, f->kind == PROGRAM ? " --%s '%s'" : " --%s %s", f->name, value.text);
    }
    return out;
}

gj_problem_text gj_problem_format(const gj_problem *problem) {
    return format_problem(problem, false);
}

gj_problem_text gj_problem_format_family(const gj_problem *problem) {
    return format_problem(problem, true);
}
