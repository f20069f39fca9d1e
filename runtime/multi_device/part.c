#include "runtime/multi_device/part.h"

#include <inttypes.h>

#include "core/problem/dtype.h"

gemm_jit_status gj_check_cuttable(const gj_call *call, const char *who) {
    if (call->problem.groups || call->problem.is_k_grouped ||
        gj_scaling_of(&call->problem, GJ_A_SCALE) == GEMM_JIT_PER_SEGMENT)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s cuts a product by rows, so they can have no groups or segments", who);
    if (call->problem.epilogue)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s runs no epilogue program", who);
    if (call->problem.microscaling)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s takes no microscaled inputs", who);
    if (call->args->workspace || call->args->allocate)
        return GJ_INVALID("%s keeps scratch of its own, so workspace and allocate must be NULL", who);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_check_chunk_rows(int64_t rows) {
    if (rows >= 0 && rows <= GJ_MAX_SIZE && rows % GJ_ROW_MULTIPLE == 0)
        return GEMM_JIT_OK;
    return GJ_INVALID("options.chunk_rows is %" PRId64 ": it must be a multiple of %d, or 0", rows, GJ_ROW_MULTIPLE);
}

static gj_extent extent_with(gj_problem problem, int64_t m, int operand) {
    problem.m = m;
    return gj_stored_extent(&problem, operand);
}

// The elements from the start of an operand to what belongs to that row.
static int64_t offset_of_row(const gj_problem *problem, int operand, int64_t ld, int64_t row) {
    gj_extent none = extent_with(*problem, 0, operand), some = extent_with(*problem, row, operand);
    return (some.rows - none.rows) * ld + some.columns - none.columns;
}

bool gj_has_rows(const gj_problem *problem, int operand) {
    return problem->format[operand].dtype && offset_of_row(problem, operand, 1, GJ_ROW_MULTIPLE) > 0;
}

gj_part gj_part_of(const gj_part *whole, int64_t plane, int64_t first_row, int64_t rows) {
    gj_part part = *whole;
    part.problem.m = rows;
    part.problem.batch = 1;
    for (int operand = 0; operand < GJ_OPERAND_COUNT; operand++) {
        gj_placement *placement = &part.operands.matrix[operand];
        if (!part.problem.format[operand].dtype || !placement->ld)
            continue;
        int64_t offset = offset_of_row(&whole->problem, operand, placement->ld, first_row);
        offset += plane * placement->batch_stride;
        placement->data = gj_advanced(placement->data, offset * gj_dtype_size(part.problem.format[operand].dtype));
    }
    return part;
}

gj_rows gj_rows_of(const gj_part *part, int operand) {
    gj_region region = gj_region_of(&part->problem, &part->operands, operand);
    return (gj_rows){(char *)part->operands.matrix[operand].data, (size_t)region.pitch, (size_t)region.width,
                     (size_t)region.rows};
}

size_t gj_span_of(const gj_part *part, int operand) {
    gj_region region = gj_region_of(&part->problem, &part->operands, operand);
    return (size_t)((region.planes - 1) * region.plane_pitch + (region.rows - 1) * region.pitch + region.width);
}
