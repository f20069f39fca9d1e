#include "core/problem/call.h"

#include <inttypes.h>

#include "core/problem/dtype.h"
#include "core/problem/packing.h"

gemm_jit_status gj_check_size(const char *name, int64_t size) {
    if (size < 0 || size > GJ_MAX_SIZE)
        return GJ_INVALID("%s is %" PRId64 ": it must be from 0 to %" PRId64, name, size, GJ_MAX_SIZE);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_check_matrix(const char *name, const gemm_jit_matrix *given) {
    if (!gj_dtype_valid(given->dtype))
        return GJ_INVALID("%s.dtype is %d, which is no gemm_jit_dtype", name, (int)given->dtype);
    if (given->flags & ~(uint64_t)GEMM_JIT_CONSTANT)
        return GJ_INVALID("%s.flags is %#" PRIx64 ": the only flag is GEMM_JIT_CONSTANT", name, given->flags);
    if (given->weight_format[0] && !gj_matrix_is_packed(given))
        return GJ_INVALID("%s.weight_format is not empty, but only gemm_jit_pack() sets it", name);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_call_place(gj_call *call, int operand, const gemm_jit_matrix *given) {
    const char *name = gj_call_operand_name(call, operand);
    gj_extent extent = gj_stored_extent(&call->problem, operand);
    int64_t batch = gj_planes_of(&call->problem, operand);
    int64_t size = gj_dtype_size(given->dtype), packing = gj_dtype_packing(given->dtype);
    int64_t width = extent.columns * packing, ld = given->ld ? given->ld : width;
    int64_t batch_stride = batch > 1 ? given->batch_stride : 0;

    if ((uintptr_t)given->data & (uintptr_t)(size - 1))
        return GJ_INVALID("%s.data is %p, which is not aligned to an element of %s", name, given->data,
                          gj_dtype_name(given->dtype));
    if (ld < width)
        return GJ_INVALID("%s.ld is %" PRId64 ", less than the %" PRId64 " adjacent elements that it must span", name,
                          ld, width);
    if (batch_stride < 0)
        return GJ_INVALID("%s.batch_stride is %" PRId64 ": it cannot be negative", name, batch_stride);
    if (((double)extent.rows * (double)ld + (double)batch * (double)batch_stride) * (double)size > 0x1p60)
        return GJ_INVALID("%s overflows the address space: ld is %" PRId64 " and batch_stride is %" PRId64, name, ld,
                          batch_stride);
    if (ld % packing || batch_stride % packing)
        return GJ_INVALID("%s.ld is %" PRId64 " and %s.batch_stride is %" PRId64
                          ": every row of %s starts a byte, so both must be even",
                          name, ld, name, batch_stride, gj_dtype_name(given->dtype));
    ld /= packing;
    batch_stride /= packing;

    if (gj_operand_table[operand].vectorised) {
        uint64_t strides = (uint64_t)(extent.rows > 1 ? ld : 0) | (uint64_t)batch_stride;
        call->problem.format[operand].alignment = (uint8_t)gj_alignment_class(given->data, strides * (uint64_t)size);
    }
    // No kernel steps over a lone row, so its ld may be one that suits them all.
    if (extent.rows == 1)
        ld = (extent.columns + GJ_FULL_ALIGNMENT - 1) & -GJ_FULL_ALIGNMENT;
    call->operands.matrix[operand] = (gj_placement){given->data, ld, batch_stride};
    call->used |= GJ_ONLY(operand);
    return GEMM_JIT_OK;
}

gj_region gj_region_of(const gj_problem *problem, const gj_operands *operands, int operand) {
    const gj_placement *placement = &operands->matrix[operand];
    gj_extent extent = gj_stored_extent(problem, operand);
    int64_t size = gj_dtype_size(problem->format[operand].dtype);
    return (gj_region){.start = (int64_t)(uintptr_t)placement->data,
                       .width = extent.columns * size,
                       .rows = extent.rows,
                       .pitch = placement->ld * size,
                       .planes = placement->batch_stride ? gj_planes_of(problem, operand) : 1,
                       .plane_pitch = placement->batch_stride * size};
}
