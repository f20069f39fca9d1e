#include "core/problem/fusion.h"

#include <inttypes.h>
#include <string.h>

#include "core/problem/dtype.h"
#include "core/problem/scales.h"

static gemm_jit_status place_array(gj_call *call, int operand) {
    gemm_jit_matrix array = {.dtype = call->problem.format[operand].dtype};
    memcpy(&array.data, gj_call_given(call, operand), sizeof array.data);
    return array.data || !gj_operand_table[operand].may_be_null ? gj_call_place(call, operand, &array) : GEMM_JIT_OK;
}

static gemm_jit_status place_factor(gj_call *call, int operand) {
    const char *name = gj_call_operand_name(call, operand);
    const gemm_jit_matrix *given = gj_call_given(call, operand);
    GJ_TRY(gj_check_matrix(name, given));
    if (given->dtype != call->args->a.dtype)
        return GJ_INVALID("%s.dtype is %s: it must be A's, %s", name, gj_dtype_name(given->dtype),
                          gj_dtype_name(call->args->a.dtype));
    if (given->transposed || given->packing[0] || given->packing[1])
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s is transposed or packed: it must be plain, and stored by rows", name);
    return gj_call_place(call, operand, given);
}

static gemm_jit_status place_operands(gj_call *call, gj_operand_set of_stage) {
    gj_problem_settle_fusion(&call->problem);
    GJ_FOR_EACH_OPERAND (operand, of_stage)
        if (call->problem.format[operand].dtype)
            GJ_TRY(gj_is_among(operand, GJ_MATRICES) ? place_factor(call, operand) : place_array(call, operand));
    return GEMM_JIT_OK;
}

static gemm_jit_status check_orientation(const gj_call *call, const char *what) {
    if (call->exchanged)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s needs D stored by rows", what);
    return call->args->batch == 1 ? GEMM_JIT_OK
                                  : GJ_INVALID("batch is %" PRId64 ": with %s it must be 1", call->args->batch, what);
}

static gemm_jit_status describe_routing(gj_call *call) {
    const gemm_jit_args *args = call->args;
    const gemm_jit_routing *routing = &args->routing;
    gemm_jit_dtype weights = routing->weights_dtype;
    if (args->route != GEMM_JIT_DISPATCH && args->route != GEMM_JIT_COMBINE)
        return GJ_INVALID("route is %d, which is no gemm_jit_route", (int)args->route);
    if (!args->groups || args->group_ends)
        return GJ_INVALID("a routed product needs its number of experts in groups, and takes no group_ends");
    if (routing->top_k < 1 || routing->top_k > GJ_MAX_SIZE)
        return GJ_INVALID("routing.top_k is %" PRId64 ": each token needs at least one expert", routing->top_k);
    if (routing->id_bits && routing->id_bits != 32 && routing->id_bits != 64)
        return GJ_INVALID("routing.id_bits is %d: it must be 32 or 64", (int)routing->id_bits);
    if ((weights || routing->weights) && weights != GEMM_JIT_F32 && weights != GEMM_JIT_F16 && weights != GEMM_JIT_BF16)
        return GJ_INVALID("routing.weights_dtype is %d: it must be F32, F16 or BF16", (int)weights);
    call->problem.route = (uint8_t)args->route;
    call->problem.top_k = routing->top_k;
    call->problem.has_wide_ids = routing->id_bits == 64;
    call->problem.format[GJ_ROUTE_WEIGHTS].dtype = args->route == GEMM_JIT_COMBINE ? (uint8_t)weights : 0;
    return gj_check_rows(&call->problem);
}

static gemm_jit_status describe_k_groups(gj_call *call) {
    const gemm_jit_args *args = call->args;
    if (args->groups || args->a.batch_stride || args->b.batch_stride)
        return GJ_INVALID("with k_ends the batch shares one A and one B, so groups and their batch_stride must be 0");
    call->problem.is_k_grouped = true;
    return GEMM_JIT_OK;
}

