// The table of operands: all the device memory that a GEMM reads or writes. Their enum, names, extents, overlap checks,
// recipe inputs, test data and text forms follow from it, as does the list that the templates get. A new operand is a
// row here, its field in gemm_jit_args, and the code in the templates that uses and checks it.
#pragma once

#include <stdbool.h>

#include "include/gemm_jit.h"

// The columns are those of gj_operand_row, with each enumerator's prefix left out. Any others follow by name.
// clang-format off
#define GJ_OPERAND_TABLE(X)                                                                                            \
    /* id          name         field        form    role    rows      columns    planes    stage      presence */     \
    X(A,           a,           a,           MATRIX, INPUT,  A_ROWS,   K,         BATCH,    MAIN_LOOP, ALWAYS,         \
      .mirror = GJ_B, .transposable = true, .vectorised = true)                                                        \
    X(B,           b,           b,           MATRIX, INPUT,  K,        N,         WEIGHTS,  MAIN_LOOP, ALWAYS,         \
      .mirror = GJ_A, .transposable = true, .vectorised = true)                                                        \
    X(C,           c,           c,           MATRIX, INPUT,  ROWS,     N,         BATCH,    EPILOGUE,  IF_BETA,        \
      .transposable = true)                                                                                            \
    X(D,           d,           d,           MATRIX, OUTPUT, D_ROWS,   GATED_N,   BATCH,    EPILOGUE,  ALWAYS,         \
      .vectorised = true)                                                                                              \
    X(BIAS,        bias,        bias,        MATRIX, INPUT,  ONE,      N_OR_M,    WEIGHTS,  EPILOGUE,  IF_GIVEN,       \
      .transposable = true, .help = "add a bias of that type")                                                         \
    X(A_SCALE,     a_scale,     a_scale,     SCALE,  INPUT,  SCALES,   SCALES,    BATCH,    MAIN_LOOP, IF_SCALED,      \
      .mirror = GJ_B_SCALE, .scales = GJ_A)                                                                            \
    X(B_SCALE,     b_scale,     b_scale,     SCALE,  INPUT,  SCALES,   SCALES,    WEIGHTS,  MAIN_LOOP, IF_SCALED,      \
      .mirror = GJ_A_SCALE, .scales = GJ_B)                                                                            \
    X(D_SCALE,     d_scale,     d_scale,     SCALE,  INPUT,  SCALES,   SCALES,    BATCH,    EPILOGUE,  IF_SCALED,      \
      .scales = GJ_D)                                                                                                  \
    X(A_MICROSCALES, a_microscales, a_microscales,                                                                     \
                                        MICROSCALES, INPUT,  A_ROWS,   K_BLOCKS,  BATCH,    MAIN_LOOP, IF_MICROSCALED, \
      .mirror = GJ_B_MICROSCALES, .scales = GJ_A)                                                                      \
    X(B_MICROSCALES, b_microscales, b_microscales,                                                                     \
                                        MICROSCALES, INPUT,  N,        K_BLOCKS,  WEIGHTS,  MAIN_LOOP, IF_MICROSCALED, \
      .mirror = GJ_A_MICROSCALES, .scales = GJ_B)                                                                      \
    X(LORA_DOWN,   lora_down,   lora.down,   MATRIX, INPUT,  RANKS,    K,         ADAPTERS, LORA,      IF_LORA,        \
      .vectorised = true)                                                                                              \
    X(LORA_UP,     lora_up,     lora.up,     MATRIX, INPUT,  N,        RANK,      ADAPTERS, LORA,      IF_LORA,        \
      .vectorised = true)                                                                                              \
    X(LORA_IDS,    lora_ids,    lora.ids,    ARRAY,  INPUT,  ONE,      M,         ONE,      LORA,      IF_SLOTS,       \
      .dtype = GEMM_JIT_I32)                                                                                           \
    X(LORA_RANKS,  lora_ranks,  lora.ranks,  ARRAY,  INPUT,  ONE,      SLOTS,     ONE,      LORA,      IF_SLOTS,       \
      .dtype = GEMM_JIT_I32, .may_be_null = true)                                                                      \
    X(LORA_SCALES, lora_scales, lora.scales, ARRAY,  INPUT,  ONE,      SLOTS,     ONE,      LORA,      IF_SLOTS,       \
      .dtype = GEMM_JIT_F32, .may_be_null = true)                                                                      \
    X(GROUP_ENDS,  group_ends,  group_ends,  ARRAY,  INPUT,  ONE,      GROUPS,    ONE,      GROUPING,  IF_GROUPED,     \
      .dtype = GEMM_JIT_I32)                                                                                           \
    X(K_ENDS,      k_ends,      k_ends,      ARRAY,  INPUT,  ONE,      BATCH,     ONE,      GROUPING,  IF_K_GROUPED,   \
      .dtype = GEMM_JIT_I32)                                                                                           \
    X(ROUTE_IDS,   route_ids,   routing.ids, ARRAY,  INPUT,  ONE,      ID_WORDS,  ONE,      GROUPING,  IF_ROUTED,      \
      .dtype = GEMM_JIT_I32)                                                                                           \
    X(ROUTE_WEIGHTS, route_weights, routing.weights,                                                                   \
                                             ARRAY,  INPUT,  ONE,      ROWS,      ONE,      GROUPING,  IF_WEIGHTED, )  \
    /* the slots of an epilogue program */                                                                             \
    X(X0,          x0,          operands,    SLOT,   INPUT,  DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(X1,          x1,          operands,    SLOT,   INPUT,  DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(X2,          x2,          operands,    SLOT,   INPUT,  DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(X3,          x3,          operands,    SLOT,   INPUT,  DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(X4,          x4,          operands,    SLOT,   INPUT,  DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(X5,          x5,          operands,    SLOT,   INPUT,  DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(X6,          x6,          operands,    SLOT,   INPUT,  DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(X7,          x7,          operands,    SLOT,   INPUT,  DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(X8,          x8,          operands,    SLOT,   INPUT,  DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(X9,          x9,          operands,    SLOT,   INPUT,  DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(Y0,          y0,          operands,    SLOT,   OUTPUT, DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(Y1,          y1,          operands,    SLOT,   OUTPUT, DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(Y2,          y2,          operands,    SLOT,   OUTPUT, DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(Y3,          y3,          operands,    SLOT,   OUTPUT, DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(Y4,          y4,          operands,    SLOT,   OUTPUT, DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )   \
    X(Y5,          y5,          operands,    SLOT,   OUTPUT, DECLARED, DECLARED,  DECLARED, EPILOGUE,  IF_PROGRAM, )
// clang-format on

#define GJ_OPERAND_ENUMERATOR(id, ...) GJ_##id,
enum {
    GJ_OPERAND_TABLE(GJ_OPERAND_ENUMERATOR) GJ_OPERAND_COUNT
};

// The type of its field in gemm_jit_args.
typedef enum gj_form {
    GJ_FORM_MATRIX,      // gemm_jit_matrix
    GJ_FORM_SCALE,       // gemm_jit_scale
    GJ_FORM_MICROSCALES, // gemm_jit_microscales
    GJ_FORM_ARRAY,       // a pointer to adjacent elements
    GJ_FORM_SLOT         // one of the gemm_jit_operand that it points to
} gj_form;

typedef enum gj_role {
    GJ_ROLE_INPUT,
    GJ_ROLE_OUTPUT
} gj_role;

typedef enum gj_dimension {
    GJ_DIMENSION_ONE,
    GJ_DIMENSION_M,
    GJ_DIMENSION_ROWS,     // m, times top_k in a routed product
    GJ_DIMENSION_A_ROWS,   // those, or m where they are dispatched
    GJ_DIMENSION_D_ROWS,   // those, or m where they are combined
    GJ_DIMENSION_ID_WORDS, // one or two for each of those
    GJ_DIMENSION_N,
    GJ_DIMENSION_K,
    GJ_DIMENSION_K_BLOCKS, // that have a microscale each
    GJ_DIMENSION_GATED_N,  // half of n in a gated product, and 0 if a program does not assign d
    GJ_DIMENSION_N_OR_M,   // of a vector: m if it is transposed
    GJ_DIMENSION_SCALES,   // as many as its scaling asks for
    GJ_DIMENSION_DECLARED, // by the epilogue program
    GJ_DIMENSION_RANK,
    GJ_DIMENSION_RANKS, // of all LoRA's segments together
    GJ_DIMENSION_SLOTS,
    GJ_DIMENSION_GROUPS,
    GJ_DIMENSION_BATCH,
    GJ_DIMENSION_WEIGHTS, // the groups of a grouped product, else the batch
    GJ_DIMENSION_ADAPTERS // the slots, or 1 where one adapter serves all rows
} gj_dimension;

// The part of the GEMM that uses it.
typedef enum gj_stage_of_use {
    GJ_STAGE_MAIN_LOOP, // is not read if k is 0, and changes places with its `mirror` if D is stored by columns
    GJ_STAGE_EPILOGUE,
    GJ_STAGE_LORA,
    GJ_STAGE_GROUPING
} gj_stage_of_use;

// When a problem has it.
typedef enum gj_presence {
    GJ_PRESENT_ALWAYS,
    GJ_PRESENT_IF_GIVEN, // the caller sets its data or type; its name is then a field of the text form
    GJ_PRESENT_IF_BETA,
    GJ_PRESENT_IF_SCALED,
    GJ_PRESENT_IF_MICROSCALED, // and its input is not converted
    GJ_PRESENT_IF_LORA,
    GJ_PRESENT_IF_SLOTS,
    GJ_PRESENT_IF_GROUPED,
    GJ_PRESENT_IF_K_GROUPED,
    GJ_PRESENT_IF_ROUTED,
    GJ_PRESENT_IF_WEIGHTED, // it has the type that the caller gives
    GJ_PRESENT_IF_PROGRAM
} gj_presence;

typedef struct gj_operand_row {
    const char *name;  // in recipes, templates and the text form
    const char *field; // in gemm_jit_args, and so in messages
    size_t offset;     // of that field
    gj_form form;
    gj_role role;
    gj_dimension rows, columns;
    gj_dimension planes; // how many such matrices lie batch_stride apart
    gj_stage_of_use stage;
    gj_presence presence;

    int mirror;           // in the main loop: what takes its place in the transposed product
    int scales;           // of a scale: the operand that it multiplies
    gemm_jit_dtype dtype; // of an array
    bool transposable;    // of a matrix: it need not be stored as D is
    bool vectorised;      // kernels move several elements at once, so its alignment is part of the problem
    bool may_be_null;     // kernels look at the address
    const char *help;     // of its flag on the command line
} gj_operand_row;

extern const gj_operand_row gj_operand_table[GJ_OPERAND_COUNT];

// A bit for each operand. The sets below are constants, so that a warm call never searches the table.
typedef uint64_t gj_operand_set;

#define GJ_ONLY(operand) ((gj_operand_set)1 << (operand))

// clang-format off
#define GJ_IF_FORM(wanted, id, name, field, form, ...) | (GJ_FORM_##form == (wanted) ? GJ_ONLY(GJ_##id) : 0)
#define GJ_IF_STAGE(wanted, id, name, field, form, role, rows, columns, planes, stage, ...)                            \
    | (GJ_STAGE_##stage == (wanted) ? GJ_ONLY(GJ_##id) : 0)
#define GJ_IF_OUTPUT(id, name, field, form, role, ...) | (GJ_ROLE_##role == GJ_ROLE_OUTPUT ? GJ_ONLY(GJ_##id) : 0)
// clang-format on
#define GJ_IF_MATRIX(...) GJ_IF_FORM(GJ_FORM_MATRIX, __VA_ARGS__)
#define GJ_IF_SCALE(...) GJ_IF_FORM(GJ_FORM_SCALE, __VA_ARGS__)
#define GJ_IF_MICROSCALES(...) GJ_IF_FORM(GJ_FORM_MICROSCALES, __VA_ARGS__)
#define GJ_IF_SLOT(...) GJ_IF_FORM(GJ_FORM_SLOT, __VA_ARGS__)
#define GJ_IF_MAIN_LOOP(...) GJ_IF_STAGE(GJ_STAGE_MAIN_LOOP, __VA_ARGS__)
#define GJ_IF_EPILOGUE(...) GJ_IF_STAGE(GJ_STAGE_EPILOGUE, __VA_ARGS__)
#define GJ_IF_LORA(...) GJ_IF_STAGE(GJ_STAGE_LORA, __VA_ARGS__)
#define GJ_IF_GROUPING(...) GJ_IF_STAGE(GJ_STAGE_GROUPING, __VA_ARGS__)

#define GJ_ALL_OPERANDS (GJ_ONLY(GJ_OPERAND_COUNT) - 1)
#define GJ_MATRICES (0 GJ_OPERAND_TABLE(GJ_IF_MATRIX))
#define GJ_SCALES (0 GJ_OPERAND_TABLE(GJ_IF_SCALE))
#define GJ_MICROSCALES (0 GJ_OPERAND_TABLE(GJ_IF_MICROSCALES))
#define GJ_PROGRAM_SLOTS (0 GJ_OPERAND_TABLE(GJ_IF_SLOT))
#define GJ_OUTPUTS (0 GJ_OPERAND_TABLE(GJ_IF_OUTPUT))
#define GJ_OF_MAIN_LOOP (0 GJ_OPERAND_TABLE(GJ_IF_MAIN_LOOP))
#define GJ_OF_EPILOGUE (0 GJ_OPERAND_TABLE(GJ_IF_EPILOGUE))
#define GJ_OF_LORA (0 GJ_OPERAND_TABLE(GJ_IF_LORA))
#define GJ_OF_GROUPING (0 GJ_OPERAND_TABLE(GJ_IF_GROUPING))

static inline bool gj_is_among(int operand, gj_operand_set set) {
    return set & GJ_ONLY(operand);
}

// How many of the set come before that operand in the table.
static inline int gj_place_among(int operand, gj_operand_set set) {
    return __builtin_popcountll(set & (GJ_ONLY(operand) - 1));
}

// Declares `operand`, and runs the statement that follows for each of the set, in the table's order.
// NOLINTBEGIN(bugprone-macro-parentheses): it is a declarator
#define GJ_FOR_EACH_OPERAND(operand, set)                                                                              \
    for (gj_operand_set operand##s_left = (set); operand##s_left; operand##s_left = 0)                                 \
        for (int operand; operand##s_left && ((operand) = __builtin_ctzll(operand##s_left), true);                     \
             operand##s_left &= operand##s_left - 1)
// NOLINTEND(bugprone-macro-parentheses)

// Its field, of the type that its form says.
static inline const void *gj_field_in(const gemm_jit_args *args, int operand) {
    return (const char *)args + gj_operand_table[operand].offset;
}
