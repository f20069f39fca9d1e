#include "tests/support/product.h"

#include <inttypes.h>

#include "core/problem/dtype.h"
#include "core/util/integers.h"
#include "core/util/text.h"
#include "tests/support/elements.h"
#include "tests/support/fusion.h"

enum {
    OUTPUT_TAIL = 512, // elements after D that must stay as they are
    ALIGNED_ELEMENTS = 8
};

test_spec spec_plain(int64_t m, int64_t n, int64_t k, gemm_jit_dtype dtype) {
    test_spec spec = {.m = m, .n = n, .k = k, .batch = 1, .alpha = 1, .seed = 1};
    spec.matrix[TEST_A].dtype = spec.matrix[TEST_B].dtype = spec.matrix[TEST_D].dtype = dtype;
    spec.matrix[TEST_B].transposed = true;
    return spec;
}

void spec_draw_epilogue(test_spec *spec, test_random *random) {
    static const gemm_jit_dtype dtypes[] = {GEMM_JIT_F16, GEMM_JIT_BF16, GEMM_JIT_F32};
    static const char *const activations[] = {"relu", "gelu", "gelu_tanh", "silu"};
    static const double factors[] = {1, 1, -0.37, 0.0625, 1.7};
    spec->matrix[TEST_D].dtype = RANDOM_ITEM(random, dtypes);
    spec->alpha = RANDOM_ITEM(random, factors);
    if (random_one_in(random, 3)) {
        spec->beta = RANDOM_ITEM(random, factors);
        spec->c_is_d = random_one_in(random, 3);
        spec->matrix[TEST_C].dtype = RANDOM_ITEM(random, dtypes);
        spec->matrix[TEST_C].transposed = random_one_in(random, 4);
        spec->matrix[TEST_C].broadcast = random_one_in(random, 3);
    }
    if (random_one_in(random, 3)) {
        spec->matrix[TEST_BIAS].dtype = RANDOM_ITEM(random, dtypes);
        spec->matrix[TEST_BIAS].transposed = random_one_in(random, 3);
        spec->matrix[TEST_BIAS].broadcast = random_one_in(random, 2);
    }
    if (random_one_in(random, 3))
        spec->activation = RANDOM_ITEM(random, activations);
}

void spec_draw_placement(test_spec *spec, test_random *random, bool aligned) {
    for (int matrix = 0; matrix < TEST_MATRICES; matrix++) {
        test_storage *storage = &spec->matrix[matrix];
        int whole_run = element_size(storage->dtype) == 1 ? 2 * ALIGNED_ELEMENTS : ALIGNED_ELEMENTS;
        storage->ld_multiple = aligned || random_one_in(random, 3) ? whole_run : 1;
        storage->padding = random_one_in(random, 2) ? random_between(random, 1, 20) : 0;
        storage->offset = storage->ld_multiple * random_between(random, 0, 5);
    }
}

test_spec spec_mirrored(test_spec spec) {
    test_spec mirrored = spec;
    mirrored.column_major = !spec.column_major;
    mirrored.m = spec.n;
    mirrored.n = spec.m;
    mirrored.matrix[TEST_A] = spec.matrix[TEST_B];
    mirrored.matrix[TEST_B] = spec.matrix[TEST_A];
    mirrored.scale[TEST_A] = spec.scale[TEST_B];
    mirrored.scale[TEST_B] = spec.scale[TEST_A];
    mirrored.matrix[TEST_BIAS].transposed = !spec.matrix[TEST_BIAS].transposed;
    return mirrored;
}

