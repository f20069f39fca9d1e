// An f32 as the sum of two TF32 numbers.
struct Split {
    float high, low;
    float finite_high; // zero in place of an infinity or a NaN, which the product of the high parts alone must carry
};

constexpr uint32 TF32_BITS = 0xFFFFE000, INFINITY_BITS = 0x7F800000;

DEVICE bool is_finite(uint32 bits) {
    return (bits & INFINITY_BITS) != INFINITY_BITS;
}

// To nearest, unless that overflows.
DEVICE float round_to_tf32(float x) {
    const uint32 rounded = bits_of(x) + 0x1000;
    return float_of((is_finite(rounded) ? rounded : bits_of(x)) & TF32_BITS);
}

DEVICE Split split(float x) {
    if (!is_finite(bits_of(x)))
        return {x == x ? x : float_of(~0u), 0, 0};
    const float high = round_to_tf32(x);
    // Where `high` could not round up, the two parts together must not either.
    const bool is_at_top = !is_finite(bits_of(x) + 0x1000);
    const float low = is_at_top ? float_of(bits_of(x - high) & TF32_BITS) : round_to_tf32(x - high);
    return {high, low, high};
}

template <bool IS_A, bool> DEVICE void split_row(const Params &p, const float *row, int64 step, uint16 *copy, int) {
    float *elements = reinterpret_cast<float *>(copy);
    const int length = p.k / 6;
#pragma unroll 4
    for (int k = threadIdx.x; k < length; k += PREPARE_THREADS) {
        const Split parts = split(k < p.given_k ? row[k * step] : 0);
        elements[k] = IS_A ? parts.low : parts.finite_high;
        elements[length + k] = IS_A ? parts.finite_high : parts.low;
        elements[2 * length + k] = parts.high;
    }
}
