// gemm_jit_moe(). Both kernels are chosen, and all the memory found, before either is launched.
#include "core/problem/moe.h"

#include <inttypes.h>

#include "core/util/integers.h"
#include "runtime/visit.h"

enum {
    UP,
    DOWN,
    PRODUCTS
};

// Where the matrix between the products lies in each.
static const int between[PRODUCTS] = {GJ_D, GJ_A};

// The two take turns in what that matrix leaves of a workspace.
static gemm_jit_status share_workspace(gj_moe *moe) {
    const gemm_jit_moe_args *given = &moe->given;
    size_t taken =
        given->workspace ? -(uintptr_t)given->workspace % GJ_WORKSPACE_ALIGNMENT + (size_t)moe->between_bytes : 0;
    if (given->workspace_size < taken)
        return GJ_INVALID("workspace_size is %zu, but the matrix between the products alone takes %" PRId64,
                          given->workspace_size, moe->between_bytes);
    for (int i = 0; i < PRODUCTS; i++) {
        gemm_jit_args *args = i == UP ? &moe->up : &moe->down;
        args->workspace = given->workspace ? (char *)given->workspace + taken : NULL;
        args->workspace_size = given->workspace_size - taken;
        args->allocate = given->allocate;
        args->allocate_user = given->allocate_user;
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status describe(const gj_moe *moe, int product, gj_call *call) {
    gemm_jit_status status = gj_call_describe(product == UP ? &moe->up : &moe->down, call);
    if (!status && call->workspace) { // all of it must lie apart from the operands
        call->workspace = (char *)call->workspace - moe->between_bytes;
        call->workspace_size += moe->between_bytes;
    }
    if (!status) {
        call->used &= ~GJ_ONLY(between[product]);
        status = gj_call_check_data(call);
    }
    return status ? GJ_FAIL(status, "in the %s product, %s", product == UP ? "up" : "down", gemm_jit_last_error())
                  : status;
}

static gemm_jit_status find_memory(const gj_moe *moe, gj_visit *visits) {
    gj_needs most = {0};
    for (int i = 0; i < PRODUCTS; i++) {
        gj_needs needs;
        GJ_TRY(gj_kernel_needs(&visits[i].resolved.selection->kernel, &visits[i].call->problem,
                               &visits[i].call->operands, &needs));
        most = (gj_needs){gj_max(most.scratch_bytes, needs.scratch_bytes),
                          gj_max(most.counter_bytes, needs.counter_bytes)};
    }
    most.scratch_bytes += moe->between_bytes;
    GJ_TRY(gj_visit_find_memory(&visits[UP], most, visits[UP].call->workspace));
    gj_memory all = visits[UP].memory;
    for (int i = 0; i < PRODUCTS; i++) {
        visits[i].call->operands.matrix[between[i]].data = all.scratch;
        visits[i].memory = (gj_memory){(char *)all.scratch + moe->between_bytes, all.counters};
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status run(const gj_moe *moe, gj_visit *visits) {
    // Even if the first is declined, the second must count towards its own tuning.
    gemm_jit_status status = gj_or_declined(&moe->up, gj_visit_choose(&visits[UP]));
    if (!status || status == GEMM_JIT_DECLINED) {
        gemm_jit_status second = gj_or_declined(&moe->down, gj_visit_choose(&visits[DOWN]));
        status = second ? second : status;
    }
    GJ_TRY(status ? status : gj_or_declined(&moe->up, find_memory(moe, visits)));
    for (int i = 0; i < PRODUCTS && !status; i++)
        status = gj_visit_launch(&visits[i]);
    gj_scratch_end_lease(visits[UP].context->scratch, visits[UP].stream, &visits[UP].lease);
    return status;
}

gemm_jit_status gemm_jit_moe(gemm_jit_context *context, const gemm_jit_moe_args *theirs) {
    gj_moe moe;
    gj_call calls[PRODUCTS];
    gj_visit visits[PRODUCTS] = {{.call = &calls[UP]}, {.call = &calls[DOWN]}};
    GJ_TRY(gj_moe_read(theirs, &moe));
    if (!moe.given.tokens || !moe.given.hidden)
        return GEMM_JIT_OK;
    GJ_TRY(share_workspace(&moe));
    for (int i = 0; i < PRODUCTS; i++) {
        GJ_TRY(gj_or_declined(&moe.up, describe(&moe, i, &calls[i])));
        GJ_TRY(gj_visit_begin(context, &visits[i]));
    }
    gj_device *device = visits[UP].context->device;
    gj_entry entered;
    GJ_TRY(device->backend->enter(device, false, &entered));
    gemm_jit_status status = run(&moe, visits);
    for (int i = 0; i < PRODUCTS; i++)
        gj_visit_end(&visits[i], status);
    device->backend->leave(&entered);
    return status;
}
