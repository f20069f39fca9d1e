#include "tools/workload/model/scheme.h"

#include <string.h>

#include "core/problem/problem_text.h"
#include "core/problem/weight_formats.h"
#include "core/problem/weights.h"
#include "core/util/integers.h"

bool gj_scheme_equal(const gj_scheme *a, const gj_scheme *b) {
    return a->weights == b->weights && a->a_scaling == b->a_scaling && a->b_scaling == b->b_scaling &&
           a->group_size == b->group_size && a->zero_points == b->zero_points && a->act_order == b->act_order &&
           gj_weight_format_named(a->format) == gj_weight_format_named(b->format);
}

int64_t gj_scheme_block_n(const gj_scheme *scheme) {
    return scheme->b_scaling == GEMM_JIT_PER_128X128 ? GJ_SCALE_BLOCK : 1;
}

// Act-order weights name each step's group, so they may be cut anywhere.
int64_t gj_scheme_block_k(const gj_scheme *scheme) {
    if (scheme->b_scaling == GEMM_JIT_PER_128X128 || scheme->b_scaling == GEMM_JIT_PER_1X128)
        return GJ_SCALE_BLOCK;
    return scheme->group_size && !scheme->act_order ? scheme->group_size : 1;
}

gj_scheme gj_scheme_of_floats(const char *format) {
    return (gj_scheme){GEMM_JIT_U4, .group_size = gj_weight_format_named(format)->group_size, .format = format};
}

void gj_scheme_set_scales(gj_scheme *scheme, int a_scaling, int b_scaling) {
    scheme->a_scaling = (gemm_jit_scaling)a_scaling;
    scheme->b_scaling = a_scaling ? (gemm_jit_scaling)b_scaling : GEMM_JIT_UNSCALED;
    scheme->group_size = gj_group_size_of(b_scaling);
}

// The form that gemm_jit_pack() would give them. Planning asks only whether an array is there.
static gemm_jit_status pack_weights(const gj_scheme *scheme, int64_t k_shards, gj_problem *problem) {
    static const int32_t present;
    int64_t group_size = scheme->group_size;
    bool sorted = scheme->act_order && group_size;
    const gj_weight_format *floats = gj_weight_format_named(scheme->format);
    gemm_jit_weights weights = {
        .struct_size = sizeof weights,
        .n = problem->n,
        .k = problem->k,
        .dtype = scheme->weights,
        .a_dtype = problem->format[GJ_A].dtype,
        .scale_dtype = floats && floats->scale_dtype ? floats->scale_dtype : GEMM_JIT_F32,
        .format = scheme->format,
        .zero_points = scheme->zero_points ? &present : NULL,
        .group_size = group_size,
        .groups = group_size ? gj_ceil_div(problem->k * (sorted ? k_shards : 1), group_size) : 1,
        .group_index = sorted ? &present : NULL,
    };
    gj_pack_plan plan;
    if (gj_plan_packing(&weights, &plan))
        return GJ_INVALID("its weights cannot be packed: %s", gemm_jit_last_error());
    problem->scaling[GJ_B] = plan.problem.scaling[GJ_B];
    memcpy(problem->weight_format, plan.problem.weight_format, sizeof problem->weight_format);
    problem->zero_points = plan.problem.zero_points;
    problem->sorted = plan.problem.sorted;
    problem->k_padding = plan.problem.k_padding;
    return GEMM_JIT_OK;
}

gemm_jit_status gj_scheme_apply(const gj_scheme *scheme, int64_t k_shards, gj_problem *problem) {
    problem->format[GJ_B].dtype = (uint8_t)scheme->weights;
    if (!scheme->a_scaling)
        return pack_weights(scheme, k_shards, problem);
    // The library finds dynamic scales as it converts a 16-bit A.
    if (scheme->a_scaling != GEMM_JIT_DYNAMIC)
        problem->format[GJ_A].dtype = (uint8_t)scheme->weights;
    problem->scaling[GJ_A] = (uint8_t)scheme->a_scaling;
    problem->scaling[GJ_B] = (uint8_t)scheme->b_scaling;
    // The shorthand brings the layout that engines give the scales of A's blocks.
    return scheme->a_scaling == GEMM_JIT_PER_1X128 ? gj_problem_set(problem, "scaling", "block128") : GEMM_JIT_OK;
}