test_description spec_describe(const test_spec *spec) {
    static const char *const names[] = {"a", "b", "c", "d", "bias"};
    test_description out = {""};
    gj_append(out.text, sizeof out.text,
              "%" PRId64 "x%" PRId64 "x%" PRId64 " batch=%" PRId64 " alpha=%g beta=%g %s%s%s", spec->m, spec->n,
              spec->k, spec->batch, spec->alpha, spec->beta, spec->activation ? spec->activation : "linear",
              spec->column_major ? " column-major" : "", spec->c_is_d ? " c=d" : "");
    for (int matrix = 0; matrix < TEST_MATRICES; matrix++) {
        const test_storage *storage = &spec->matrix[matrix];
        if (storage->dtype)
            gj_append(out.text, sizeof out.text, " %s(%s%s%s%s pad=%d/%d offset=%d)", names[matrix],
                      gj_dtype_name(storage->dtype), storage->transposed ? " transposed" : "",
                      storage->broadcast ? " broadcast" : "", storage->constant ? " constant" : "", storage->padding,
                      storage->ld_multiple, storage->offset);
    }
    for (int scale = 0; scale < TEST_SCALES; scale++)
        if (spec->scale[scale].per)
            gj_append(out.text, sizeof out.text, " %c_scale(per=%d%s)", "abd"[scale], spec -> scale[scale].per,
                      spec->scale[scale].transposed ? " transposed" : "");
    const checkpoint_spec *w = &spec->weights;
    if (w->dtype)
        gj_append(out.text, sizeof out.text, " weights(%s layout=%d group=%d zero_points=%d order=%d)",
                  gj_dtype_name(w->dtype), w->layout, w->group_size, w->zero_points, w->order);
    const test_lora *lora = &spec->lora;
    if (lora->rank)
        gj_append(out.text, sizeof out.text, " lora(rank=%d slots=%d segments=%d)", lora->rank, lora->slots,
                  lora->segments);
    if (spec->groups.count)
        gj_append(out.text, sizeof out.text, " groups=%d", spec->groups.count);
    if (spec->math)
        gj_append(out.text, sizeof out.text, " math=%d", spec->math);
    gj_append(out.text, sizeof out.text, "%s%s",
              !spec->gated      ? ""
              : spec->in_halves ? " gated in halves"
                                : " gated",
              spec->batch_invariant ? " batch-invariant" : "");
    return out;
}

// A matrix as it lies in memory: `planes` times `count` runs of `length` adjacent elements.
typedef struct runs {
    int64_t planes, count, length;
} runs;

static int64_t planes_of(const test_spec *spec, int matrix) {
    return spec->groups.count && (matrix == TEST_B || matrix == TEST_BIAS) ? spec->groups.count : spec->batch;
}

static runs runs_of(const test_spec *spec, int matrix) {
    const test_storage *storage = &spec->matrix[matrix];
    int64_t planes = storage->broadcast ? 1 : planes_of(spec, matrix);
    int64_t rows = matrix == TEST_B ? spec->k : spec->m;
    int64_t columns = matrix == TEST_A ? spec->k : matrix == TEST_D && spec->gated ? spec->n / 2 : spec->n;
    if (matrix == TEST_BIAS)
        return (runs){planes, 1, storage->transposed ? rows : columns};
    return storage->transposed != spec->column_major ? (runs){planes, columns, rows} : (runs){planes, rows, columns};
}

static void fill(const gemm_jit_matrix *given, runs shape, test_random *random) {
    double spread = given->dtype == GEMM_JIT_I8 ? 128 : given->dtype == GEMM_JIT_I32 ? 1e6 : 1;
    for (int64_t plane = 0; plane < shape.planes; plane++) {
        for (int64_t run = 0; run < shape.count; run++) {
            int64_t start = plane * given->batch_stride + run * given->ld;
            for (int64_t i = 0; i < shape.length; i++)
                element_write(given->dtype, (void *)given->data, start + i, spread * random_real(random));
        }
    }
}

static runs runs_of_scale(const test_spec *spec, int scale) {
    const test_scale *given = &spec->scale[scale];
    int64_t planes = given->broadcast ? 1 : planes_of(spec, scale), channels = scale == TEST_A ? spec->m : spec->n;
    int64_t rows = given->per == GEMM_JIT_PER_1X128 ? channels : gj_ceil_div(channels, 128);
    int64_t blocks = gj_ceil_div(spec->k, 128);
    if (given->per == GEMM_JIT_PER_1X128 || given->per == GEMM_JIT_PER_128X128)
        return given->transposed ? (runs){planes, blocks, rows} : (runs){planes, rows, blocks};
    return (runs){planes, 1,
                  given->per == GEMM_JIT_PER_CHANNEL   ? channels
                  : given->per == GEMM_JIT_PER_SEGMENT ? 3
                                                       : 1};
}

