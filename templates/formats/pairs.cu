// Widens narrow values to a pair of 16-bit floats, exactly, by moving their bits into place. Each function takes the
// values at the bottom of the two halves of a word, and ignores the other bits.

DEVICE constexpr uint32 twice(uint32 half) {
    return half * 0x10001u;
}

// WHOLE is the float whose last place is 1, so that an integer can stand in its fraction.
@ for _, type in ipairs({ "f16", "bf16" }) do
@     local fraction, bias = type == "f16" and 10 or 7, type == "f16" and 15 or 127
struct Pairs${type:upper()} {
    static constexpr int FRACTION_BITS = ${fraction}, BIAS = ${bias};
    static constexpr uint32 SIGN = 0x8000, ONE = BIAS << FRACTION_BITS, WHOLE = ONE + (FRACTION_BITS << FRACTION_BITS);

    static DEVICE uint32 multiply_add(uint32 x, uint32 y, uint32 z) {
        return multiply_add_${type}_pairs(x, y, z);
    }
};

@ end
template <class Pairs> DEVICE uint32 multiply_pairs(uint32 x, uint32 y) {
    return Pairs::multiply_add(x, y, twice(Pairs::SIGN)); // adding -0 changes nothing
}

// The low seven bits, less the sign's weight of 128.
template <class Pairs> DEVICE uint32 widen_i8(uint32 word) {
    const uint32 low = select_bits(word, twice(0x7F), twice(Pairs::WHOLE));
    const uint32 sign = select_bits(word, twice(0x80), twice(Pairs::WHOLE));
    return Pairs::multiply_add(sign, twice(Pairs::SIGN | Pairs::ONE), low);
}

// In place, the fields read as the value under the wide type's bias, subnormals too.
template <class Pairs> DEVICE uint32 widen_e4m3(uint32 word) {
    constexpr int SHIFT = Pairs::FRACTION_BITS - 3;
    constexpr uint32 REBIAS = (2 * Pairs::BIAS - 7) << Pairs::FRACTION_BITS, TOP_EXPONENT = 0x7FFFu >> (SHIFT + 7);
    const uint32 size = word & twice(0x7F), is_nan = (size + twice(1)) & twice(0x80);
    return multiply_pairs<Pairs>((size | is_nan * TOP_EXPONENT) << SHIFT | (word & twice(0x80)) << 8, twice(REBIAS));
}

template <class Pairs> DEVICE uint32 widen_e5m2(uint32 word) {
    if (Pairs::BIAS == 15) // it is the top half of an f16
        return (word & twice(0xFF)) << 8;
    constexpr uint32 REBIAS = (2 * Pairs::BIAS - 15) << Pairs::FRACTION_BITS;
    const uint32 size = word & twice(0x7F), is_special = (size + twice(4)) & twice(0x80);
    return multiply_pairs<Pairs>((size | is_special * 7) << 5 | (word & twice(0x80)) << 8, twice(REBIAS));
}

// These take number `pair` of the four nibbles in each half. In place they too read as the value under the wide type's
// bias, once a carry has taken the sign to the top. In f16 a nibble two away does no harm, so two pairs share a mask.
template <class Pairs> DEVICE uint32 place_e2m1(uint32 word, int pair) {
    constexpr int PLACE = Pairs::FRACTION_BITS - 1;
    const uint32 kept = select_bits(word, twice(Pairs::BIAS == 15 ? 0x0F0F << pair % 2 * 4 : 0xF << 4 * pair), 0);
    const uint32 moved = PLACE > 4 * pair ? kept << (PLACE - 4 * pair) : kept >> (4 * pair - PLACE);
    return (moved + in_register(twice(Pairs::SIGN - (8 << PLACE)))) & twice(Pairs::SIGN | 7 << PLACE);
}

template <class Pairs> DEVICE uint32 widen_e2m1(uint32 word, int pair) {
    return multiply_pairs<Pairs>(place_e2m1<Pairs>(word, pair), twice((2 * Pairs::BIAS - 1) << Pairs::FRACTION_BITS));
}