gemm_jit_status gj_describe_groups(gj_call *call) {
    const gemm_jit_args *args = call->args;
    GJ_TRY(gj_check_size("groups", args->groups));
    if (!args->route && (args->routing.top_k || args->routing.ids))
        return GJ_INVALID("routing is set, but route is not");
    GJ_TRY(args->route ? describe_routing(call) : GEMM_JIT_OK);
    GJ_TRY(args->k_ends && call->problem.k ? describe_k_groups(call) : GEMM_JIT_OK);
    if (!args->groups && args->group_ends)
        return GJ_INVALID("group_ends is set, but groups is 0");
    GJ_TRY(args->groups ? check_orientation(call, "a grouped product") : GEMM_JIT_OK);
    call->problem.groups = args->groups;
    return args->groups || args->k_ends ? place_operands(call, GJ_OF_GROUPING) : GEMM_JIT_OK;
}

gemm_jit_status gj_describe_gating(gj_call *call) {
    const gemm_jit_args *args = call->args;
    if (args->gating == GEMM_JIT_UNGATED)
        return GEMM_JIT_OK;
    if (args->gating != GEMM_JIT_GATED_PAIRS && args->gating != GEMM_JIT_GATED_HALVES)
        return GJ_INVALID("gating is %d, which is no gemm_jit_gating", (int)args->gating);
    if (call->exchanged)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "a gated product needs D stored by rows");
    if (args->n % 2)
        return GJ_INVALID("n is %" PRId64 ": a gated product needs an even number of columns", args->n);
    call->problem.gating = (uint8_t)args->gating;
    return GEMM_JIT_OK;
}

// A scale's segments and the adapters' are those of one fused weight, so a call has one list of their ends.
static gemm_jit_status describe_segments(gj_call *call, const gemm_jit_lora *lora) {
    if (lora->segments < 0 || lora->segments > GEMM_JIT_MAX_SEGMENTS)
        return GJ_INVALID("lora.segments is %" PRId64 ": it must be from 0 to %d", lora->segments,
                          GEMM_JIT_MAX_SEGMENTS);
    if (lora->segments <= 1)
        return GEMM_JIT_OK;
    GJ_TRY(gj_check_segments("lora", lora->segments, lora->segment_ends, call->problem.n));
    size_t bytes = (size_t)lora->segments * sizeof(int64_t);
    int64_t *ends = call->operands.segment_ends;
    if (call->problem.segments &&
        (call->problem.segments != lora->segments || memcmp(ends, lora->segment_ends, bytes) != 0))
        return GJ_INVALID("lora.segment_ends must be those of the scale that has segments");
    memcpy(ends, lora->segment_ends, bytes);
    call->problem.lora_segments = lora->segments;
    return GEMM_JIT_OK;
}

gemm_jit_status gj_describe_lora(gj_call *call) {
    const gemm_jit_lora *lora = &call->args->lora;
    if (lora->rank < 0 || lora->rank > GEMM_JIT_MAX_RANK)
        return GJ_INVALID("lora.rank is %" PRId64 ": it must be from 0 to %d", lora->rank, GEMM_JIT_MAX_RANK);
    if (!lora->rank || !call->problem.k)
        return GEMM_JIT_OK;
    GJ_TRY(check_orientation(call, "LoRA"));
    GJ_TRY(gj_check_size("lora.slots", lora->slots));
    if (lora->reserved[0] | lora->reserved[1] | lora->reserved[2] | lora->reserved[3])
        return GJ_INVALID("lora.reserved is not zero");
    if (!lora->slots && (lora->ids || lora->ranks || lora->scales))
        return GJ_INVALID("lora.slots is 0, so lora.ids, lora.ranks and lora.scales would not be read");
    GJ_TRY(describe_segments(call, lora));
    call->problem.rank = lora->rank;
    call->problem.adapters = lora->slots;
    call->operands.lora_scale = lora->scale;
    return place_operands(call, GJ_OF_LORA);
}