static void create_scale(test_product *product, int scale, test_random *random) {
    const test_spec *spec = &product->spec;
    gemm_jit_scale *given = args_scale(&product->args, scale);
    runs shape = runs_of_scale(spec, scale);
    *given = (gemm_jit_scale){.per = spec->scale[scale].per, .transposed = spec->scale[scale].transposed};
    if (given->per == GEMM_JIT_DYNAMIC || shape.count * shape.length == 0)
        return;
    given->count = shape.count * shape.length;
    given->ld = shape.length + spec->scale[scale].padding;
    given->batch_stride = shape.planes > 1 ? shape.count * given->ld : 0;
    int64_t span = (shape.planes * shape.count - 1) * given->ld + shape.length;
    float *scales = (float *)product_allocate(product, TEST_MATRICES + scale, (size_t)span * sizeof(float));
    given->data = scales;

    bool of_i8 =
        scale < TEST_C && (spec->matrix[TEST_A].dtype == GEMM_JIT_I8 || spec->matrix[TEST_B].dtype == GEMM_JIT_I8);
    for (int64_t i = 0; i < shape.planes * given->count; i++)
        scales[i / shape.length * given->ld + i % shape.length] =
            (float)((1 + random_real(random) / 2) / (of_i8 ? 100 : 1));
    if (given->per == GEMM_JIT_PER_SEGMENT)
        given->segment_ends = segment_ends_create(scale == TEST_A ? spec->m : spec->n, 3);
}

// Packs each further group's weights by themselves, `stride` bytes after the last.
static gemm_jit_status pack_other_groups(test_product *product, size_t size, size_t stride, test_random *random) {
    const test_spec *spec = &product->spec;
    size_t count = (size_t)(spec->n * spec->k), groups = (size_t)spec->groups.count;
    double *values = test_allocate(groups * count * sizeof *values);
    memcpy(values, product->checkpoint.values, count * sizeof *values);
    free(product->checkpoint.values);
    product->checkpoint.values = values;
    product->args.b.batch_stride = (int64_t)stride;
    gemm_jit_status status = GEMM_JIT_OK;
    for (size_t group = 1; group < groups && !status; group++) {
        test_checkpoint own = checkpoint_create(spec->weights, spec->n, spec->k, spec->matrix[TEST_A].dtype, random);
        gemm_jit_matrix packed;
        status = checkpoint_pack(&own, product->buffer[TEST_B].bytes + group * stride, size, &packed);
        memcpy(values + group * count, own.values, count * sizeof *values);
        checkpoint_destroy(&own);
    }
    return status;
}

// In a column-major product the weights are A.
static void create_weights(test_product *product, test_random *random) {
    const test_spec *spec = &product->spec;
    int matrix = spec->column_major ? TEST_A : TEST_B;
    size_t size;
    product->checkpoint = checkpoint_create(spec->weights, spec->column_major ? spec->m : spec->n, spec->k,
                                            spec->matrix[TEST_A + TEST_B - matrix].dtype, random);
    if (gemm_jit_packed_size(&product->checkpoint.weights, &size) == GEMM_JIT_OK) {
        size_t stride = size + 16 * (size_t)spec->matrix[matrix].padding;
        void *memory = product_allocate(product, matrix, (size_t)gj_max(spec->groups.count - 1, 0) * stride + size);
        if (!checkpoint_pack(&product->checkpoint, memory, size, args_matrix(&product->args, matrix)) &&
            !(spec->groups.count && pack_other_groups(product, size, stride, random)))
            return;
    }
    fprintf(stderr, "cannot pack %s: %s\n", spec_describe(spec).text, gemm_jit_last_error());
    abort();
}

