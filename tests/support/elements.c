#include "tests/support/elements.h"

#include <math.h>
#include <string.h>

// A half's bits, moved to a float's places, read as its value divided by this. That holds for subnormals too.
static const float HALF_SCALE = 0x1p112F;

enum {
    HALF_SIGN = 0x8000,
    HALF_EXPONENT = 0x7c00,
    HALF_SHIFT = 13
};

static float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

int64_t element_size(gemm_jit_dtype dtype) {
    return dtype == GEMM_JIT_F32 ? 4 : 2;
}

double element_read(gemm_jit_dtype dtype, const void *data, int64_t index) {
    if (dtype == GEMM_JIT_F32)
        return ((const float *)data)[index];
    uint32_t bits = ((const uint16_t *)data)[index];
    if (dtype == GEMM_JIT_BF16)
        return float_from_bits(bits << 16);
    if ((bits & HALF_EXPONENT) == HALF_EXPONENT)
        return NAN; // no test expects an infinity
    double magnitude = (double)float_from_bits((bits % HALF_SIGN) << HALF_SHIFT) * HALF_SCALE;
    return bits & HALF_SIGN ? -magnitude : magnitude;
}

void element_write(gemm_jit_dtype dtype, void *data, int64_t index, double value) {
    if (dtype == GEMM_JIT_F32) {
        ((float *)data)[index] = (float)value;
    } else if (dtype == GEMM_JIT_BF16) {
        ((uint16_t *)data)[index] = (uint16_t)(bits_of_float((float)value) >> 16);
    } else {
        uint32_t magnitude = bits_of_float((float)(fabs(value) / HALF_SCALE)) >> HALF_SHIFT;
        ((uint16_t *)data)[index] = (uint16_t)(magnitude | (value < 0 ? HALF_SIGN : 0));
    }
}

double element_rounding_error(gemm_jit_dtype dtype, double magnitude) {
    int precision = dtype == GEMM_JIT_F32 ? 24 : dtype == GEMM_JIT_F16 ? 11 : 8;
    double smallest_normal = dtype == GEMM_JIT_F16 ? 0x1p-14 : 0x1p-126;
    return ldexp(1, ilogb(fmax(magnitude, smallest_normal)) - precision);
}
