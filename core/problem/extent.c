#include "core/problem/extent.h"

#include "core/problem/dtype.h"
#include "core/problem/packing.h"
#include "core/util/integers.h"

static inline int64_t size_of(const gj_problem *problem, gj_dimension dimension, bool transposed) {
    switch (dimension) {
    case GJ_DIMENSION_M:
        return problem->m;
    case GJ_DIMENSION_ROWS:
        return gj_rows_in(problem);
    case GJ_DIMENSION_A_ROWS:
        return gj_rows_of_a(problem);
    case GJ_DIMENSION_D_ROWS:
        return problem->route == GEMM_JIT_COMBINE ? problem->m : gj_rows_in(problem);
    case GJ_DIMENSION_ID_WORDS:
        return gj_rows_in(problem) * (1 + problem->has_wide_ids);
    case GJ_DIMENSION_N:
        return problem->n;
    case GJ_DIMENSION_K:
        return problem->k;
    case GJ_DIMENSION_K_BLOCKS:
        return problem->k / gj_microscale_block(problem);
    case GJ_DIMENSION_GATED_N:
        return gj_is_gated(problem) ? problem->n / 2 : gj_has_d(problem) ? problem->n : 0;
    case GJ_DIMENSION_N_OR_M:
        return transposed ? gj_rows_in(problem) : problem->n;
    case GJ_DIMENSION_RANK:
        return problem->rank;
    case GJ_DIMENSION_RANKS:
        return problem->rank * gj_max(problem->lora_segments, 1);
    case GJ_DIMENSION_SLOTS:
        return problem->adapters;
    case GJ_DIMENSION_GROUPS:
        return problem->groups;
    case GJ_DIMENSION_BATCH:
        return problem->batch;
    case GJ_DIMENSION_WEIGHTS:
        return problem->groups ? problem->groups : problem->batch;
    case GJ_DIMENSION_ADAPTERS:
        return gj_max(problem->adapters, 1);
    default:
        return 1;
    }
}

static gj_extent scale_extent(const gj_problem *problem, int scale) {
    int scaling = gj_scaling_of(problem, scale);
    int64_t channels = gj_channels_of(problem, scale);
    if (!gj_is_per_block(scaling)) {
        int64_t others = scaling == GEMM_JIT_PER_SEGMENT ? problem->segments : 1;
        return (gj_extent){1, scaling == GEMM_JIT_PER_CHANNEL ? channels : others};
    }
    int64_t rows = scaling == GEMM_JIT_PER_1X128 ? channels : gj_ceil_div(channels, GJ_SCALE_BLOCK);
    int64_t columns = gj_ceil_div(problem->k, GJ_SCALE_BLOCK);
    return problem->format[scale].transposed ? (gj_extent){columns, rows} : (gj_extent){rows, columns};
}

static gj_extent declared_extent(const gj_problem *problem, int slot) {
    gemm_jit_shape shape = gj_declared(problem, slot)->shape;
    gj_width width = gj_width_of(shape);
    if (!width)
        return (gj_extent){1, shape == GEMM_JIT_SHAPE_PER_ROW ? gj_rows_in(problem) : 1};
    return (gj_extent){gj_is_matrix_shape(shape) ? gj_rows_in(problem) : 1,
                       width == GJ_HALF_WIDTH ? problem->n / 2 : problem->n};
}

// An input that is the same for all rows may differ by group, as the bias does.
static gj_dimension declared_planes(const gj_problem *problem, int slot) {
    if (!problem->epilogue || gj_is_among(slot, GJ_OUTPUTS))
        return GJ_DIMENSION_BATCH;
    gemm_jit_shape shape = gj_declared(problem, slot)->shape;
    return gj_is_matrix_shape(shape) || shape == GEMM_JIT_SHAPE_PER_ROW ? GJ_DIMENSION_BATCH : GJ_DIMENSION_WEIGHTS;
}

int64_t gj_planes_of(const gj_problem *problem, int operand) {
    gj_dimension planes = gj_operand_table[operand].planes;
    if (problem->is_k_grouped && gj_is_among(operand, GJ_OF_MAIN_LOOP))
        return 1;
    return size_of(problem, planes == GJ_DIMENSION_DECLARED ? declared_planes(problem, operand) : planes, false);
}

gj_extent gj_stored_extent(const gj_problem *problem, int operand) {
    const gj_operand_row *row = &gj_operand_table[operand];
    if (row->columns == GJ_DIMENSION_SCALES)
        return scale_extent(problem, operand);
    if (row->columns == GJ_DIMENSION_DECLARED)
        return problem->epilogue ? declared_extent(problem, operand) : (gj_extent){0, 0};
    if (operand == GJ_B && gj_is_packed(problem))
        return (gj_extent){1, gj_packed_layout_of(problem).bytes};
    bool transposed = problem->format[operand].transposed;
    int64_t rows = size_of(problem, row->rows, transposed), columns = size_of(problem, row->columns, transposed);
    gj_extent extent =
        transposed && row->rows != GJ_DIMENSION_ONE ? (gj_extent){columns, rows} : (gj_extent){rows, columns};
    extent.columns /= gj_dtype_packing(problem->format[operand].dtype);
    return extent;
}

int gj_alignment_of(const gj_problem *problem, int operand, const gj_placement *placement) {
    uint64_t strides = gj_stored_extent(problem, operand).rows > 1 ? (uint64_t)placement->ld : 0;
    if (gj_planes_of(problem, operand) > 1)
        strides |= (uint64_t)placement->batch_stride;
    return gj_alignment_class(placement->data, strides * (uint64_t)gj_dtype_size(problem->format[operand].dtype));
}

double gj_bytes_moved(const gj_problem *problem) {
    double bytes = 0;
    GJ_FOR_EACH_OPERAND (operand, gj_operands_present(problem)) {
        gj_extent extent = gj_stored_extent(problem, operand);
        double elements = (double)extent.rows * (double)extent.columns * (double)gj_planes_of(problem, operand);
        if (problem->groups > gj_rows_in(problem) && gj_operand_table[operand].planes == GJ_DIMENSION_WEIGHTS)
            elements *= (double)gj_rows_in(problem) / (double)problem->groups; // the other groups have no rows
        bytes += elements * gj_dtype_size(problem->format[operand].dtype);
    }
    return bytes;
}
