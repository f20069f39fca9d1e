#include "tests/sim/factors.hpp"

#include <cmath>
#include <cstring>

namespace sim {

namespace {

double value_of(Element type, u32 bits) {
    switch (type) {
    case Element::i8:
        return static_cast<signed char>(bits);
    case Element::tf32:
        return __builtin_bit_cast(float, bits & ~u32(0x1FFF));
    case Element::ue8m0:
        return bits == 0xFF ? NAN : std::ldexp(1.0, int(bits) - 127);
    case Element::ue4m3: // whose highest bit must be zero
        return bits & 0x80 ? NAN : decode(Element::e4m3, bits);
    default:
        return decode(type, bits);
    }
}

} // namespace

u32 bits_of(Element type) {
    return type == Element::tf32                           ? 32
           : type == Element::f16 || type == Element::bf16 ? 16
           : type == Element::e2m1                         ? 4
                                                           : 8;
}

Factors factors_of(Element type, const void *bytes) {
    const u32 bits = bits_of(type);
    u32 words[8];
    std::memcpy(words, bytes, sizeof words);
    Factors factors = {{}, 256 / bits, type == Element::i8};
    for (u32 i = 0; i < factors.count; i++)
        factors.value[i] = value_of(type, words[i * bits / 32] >> i * bits % 32 & ~0U >> (32 - bits));
    return factors;
}

void check_block_scales(Element type, Element scale_type, u32 block, u32 first_byte) {
    const bool has_block = block == 16 ? type == Element::e2m1 : block == 32 && scale_type == Element::ue8m0;
    if (!has_block || bits_of(type) > 8)
        fault("no instruction has these types with blocks of %u", block);
    const u32 scales = 256 / bits_of(type) / block;
    if (first_byte > 3 || first_byte % scales != 0)
        fault("%u scales cannot start at byte %u", scales, first_byte);
}

void apply_scales(Factors &factors, Element scale_type, u32 block, u32 scales) {
    for (u32 first = 0; first < factors.count; first += block, scales >>= 8) {
        const double scale = value_of(scale_type, scales & 0xFF);
        for (u32 i = first; i < first + block; i++)
            factors.value[i] *= scale;
    }
}

u32 add_products(const Factors &lhs, const Factors &rhs, u32 sum) {
    double parts[4] = {}; // side by side, for speed
    for (u32 i = 0; i < lhs.count; i += 4)
        for (u32 j = 0; j < 4; j++)
            parts[j] += lhs.value[i + j] * rhs.value[i + j];
    const double products = parts[0] + parts[1] + (parts[2] + parts[3]);
    return lhs.are_integers ? sum + u32(int(products))
                            : __builtin_bit_cast(u32, float(__builtin_bit_cast(float, sum) + products));
}

} // namespace sim
