// An f32 as the sum of two f16 numbers, times a power of two that its row shares. That takes the row's largest finite
// value to between 2^14 and 2^15, which leaves the others as much of f16's range as there is.
constexpr uint32 TOP_EXPONENT = 14, NOT_FINITE = 255;

struct Split {
    uint16 high, low;
    uint16 finite_high; // zero in place of an infinity or a NaN, which the product of the high parts alone must carry
};

DEVICE uint32 exponent_of(float x) {
    return bits_of(x) >> 23 & 0xFF;
}

DEVICE Split split(float x, float inverse) {
    const float scaled = x * inverse;
    uint16 high = float_to_f16(scaled);
    if (exponent_of(x) == NOT_FINITE)
        return {high, 0, 0};
    high |= (high & 0x7FFF) == 0 && x != 0; // or it would turn an infinity into NaN
    return {high, float_to_f16(scaled - f16_to_float(high)), high};
}

struct FloatRun {
    float value[VEC_LENGTH];
};

template <bool IS_WIDE> DEVICE FloatRun load_floats(const float *row, int64 step, int k, int end) {
    FloatRun run;
    if (IS_WIDE && k + VEC_LENGTH <= end) {
        const Vec128 halves[] = {load_global_if(true, row + k), load_global_if(true, row + k + VEC_LENGTH / 2)};
#pragma unroll
        for (int i = 0; i < VEC_LENGTH; i++)
            run.value[i] = float_of(halves[i / 4].word[i % 4]);
        return run;
    }
#pragma unroll
    for (int i = 0; i < VEC_LENGTH; i++)
        run.value[i] = k + i < end ? row[(k + i) * step] : 0;
    return run;
}

template <bool IS_A, bool IS_WIDE>
DEVICE void split_row(const Params &p, const float *row, int64 step, uint16 *copy, int line) {
    const int length = p.k / 3;
    uint32 highest = TOP_EXPONENT + 1; // so that the scale is a normal number
    for (int k = threadIdx.x * VEC_LENGTH; k < length; k += PREPARE_THREADS * VEC_LENGTH)
        for (const float x : load_floats<IS_WIDE>(row, step, k, p.given_k).value)
            highest = max(highest, exponent_of(x) % NOT_FINITE);
    const uint32 exponent = largest_in_cta(highest) - TOP_EXPONENT;
    if (threadIdx.x == 0)
        const_cast<float *>(IS_A ? p.a_scale : p.b_scale)[line] = float_of(exponent << 23);

    const float inverse = float_of((254 - exponent) << 23);
    for (int k = threadIdx.x * VEC_LENGTH; k < length; k += PREPARE_THREADS * VEC_LENGTH) {
        const FloatRun run = load_floats<IS_WIDE>(row, step, k, p.given_k);
        Vec128 high = {}, low = {}, finite_high = {};
#pragma unroll
        for (int i = 0; i < VEC_LENGTH; i++) {
            const Split parts = split(run.value[i], inverse);
            high.word[i / 2] |= uint32(parts.high) << i % 2 * 16;
            low.word[i / 2] |= uint32(parts.low) << i % 2 * 16;
            finite_high.word[i / 2] |= uint32(parts.finite_high) << i % 2 * 16;
        }
        store_global_if(true, copy + k, IS_A ? low : finite_high);
        store_global_if(true, copy + length + k, IS_A ? finite_high : low);
        store_global_if(true, copy + 2 * length + k, high);
    }
}
