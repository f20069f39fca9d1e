#include "tests/support/microscaled.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "core/util/integers.h"
#include "tests/support/elements.h"
#include "tests/support/random.h"

enum {
    A,
    B,
    ALIGNMENT = 64,
    E8M0_ONE = 127,
    E4M3_ONE = 0x38
};

#define MX GEMM_JIT_E8M0
#define NVFP4 GEMM_JIT_E4M3

const microscaled_format microscaled_formats[] = {
    {GEMM_JIT_E4M3, MX}, {GEMM_JIT_E5M2, MX}, {GEMM_JIT_E2M1, MX}, {GEMM_JIT_E2M1, NVFP4}};

const microscaled_spec microscaled_specs[] = {
    {"mxfp8", GEMM_JIT_E4M3, GEMM_JIT_E4M3, MX, 130, 40, 288, .has_bias = true},
    {"mxfp8 across k", GEMM_JIT_E5M2, GEMM_JIT_E4M3, MX, 9, 35, 96, .batch = 2, .padding = 2, .across_k = true},
    {"mxfp4", GEMM_JIT_E2M1, GEMM_JIT_E2M1, MX, 20, 136, 160, .batch = 2, .padding = 16, .shares_elements = true},
    {"nvfp4", GEMM_JIT_E2M1, GEMM_JIT_E2M1, NVFP4, 33, 48, 272, .a_scale = GEMM_JIT_PER_TENSOR,
     .b_scale = GEMM_JIT_PER_CHANNEL},
    {"to mxfp8", GEMM_JIT_F16, GEMM_JIT_E5M2, MX, 5, 24, 8224, .has_bias = true},
    {"to mxfp4 by columns", GEMM_JIT_BF16, GEMM_JIT_E2M1, MX, 17, 30, 64, .padding = 6, .column_major = true},
    {"to nvfp4", GEMM_JIT_BF16, GEMM_JIT_E2M1, NVFP4, 12, 64, 128, .batch = 3, .a_scale = GEMM_JIT_PER_TENSOR,
     .b_scale = GEMM_JIT_PER_TENSOR, .shares_elements = true},
    {"to nvfp4 dynamically", GEMM_JIT_F16, GEMM_JIT_E2M1, NVFP4, 7, 16, 80, .a_scale = GEMM_JIT_DYNAMIC,
     .across_k = true},
    {"groups of mxfp4", GEMM_JIT_E2M1, GEMM_JIT_E2M1, MX, 50, 32, 96, .groups = 3, .has_bias = true},
    {"groups of nvfp4", GEMM_JIT_BF16, GEMM_JIT_E2M1, NVFP4, 21, 40, 48, .groups = 2, .b_scale = GEMM_JIT_PER_TENSOR},
};
const size_t microscaled_spec_count = GJ_COUNT(microscaled_specs);

static int block_of(const microscaled_product *p) {
    return p->spec.microscales == MX ? 32 : 16;
}

static bool is_converted(const microscaled_input *input) {
    return element_size(input->dtype) == 2;
}

static int64_t scale_count(const microscaled_input *input) {
    return input->per == GEMM_JIT_PER_CHANNEL ? input->channels : input->per == GEMM_JIT_PER_TENSOR;
}

static int64_t index_of(const microscaled_input *input, int64_t plane, int64_t channel, int64_t k) {
    return plane * input->stride + (input->across_k ? k * input->ld + channel : channel * input->ld + k);
}

static void set_element(microscaled_product *p, int which, int64_t plane, int64_t channel, int64_t k, double value) {
    const microscaled_input *input = &p->input[which];
    element_write(input->dtype, p->memory + input->elements, index_of(input, plane, channel, k), value);
}

static uint8_t *microscale_at(const microscaled_product *p, int which, int64_t plane, int64_t channel, int64_t k) {
    const microscaled_input *input = &p->input[which];
    return p->memory + input->microscales + (plane * input->channels + channel) * input->microscales_ld +
           k / block_of(p);
}

static float *floats_at(const microscaled_product *p, int64_t offset) {
    return (float *)(p->memory + offset);
}

