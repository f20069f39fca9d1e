#include "core/problem/arguments.h"

#include <inttypes.h>
#include <string.h>

#include "core/problem/dtype.h"
#include "core/problem/fusion.h"
#include "core/problem/microscales.h"
#include "core/problem/packing.h"
#include "core/problem/program.h"
#include "core/problem/scales.h"
#include "core/util/integers.h"

enum {
    LARGEST_STRUCT = 1 << 14 // a struct_size beyond this is an uninitialised one
};

static const size_t LARGEST_HINT = ((size_t)1 << 37) - 1; // so that a wrong one overflows no recipe

static gemm_jit_status read_struct_size(const char *name, const void *theirs, size_t oldest, size_t *size) {
    if (!theirs)
        return GJ_INVALID("%s is NULL", name);
    memcpy(size, theirs, sizeof *size);
    if (*size < oldest || *size > LARGEST_STRUCT)
        return GJ_INVALID("%s.struct_size is %zu: start from the struct's _INIT macro, which sets it", name, *size);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_read_sized(const char *name, const void *theirs, size_t oldest, void *ours, size_t size) {
    size_t their_size;
    GJ_TRY(read_struct_size(name, theirs, oldest, &their_size));
    for (size_t i = size; i < their_size; i++)
        if (((const char *)theirs)[i])
            return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s sets a field at byte %zu, which gemm-jit %s does not have", name,
                           i, GEMM_JIT_VERSION);
    if (their_size < size)
        memset(ours, 0, size);
    memcpy(ours, theirs, their_size < size ? their_size : size);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_write_sized(const char *name, void *theirs, size_t oldest, const void *ours, size_t size) {
    size_t their_size;
    GJ_TRY(read_struct_size(name, theirs, oldest, &their_size));
    memset(theirs, 0, their_size);
    memcpy(theirs, ours, their_size < size ? their_size : size);
    memcpy(theirs, &their_size, sizeof their_size);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_read_args(const gemm_jit_args *theirs, gemm_jit_args *ours) {
    return gj_read_sized("args", theirs, GJ_SIZE_THROUGH(gemm_jit_args, allocate_user), ours, sizeof *ours);
}

bool gj_args_exchanged(const gemm_jit_args *args) {
    return !args->column_major != !args->d.transposed;
}

static bool is_left_out(const gj_call *call, gj_presence presence, const gemm_jit_matrix *given) {
    return (presence == GJ_PRESENT_IF_BETA && call->args->beta == 0) ||
           (presence == GJ_PRESENT_IF_GIVEN && !given->data && !given->dtype);
}

static gemm_jit_status describe_format(gj_call *call, int operand) {
    const gj_operand_row *row = &gj_operand_table[operand];
    const gemm_jit_matrix *given = gj_call_given(call, operand);
    if (is_left_out(call, row->presence, given))
        return GEMM_JIT_OK;
    const char *name = gj_call_operand_name(call, operand);
    bool is_multiplied = row->stage == GJ_STAGE_MAIN_LOOP;
    GJ_TRY(gj_check_matrix(name, given));
    if (operand != GJ_B && gj_matrix_is_packed(given))
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED,
                       "%s is packed: packed weights must be B with D stored by rows, or A with D stored by columns",
                       name);
    if (is_multiplied && gj_is_doubled(given))
        call->operands.alpha *= 2;

    gj_format *format = &call->problem.format[operand];
    bool flipped = row->rows == GJ_DIMENSION_ONE ? call->exchanged : call->args->d.transposed != 0;
    format->dtype = (uint8_t)given->dtype;
    format->transposed = (given->transposed != 0) != flipped;
    format->constant = is_multiplied && (given->flags & GEMM_JIT_CONSTANT);
    if (format->transposed && !row->transposable)
        return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "%s.transposed differs from d.transposed: it must be stored as D is",
                       name);
    return GEMM_JIT_OK;
}

