// gemm_jit_pack(), and the one binary that it needs.
#include <inttypes.h>

#include "codegen/compiler.h"
#include "core/problem/dtype.h"
#include "core/problem/weight_formats.h"
#include "device/launch/packer.h"
#include "runtime/routing.h"
#include "runtime/table_checks.h"
#include "runtime/tables.h"

gemm_jit_status gemm_jit_packed_size(const gemm_jit_weights *weights, size_t *size) {
    gj_pack_plan plan;
    if (!size)
        return GJ_INVALID("size is NULL");
    GJ_TRY(gj_plan_packing(weights, &plan));
    *size = (size_t)plan.bytes;
    return GEMM_JIT_OK;
}

static gemm_jit_status find_or_compile(gemm_jit_context *context, gj_binary *binary) {
    static const char LACKING[] = "a packer: export a table that has packed weights, or pack once in another mode";
    gj_rendered rendered;
    GJ_TRY(gj_context_find_helper(context, (gj_helper){gj_generator_render_packer, NULL}, &rendered, binary));
    gemm_jit_status status =
        binary->code ? GEMM_JIT_OK : gj_context_compile_helper(context, &rendered, LACKING, binary);
    gj_rendered_free(&rendered);
    return status;
}

static bool find_edition(gemm_jit_context *context, int edition, gj_binary *binary) {
    gj_targets serving = gj_serving_targets(context->device->machine.target);
    for (int i = 0; i < GJ_MOST_SERVING && serving.names[i]; i++) {
        gj_hash id = gj_exported_packer_id(serving.names[i], edition);
        if (gj_tables_find_binary(context, &id, binary))
            return true;
    }
    return false;
}

static gemm_jit_status find_packer(gemm_jit_context *context, gj_binary *binary) {
    if (gj_overlay_changes_packer(context))
        return find_or_compile(context, binary);
    gemm_jit_status status =
        find_edition(context, GJ_PACKER_EDITION, binary) ? GEMM_JIT_OK : find_or_compile(context, binary);
    context->packer_is_first_edition = status && find_edition(context, 1, binary);
    return context->packer_is_first_edition ? GEMM_JIT_OK : status;
}

static gemm_jit_status load_packer(gemm_jit_context *context) {
    gj_binary binary;
    GJ_TRY(find_packer(context, &binary));
    gemm_jit_status status = context->device->backend->load(binary.code, binary.size, &context->packer);
    gj_binary_free(&binary);
    return status;
}

static gemm_jit_status check_arrays(gj_device *device, const gj_pack_plan *plan, const void *memory) {
    const gemm_jit_weights *w = &plan->weights;
    const struct {
        const char *name;
        const void *data;
        bool needed;
    } arrays[] = {{"memory", memory, true},
                  {"weights.values", w->values, true},
                  {"weights.scales", w->scales, !plan->to_fnuz},
                  {"weights.zero_points", w->zero_points, false},
                  {"weights.group_index", w->group_index, false},
                  {"weights.channel_scales", w->channel_scales, false}};
    for (size_t i = 0; i < GJ_COUNT(arrays); i++) {
        if (!arrays[i].data && arrays[i].needed)
            return GJ_INVALID("%s is NULL", arrays[i].name);
        if (arrays[i].data && !device->backend->can_reach(device, arrays[i].data))
            return GJ_INVALID("%s is %p, which %s cannot reach", arrays[i].name, arrays[i].data, device->machine.name);
    }
    uintptr_t scale_bytes = gj_dtype_valid(w->scale_dtype) ? (uintptr_t)gj_dtype_size(w->scale_dtype) : 1;
    if ((uintptr_t)w->scales % scale_bytes || ((uintptr_t)w->group_index | (uintptr_t)w->channel_scales) % 4)
        return GJ_INVALID("weights.scales, group_index or channel_scales is not aligned to an element");
    return GEMM_JIT_OK;
}

static gemm_jit_status pack(gemm_jit_context *context, const gj_pack_plan *plan, void *memory, void *stream) {
    GJ_TRY(check_arrays(context->device, plan, memory));
    pthread_mutex_lock(&context->packer_lock);
    gemm_jit_status status = context->packer ? GEMM_JIT_OK : load_packer(context);
    pthread_mutex_unlock(&context->packer_lock);
    GJ_TRY(status);
    if (context->packer_is_first_edition && plan->weights.layout == GEMM_JIT_WEIGHTS_GPTQ_V1 &&
        plan->weights.zero_points)
        return GJ_FAIL(GEMM_JIT_NOT_TUNED, "no packer can be compiled, and the table's is from gemm-jit 0.1.0, which "
                                           "misreads GPTQ v1's zero points; " GJ_HOW_TO_REBUILD_A_TABLE);
    if (context->packer_is_first_edition && gj_weight_format_named(plan->problem.weight_format))
        return GJ_FAIL(GEMM_JIT_NOT_TUNED,
                       "no packer can be compiled, and the table's is from gemm-jit 0.1.0, which "
                       "does not know %s; " GJ_HOW_TO_REBUILD_A_TABLE,
                       plan->problem.weight_format);
    return gj_pack(context->device, context->packer, plan, memory, stream);
}

gemm_jit_status gemm_jit_pack(gemm_jit_context *context, const gemm_jit_weights *weights, void *memory, size_t size,
                              void *stream, gemm_jit_matrix *b) {
    gj_pack_plan plan;
    GJ_TRY(gj_plan_packing(weights, &plan));
    if (!b)
        return GJ_INVALID("b is NULL: there is nowhere to describe the packed weights");
    if (size < (size_t)plan.bytes || (uintptr_t)memory % GJ_FULL_ALIGNMENT)
        return GJ_INVALID("memory is %zu bytes at %p: it must be %" PRId64 ", aligned to 16", size, memory, plan.bytes);

    gj_entry entered;
    GJ_TRY(gj_context_for(context, GEMM_JIT_BACKEND_DEFAULT, stream, &context));
    GJ_TRY(context->device->backend->enter(context->device, true, &entered));
    gemm_jit_status status = pack(context, &plan, memory, stream);
    context->device->backend->leave(&entered);
    if (!status)
        *b = gj_planned_matrix(&plan, memory);
    return status;
}