static int64_t reserve(microscaled_product *p, int64_t bytes) {
    int64_t offset = p->bytes;
    p->bytes += gj_round_up(bytes + 1, ALIGNMENT);
    return offset;
}

static void lay_out(microscaled_product *p, int which) {
    const microscaled_spec *spec = &p->spec;
    microscaled_input *input = &p->input[which];
    *input = which == A
                 ? (microscaled_input){spec->a, spec->a_scale, spec->m, .planes = spec->batch}
                 : (microscaled_input){spec->b, spec->b_scale, spec->n, .planes = gj_max(spec->groups, spec->batch)};
    int64_t bits = input->dtype == GEMM_JIT_E2M1 ? 4 : 8 * element_size(input->dtype);
    input->across_k = spec->across_k && bits > 4;
    input->ld = (input->across_k ? input->channels : spec->k) + spec->padding * INT64_C(8) / bits;
    int64_t plane = input->ld * (input->across_k ? spec->k : input->channels);
    input->stride = spec->shares_elements ? 0 : plane;
    input->microscales_ld = spec->k / block_of(p) + spec->padding;
    input->elements = reserve(p, input->planes * plane * bits / 8);
    input->microscales = reserve(p, input->planes * input->channels * input->microscales_ld);
    input->scales = reserve(p, input->planes * scale_count(input) * 4);
}

static void fill(microscaled_product *p, int which, test_random *random) {
    const microscaled_input *input = &p->input[which];
    for (int64_t line = 0; line < input->planes * input->channels; line++) {
        int64_t plane = line / input->channels, channel = line % input->channels;
        for (int64_t k = 0; k < p->spec.k; k++) {
            set_element(p, which, plane, channel, k, random_between(random, -4000, 4000) / 700.0);
            int byte = p->spec.microscales == MX ? E8M0_ONE + random_between(random, -3, 3)
                                                 : E4M3_ONE + random_between(random, -20, 20);
            *microscale_at(p, which, plane, channel, k) = (uint8_t)byte;
        }
    }
    for (int64_t i = 0; i < input->planes * scale_count(input); i++)
        floats_at(p, input->scales)[i] = (float)random_between(random, 10, 300) / 1000;
}

microscaled_product microscaled_create(microscaled_spec spec) {
    spec.batch = gj_max(spec.batch, 1);
    microscaled_product p = {.spec = spec};
    lay_out(&p, A);
    lay_out(&p, B);
    p.d = reserve(&p, spec.batch * spec.m * spec.n * 4);
    p.bias = reserve(&p, spec.n * 4);
    p.group_ends = reserve(&p, spec.groups * 4);
    p.memory = memset(test_allocate((size_t)p.bytes), 0xFF, (size_t)p.bytes);

    test_random random = {(uint64_t)(spec.m + spec.k)};
    fill(&p, A, &random);
    fill(&p, B, &random);
    for (int64_t column = 0; column < spec.n; column++)
        floats_at(&p, p.bias)[column] = spec.has_bias ? (float)random_between(&random, -99, 99) : 0;
    for (int64_t group = 0; group < spec.groups; group++)
        ((int32_t *)(p.memory + p.group_ends))[group] = (int32_t)gj_ceil_div(spec.m * (group + 1), spec.groups);
    return p;
}

void microscaled_destroy(microscaled_product *product) {
    free(product->memory);
}

gemm_jit_args microscaled_args(const microscaled_product *p, const void *memory) {
    const microscaled_spec *spec = &p->spec;
    const char *base = memory;
    gemm_jit_args args = GEMM_JIT_ARGS_INIT;
    args.m = spec->m, args.n = spec->n, args.k = spec->k, args.batch = spec->batch;
    args.column_major = spec->column_major;
    for (int which = A; which <= B; which++) {
        const microscaled_input *input = &p->input[which];
        bool transposed = ((which == B) != input->across_k) != spec->column_major;
        *(which == A ? &args.a : &args.b) = (gemm_jit_matrix){base + input->elements, input->dtype, transposed,
                                                              input->ld, .batch_stride = input->stride};
        int64_t count = scale_count(input);
        *(which == A ? &args.a_scale : &args.b_scale) = (gemm_jit_scale){
            count ? (const float *)(base + input->scales) : NULL, input->per, .count = count, .batch_stride = count};
        if (!is_converted(input))
            *(which == A ? &args.a_microscales : &args.b_microscales) =
                (gemm_jit_microscales){base + input->microscales, spec->microscales, .ld = input->microscales_ld,
                                       .batch_stride = input->channels * input->microscales_ld};
    }
    args.d = (gemm_jit_matrix){base + p->d, GEMM_JIT_F32, .batch_stride = spec->m * spec->n};
    if (spec->has_bias)
        args.bias = (gemm_jit_matrix){.data = base + p->bias, .dtype = GEMM_JIT_F32};
    args.groups = spec->groups;
    args.group_ends = spec->groups ? (const int32_t *)(base + p->group_ends) : NULL;
    return args;
}

