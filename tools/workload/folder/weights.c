#include "tools/workload/folder/weights.h"

#include <stdio.h>

#include "core/problem/packing.h"
#include "core/problem/weight_formats.h"
#include "core/util/integers.h"
#include "core/util/text.h"
#include "tools/workload/model/members.h"

enum {
    LARGEST_GROUP = 128
};

typedef struct reading {
    gj_stored_module module;
    gj_scheme stated; // by the settings, for what the tensors cannot tell
    gj_stored_weight *weight;
} reading;

static gemm_jit_status unknown(void) {
    return GJ_FAIL(GEMM_JIT_UNSUPPORTED, "its tensors are those of no linear layer that gemm-jit loads");
}

static const gj_tensor *find(const reading *r, const char *suffix) {
    return gj_tensor_of(r->module, suffix);
}

static int rank_of(const reading *r, const gj_tensor *tensor) {
    return tensor ? tensor->rank - r->module.planes : -1;
}

// 1 beyond its rank. Larger ones are refused once all sizes are known.
static int64_t side(const reading *r, const gj_tensor *tensor, int dimension) {
    return dimension < rank_of(r, tensor) ? gj_min(tensor->shape[r->module.planes + dimension], INT32_MAX) : 1;
}

// The kernels have parts of groups that are too large for them, and 0 stands for a whole channel.
static int64_t loaded_group_size(int64_t size, int64_t k) {
    if (size <= 0 || (size >= k && LARGEST_GROUP % size))
        return 0;
    return gj_min(size & -size, LARGEST_GROUP);
}

static gemm_jit_status set_integers(const reading *r, int64_t n, int64_t k, bool has_zero_points, const char *order) {
    *r->weight = (gj_stored_weight){
        n, k,
        .scheme = {r->stated.weights, .group_size = loaded_group_size(r->stated.group_size, k),
                   .zero_points = has_zero_points, .act_order = r->stated.act_order && find(r, order)}};
    return r->stated.weights && !r->stated.format && !r->stated.a_scaling ? GEMM_JIT_OK : unknown();
}

static gemm_jit_status set_floats(const reading *r, int64_t n, int64_t k, const char *format, int64_t group_size) {
    *r->weight = (gj_stored_weight){n, k, .scheme = {GEMM_JIT_U4, .group_size = group_size, .format = format}};
    return GEMM_JIT_OK;
}

// GPTQ packs along k, and AWQ and Quark along n.
static gemm_jit_status read_words(const reading *r, const gj_tensor *values, const gj_tensor *scales) {
    if (rank_of(r, values) != 2 || rank_of(r, scales) != 2 || r->stated.weights != GEMM_JIT_U4)
        return unknown();
    int64_t n = side(r, scales, 1);
    return set_integers(r, n, side(r, values, 0) * (side(r, values, 1) == n ? 8 : 1), true, "g_idx");
}

static gemm_jit_status read_compressed(const reading *r, const gj_tensor *values) {
    int64_t shape[2] = {0};
    const gj_tensor *stated = find(r, "weight_shape");
    if (gj_tensor_is(stated, "I64"))
        GJ_TRY(gj_tensor_peek(stated, shape, sizeof shape));
    int64_t k = shape[1] ? shape[1] : side(r, values, 1) * (r->stated.weights == GEMM_JIT_U4 ? 8 : 4);
    return set_integers(r, side(r, values, 0), k, r->stated.zero_points, "weight_g_idx");
}

