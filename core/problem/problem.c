#include "core/problem/problem.h"

#include <inttypes.h>
#include <string.h>

#include "core/problem/dtype.h"
#include "core/util/integers.h"

_Static_assert(offsetof(gj_problem, unused) + sizeof((gj_problem){0}.unused) == sizeof(gj_problem),
               "a problem is compared as bytes");

gj_operand_set gj_operands_present(const gj_problem *problem) {
    gj_operand_set present = 0;
    GJ_FOR_EACH_OPERAND (operand, GJ_ALL_OPERANDS)
        present |= problem->format[operand].dtype ? GJ_ONLY(operand) : 0;
    return gj_has_d(problem) ? present : present & ~GJ_ONLY(GJ_D);
}

const char *gj_operand_beside(const gj_problem *problem, gj_operand_set set) {
    gj_operand_set others = gj_operands_present(problem) & ~set;
    return others ? gj_operand_table[__builtin_ctzll(others)].field : NULL;
}

bool gj_is_packed(const gj_problem *problem) {
    return gj_dtype_size(problem->format[GJ_B].dtype) == 1 && gj_dtype_size(problem->format[GJ_A].dtype) == 2 &&
           !gj_scaling_of(problem, GJ_A_SCALE) && !problem->microscaling;
}

void gj_problem_settle_scales(gj_problem *problem) {
    GJ_FOR_EACH_OPERAND (scale, GJ_SCALES) {
        int scaling = gj_scaling_of(problem, scale);
        bool supplied = scaling && scaling != GEMM_JIT_DYNAMIC && !gj_group_size_of(scaling) &&
                        !(scale == GJ_B_SCALE && gj_is_packed(problem));
        bool transposed = supplied && gj_is_per_block(scaling) && problem->format[scale].transposed;
        problem->format[scale] = (gj_format){.dtype = supplied ? GEMM_JIT_F32 : 0, .transposed = transposed};
    }
}

static bool has_fused(const gj_problem *problem, gj_presence presence) {
    switch (presence) {
    case GJ_PRESENT_IF_GROUPED:
        return problem->groups && !problem->route;
    case GJ_PRESENT_IF_K_GROUPED:
        return problem->is_k_grouped;
    case GJ_PRESENT_IF_ROUTED:
        return problem->route;
    default:
        return problem->rank && (presence == GJ_PRESENT_IF_LORA || problem->adapters);
    }
}

void gj_problem_settle_fusion(gj_problem *problem) {
    GJ_FOR_EACH_OPERAND (operand, (GJ_OF_LORA | GJ_OF_GROUPING) & ~GJ_ONLY(GJ_ROUTE_WEIGHTS)) {
        const gj_operand_row *row = &gj_operand_table[operand];
        gj_format *format = &problem->format[operand];
        uint8_t dtype = row->form == GJ_FORM_ARRAY ? (uint8_t)row->dtype : problem->format[GJ_A].dtype;
        *format =
            has_fused(problem, row->presence) ? (gj_format){dtype, .alignment = format->alignment} : (gj_format){0};
    }
}

void gj_problem_settle_program(gj_problem *problem) {
    GJ_FOR_EACH_OPERAND (slot, GJ_PROGRAM_SLOTS)
        problem->format[slot].dtype = problem->epilogue ? (uint8_t)gj_declared(problem, slot)->dtype : 0;
    if (!gj_has_d(problem))
        problem->format[GJ_D] = (gj_format){GEMM_JIT_F32, .alignment = GJ_FULL_ALIGNMENT};
}

gemm_jit_status gj_check_rows(const gj_problem *problem) {
    if (gj_rows_in(problem) > GJ_MAX_SIZE)
        return GJ_INVALID("m times top_k is %" PRId64 ": it must be at most %" PRId64, gj_rows_in(problem),
                          GJ_MAX_SIZE);
    return GEMM_JIT_OK;
}

double gj_multiply_adds(const gj_problem *problem) {
    double products = problem->is_k_grouped ? 1 : (double)problem->batch;
    return (double)gj_rows_in(problem) * (double)problem->n * (double)problem->k * products;
}

gj_range gj_range_of(int64_t m) {
    // One range an octave up to 16, two up to 64 and four beyond: 41 up to 16384.
    if (m <= 1)
        return (gj_range){1, 1};
    int64_t octave = gj_floor_power_of_two(m - 1);
    int64_t width = octave < 16 ? octave : octave < 64 ? octave / 2 : octave / 4;
    int64_t high = (m + width - 1) & -width;
    return (gj_range){high - width + 1, gj_min(high, GJ_MAX_SIZE)};
}

gj_problem gj_problem_key(const gj_problem *problem) {
    gj_problem key = *problem;
    key.m = gj_range_of(problem->m).high;
    return key;
}

static gemm_jit_status set_name(const char *what, char *place, size_t size, const char *name) {
    memset(place, 0, size);
    if (!name || strcmp(name, "none") == 0)
        return GEMM_JIT_OK;
    size_t length = strlen(name);
    if (length >= size)
        return GJ_INVALID("%s is '%.64s': a name has at most %zu characters", what, name, size - 1);
    memcpy(place, name, length + 1);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_problem_set_activation(gj_problem *problem, const char *name) {
    return set_name("activation", problem->activation, sizeof problem->activation, name);
}

gemm_jit_status gj_problem_set_weight_format(gj_problem *problem, const char *name) {
    return set_name("the weight format", problem->weight_format, sizeof problem->weight_format, name);
}
