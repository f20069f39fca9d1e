#include "tests/support/elements.h"

#include <math.h>
#include <string.h>

// A half's bits, moved to a float's places, read as its value divided by this. That holds for subnormals too.
static const float HALF_SCALE = 0x1p112F;

enum {
    HALF_SIGN = 0x8000,
    HALF_EXPONENT = 0x7c00,
    HALF_SHIFT = 13,
    BITS_BEYOND_TF32 = 13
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

static const struct {
    int bytes, precision, lowest_exponent;
    double largest;
} types[] = {
    [GEMM_JIT_F32] = {4, 24, -126, INFINITY},
    [GEMM_JIT_F16] = {2, 11, -14, INFINITY},
    [GEMM_JIT_BF16] = {2, 8, -126, INFINITY},
    [GEMM_JIT_E4M3] = {1, 4, -6, 448},
    [GEMM_JIT_E5M2] = {1, 3, -14, 57344},
    [GEMM_JIT_E4M3_FNUZ] = {1, 4, -7, 240},
    [GEMM_JIT_E5M2_FNUZ] = {1, 3, -15, 57344},
    [GEMM_JIT_I8] = {1, 8, 7, 127},
    [GEMM_JIT_I32] = {4, 33, 32, INFINITY},
    [GEMM_JIT_U4] = {1, 0, 0, 15},
    [GEMM_JIT_F64] = {8, 53, -1022, INFINITY},
    [GEMM_JIT_E8M0] = {1, 1, -127, 0x1p127},
    [GEMM_JIT_E2M1] = {1, 2, 0, 6},
};

int64_t element_size(gemm_jit_dtype dtype) {
    return types[dtype].bytes;
}

bool element_is_fp8(gemm_jit_dtype dtype) {
    return dtype >= GEMM_JIT_E4M3 && dtype <= GEMM_JIT_E5M2_FNUZ;
}

double element_largest(gemm_jit_dtype dtype) {
    return types[dtype].largest;
}

static double gap_at(gemm_jit_dtype dtype, double magnitude) {
    if (isinf(magnitude))
        return magnitude;
    return ldexp(1, ilogb(fmax(magnitude, ldexp(1, types[dtype].lowest_exponent))) + 1 - types[dtype].precision);
}

double element_round(gemm_jit_dtype dtype, double value) {
    double size = fmin(fabs(value), types[dtype].largest), gap = gap_at(dtype, size);
    if (isnan(value) || isinf(size))
        return value;
    return copysign(nearbyint(size / gap) * gap, value);
}

double element_round_to_tf32(double value, bool ties_to_even) {
    if (!isfinite(value))
        return value;
    double gap = ldexp(gap_at(GEMM_JIT_F32, fabs(value)), BITS_BEYOND_TF32);
    return (float)((ties_to_even ? nearbyint(value / gap) : round(value / gap)) * gap);
}

static bool is_fnuz(gemm_jit_dtype dtype) {
    return dtype == GEMM_JIT_E4M3_FNUZ || dtype == GEMM_JIT_E5M2_FNUZ;
}

static double read_fp8(gemm_jit_dtype dtype, int byte) {
    int steps = 1 << (types[dtype].precision - 1), octave = byte % 128 / steps, step = byte % steps;
    double size = ldexp(octave ? steps + step : 2 * step, types[dtype].lowest_exponent + octave - 1) / steps;
    if (size > types[dtype].largest)
        size = dtype == GEMM_JIT_E5M2 && step == 0 ? INFINITY : NAN;
    if (is_fnuz(dtype) && byte == 128)
        return NAN;
    return byte >= 128 ? -size : size;
}

static uint8_t fp8_of(gemm_jit_dtype dtype, double value) {
    double size = fabs(element_round(dtype, value));
    if (isnan(size))
        return is_fnuz(dtype) ? 128 : 127;
    int steps = 1 << (types[dtype].precision - 1), lowest = types[dtype].lowest_exponent;
    int octaves = size >= ldexp(1, lowest) ? ilogb(size) - lowest : 0;
    int byte = octaves * steps + (int)(size / gap_at(dtype, size));
    return (uint8_t)(value < 0 && byte > 0 ? byte + 128 : byte);
}

double element_read(gemm_jit_dtype dtype, const void *data, int64_t index) {
    if (dtype == GEMM_JIT_E2M1) {
        int code = ((const uint8_t *)data)[index / 2] >> index % 2 * 4 & 15;
        return read_fp8(dtype, code % 8 + code / 8 * 128);
    }
    if (dtype == GEMM_JIT_E8M0)
        return ((const uint8_t *)data)[index] == 255 ? NAN : ldexp(1, ((const uint8_t *)data)[index] - 127);
    if (element_is_fp8(dtype))
        return read_fp8(dtype, ((const uint8_t *)data)[index]);
    if (dtype == GEMM_JIT_I8 || dtype == GEMM_JIT_I32)
        return dtype == GEMM_JIT_I8 ? ((const int8_t *)data)[index] : ((const int32_t *)data)[index];
    if (dtype == GEMM_JIT_F64)
        return ((const double *)data)[index];
    if (dtype == GEMM_JIT_F32)
        return ((const float *)data)[index];
    uint32_t bits = ((const uint16_t *)data)[index];
    if (dtype == GEMM_JIT_BF16)
        return float_from_bits(bits << 16);
    if ((bits & HALF_EXPONENT) == HALF_EXPONENT)
        return bits % 1024 ? NAN : bits & HALF_SIGN ? -INFINITY : INFINITY;
    double magnitude = (double)float_from_bits((bits % HALF_SIGN) << HALF_SHIFT) * HALF_SCALE;
    return bits & HALF_SIGN ? -magnitude : magnitude;
}

void element_write(gemm_jit_dtype dtype, void *data, int64_t index, double value) {
    if (element_is_fp8(dtype)) {
        ((uint8_t *)data)[index] = fp8_of(dtype, value);
    } else if (dtype == GEMM_JIT_E2M1) {
        int byte = fp8_of(dtype, value), shift = (int)(index % 2 * 4);
        uint8_t *pair = (uint8_t *)data + index / 2;
        *pair = (uint8_t)((*pair & 0xF0 >> shift) | (byte % 8 + byte / 128 * 8) << shift);
    } else if (dtype == GEMM_JIT_I8) {
        ((int8_t *)data)[index] = (int8_t)element_round(dtype, value);
    } else if (dtype == GEMM_JIT_I32) {
        ((int32_t *)data)[index] = (int32_t)value;
    } else if (dtype == GEMM_JIT_F64) {
        ((double *)data)[index] = value;
    } else if (dtype == GEMM_JIT_F32) {
        ((float *)data)[index] = (float)value;
    } else if (dtype == GEMM_JIT_BF16) {
        ((uint16_t *)data)[index] = (uint16_t)(bits_of_float((float)value) >> 16);
    } else {
        uint32_t magnitude = bits_of_float((float)(fabs(value) / HALF_SCALE)) >> HALF_SHIFT;
        ((uint16_t *)data)[index] = (uint16_t)(magnitude | (value < 0 ? HALF_SIGN : 0));
    }
}

double element_rounding_error(gemm_jit_dtype dtype, double magnitude) {
    return dtype == GEMM_JIT_I32 ? 0 : gap_at(dtype, magnitude) / 2;
}

double element_sum_error(int64_t terms, double sizes) {
    return F32_STEP * (2 * sqrt((double)terms) + 4) * sizes;
}
