#include "core/problem/packing.h"

#include <inttypes.h>
#include <string.h>

#include "core/problem/dtype.h"
#include "core/problem/weight_formats.h"
#include "core/util/integers.h"

enum {
    PACKED_VERSION_1 = 1,
    DOUBLED = 2,
    SMALLEST_GROUP = 32
};

// What gemm_jit_matrix.packing holds. Users may store it, so a change needs a new `form`.
typedef struct label {
    int32_t n, k, k_padding;
    uint8_t form, a_dtype, scaling_code;
    uint8_t features;
} label;

enum {
    HAS_ZERO_POINTS = 1,
    IS_SORTED = 2
};

// A label's own codes, which no enumerator can come to collide with. The others stand for no scaling.
static const uint8_t scaling_of_code[UINT8_MAX + 1] = {[2] = GEMM_JIT_PER_CHANNEL,
                                                       [7] = GJ_PER_GROUP_32,
                                                       [8] = GJ_PER_GROUP_64,
                                                       [9] = GJ_PER_GROUP_128,
                                                       [10] = GJ_PER_GROUP_16};

static uint8_t code_of_scaling(int scaling) {
    const uint8_t *found = memchr(scaling_of_code, scaling, sizeof scaling_of_code);
    return found ? (uint8_t)(found - scaling_of_code) : 0;
}

_Static_assert(sizeof(label) == sizeof((gemm_jit_matrix){0}.packing), "a label fills its field");

static label label_of(const gemm_jit_matrix *matrix) {
    label read;
    memcpy(&read, matrix->packing, sizeof read);
    return read;
}

gj_packed_layout gj_packed_layout_of(const gj_problem *problem) {
    int scaling = gj_scaling_of(problem, GJ_B_SCALE);
    gj_packed_layout layout = {.channels = gj_round_up(problem->n, GJ_PANEL_CHANNELS),
                               .depth = gj_round_up(problem->k + problem->k_padding, GJ_PACKED_DEPTH_MULTIPLE),
                               .group_size = gj_group_size_of(scaling)};
    const gj_weight_format *own = gj_weight_format_named(problem->weight_format);
    int64_t channel_bytes = own || !layout.group_size ? sizeof(float) : 0;
    if (layout.group_size)
        channel_bytes += layout.depth / layout.group_size * (own ? own->group_bytes : problem->zero_points ? 4 : 2);
    layout.scales = layout.channels * (layout.depth * gj_dtype_bits(problem->format[GJ_B].dtype) / 8);
    layout.order = layout.scales + layout.channels * channel_bytes;
    layout.bytes = layout.order + (problem->sorted ? layout.depth * (int64_t)sizeof(int32_t) : 0);
    return layout;
}

gemm_jit_matrix gj_packed_matrix(const gj_problem *problem, const void *data) {
    const gj_format *format = &problem->format[GJ_B];
    const label written = {
        .n = (int32_t)problem->n,
        .k = (int32_t)problem->k,
        .k_padding = (int32_t)problem->k_padding,
        .form = PACKED_VERSION_1,
        .a_dtype = problem->format[GJ_A].dtype,
        .scaling_code = code_of_scaling(gj_scaling_of(problem, GJ_B_SCALE)),
        .features = (problem->zero_points ? HAS_ZERO_POINTS : 0) | (problem->sorted ? IS_SORTED : 0),
    };
    gemm_jit_matrix matrix = {.data = data,
                              .dtype = format->dtype,
                              .ld = gj_packed_layout_of(problem).bytes,
                              .flags = format->constant ? GEMM_JIT_CONSTANT : 0};
    memcpy(matrix.packing, &written, sizeof written);
    memcpy(matrix.weight_format, problem->weight_format, sizeof matrix.weight_format);
    return matrix;
}

void gj_mark_doubled(gemm_jit_matrix *matrix) {
    memcpy(matrix->packing, &(label){.form = DOUBLED}, sizeof(label));
}

