@ inputs("problem")
@ local is_mx = problem.microscales.dtype.name == "e8m0"
// Multiplying microscales into their elements, in C that every target takes. bf16 holds all the bits of such a product.
@ if is_mx then

// The extremes of a channel's microscales. Both rise, so that one reduction serves them.
struct Range {
    uint32 highest, below_top; // the second is 255 less the lowest
};

// Quantisers give a block of zeros the lowest microscale, which must not count.
DEVICE void add_to_range(struct Range *range, const struct ScaledBlock *block) {
    uint32 any = 0;
    for (int i = 0; i < BLOCK_WORDS; i++)
        any |= block->word[i] & (CODE_BITS == 8 ? 0x7F7F7F7F : 0x77777777);
    if (!any || block->microscale == NAN_MICROSCALE)
        return;
    range->highest = block->microscale > range->highest ? block->microscale : range->highest;
    range->below_top = 255 - block->microscale > range->below_top ? 255 - block->microscale : range->below_top;
}
@ end
@ for _, input in ipairs({ problem.a, problem.b }) do
@     local name, type = input.name, input.converted_to or input.dtype
@     if is_mx then

// The power of two nearest to 1 that leaves all of a channel's values normal floats. If none does, the largest win.
DEVICE float ${name}_range_scale(struct Range range) {
    const int at_least = (int)range.highest - 254 + ${math.floor(math.log(type.largest, 2))};
    const int at_most = 254 - (int)range.below_top - ${type.bias + type.fraction_bits - 1};
    const int exponent = at_least > min(at_most, 0) ? at_least : min(at_most, 0);
    return float_of((uint32)(127 + exponent) << 23);
}
@     end

// `inverse` is that of the scale which the channel has for its range.
DEVICE float widen_${name}(const struct ScaledBlock *block, int step, float inverse) {
    return ${type.name}_to_float(code_in(block, step)) * inverse * microscale_to_float(block->microscale);
}
@ end
