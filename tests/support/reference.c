#include "tests/support/reference.h"

#include <inttypes.h>
#include <math.h>

#include "core/util/integers.h"
#include "tests/support/elements.h"
#include "tests/support/fusion.h"

enum {
    BLOCK_ROWS = 8 // that share one pass over B
};

static const double FP8_STEPS = 0x1p-10; // a few last places of an FP8 instruction's 14 bits, for each 128 terms
static const double SPLIT_TERM_ERROR = 3 * 0x1p-22; // what lies beyond two parts of each factor, and low times low
static const double STEEPEST_ACTIVATION = 1.13;
static const double ACTIVATION_STEPS = 8;

// One matrix of the batch, or one group, in doubles.
typedef struct workbench {
    const test_product *product;
    int64_t batch, group;
    int64_t first_row, end_row;
    shrunk_row shrunk;          // of the row being judged
    double *a, *b, *sums;       // by rows; `sums` has one block of rows
    double *a_norms, *b_norms;  // of A's rows and B's columns
    unsigned char *remainder;   // a copy of D's buffer, in which each judged element gets its first value back
    const unsigned char *old_c; // where C was before the call
    int64_t wrong;
} workbench;

static double activate(const char *name, double x) {
    if (strcmp(name, "relu") == 0)
        return fmax(x, 0);
    if (strcmp(name, "gelu") == 0)
        return x * (1 + erf(x * M_SQRT1_2)) / 2;
    if (strcmp(name, "gelu_tanh") == 0)
        return x * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x))) / 2;
    return strcmp(name, "silu") == 0 ? x / (1 + exp(-x)) : NAN;
}

// Which one of that matrix, or of its scales, is in use.
static int64_t plane_of(const workbench *w, int matrix) {
    return w->product->args.groups && (matrix == TEST_B || matrix == TEST_BIAS) ? w->group : w->batch;
}

static double input(const workbench *w, int matrix, int64_t row, int64_t column) {
    const gemm_jit_matrix *given = args_matrix((gemm_jit_args *)&w->product->args, matrix);
    const void *data = matrix == TEST_C ? w->old_c : given->data;
    return element_read(given->dtype, data, product_index(w->product, matrix, plane_of(w, matrix), row, column));
}

static double scale_at(const workbench *w, int scale, int64_t channel, int64_t k) {
    const gemm_jit_scale *given = args_scale((gemm_jit_args *)&w->product->args, scale);
    if (!given->data)
        return 1;
    int64_t index = given->per == GEMM_JIT_PER_CHANNEL ? channel : 0;
    while (given->per == GEMM_JIT_PER_SEGMENT && channel >= given->segment_ends[index])
        index++;
    if (given->per == GEMM_JIT_PER_1X128 || given->per == GEMM_JIT_PER_128X128) {
        int64_t row = given->per == GEMM_JIT_PER_1X128 ? channel : channel / 128;
        index = given->transposed ? k / 128 * given->ld + row : row * given->ld + k / 128;
    }
    return given->data[plane_of(w, scale) * given->batch_stride + index];
}

// What a row of A, or a column of B, stands for. Returns its norm.
static double widen_channel(const workbench *w, int matrix, int64_t channel, int64_t k, double *values, int64_t step) {
    gemm_jit_args *args = (gemm_jit_args *)&w->product->args;
    gemm_jit_dtype own = args_matrix(args, matrix)->dtype, other = args_matrix(args, TEST_A + TEST_B - matrix)->dtype;
    gemm_jit_scaling per = args_scale(args, matrix)->per;
    bool packed = w->product->checkpoint.values && element_size(own) == 1;
    double largest = 0, squares = 0;
    for (int64_t i = 0; i < k; i++) {
        values[i * step] = packed             ? w->product->checkpoint.values[(w->group * args->n + channel) * k + i]
                           : matrix == TEST_A ? input(w, matrix, channel, i)
                                              : input(w, matrix, i, channel);
        largest = fmax(largest, fabs(values[i * step]));
    }
    for (int64_t i = 0; i < k; i++) {
        double *value = &values[i * step], scale = scale_at(w, matrix, channel, i);
        if (per == GEMM_JIT_DYNAMIC && largest > 0)
            scale = (float)(largest / element_largest(other));
        if (per && element_size(own) == 2)
            *value = element_round(other, (float)(*value / scale));
        if (w->product->spec.has_tf32 && args->math == GEMM_JIT_MATH_TF32)
            *value = element_round_to_tf32(*value, w->product->spec.tf32_ties_to_even);
        *value *= scale;
        squares += *value * *value;
    }
    return sqrt(squares);
}