bool gj_is_doubled(const gemm_jit_matrix *matrix) {
    return label_of(matrix).form == DOUBLED &&
           (matrix->dtype == GEMM_JIT_E4M3_FNUZ || matrix->dtype == GEMM_JIT_E5M2_FNUZ);
}

bool gj_matrix_is_packed(const gemm_jit_matrix *matrix) {
    return (matrix->packing[0] | matrix->packing[1]) && !gj_is_doubled(matrix);
}

static bool is_well_formed(label read) {
    return read.form == PACKED_VERSION_1 && scaling_of_code[read.scaling_code] && gj_dtype_valid(read.a_dtype) &&
           read.k_padding >= 0 && read.k_padding <= GJ_MAX_SIZE - read.k &&
           !(read.features & ~(HAS_ZERO_POINTS | IS_SORTED));
}

// The packer works in words behind the weights, and takes one for each group of act-order. A label does not tell how
// many those were, but each has places of its own, unless a shard has fewer steps than the layer has groups.
static int64_t most_spare_bytes(const gj_problem *problem, const gj_packed_layout *layout) {
    int64_t groups = problem->sorted ? layout->depth / SMALLEST_GROUP : 0;
    if (problem->k_padding == problem->k * (SMALLEST_GROUP - 1))
        groups = GJ_MAX_SIZE;
    return GJ_FULL_ALIGNMENT + groups * (int64_t)sizeof(int32_t);
}

// Packed weights are one row of bytes, so a nonzero ld is their size.
static gemm_jit_status check_size(const char *name, const gemm_jit_matrix *matrix, const gj_problem *problem) {
    gj_packed_layout layout = gj_packed_layout_of(problem);
    if (matrix->ld && (matrix->ld < layout.bytes || matrix->ld - layout.bytes > most_spare_bytes(problem, &layout)))
        return GJ_INVALID("%s has %" PRId64 " bytes, but its packing is that of weights of %" PRId64
                          ": they do not belong together",
                          name, matrix->ld, layout.bytes);
    if (problem->groups > 1 && matrix->batch_stride && matrix->batch_stride < layout.bytes)
        return GJ_INVALID("%s.batch_stride is %" PRId64 ", but its packing gives each group %" PRId64 " bytes", name,
                          matrix->batch_stride, layout.bytes);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_read_packing(const char *name, const gemm_jit_matrix *matrix, gj_problem *problem) {
    label read = label_of(matrix);
    if (!is_well_formed(read) || matrix->weight_format[sizeof matrix->weight_format - 1])
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "%s.packing is neither zero nor what gemm_jit_pack() leaves", name);
    if (read.n != problem->n || read.k != problem->k || read.a_dtype != problem->format[GJ_A].dtype)
        return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT,
                       "%s was packed with n=%d and k=%d for %s activations, but the product has %" PRId64
                       " channels, k=%" PRId64 " and %s",
                       name, read.n, read.k, gj_dtype_name(read.a_dtype), problem->n, problem->k,
                       gj_dtype_name(problem->format[GJ_A].dtype));
    if ((uintptr_t)matrix->data % GJ_FULL_ALIGNMENT || (problem->batch > 1 && matrix->batch_stride) ||
        (problem->groups > 1 && matrix->batch_stride % GJ_FULL_ALIGNMENT))
        return GJ_INVALID("%s is packed, so it must be aligned to 16 bytes, with batch_stride 0 or, for groups, a "
                          "multiple of 16 bytes",
                          name);
    problem->scaling[GJ_B_SCALE - GJ_A_SCALE] = scaling_of_code[read.scaling_code];
    problem->zero_points = (read.features & HAS_ZERO_POINTS) != 0;
    problem->sorted = (read.features & IS_SORTED) != 0;
    problem->k_padding = read.k_padding;
    GJ_TRY(gj_problem_set_weight_format(problem, matrix->weight_format));
    return gj_is_packed(problem) ? check_size(name, matrix, problem) : GEMM_JIT_OK;
}
