#include "core/problem/microscales.h"

#include <inttypes.h>

#include "core/problem/dtype.h"
#include "core/problem/packing.h"

static const gemm_jit_dtype scale_dtypes[] = {[GJ_MX] = GEMM_JIT_E8M0, [GJ_NVFP4] = GEMM_JIT_E4M3};

// A 16-bit input is converted, and gets its microscales from the library.
static bool brings_its_own(const gj_problem *problem, int input) {
    return problem->microscaling && gj_dtype_size(problem->format[input].dtype) == 1;
}

gemm_jit_status gj_problem_settle_microscales(gj_problem *problem) {
    int block = gj_microscale_block(problem);
    if (problem->microscaling && problem->k % block)
        return GJ_INVALID("k is %" PRId64 ": %s needs a multiple of %d, its block", problem->k,
                          problem->microscaling == GJ_MX ? "MX" : "NVFP4", block);
    GJ_FOR_EACH_OPERAND (operand, GJ_MICROSCALES) {
        int input = gj_operand_table[operand].scales;
        const gj_format *format = &problem->format[input];
        if (format->dtype == GEMM_JIT_E2M1 && !problem->microscaling)
            return GJ_INVALID("an input of e2m1 needs microscales, as in MXFP4 or NVFP4");
        if (format->dtype == GEMM_JIT_E2M1 && format->transposed != (input == GJ_B))
            return GJ_FAIL(GEMM_JIT_UNSUPPORTED,
                           "e2m1 has two steps of k to a byte, so such an A is stored by rows, and a B by columns");
        if (brings_its_own(problem, input))
            problem->format[operand].dtype = (uint8_t)scale_dtypes[problem->microscaling];
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status describe_format(gj_call *call, int operand) {
    const gemm_jit_microscales *given = gj_call_given(call, operand);
    const char *name = gj_call_operand_name(call, operand);
    if (given->reserved)
        return GJ_INVALID("%s.reserved is not zero", name);
    if (!given->dtype && !given->data)
        return GEMM_JIT_OK;
    if (given->dtype != GEMM_JIT_E8M0 && given->dtype != GEMM_JIT_E4M3)
        return GJ_INVALID("%s.dtype is %d: it must be E8M0, for MX, or E4M3, for NVFP4", name, (int)given->dtype);
    uint8_t microscaling = given->dtype == GEMM_JIT_E8M0 ? GJ_MX : GJ_NVFP4;
    if (call->problem.microscaling && call->problem.microscaling != microscaling)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED,
                       "a_microscales and b_microscales differ in dtype: MX and NVFP4 do not mix");
    call->problem.microscaling = microscaling;
    return GEMM_JIT_OK;
}

static gemm_jit_status place(gj_call *call, int operand) {
    const gemm_jit_microscales *given = gj_call_given(call, operand);
    int input = gj_operand_table[operand].scales;
    const gemm_jit_matrix *elements = gj_call_given(call, input);
    const char *name = gj_call_operand_name(call, operand), *input_name = gj_call_operand_name(call, input);
    if (gj_matrix_is_packed(elements))
        return GJ_INVALID("%s is packed, with its own scales, so there can be no microscales", input_name);
    if (given->dtype && !brings_its_own(&call->problem, input))
        return GJ_INVALID("%s is set, but %s is %s: the library finds those of an input that it converts", name,
                          input_name, gj_dtype_name(elements->dtype));
    if (!given->dtype && brings_its_own(&call->problem, input))
        return GJ_INVALID("%s is unset, but %s is %s and the other input has microscales", name, input_name,
                          gj_dtype_name(elements->dtype));
    gemm_jit_matrix stored = {given->data, given->dtype, .ld = given->ld, .batch_stride = given->batch_stride};
    return given->dtype ? gj_call_place(call, operand, &stored) : GEMM_JIT_OK;
}

gemm_jit_status gj_describe_microscales(gj_call *call) {
    GJ_FOR_EACH_OPERAND (operand, GJ_MICROSCALES)
        GJ_TRY(describe_format(call, operand));
    GJ_TRY(gj_problem_settle_microscales(&call->problem));
    GJ_FOR_EACH_OPERAND (operand, call->problem.microscaling ? GJ_MICROSCALES : 0)
        GJ_TRY(place(call, operand));
    return GEMM_JIT_OK;
}

gemm_jit_microscales gj_microscales_of(const gj_problem *problem, const gj_operands *operands, int operand) {
    const gj_placement *placement = &operands->matrix[operand];
    return (gemm_jit_microscales){placement->data, problem->format[operand].dtype, .ld = placement->ld,
                                  .batch_stride = placement->batch_stride};
}