static gemm_jit_status describe_packing(gj_call *call) {
    gj_problem *problem = &call->problem;
    const gemm_jit_matrix *b = gj_call_given(call, GJ_B);
    const char *name = gj_call_operand_name(call, GJ_B), *other = gj_call_operand_name(call, GJ_A);
    if (!gj_matrix_is_packed(b)) {
        if (!gj_is_packed(problem))
            return GEMM_JIT_OK;
        return GJ_INVALID(
            "%s is %s and %s is %s: take %s from gemm_jit_pack(), or if it has 8 bits, set %s_scale so that "
            "%s is converted",
            other, gj_dtype_name(problem->format[GJ_A].dtype), name, gj_dtype_name(b->dtype), name, other, other);
    }
    if (gj_scaling_of(problem, GJ_A_SCALE) || gj_scaling_of(problem, GJ_B_SCALE))
        return GJ_INVALID("%s is packed, with its own scales, so a_scale and b_scale must be unset", name);
    problem->format[GJ_B].transposed = 1;
    GJ_TRY(gj_read_packing(name, b, problem));
    return gj_is_packed(problem) ? GEMM_JIT_OK : GJ_INVALID("%s.dtype is not what gemm_jit_pack() left", name);
}

// With k = 0 neither is read, so any types that need no scale will do.
static void simplify_unread_inputs(gj_problem *problem) {
    gj_format *a = &problem->format[GJ_A], *b = &problem->format[GJ_B];
    if (gj_dtype_size(a->dtype) != gj_dtype_size(b->dtype) || a->dtype == GEMM_JIT_E2M1)
        a->dtype = b->dtype = GEMM_JIT_BF16;
}

