// gemm_jit() itself.
#include <stdio.h>

#include "core/problem/arguments.h"
#include "runtime/visit.h"

static gemm_jit_status get_ready(gj_visit *v) {
    const gj_call *call = v->call;
    GJ_TRY(gj_visit_choose(v));
    v->memory = (gj_memory){0};
    if (!v->resolved.selection->needs_memory || v->is_offer)
        return GEMM_JIT_OK;
    gj_needs needs;
    GJ_TRY(gj_kernel_needs(&v->resolved.selection->kernel, &call->problem, &call->operands, &needs));
    if (call->workspace && needs.scratch_bytes > call->workspace_size)
        return GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, "broken template: the kernel needs more workspace than it declared");
    return gj_visit_find_memory(v, needs, call->workspace);
}

// With no memory left for scratch, a kernel that needs none can still serve. If none does, the want of memory is why.
static gemm_jit_status get_ready_without_scratch(gj_visit *v) {
    char first_error[GJ_MESSAGE_SIZE];
    snprintf(first_error, sizeof first_error, "%s", gemm_jit_last_error());
    v->call->problem.workspace_limit = 0;
    gemm_jit_status status = get_ready(v);
    return status && status != GEMM_JIT_DEVICE_ERROR ? GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY, "%s", first_error) : status;
}

static gemm_jit_status serve(gj_visit *v) {
    gemm_jit_status status = gj_or_declined(v->call->args, get_ready(v));
    if (status == GEMM_JIT_OUT_OF_MEMORY && !v->call->workspace)
        status = get_ready_without_scratch(v);
    if (!status && !v->is_offer) {
        status = gj_visit_launch(v);
        if (v->resolved.selection->needs_memory)
            gj_scratch_end_lease(v->context->scratch, v->stream, &v->lease);
    }
    gj_visit_end(v, status);
    return status;
}

static gemm_jit_status enter_and_serve(gemm_jit_context *given, gj_visit *v) {
    gj_entry entered;
    GJ_TRY(gj_visit_begin(given, v));
    const gj_backend *backend = v->context->device->backend;
    GJ_TRY(backend->enter(v->context->device, false, &entered));
    gemm_jit_status status = serve(v);
    backend->leave(&entered);
    return status;
}

gemm_jit_status gemm_jit(gemm_jit_context *context, const gemm_jit_args *theirs) {
    gemm_jit_args args;
    gj_call call;
    GJ_TRY(gj_read_args(theirs, &args));
    GJ_TRY(gj_or_declined(&args, gj_call_describe(&args, &call)));
    if (gj_call_is_empty(&call))
        return GEMM_JIT_OK;
    GJ_TRY(gj_call_check_data(&call));
    return enter_and_serve(context, &(gj_visit){.call = &call});
}

gemm_jit_status gemm_jit_offer(gemm_jit_context *context, const gemm_jit_args *theirs, double *saving) {
    gemm_jit_args args;
    gj_call call;
    if (saving)
        *saving = 0;
    GJ_TRY(gj_read_args(theirs, &args));
    args.only_if_faster = 1;
    GJ_TRY(gj_or_declined(&args, gj_call_describe(&args, &call)));
    if (gj_call_is_empty(&call) || args.batch_invariant)
        return GEMM_JIT_OK;
    gj_visit v = {.call = &call, .is_offer = true};
    GJ_TRY(enter_and_serve(context, &v));
    double gain = gj_gain_of(v.resolved.entry, v.resolved.selection);
    if (saving && gain)
        *saving = v.resolved.selection->microseconds * (gain - 1);
    return GEMM_JIT_OK;
}