static void widen_inputs(workbench *w, int64_t k) {
    const gemm_jit_args *args = &w->product->args;
    for (int64_t row = w->first_row; row < w->end_row; row++)
        w->a_norms[row] = widen_channel(w, TEST_A, row, k, &w->a[row * k], 1);
    for (int64_t column = 0; column < args->n; column++)
        w->b_norms[column] = widen_channel(w, TEST_B, column, k, &w->b[column], args->n);
}

static void add_multiple(double *restrict sums, double factor, const double *restrict values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        sums[i] += factor * values[i];
}

typedef struct estimate {
    double value, bound;
} estimate;

// Before the activation. The bound allows for sums of terms of random sign and an epilogue, both in f32 or in f64.
static estimate linear_part(const workbench *w, int64_t row, int64_t column, double sum) {
    const test_product *product = w->product;
    const gemm_jit_args *args = &product->args;
    double scaled_c = args->beta != 0 ? args->beta * input(w, TEST_C, row, column) : 0;
    double bias = args->bias.data ? input(w, TEST_BIAS, row, column) : 0;
    adapter_term adapted = args->lora.rank ? fusion_expand(product, &w->shrunk, column) : (adapter_term){0};

    double terms = fabs(args->alpha) * w->a_norms[row] * w->b_norms[column];
    double bound = element_sum_error(args->k, terms) + 2 * F32_STEP * (fabs(scaled_c) + fabs(bias));
    if (args->a.dtype == GEMM_JIT_F64)
        bound *= F64_STEP / F32_STEP;
    bound += fabs(args->alpha) * adapted.bound;
    if (product->spec.coarse_fp8_sums)
        bound += FP8_STEPS * terms / (args->math == GEMM_JIT_MATH_FAST_FP8 ? 1 : sqrt(fmax((double)args->k / 128, 1)));
    if (product->spec.has_tf32 && (args->math == GEMM_JIT_MATH_3XTF32 || args->math == GEMM_JIT_MATH_3XF16))
        bound += SPLIT_TERM_ERROR * terms;
    return (estimate){args->alpha * (sum + adapted.value) + scaled_c + bias, bound};
}

static estimate activated(const char *name, estimate x) {
    if (!name)
        return x;
    return (estimate){activate(name, x.value),
                      x.bound * STEEPEST_ACTIVATION + ACTIVATION_STEPS * F32_STEP * fabs(x.value)};
}

// An element of D before it is scaled and rounded, given the sums of its row.
static estimate result_at(const workbench *w, int64_t row, int64_t column, const double *sums) {
    const gemm_jit_args *args = &w->product->args;
    if (!args->gating)
        return activated(args->activation, linear_part(w, row, column, sums[column]));
    bool in_halves = args->gating == GEMM_JIT_GATED_HALVES;
    int64_t of_gate = in_halves ? column : 2 * column, of_up = of_gate + (in_halves ? args->n / 2 : 1);
    estimate gate = activated(args->activation, linear_part(w, row, of_gate, sums[of_gate]));
    estimate up = linear_part(w, row, of_up, sums[of_up]);
    double value = gate.value * up.value;
    return (estimate){value,
                      gate.bound * (fabs(up.value) + up.bound) + fabs(gate.value) * up.bound + F32_STEP * fabs(value)};
}

static int64_t columns_of_d(const gemm_jit_args *args) {
    return args->gating ? args->n / 2 : args->n;
}

