#include "tests/support/f32_cases.h"

#include <float.h>
#include <math.h>

#include "core/util/integers.h"
#include "tests/support/elements.h"

enum {
    SIDE = 96,
    USED_STEP = 37 // of k
};

static const double THREE_PARTS_ERROR = 0x1p-20; // 3 * 2^-22 for what is left out, and two sums

static const union {
    float value;
    uint32_t bits;
} extremes[] = {
    {INFINITY}, {-INFINITY},
    {NAN},      {.bits = 0x7F800001}, // a NaN whose first 11 bits are those of an infinity
    {FLT_MAX},  {-0x1.fffp127F},      // both would round up to an infinity
    {0},        {1},
    {-0.7F},    {0.003F},
};

static float *element_of(const test_product *product, int matrix, int64_t row, int64_t column) {
    return (float *)product->buffer[matrix].bytes + product_index(product, matrix, 0, row, column);
}

static test_product create(int64_t side, gemm_jit_math math) {
    test_spec spec = spec_plain(side, side, SIDE, GEMM_JIT_F32);
    spec.math = math;
    return product_create(spec);
}

static void clear(test_product *product, int matrix) {
    memset(product->buffer[matrix].bytes, 0, product->buffer[matrix].size);
}

test_product f32_extremes_create(gemm_jit_math math) {
    test_product product = create(GJ_COUNT(extremes), math);
    clear(&product, TEST_A);
    clear(&product, TEST_B);
    for (int i = 0; i < (int)GJ_COUNT(extremes); i++) {
        memcpy(element_of(&product, TEST_A, i, USED_STEP), &extremes[i], sizeof(float));
        memcpy(element_of(&product, TEST_B, USED_STEP, i), &extremes[i], sizeof(float));
    }
    return product;
}

gemm_jit_status f32_extremes_check(const test_product *product) {
    for (int row = 0; row < (int)GJ_COUNT(extremes); row++) {
        for (int column = 0; column < (int)GJ_COUNT(extremes); column++) {
            float a = extremes[row].value, b = extremes[column].value;
            double expected = a * b, actual = product_result(product, row, column);
            bool is_right = isnan(expected)   ? isnan(actual)
                            : isinf(expected) ? actual == expected
                                              : fabs(actual - expected) <= THREE_PARTS_ERROR * fabs(expected);
            if (!is_right)
                return TEST_FAULT("%a times %a is %a, not %a", a, b, actual, expected);
        }
    }
    return GEMM_JIT_OK;
}

// A channel's largest value meets a zero, so its one term is a value that lies up to 2^46 lower.
test_product f32_ranges_create(void) {
    test_product product = create(SIDE, GEMM_JIT_MATH_3XF16);
    for (int channel = 0; channel < SIDE; channel++) {
        float of_a = *element_of(&product, TEST_A, channel, USED_STEP);
        float of_b = *element_of(&product, TEST_B, USED_STEP, channel);
        for (int k = 0; k < SIDE; k++)
            *element_of(&product, TEST_A, channel, k) = *element_of(&product, TEST_B, k, channel) = 0;
        int exponent = channel * 37 % SIDE * 5 / 2 - 115, below = channel % 24 * 2;
        *element_of(&product, TEST_A, channel, 0) = *element_of(&product, TEST_B, 1, channel) = ldexpf(8, exponent);
        *element_of(&product, TEST_A, channel, USED_STEP) = ldexpf(of_a, exponent - below);
        *element_of(&product, TEST_B, USED_STEP, channel) = ldexpf(of_b, exponent - below);
    }
    *element_of(&product, TEST_A, SIDE - 1, USED_STEP) = INFINITY;
    return product;
}

static double error_of_split(double value, double largest) {
    return fmax(0x1p-22 * fabs(value), fmax(0x1p-39 * largest, 0x1p-151));
}

gemm_jit_status f32_ranges_check(const test_product *product) {
    for (int row = 0; row < SIDE; row++) {
        for (int column = 0; column < SIDE; column++) {
            double a = *element_of(product, TEST_A, row, USED_STEP),
                   b = *element_of(product, TEST_B, USED_STEP, column);
            double a_error = error_of_split(a, *element_of(product, TEST_A, row, 0));
            double b_error = error_of_split(b, *element_of(product, TEST_B, 1, column));
            double allowed = 2 * (a_error * (fabs(b) + b_error) + b_error * (fabs(a) + a_error)) + FLT_TRUE_MIN;
            double expected = a * b, actual = product_result(product, row, column);
            bool is_right = isnan(expected)   ? isnan(actual)
                            : isinf(expected) ? actual == expected
                            : isinf(actual)   ? fabs(expected) + allowed > FLT_MAX
                                              : fabs(actual - expected) <= allowed;
            if (!is_right)
                return TEST_FAULT("%a times %a is %a, not %a", a, b, actual, expected);
        }
    }
    return GEMM_JIT_OK;
}

test_product f32_copy_create(gemm_jit_math math, int kept) {
    test_product product = create(SIDE, math);
    int identity = TEST_A + TEST_B - kept;
    clear(&product, identity);
    for (int i = 0; i < SIDE; i++)
        product_set(&product, identity, i, i, 1);
    return product;
}

test_product tf32_roundings_create(int kept) {
    static const float ties[] = {0x1.002p0F, 0x1.006p0F, -0x1.002p-9F, -0x1.ffep20F};
    test_product product = f32_copy_create(GEMM_JIT_MATH_TF32, kept);
    for (int i = 0; i < (int)GJ_COUNT(ties); i++)
        *element_of(&product, kept, i, i) = ties[i];
    return product;
}

gemm_jit_status tf32_roundings_check(test_product *product, int kept, bool ties_to_even) {
    for (int i = 0; i < SIDE * SIDE; i++) {
        float *element = element_of(product, kept, i / SIDE, i % SIDE);
        *element = (float)element_round_to_tf32(*element, ties_to_even);
    }
    return f32_copy_check(product, kept);
}

gemm_jit_status f32_copy_check(const test_product *product, int kept) {
    for (int row = 0; row < SIDE; row++) {
        for (int column = 0; column < SIDE; column++) {
            double expected = *element_of(product, kept, row, column), actual = product_result(product, row, column);
            if (actual != expected)
                return TEST_FAULT("bits were lost: %a became %a", expected, actual);
        }
    }
    return GEMM_JIT_OK;
}