// bitsandbytes keeps the weight flat, and its shape in a tensor of JSON.
static gemm_jit_status read_nf4(const reading *r, const gj_tensor *state) {
    char text[1024];
    int64_t n, k, block;
    GJ_TRY(gj_tensor_peek(state, text, sizeof text));
    json_t *settings = json_loadb(text, strnlen(text, sizeof text), JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *shape = json_object_get(settings, "shape");
    bool is_read = gj_json_whole(json_array_get(shape, 0), 1, &n) && gj_json_whole(json_array_get(shape, 1), 1, &k) &&
                   gj_json_whole(json_object_get(settings, "blocksize"), 1, &block);
    json_decref(settings);
    return is_read ? set_floats(r, n, k, "nf4", gj_min(gj_min(block, k & -k), LARGEST_GROUP)) : unknown();
}

// The label of gemm-jit's own saved layer, as in python/gemm_jit/_weights.py, and then 1 for bf16 inputs or 0 for f16.
static gemm_jit_status read_saved(const reading *r, const gj_tensor *state) {
    int64_t label[8], length = side(r, state, 0);
    GJ_TRY(gj_tensor_peek(state, label, sizeof label));
    if (length != 7 && length != 8)
        return unknown();
    gj_problem problem = {.n = label[0], .k = label[1]};
    gemm_jit_matrix matrix = {.dtype = (gemm_jit_dtype)label[2], .packing = {(uint64_t)label[4], (uint64_t)label[5]}};
    problem.format[GJ_A].dtype = label[length - 1] ? GEMM_JIT_BF16 : GEMM_JIT_F16;
    if (gj_read_packing("its label", &matrix, &problem))
        return unknown();
    const gj_weight_format *format =
        length == 8 && !(label[6] >> 56) ? gj_weight_format_named((char *)&label[6]) : NULL;
    *r->weight = (gj_stored_weight){problem.n, problem.k,
                                    .scheme = {matrix.dtype, .group_size = gj_group_size_of(problem.scaling[GJ_B]),
                                               .zero_points = problem.zero_points, .act_order = problem.sorted,
                                               .format = format ? format->name : NULL},
                                    .packed_for = problem.format[GJ_A].dtype};
    return GEMM_JIT_OK;
}

// gemm-jit saves such a weight flat, and then only the scales tell its shape.
static gemm_jit_status read_eight_bits(const reading *r, const gj_tensor *values, const gj_tensor *scales) {
    int64_t n = side(r, values, 0), k = side(r, values, 1), rows = side(r, scales, 0), columns = side(r, scales, 1);
    bool is_saved = rank_of(r, values) == 1;
    if (is_saved) {
        int64_t size = values->shape[r->module.planes];
        bool has_blocks = size / GJ_SCALE_BLOCK / GJ_SCALE_BLOCK == rows * columns;
        n = has_blocks ? rows * GJ_SCALE_BLOCK : rows, k = size / gj_max(n, 1);
        if (!has_blocks && (rows == 1 || columns != 1))
            return unknown();
    }
    gj_scheme scheme = {.weights = gj_tensor_is(values, "I8") ? GEMM_JIT_I8 : GEMM_JIT_E4M3};
    bool is_static = find(r, "input_scale") || find(r, "act_scale") || find(r, "activation_scale");
    if (is_saved || is_static || r->stated.a_scaling)
        scheme.a_scaling = is_static ? GEMM_JIT_PER_TENSOR : GEMM_JIT_DYNAMIC;
    else
        scheme.group_size = r->stated.group_size;
    *r->weight = (gj_stored_weight){n, k, scheme, .scale_rows = rows, .scale_columns = columns};
    return is_saved || (rank_of(r, values) == 2 && r->stated.weights) ? GEMM_JIT_OK : unknown();
}

static gemm_jit_status read_weight(const reading *r) {
    const gj_tensor *values = find(r, "weight_packed") ? find(r, "weight_packed") : find(r, "weight"), *other;
    const gj_tensor *scales = find(r, "weight_scale") ? find(r, "weight_scale") : find(r, "weight_scale_inv");
    if ((other = find(r, "_extra_state")) && gj_tensor_is(other, "I64"))
        return read_saved(r, other);
    if ((other = find(r, "weight.quant_state.bitsandbytes__nf4")))
        return read_nf4(r, other);
    if ((other = find(r, "qweight")))
        return read_words(r, other, find(r, "scales"));
    if (rank_of(r, other = find(r, "weight_blocks")) == 3)
        return set_floats(r, side(r, other, 0), side(r, other, 1) * 32, "mxfp4", 32);
    if (scales && (gj_tensor_is(values, "F8_E4M3") || gj_tensor_is(values, "I8")))
        return read_eight_bits(r, values, scales);
    if (rank_of(r, values) != 2)
        return unknown();
    int64_t n = side(r, values, 0), length = side(r, values, 1);
    if (gj_tensor_is(values, "I32"))
        return find(r, "weight_packed") ? read_compressed(r, values) : read_words(r, values, scales);
    if (scales && gj_tensor_is(values, "U8"))
        return gj_tensor_is(scales, "F8_E4M3") ? set_floats(r, n, 2 * length, "nvfp4", 16)
                                               : set_floats(r, n, 2 * length, "mxfp4", 32);
    *r->weight = (gj_stored_weight){.n = n, .k = length};
    return gj_tensor_is_wide_float(values) ? GEMM_JIT_OK : unknown();
}

gemm_jit_status gj_stored_weight_of(gj_stored_module module, const gj_quantisation *settings,
                                    gj_stored_weight *weight) {
    if (!module.count)
        return unknown();
    reading r = {module, .weight = weight};
    if (!gj_tensor_is_wide_float(gj_tensor_of(module, "weight"))) {
        gj_module named = {.spellings = 1};
        snprintf(named.names[0], sizeof named.names[0], "%.*s", module.items->stem_length, module.items->name);
        r.stated = *gj_quantisation_scheme_if_quantised(settings, &named);
    }
    GJ_TRY(read_weight(&r));
    weight->has_bias = find(&r, "bias") != NULL;
    return gj_min(weight->n, weight->k) > 0 && gj_max(weight->n, weight->k) <= GJ_MAX_SIZE ? GEMM_JIT_OK : unknown();
}

gemm_jit_scaling gj_scaling_of_stored(const gj_stored_weight *weight) {
    if (weight->scale_columns == 1 && (weight->scale_rows == weight->n || weight->scale_rows == 1))
        return weight->scale_rows == weight->n ? GEMM_JIT_PER_CHANNEL : GEMM_JIT_PER_TENSOR;
    return weight->scale_rows == weight->n ? GEMM_JIT_PER_1X128 : GEMM_JIT_PER_128X128;
}
