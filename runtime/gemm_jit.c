// gemm_jit() itself. A warm call checks, looks up and launches: no allocation, lock, Lua or SQL.
#include <stdio.h>

#include "core/arguments.h"
#include "runtime/resolve.h"

static gemm_jit_status check_reach(gj_device *device, const gj_call *call) {
    for (int matrix = 0; matrix < GJ_MATRIX_COUNT; matrix++) {
        const void *data = call->operands.matrix[matrix].data;
        if (gj_call_uses(call, matrix) && !device->backend->can_reach(device, data))
            return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "%s.data is %p, which %s cannot reach",
                           gj_call_matrix_name(call, matrix), data, device->machine.name);
    }
    if (call->workspace_size && !device->backend->can_reach(device, call->workspace))
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "workspace is %p, which %s cannot reach", call->workspace,
                       device->machine.name);
    return GEMM_JIT_OK;
}

static gemm_jit_status find_kernel(gemm_jit_context *context, const gj_call *call, void *stream,
                                   const gj_dispatch_entry **entry) {
    gj_problem key = gj_problem_key(&call->problem);
    *entry = gj_dispatch_find(&context->dispatch, &key);
    gj_stream_identity identity = {0};
    if (!*entry || (*entry)->capture_only)
        GJ_TRY(context->device->backend->identify_stream(stream, &identity));
    if (*entry && (!(*entry)->capture_only || identity.capture)) {
        atomic_fetch_add_explicit(&context->cache_hits, 1, memory_order_relaxed);
        return GEMM_JIT_OK;
    }
    GJ_TRY(check_reach(context->device, call));
    return gj_resolve(context, &call->problem, identity.capture ? GJ_CAPTURED_CALL : GJ_ORDINARY_CALL, entry);
}

static gemm_jit_status ask_for_workspace(const gemm_jit_args *args, int64_t bytes, void **workspace) {
    size_t size = (size_t)bytes + GJ_WORKSPACE_ALIGNMENT;
    char *given = args->allocate(args->allocate_user, size);
    if (!given)
        return GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY, "allocate gave no workspace of %zu bytes", size);
    *workspace = given + -(uintptr_t)given % GJ_WORKSPACE_ALIGNMENT;
    return GEMM_JIT_OK;
}

static gemm_jit_status launch_with_memory(gemm_jit_context *context, const gj_kernel *kernel, const gj_call *call,
                                          void *stream) {
    gj_needs needs;
    GJ_TRY(gj_kernel_needs(kernel, &call->problem, &call->operands, &needs));
    if (call->workspace && needs.scratch_bytes > call->workspace_size)
        return GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, "broken template: the kernel needs more workspace than it declared");
    void *workspace = call->workspace;
    if (call->args->allocate && needs.scratch_bytes)
        GJ_TRY(ask_for_workspace(call->args, needs.scratch_bytes, &workspace));
    if (workspace)
        needs.scratch_bytes = 0;

    gj_lease lease = {0};
    if (needs.scratch_bytes || needs.counter_bytes)
        GJ_TRY(gj_scratch_lease(context->scratch, stream, needs, &lease));
    gj_memory memory = {workspace ? workspace : lease.memory.scratch, lease.memory.counters};
    gemm_jit_status status = gj_kernel_launch(kernel, &call->problem, &call->operands, memory, stream);
    gj_scratch_end_lease(context->scratch, stream, &lease);
    return status;
}

static gemm_jit_status multiply(gemm_jit_context *context, const gj_call *call, void *stream) {
    const gj_dispatch_entry *entry;
    GJ_TRY(find_kernel(context, call, stream, &entry));
    if (!entry->needs_memory)
        return gj_kernel_launch(&entry->kernel, &call->problem, &call->operands, (gj_memory){0}, stream);
    return launch_with_memory(context, &entry->kernel, call, stream);
}

// With no memory left for scratch, a kernel that needs none can still serve.
static gemm_jit_status multiply_without_scratch(gemm_jit_context *context, gj_call *call, void *stream) {
    char first_error[256];
    snprintf(first_error, sizeof first_error, "%s", gemm_jit_last_error());
    call->problem.workspace_limit = 0;
    gemm_jit_status status = multiply(context, call, stream);
    return status == GEMM_JIT_UNSUPPORTED ? GJ_FAIL(GEMM_JIT_OUT_OF_MEMORY, "%s", first_error) : status;
}

gemm_jit_status gemm_jit(gemm_jit_context *given, const gemm_jit_args *theirs) {
    gemm_jit_args args;
    gj_call call;
    GJ_TRY(gj_read_args(theirs, &args));
    GJ_TRY(gj_call_describe(&args, &call));
    if (gj_call_is_empty(&call))
        return GEMM_JIT_OK;
    GJ_TRY(gj_call_check_data(&call));

    gemm_jit_context *context;
    gj_entry entered;
    GJ_TRY(gj_context_for(given, args.backend, args.stream, &context));
    const gj_backend *backend = context->device->backend;
    GJ_TRY(backend->enter(context->device, false, &entered));
    gemm_jit_status status = multiply(context, &call, args.stream);
    if (status == GEMM_JIT_OUT_OF_MEMORY && !call.workspace)
        status = multiply_without_scratch(context, &call, args.stream);
    backend->leave(&entered);
    return status;
}