// NaN unless all are finite.
static double largest_size(const double *values, int64_t count) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = isfinite(values[i]) && !isnan(largest) ? fmax(largest, fabs(values[i])) : NAN;
    return largest;
}

// By the rules in docs/microscaled.md. tests/python/microscaled_test.py holds the library to their owners' code.
static void convert_block(const microscaled_product *p, gemm_jit_dtype to, float factor, double *values) {
    double largest = largest_size(values, block_of(p)), microscale = largest;
    if (p->spec.microscales == MX && largest > 0)
        microscale = fmax(ldexp(1, ilogb(largest) - ilogb(element_largest(to))), 0x1p-127);
    else if (largest > 0)
        microscale = element_round(GEMM_JIT_E4M3, fmax((float)largest / (6 * factor), 0x1p-9));
    float scale = (float)microscale * factor;
    for (int i = 0; i < block_of(p) && largest != 0; i++)
        values[i] = element_round(to, (float)values[i] / scale) * microscale * factor;
}

static void decode_channel(const microscaled_product *p, int which, int64_t plane, int64_t channel, double *values) {
    const microscaled_input *input = &p->input[which];
    for (int64_t k = 0; k < p->spec.k; k++)
        values[k] = element_read(input->dtype, p->memory + input->elements, index_of(input, plane, channel, k));
    int64_t count = scale_count(input);
    float factor = count ? floats_at(p, input->scales)[plane * count + channel % count] : 1;
    if (input->per == GEMM_JIT_DYNAMIC)
        factor = (float)largest_size(values, p->spec.k) / (6 * 448);
    for (int64_t k = 0; k < p->spec.k && is_converted(input); k += block_of(p))
        convert_block(p, p->input[1 - which].dtype, factor, values + k);
    for (int64_t k = 0; k < p->spec.k && !is_converted(input); k++) {
        double microscale = element_read(p->spec.microscales, microscale_at(p, which, plane, channel, k), 0);
        values[k] *= signbit(microscale) ? NAN : microscale * factor;
    }
}

static double *decode(const microscaled_product *p, int which) {
    const microscaled_input *input = &p->input[which];
    int64_t lines = input->planes * input->channels;
    double *values = test_allocate((size_t)(lines * p->spec.k) * sizeof *values);
    for (int64_t line = 0; line < lines; line++)
        decode_channel(p, which, line / input->channels, line % input->channels, values + line * p->spec.k);
    return values;
}

// An exact sum that is no normal float may come out as anything.
static gemm_jit_status check_d(const microscaled_product *p, const double *a, const double *b, bool is_exact) {
    const microscaled_spec *spec = &p->spec;
    for (int64_t i = 0; i < spec->batch * spec->m * spec->n; i++) {
        int64_t plane = i / spec->n / spec->m, row = i / spec->n % spec->m, column = i % spec->n, weights = plane;
        while (spec->groups && row >= ((const int32_t *)(p->memory + p->group_ends))[weights])
            weights++;
        double sum = floats_at(p, p->bias)[column], sizes = fabs(sum);
        for (int64_t k = 0; k < spec->k; k++) {
            double term = a[(plane * spec->m + row) * spec->k + k] * b[(weights * spec->n + column) * spec->k + k];
            sum += term;
            sizes += fabs(term);
        }
        int64_t place = spec->column_major ? column * spec->m + row : row * spec->n + column;
        double found = floats_at(p, p->d)[plane * spec->m * spec->n + place];
        if (is_exact && sum != 0 && (fabs(sum) < FLT_MIN || fabs(sum) > FLT_MAX))
            continue;
        if (isnan(sum) ? !isnan(found) : !(fabs(found - sum) <= (is_exact ? 0 : element_sum_error(spec->k, sizes))))
            return TEST_FAULT("%s: row %" PRId64 " and column %" PRId64 " of matrix %" PRId64 " is %.9g, not %.9g",
                              spec->name, row, column, plane, found, sum);
    }
    return GEMM_JIT_OK;
}