static gemm_jit_status describe_quantisation(gj_call *call) {
    gj_problem *problem = &call->problem;
    GJ_FOR_EACH_OPERAND (scale, problem->k > 0 ? GJ_SCALES : GJ_SCALES & ~GJ_OF_MAIN_LOOP)
        GJ_TRY(gj_describe_scale(gj_call_operand_name(call, scale), gj_call_given(call, scale), scale, problem));
    if (problem->k > 0) {
        GJ_TRY(gj_describe_microscales(call));
        GJ_TRY(describe_packing(call));
    } else {
        simplify_unread_inputs(problem);
    }
    gj_problem_settle_scales(problem);

    GJ_FOR_EACH_OPERAND (scale, GJ_SCALES) {
        if (!problem->format[scale].dtype)
            continue;
        const gemm_jit_scale *given = gj_call_given(call, scale);
        gemm_jit_matrix stored = {
            .data = given->data, .dtype = GEMM_JIT_F32, .ld = given->ld, .batch_stride = given->batch_stride};
        GJ_TRY(gj_call_place(call, scale, &stored));
        if (given->per == GEMM_JIT_PER_SEGMENT && given->segment_ends)
            memcpy(call->operands.segment_ends, given->segment_ends, problem->segments * sizeof(int64_t));
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status describe_matrices(gj_call *call) {
    const gj_operand_set matrices = GJ_MATRICES & (GJ_OF_MAIN_LOOP | (gj_has_d(&call->problem) ? GJ_OF_EPILOGUE : 0));
    GJ_FOR_EACH_OPERAND (operand, matrices)
        GJ_TRY(describe_format(call, operand));
    GJ_TRY(describe_quantisation(call));
    GJ_FOR_EACH_OPERAND (operand, matrices) {
        gj_format *format = &call->problem.format[operand];
        if (call->problem.k == 0 && gj_is_among(operand, GJ_OF_MAIN_LOOP))
            format->alignment = GJ_FULL_ALIGNMENT; // it is not read
        else if (format->dtype)
            GJ_TRY(gj_call_place(call, operand, gj_call_given(call, operand)));
    }
    return GEMM_JIT_OK;
}

// Kernels take the factors as floats, which hold whole numbers up to 2^24.
static gemm_jit_status check_whole(const char *name, double factor) {
    if (factor >= -0x1p24 && factor <= 0x1p24 && factor == (int32_t)factor)
        return GEMM_JIT_OK;
    return GJ_INVALID("%s is %g, but an i32 D is exact: it takes a whole number up to 2^24", name, factor);
}

static gemm_jit_status describe_workspace(const gemm_jit_args *args, gj_call *call) {
    if (!args->workspace && args->workspace_size)
        return GJ_INVALID("workspace is NULL, but workspace_size is %zu", args->workspace_size);
    if (args->workspace && args->allocate)
        return GJ_INVALID("workspace and allocate are both set: give one of them");
    call->problem.workspace_limit = GJ_UNLIMITED;
    if (!args->workspace)
        return GEMM_JIT_OK;
    size_t skipped = -(uintptr_t)args->workspace % GJ_WORKSPACE_ALIGNMENT;
    size_t usable = args->workspace_size > skipped ? args->workspace_size - skipped : 0;
    call->workspace = (char *)args->workspace + skipped;
    call->workspace_size = usable > INT64_MAX ? INT64_MAX : (int64_t)usable;
    call->problem.workspace_limit = gj_floor_power_of_two(call->workspace_size);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_call_describe(const gemm_jit_args *args, gj_call *call) {
    GJ_TRY(gj_check_size("m", args->m));
    GJ_TRY(gj_check_size("n", args->n));
    GJ_TRY(gj_check_size("k", args->k));
    GJ_TRY(gj_check_size("batch", args->batch));
    if ((unsigned)args->math > GEMM_JIT_MATH_3XF16)
        return GJ_INVALID("math is %d, which is no gemm_jit_math", (int)args->math);
    if (args->reserved)
        return GJ_INVALID("args.reserved is not zero");

    bool exchanged = gj_args_exchanged(args);
    *call = (gj_call){
        .problem = {.m = exchanged ? args->n : args->m,
                    .n = exchanged ? args->m : args->n,
                    .k = args->alpha == 0 ? 0 : args->k,
                    .batch = args->batch,
                    .math = (uint8_t)args->math,
                    .batch_invariant = args->batch_invariant != 0},
        .operands = {.alpha = args->alpha,
                     .beta = args->beta,
                     .next_weights = args->next_weights,
                     .next_weights_bytes = args->next_weights ? (int64_t)(args->next_weights_size & LARGEST_HINT) : 0},
        .exchanged = exchanged,
        .args = args,
    };
    if (gj_call_is_empty(call))
        return gj_check_empty_program(args);
    GJ_TRY(gj_describe_groups(call));
    GJ_TRY(gj_describe_gating(call));
    GJ_TRY(gj_describe_program(call));
    GJ_TRY(describe_matrices(call));
    GJ_TRY(gj_describe_lora(call));
    if (args->d.dtype == GEMM_JIT_I32) {
        GJ_TRY(check_whole("alpha", args->alpha));
        GJ_TRY(check_whole("beta", args->beta));
    }
    GJ_TRY(gj_problem_set_activation(&call->problem, args->activation));
    return describe_workspace(args, call);
}

static bool has_an_element_for_each_sum(const gj_problem *problem, int operand) {
    if (gj_is_among(operand, GJ_PROGRAM_SLOTS))
        return gj_declared(problem, operand)->shape == GEMM_JIT_SHAPE_MATRIX;
    return operand == GJ_D ? !gj_is_gated(problem) : operand == GJ_C && !problem->format[GJ_C].transposed;
}

// Each element is then read by the thread that overwrites it.
static bool is_in_place(const gj_call *call, int input, int output) {
    const gj_problem *problem = &call->problem;
    const gj_placement *placed = call->operands.matrix;
    return memcmp(&placed[input], &placed[output], sizeof *placed) == 0 && !gj_is_among(input, GJ_OUTPUTS) &&
           has_an_element_for_each_sum(problem, input) && has_an_element_for_each_sum(problem, output) &&
           gj_dtype_size(problem->format[input].dtype) == gj_dtype_size(problem->format[output].dtype);
}

static gemm_jit_status check_output(const gj_call *call, int output, const gj_region *regions) {
    const char *name = gj_call_operand_name(call, output);
    const gj_placement *placed = call->operands.matrix;
    if (regions[output].planes != call->problem.batch || gj_region_overlaps_itself(&regions[output]))
        return GJ_INVALID("%s.batch_stride is %" PRId64 ", so the batch's results would share elements", name,
                          placed[output].batch_stride);
    GJ_FOR_EACH_OPERAND (other, call->used & ~GJ_ONLY(output))
        if (!is_in_place(call, other, output) && gj_regions_overlap(&regions[output], &regions[other]))
            return GJ_INVALID("%s.data (%p) shares elements with %s.data (%p)", name, placed[output].data,
                              gj_call_operand_name(call, other), placed[other].data);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_call_check_data(const gj_call *call) {
    gj_region regions[GJ_OPERAND_COUNT];
    gj_region workspace = {.start = (int64_t)(uintptr_t)call->workspace,
                           .width = gj_min(call->workspace_size, INT64_C(1) << 60),
                           .rows = 1,
                           .planes = 1};
    workspace.pitch = workspace.width;
    GJ_FOR_EACH_OPERAND (operand, call->used) {
        const char *name = gj_call_operand_name(call, operand);
        const void *data = call->operands.matrix[operand].data;
        if (!data)
            return GJ_INVALID("%s%s is NULL", name, gj_operand_table[operand].form == GJ_FORM_ARRAY ? "" : ".data");
        if (gj_is_among(operand, GJ_SCALES))
            GJ_TRY(gj_check_scale_shape(name, gj_call_given(call, operand), operand, &call->problem));
        regions[operand] = gj_region_of(&call->problem, &call->operands, operand);
        if (workspace.width && gj_regions_overlap(&workspace, &regions[operand]))
            return GJ_INVALID("workspace (%p) overlaps %s.data (%p)", call->workspace, name, data);
    }
    GJ_FOR_EACH_OPERAND (output, call->used & GJ_OUTPUTS)
        GJ_TRY(check_output(call, output, regions));
    return GEMM_JIT_OK;
}

static void set_field(gemm_jit_args *args, const gj_problem *problem, const gj_operands *operands, int operand) {
    const gj_format *format = &problem->format[operand];
    const gj_placement *placement = &operands->matrix[operand];
    void *field = (void *)gj_field_in(args, operand);
    int packing = gj_dtype_packing(format->dtype);
    if (gj_is_among(operand, GJ_MATRICES))
        *(gemm_jit_matrix *)field = (gemm_jit_matrix){.data = placement->data,
                                                      .dtype = format->dtype,
                                                      .transposed = format->transposed,
                                                      .ld = placement->ld * packing,
                                                      .batch_stride = placement->batch_stride * packing,
                                                      .flags = format->constant ? GEMM_JIT_CONSTANT : 0};
    else if (gj_is_among(operand, GJ_SCALES))
        *(gemm_jit_scale *)field = gj_scale_of(problem, operands, operand);
    else if (gj_is_among(operand, GJ_MICROSCALES))
        *(gemm_jit_microscales *)field = gj_microscales_of(problem, operands, operand);
    else
        memcpy(field, &placement->data, sizeof placement->data);
}

gemm_jit_args gj_args_of(const gj_problem *problem, const gj_operands *operands) {
    gemm_jit_args args = GEMM_JIT_ARGS_INIT;
    args.lora = (gemm_jit_lora){.rank = problem->rank,
                                .scale = operands->lora_scale,
                                .slots = problem->adapters,
                                .segments = problem->lora_segments,
                                .segment_ends = operands->segment_ends};
    GJ_FOR_EACH_OPERAND (operand, GJ_ALL_OPERANDS & ~GJ_PROGRAM_SLOTS)
        set_field(&args, problem, operands, operand);
    if (problem->epilogue) {
        args.epilogue = &problem->epilogue->by_slots;
        args.operands = &operands->matrix[GJ_X0];
    }
    if (gj_is_packed(problem)) { // and so holds its own scales
        args.b = gj_packed_matrix(problem, operands->matrix[GJ_B].data);
        args.b.batch_stride = operands->matrix[GJ_B].batch_stride;
        args.b_scale = (gemm_jit_scale){0};
    }
    args.groups = problem->groups;
    args.route = problem->route;
    args.routing.top_k = problem->top_k;
    args.routing.id_bits = problem->has_wide_ids ? 64 : 0;
    args.routing.weights_dtype = problem->format[GJ_ROUTE_WEIGHTS].dtype;
    args.gating = problem->gating;
    args.batch_invariant = problem->batch_invariant;
    args.math = problem->math;
    args.m = problem->m;
    args.n = problem->n;
    args.k = problem->k;
    args.batch = problem->batch;
    args.alpha = operands->alpha;
    args.beta = operands->beta;
    args.activation = problem->activation;
    args.next_weights = operands->next_weights;
    args.next_weights_size = (size_t)operands->next_weights_bytes;
    return args;
}
