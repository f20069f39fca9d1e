#include "core/problem/weights.h"

#include <inttypes.h>

#include "core/problem/arguments.h"
#include "core/problem/dtype.h"
#include "core/problem/weight_formats.h"
#include "core/util/integers.h"

enum {
    SMALLEST_GROUP = 32,
    LARGEST_GROUP = 128,
    WORD_VALUES = 8
};

static const char *name_of(gemm_jit_dtype dtype) {
    return gj_dtype_valid(dtype) ? gj_dtype_name(dtype) : "no type";
}

static bool is_half(gemm_jit_dtype dtype) {
    return dtype == GEMM_JIT_F16 || dtype == GEMM_JIT_BF16;
}

static bool converts_to_fnuz(const gemm_jit_weights *w) {
    return (w->dtype == GEMM_JIT_E4M3 && w->a_dtype == GEMM_JIT_E4M3_FNUZ) ||
           (w->dtype == GEMM_JIT_E5M2 && w->a_dtype == GEMM_JIT_E5M2_FNUZ);
}

static gemm_jit_status check_own_format(const gemm_jit_weights *w, const gj_weight_format *own) {
    if (w->dtype != GEMM_JIT_U4 || w->layout != GEMM_JIT_WEIGHTS_PLAIN || w->zero_points || w->group_index)
        return GJ_INVALID("%s weights have the dtype u4, the plain layout, no zero points and no group index",
                          own->name);
    if (own->scale_dtype && (w->scale_dtype != own->scale_dtype || w->group_size != own->group_size))
        return GJ_INVALID("weights.scale_dtype is %s and weights.group_size is %" PRId64 ", but %s has %s for each %d",
                          name_of(w->scale_dtype), w->group_size, own->name, name_of(own->scale_dtype),
                          own->group_size);
    return w->group_size ? GEMM_JIT_OK : GJ_INVALID("weights.group_size is 0, but %s has groups", own->name);
}

static gemm_jit_status check_types(const gemm_jit_weights *w, const gj_weight_format *own) {
    if (!is_half(w->a_dtype) || (w->dtype != GEMM_JIT_U4 && w->dtype != GEMM_JIT_I8 && w->dtype != GEMM_JIT_E4M3))
        return GJ_INVALID("weights.dtype is %s and weights.a_dtype is %s. u4, i8 and e4m3 are packed for f16 or bf16, "
                          "e4m3 for e4m3_fnuz, and e5m2 for e5m2_fnuz; other 8-bit products need no packing",
                          name_of(w->dtype), name_of(w->a_dtype));
    if (own)
        GJ_TRY(check_own_format(w, own));
    else if (w->channel_scales)
        return GJ_INVALID("weights.channel_scales are only for the formats mxfp4, nvfp4 and nf4");
    if (!(own && own->scale_dtype) && !is_half(w->scale_dtype) && w->scale_dtype != GEMM_JIT_F32)
        return GJ_INVALID("weights.scale_dtype is %s: it must be f16, bf16 or f32", name_of(w->scale_dtype));
    if (w->dtype != GEMM_JIT_U4 && (w->layout != GEMM_JIT_WEIGHTS_PLAIN || w->zero_points))
        return GJ_INVALID("weights.dtype is %s, which must have the plain layout and no zero points",
                          name_of(w->dtype));
    if ((unsigned)w->layout > GEMM_JIT_WEIGHTS_AWQ)
        return GJ_INVALID("weights.layout is %d, which is no gemm_jit_weight_layout", (int)w->layout);
    bool k_in_words = w->layout == GEMM_JIT_WEIGHTS_GPTQ_V1 || w->layout == GEMM_JIT_WEIGHTS_GPTQ_V2;
    if (w->layout != GEMM_JIT_WEIGHTS_PLAIN && (w->n % WORD_VALUES || (k_in_words && w->k % WORD_VALUES)))
        return GJ_INVALID("weights.n is %" PRId64 " and weights.k is %" PRId64
                          ": AWQ needs n, and GPTQ needs both, to be multiples of 8",
                          w->n, w->k);
    return GEMM_JIT_OK;
}

