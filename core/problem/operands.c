#include "core/problem/operands.h"

_Static_assert(GJ_OPERAND_COUNT < 64, "a set of operands is one word");
_Static_assert(GJ_OPERAND_COUNT - GJ_X0 == GEMM_JIT_MAX_OPERANDS, "the slots come last");

// clang-format off
#define FORM_OF(field)                                                                                                 \
    _Generic((gemm_jit_args){0}.field, gemm_jit_matrix: GJ_FORM_MATRIX, gemm_jit_scale: GJ_FORM_SCALE,                 \
             gemm_jit_microscales: GJ_FORM_MICROSCALES, const gemm_jit_operand *: GJ_FORM_SLOT, default: GJ_FORM_ARRAY)
// clang-format on
#define CHECK_FORM(id, name, field, form, ...)                                                                         \
    _Static_assert(FORM_OF(field) == GJ_FORM_##form, "the form of " #name " is not that of its field");
GJ_OPERAND_TABLE(CHECK_FORM)

#define ROW(id, its_name, its_field, its_form, its_role, its_rows, its_columns, its_planes, its_stage, when, ...)      \
    {.name = #its_name,                                                                                                \
     .field = #its_field,                                                                                              \
     .offset = offsetof(gemm_jit_args, its_field),                                                                     \
     .form = GJ_FORM_##its_form,                                                                                       \
     .role = GJ_ROLE_##its_role,                                                                                       \
     .rows = GJ_DIMENSION_##its_rows,                                                                                  \
     .columns = GJ_DIMENSION_##its_columns,                                                                            \
     .planes = GJ_DIMENSION_##its_planes,                                                                              \
     .stage = GJ_STAGE_##its_stage,                                                                                    \
     .presence = GJ_PRESENT_##when,                                                                                    \
     __VA_ARGS__},

const gj_operand_row gj_operand_table[GJ_OPERAND_COUNT] = {GJ_OPERAND_TABLE(ROW)};
