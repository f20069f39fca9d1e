#include "runtime/unpackers.h"

#include <string.h>

#include "core/problem/unpacking.h"
#include "runtime/tables.h"

typedef struct gj_unpacker {
    struct gj_unpacker *next;
    gj_problem kind;
    gj_kernel kernel;
} gj_unpacker;

void gj_unpackers_destroy(gemm_jit_context *context) {
    for (gj_unpacker *unpacker = context->unpackers, *next; unpacker; unpacker = next) {
        next = unpacker->next;
        context->device->backend->unload(unpacker->kernel.module);
        free(unpacker);
    }
}

static gemm_jit_status load_binary(gj_device *device, const gj_binary *binary, const char *recipe, gj_kernel *kernel) {
    void *module;
    GJ_TRY(device->backend->load(binary->code, binary->size, &module));
    gemm_jit_status status = gj_kernel_bind(device, module, recipe, kernel);
    if (status)
        device->backend->unload(module);
    return status;
}

static gemm_jit_status load(gemm_jit_context *context, const gj_problem *kind, gj_kernel *kernel) {
    static const char LACKING[] = "an unpacker for this kind of weights: export a table that has a product by them, or "
                                  "unpack once in another mode";
    gj_rendered rendered;
    gj_binary binary;
    GJ_TRY(gj_context_find_helper(context, (gj_helper){gj_generator_render_unpacker, kind}, &rendered, &binary));
    gemm_jit_status status =
        binary.code ? GEMM_JIT_OK : gj_context_compile_helper(context, &rendered, LACKING, &binary);
    if (!status)
        status = load_binary(context->device, &binary, rendered.recipe, kernel);
    gj_binary_free(&binary);
    gj_rendered_free(&rendered);
    return status;
}

static gemm_jit_status find_or_load(gemm_jit_context *context, const gj_problem *kind, const gj_unpacker **found) {
    for (*found = context->unpackers; *found; *found = (*found)->next)
        if (memcmp(&(*found)->kind, kind, sizeof *kind) == 0)
            return GEMM_JIT_OK;
    gj_unpacker *unpacker = malloc(sizeof *unpacker);
    if (!unpacker)
        return GJ_FAIL_MEMORY();
    gemm_jit_status status = load(context, kind, &unpacker->kernel);
    if (status) {
        free(unpacker);
        return status;
    }
    unpacker->next = context->unpackers;
    unpacker->kind = *kind;
    *found = context->unpackers = unpacker;
    return GEMM_JIT_OK;
}

gemm_jit_status gj_unpacker_for(gemm_jit_context *context, const gj_problem *problem, const gj_kernel **kernel) {
    gj_problem kind = gj_kind_of_weights(problem);
    const gj_unpacker *unpacker;
    pthread_mutex_lock(&context->packer_lock);
    gemm_jit_status status = find_or_load(context, &kind, &unpacker);
    pthread_mutex_unlock(&context->packer_lock);
    if (!status)
        *kernel = &unpacker->kernel;
    return status;
}