static gemm_jit_status check_groups(const gemm_jit_weights *w, const gj_weight_format *own) {
    if (w->group_size != (own ? 16 : 0) && w->group_size != 32 && w->group_size != 64 && w->group_size != 128)
        return GJ_INVALID("weights.group_size is %" PRId64 ": it must be 32, 64 or 128, or %s", w->group_size,
                          own ? "16" : "0 for one scale a channel");
    int64_t needed = w->group_size ? gj_ceil_div(w->k, w->group_size) : 1;
    // A shard of act-order weights may draw on any of the whole layer's groups.
    bool may_have_more = w->group_index && w->group_size;
    if (w->groups == needed || (may_have_more && w->groups > needed && w->groups <= GJ_MAX_SIZE / LARGEST_GROUP))
        return GEMM_JIT_OK;
    return GJ_INVALID("weights.groups is %" PRId64 ", but k=%" PRId64 " with a group_size of %" PRId64 " makes %" PRId64
                      "; only a shard with a group_index may have more",
                      w->groups, w->k, w->group_size, needed);
}

// Sorting puts each group's steps together. A shard has only some of each, so they are padded to the smallest group.
static void describe(const gemm_jit_weights *w, gj_problem *problem) {
    int64_t group_size = w->group_size ? w->group_size : w->zero_points ? LARGEST_GROUP : 0;
    *problem = (gj_problem){.m = 1, .n = w->n, .k = w->k, .batch = 1, .workspace_limit = GJ_UNLIMITED};
    problem->format[GJ_A] = (gj_format){.dtype = (uint8_t)w->a_dtype};
    problem->format[GJ_B] = (gj_format){.dtype = (uint8_t)w->dtype, .transposed = 1, .constant = 1};
    problem->zero_points = w->zero_points != NULL;
    problem->sorted = w->group_index && w->group_size;
    if (problem->sorted && w->groups * group_size != w->k) {
        group_size = SMALLEST_GROUP;
        int64_t longest = w->k + gj_min(w->groups, w->k) * (SMALLEST_GROUP - 1);
        problem->k_padding = longest / SMALLEST_GROUP * SMALLEST_GROUP - w->k;
    }
    problem->scaling[GJ_B_SCALE - GJ_A_SCALE] = group_size ? (uint8_t)group_size : GEMM_JIT_PER_CHANNEL;
}

static int64_t fnuz_ld(const gemm_jit_weights *w) {
    return gj_round_up(w->k, GJ_FULL_ALIGNMENT);
}

gemm_jit_status gj_plan_packing(const gemm_jit_weights *theirs, gj_pack_plan *plan) {
    *plan = (gj_pack_plan){0};
    const gemm_jit_weights *w = &plan->weights;
    GJ_TRY(gj_read_sized("weights", theirs, GJ_SIZE_THROUGH(gemm_jit_weights, group_index), &plan->weights, sizeof *w));
    if (w->n < 1 || w->k < 1 || w->n > GJ_MAX_SIZE || w->k > GJ_MAX_SIZE / 2)
        return GJ_INVALID("weights.n is %" PRId64 " and weights.k is %" PRId64 ": they must be from 1 to %" PRId64
                          " and to half of that",
                          w->n, w->k, GJ_MAX_SIZE);
    plan->to_fnuz = converts_to_fnuz(w);
    if (plan->to_fnuz) {
        if (w->layout != GEMM_JIT_WEIGHTS_PLAIN || w->scales || w->zero_points || w->group_index || w->format ||
            w->channel_scales)
            return GJ_INVALID(
                "weights for an FNUZ A are plain values alone: their scales go in args.b_scale, unchanged");
        plan->spare = w->n * fnuz_ld(w);
    } else {
        const gj_weight_format *own = gj_weight_format_named(w->format);
        GJ_TRY(check_types(w, own));
        GJ_TRY(check_groups(w, own));
        describe(w, &plan->problem);
        GJ_TRY(gj_problem_set_weight_format(&plan->problem, w->format));
        plan->layout = gj_packed_layout_of(&plan->problem);
        plan->spare = plan->layout.bytes;
    }
    int64_t spare_words = 1 + (plan->problem.sorted ? w->groups : 0);
    plan->bytes = gj_round_up(plan->spare + spare_words * (int64_t)sizeof(int32_t), GJ_FULL_ALIGNMENT);
    return GEMM_JIT_OK;
}

gemm_jit_matrix gj_planned_matrix(const gj_pack_plan *plan, const void *memory) {
    if (!plan->to_fnuz)
        return gj_packed_matrix(&plan->problem, memory);
    const gemm_jit_weights *w = &plan->weights;
    gemm_jit_matrix matrix = {
        .data = memory, .dtype = w->a_dtype, .transposed = 1, .ld = fnuz_ld(w), .flags = GEMM_JIT_CONSTANT};
    gj_mark_doubled(&matrix);
    return matrix;
}