static void create_matrix(test_product *product, int matrix, test_random *random) {
    const test_spec *spec = &product->spec;
    const test_storage *storage = &spec->matrix[matrix];
    gemm_jit_matrix *given = args_matrix(&product->args, matrix);
    runs shape = runs_of(spec, matrix);
    *given = (gemm_jit_matrix){
        .dtype = storage->dtype, .transposed = storage->transposed, .flags = storage->constant ? GEMM_JIT_CONSTANT : 0};
    if (shape.count == 0 || shape.length == 0)
        return;
    given->ld = gj_round_up(shape.length + storage->padding, gj_max(storage->ld_multiple, 1));
    given->batch_stride = storage->broadcast ? 0 : (shape.count + (storage->padding > 0)) * given->ld;

    int64_t span = (shape.planes - 1) * given->batch_stride + (shape.count - 1) * given->ld + shape.length;
    int64_t tail = matrix == TEST_D && !spec->fenced ? OUTPUT_TAIL : 0;
    int64_t size = element_size(storage->dtype);
    given->data =
        product_allocate(product, matrix, (size_t)((storage->offset + span + tail) * size)) + storage->offset * size;
    if (matrix != TEST_D || spec->c_is_d)
        fill(given, shape, random);
}

test_product product_create(test_spec spec) {
    test_product product = {.spec = spec, .args = GEMM_JIT_ARGS_INIT};
    test_random random = {spec.seed};
    product.args.m = spec.m;
    product.args.n = spec.n;
    product.args.k = spec.k;
    product.args.batch = spec.batch;
    product.args.alpha = spec.alpha;
    product.args.beta = spec.beta;
    product.args.activation = spec.activation;
    product.args.column_major = spec.column_major;
    product.args.math = spec.math;
    product.args.gating = !spec.gated      ? GEMM_JIT_UNGATED
                          : spec.in_halves ? GEMM_JIT_GATED_HALVES
                                           : GEMM_JIT_GATED_PAIRS;
    product.args.batch_invariant = spec.batch_invariant;
    for (int matrix = 0; matrix < TEST_MATRICES; matrix++)
        if (spec.matrix[matrix].dtype && !(matrix == TEST_C && spec.c_is_d))
            create_matrix(&product, matrix, &random);
    for (int scale = 0; scale < TEST_SCALES; scale++)
        if (spec.scale[scale].per)
            create_scale(&product, scale, &random);
    if (spec.weights.dtype)
        create_weights(&product, &random);
    fusion_create(&product, &random);
    if (spec.c_is_d)
        product.args.c = product.args.d;
    test_buffer d = product.buffer[TEST_D];
    product.initial_d = test_allocate(d.size);
    if (d.bytes)
        memcpy(product.initial_d, d.bytes, d.size);
    return product;
}

void product_destroy(test_product *product) {
    product_free_buffers(product);
    free(product->initial_d);
    free((void *)product->args.a_scale.segment_ends);
    free((void *)product->args.b_scale.segment_ends);
    free((void *)product->args.lora.segment_ends);
    checkpoint_destroy(&product->checkpoint);
}

void product_make_cancelling(test_product *product, int excess) {
    int64_t k = product->args.k;
    for (int64_t i = 0; i < k; i++) {
        product_set(product, TEST_A, 0, i, i == 0 ? 256 + excess : 256);
        for (int64_t column = 0; column < product->args.n; column++)
            product_set(product, TEST_B, i, column, i < k / 2 ? 1 : -1);
    }
}

void product_reset_d(test_product *product) {
    memcpy(product->buffer[TEST_D].bytes, product->initial_d, product->buffer[TEST_D].size);
}

bool product_d_is_untouched(const test_product *product) {
    return memcmp(product->buffer[TEST_D].bytes, product->initial_d, product->buffer[TEST_D].size) == 0;
}

test_product product_create_lone_group(void) {
    static const int32_t ends[] = {0, 5, 5};
    test_spec spec = spec_plain(5, 72, 128, GEMM_JIT_BF16);
    spec.groups.count = GJ_COUNT(ends);
    test_product product = product_create(spec);
    memcpy((void *)product.args.group_ends, ends, sizeof ends);
    return product;
}
