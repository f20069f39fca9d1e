#include "core/problem/moe.h"

#include "core/problem/dtype.h"
#include "core/util/integers.h"

static gemm_jit_args routed_product(const gemm_jit_moe_args *given, gemm_jit_route route,
                                    const gemm_jit_experts *experts) {
    gemm_jit_args args = GEMM_JIT_ARGS_INIT;
    args.route = route;
    args.routing = given->routing;
    args.groups = given->experts;
    args.m = given->tokens;
    args.b = experts->b;
    args.bias = experts->bias;
    args.a_scale = experts->a_scale;
    args.b_scale = experts->b_scale;
    args.stream = given->stream;
    args.math = given->math;
    args.backend = given->backend;
    args.only_if_faster = given->only_if_faster;
    args.fixed_choice = given->fixed_choice;
    return args;
}

static gemm_jit_status check(const gemm_jit_moe_args *given) {
    GJ_TRY(gj_check_size("tokens", given->tokens));
    GJ_TRY(gj_check_size("experts", given->experts));
    GJ_TRY(gj_check_size("hidden", given->hidden));
    GJ_TRY(gj_check_size("intermediate", given->intermediate));
    GJ_TRY(gj_check_size("routing.top_k", given->routing.top_k));
    GJ_TRY(gj_check_matrix("input", &given->input));
    if (!given->experts || !given->intermediate)
        return GJ_INVALID("%s is 0", given->experts ? "intermediate" : "experts");
    if (given->epilogue && !gemm_jit_epilogue_output_shape(given->epilogue, "d"))
        return GJ_INVALID("the epilogue is the gate, so it must assign d");
    if ((double)given->tokens * (double)given->routing.top_k * (double)given->intermediate > 0x1p56)
        return GJ_INVALID("tokens times top_k times intermediate overflows the address space");
    return GEMM_JIT_OK;
}

gemm_jit_status gj_moe_read(const gemm_jit_moe_args *theirs, gj_moe *moe) {
    const gemm_jit_moe_args *given = &moe->given;
    GJ_TRY(gj_read_sized("args", theirs, GJ_SIZE_THROUGH(gemm_jit_moe_args, fixed_choice), &moe->given, sizeof *given));
    GJ_TRY(check(given));
    bool is_gated = given->epilogue
                        ? gemm_jit_epilogue_output_shape(given->epilogue, "d") == GEMM_JIT_SHAPE_MATRIX_OF_PAIRS
                        : given->gating != GEMM_JIT_UNGATED;
    gemm_jit_matrix between = {.dtype = given->input.dtype};

    moe->up = routed_product(given, GEMM_JIT_DISPATCH, &given->up);
    moe->up.n = given->intermediate * (is_gated ? 2 : 1);
    moe->up.k = given->hidden;
    moe->up.a = given->input;
    moe->up.d = between;
    moe->up.gating = given->gating;
    moe->up.activation = given->activation;
    moe->up.epilogue = given->epilogue;
    moe->up.operands = given->operands;

    moe->down = routed_product(given, GEMM_JIT_COMBINE, &given->down);
    moe->down.n = given->hidden;
    moe->down.k = given->intermediate;
    moe->down.a = between;
    moe->down.d = given->output;

    int64_t elements = given->tokens * given->routing.top_k * given->intermediate;
    moe->between_bytes = gj_round_up(elements * gj_dtype_size(between.dtype), GJ_WORKSPACE_ALIGNMENT);
    return GEMM_JIT_OK;
}

gemm_jit_status gemm_jit_moe_products(const gemm_jit_moe_args *args, gemm_jit_args *up, gemm_jit_args *down) {
    gj_moe moe;
    GJ_TRY(gj_moe_read(args, &moe));
    GJ_TRY(gj_write_sized("up", up, GJ_SIZE_THROUGH(gemm_jit_args, k_ends), &moe.up, sizeof moe.up));
    return gj_write_sized("down", down, GJ_SIZE_THROUGH(gemm_jit_args, k_ends), &moe.down, sizeof moe.down);
}