// Takes the product.
static gemm_jit_status run(microscaled_product *p, bool is_exact, microscaled_multiply multiply, void *user) {
    double *a = decode(p, A), *b = decode(p, B);
    gemm_jit_status status = multiply(user, p);
    if (!status)
        status = check_d(p, a, b, is_exact);
    free(a);
    free(b);
    microscaled_destroy(p);
    return status;
}

gemm_jit_status microscaled_check_random(microscaled_spec spec, microscaled_multiply multiply, void *user) {
    microscaled_product p = microscaled_create(spec);
    return run(&p, false, multiply, user);
}

// Each channel picks out one step of k. For MX, a first round of them scales that down, and a second up.
static void make_selectors(microscaled_product *p, int which) {
    for (int64_t channel = 0; channel < p->input[which].channels; channel++)
        for (int64_t k = 0; k < p->spec.k; k++) {
            int byte = p->spec.microscales == MX ? E8M0_ONE + (channel < p->spec.k ? -40 : 40) : E4M3_ONE;
            set_element(p, which, 0, channel, k, k == channel % p->spec.k);
            *microscale_at(p, which, 0, channel, k) = (uint8_t)byte;
        }
}

gemm_jit_status microscaled_check_codes(microscaled_format format, microscaled_multiply multiply, void *user) {
    int64_t k = format.elements == GEMM_JIT_E2M1 ? 32 : 256;
    microscaled_product p = microscaled_create(
        (microscaled_spec){"every code", format.elements, format.elements, format.microscales, 2 * k, 256, .k = k});
    make_selectors(&p, A);
    for (int64_t channel = 0; channel < p.spec.n; channel++)
        for (int64_t step = 0; step < k; step++) {
            // Each code of E2M1 comes in both halves of a byte.
            uint8_t code = (uint8_t)(format.elements == GEMM_JIT_E2M1 ? step + step / 16 : step);
            double value = element_read(format.elements, &code, 0);
            set_element(&p, B, 0, channel, step, isfinite(value) ? value : 0);
            *microscale_at(&p, B, 0, channel, step) = (uint8_t)channel;
        }
    return run(&p, true, multiply, user);
}

gemm_jit_status microscaled_check_conversion(microscaled_format format, microscaled_multiply multiply, void *user) {
    static const double not_finite[] = {NAN, INFINITY, -INFINITY};
    static const int exponents[] = {-133, -126, -118, -110, -12, -9, -6, -3, -1, 0, 1, 2, 5, 8, 11, 12, 100, 127};
    microscaled_product p = microscaled_create(
        (microscaled_spec){"conversion", GEMM_JIT_BF16, format.elements, format.microscales, 72, 128, .k = 64});
    make_selectors(&p, B);
    test_random random = {1};
    for (int64_t row = 0; row < p.spec.m; row++)
        for (int64_t k = 0; k < p.spec.k; k++) {
            // Few bits make many ties. Every third row has a block of zeros.
            int bits = random_between(&random, 1, 8), exponent = exponents[row % (int64_t)GJ_COUNT(exponents)];
            double value = ldexp(random_between(&random, 1 - (1 << bits), (1 << bits) - 1), exponent + 1 - bits);
            set_element(&p, A, 0, row, k, row % 3 == 1 && k >= 32 ? 0 : ldexp(value, -random_between(&random, 0, 3)));
        }
    for (size_t i = 0; i < GJ_COUNT(not_finite); i++)
        set_element(&p, A, 0, (int64_t)i + 6, 20 * (int64_t)i + 1, not_finite[i]);
    return run(&p, true, multiply, user);
}