// Allows for one rounding to D's type.
static void judge(workbench *w, int64_t row, int64_t column, estimate result) {
    const test_product *product = w->product;
    const gemm_jit_args *args = &product->args;
    double expected = result.value, bound = result.bound;
    if (element_is_fp8(args->d.dtype)) {
        double scale = scale_at(w, TEST_SCALES - 1, 0, 0), largest = element_largest(args->d.dtype);
        bound = (bound + 2 * F32_STEP * fabs(expected)) / scale;
        expected = fmax(fmin(expected / scale, largest), -largest);
    }
    bound = args->d.dtype == GEMM_JIT_I32 ? 0 : bound + element_rounding_error(args->d.dtype, fabs(expected) + bound);

    int64_t index = product_index(product, TEST_D, w->batch, row, column);
    double actual = element_read(args->d.dtype, args->d.data, index);
    if (!(fabs(actual - expected) <= bound) && w->wrong++ == 0)
        gj_set_message("D[%" PRId64 "][%" PRId64 "][%" PRId64 "] is %.17g, not %.17g within %.3g", w->batch, row,
                       column, actual, expected, bound);

    int64_t size = element_size(args->d.dtype);
    int64_t byte = (product->spec.matrix[TEST_D].offset + index) * size;
    memcpy(w->remainder + byte, product->initial_d + byte, (size_t)size);
}

static void judge_matrix(workbench *w) {
    const gemm_jit_args *args = &w->product->args;
    int64_t n = args->n, k = args->alpha != 0 ? args->k : 0;
    widen_inputs(w, k);
    for (int64_t first = w->first_row; first < w->end_row; first += BLOCK_ROWS) {
        int64_t rows = gj_min(BLOCK_ROWS, w->end_row - first);
        memset(w->sums, 0, (size_t)(rows * n) * sizeof(double));
        for (int64_t i = 0; i < k; i++)
            for (int64_t row = 0; row < rows; row++)
                add_multiple(&w->sums[row * n], w->a[(first + row) * k + i], &w->b[i * n], n);
        for (int64_t row = 0; row < rows; row++) {
            if (args->lora.rank)
                fusion_shrink(w->product, first + row, &w->shrunk);
            for (int64_t column = 0; column < columns_of_d(args); column++)
                judge(w, first + row, column, result_at(w, first + row, column, &w->sums[row * n]));
        }
    }
}

// Rows that no group has are not judged, and so must be as they were.
static void judge_groups(workbench *w) {
    for (; w->group < w->product->args.groups; w->group++, w->first_row = w->end_row) {
        w->end_row = fusion_group_end(&w->product->args, w->group, w->first_row);
        if (w->end_row > w->first_row)
            judge_matrix(w);
    }
}

gemm_jit_status product_check(const test_product *product) {
    const gemm_jit_args *args = &product->args;
    test_buffer d = product->buffer[TEST_D];
    const unsigned char *initial_data = product->initial_d + ((const unsigned char *)args->d.data - d.bytes);
    int64_t doubles = (args->m + args->n) * (args->k + 1) + BLOCK_ROWS * args->n;
    workbench w = {.product = product,
                   .end_row = args->m,
                   .a = test_allocate((size_t)doubles * sizeof(double)),
                   .remainder = memcpy(test_allocate(d.size), d.bytes, d.size),
                   .old_c = product->spec.c_is_d ? initial_data : args->c.data};
    w.b = w.a + args->m * args->k;
    w.a_norms = w.b + args->k * args->n;
    w.b_norms = w.a_norms + args->m;
    w.sums = w.b_norms + args->n;
    judge_groups(&w);
    for (; !args->groups && w.batch < args->batch; w.batch++)
        judge_matrix(&w);
    bool strayed = memcmp(w.remainder, product->initial_d, d.size) != 0;
    free(w.remainder);
    free(w.a);

    if (w.wrong)
        return TEST_FAULT("%" PRId64 " of %" PRId64 " elements are wrong; first, %s", w.wrong,
                          args->batch * args->m * columns_of_d(args), gemm_jit_last_error());
    return strayed ? TEST_FAULT("memory between or around the elements of D was written") : GEMM_JIT_OK;
}
