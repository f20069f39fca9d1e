// Element types, and the sums that matrix instructions make of them.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "tests/sim/lanes.hpp"

namespace sim {

namespace {

struct Format {
    int exponent_bits, fraction_bits, bias;
    u32 sign() const {
        return 1u << (exponent_bits + fraction_bits);
    }
    u32 infinity() const {
        return ((1u << exponent_bits) - 1) << fraction_bits;
    }
};

// In the order of Element.
constexpr Format FORMATS[] = {{5, 10, 15}, {8, 7, 127}, {4, 3, 7}, {5, 2, 15}, {4, 3, 8}, {5, 2, 16}, {2, 1, 1}};

bool is_ocp(Element type) {
    return type == Element::e4m3 || type == Element::e5m2;
}

float decode_slowly(Element type, u32 bits) {
    const Format format = FORMATS[int(type)];
    const u32 body = bits % format.sign(), one = 1u << format.fraction_bits;
    const int exponent = int(body / one);
    float size =
        std::ldexp(float(exponent ? one + body % one : 2 * body), exponent - format.bias - format.fraction_bits);
    if (type == Element::e4m3_fnuz || type == Element::e5m2_fnuz)
        size = bits == format.sign() ? NAN : size;
    else if (type == Element::e4m3)
        size = body == 0x7F ? NAN : size;
    else if (type != Element::e2m1 && body >= format.infinity())
        size = body % one ? NAN : INFINITY;
    return bits & format.sign() ? -size : size;
}

// NVIDIA's FP8 instructions line the terms and the sum up with the largest of them, and keep 14 bits.
float sum_coarsely(float *terms, int count) {
    float largest = 0, sum = 0;
    for (int i = 0; i < count; i++)
        largest = std::max(largest, std::fabs(terms[i]));
    const float place = largest > 0 && std::isfinite(largest) ? std::ldexp(1.0F, std::ilogb(largest) - 13) : 1;
    for (int i = 0; i < count; i++)
        sum += std::trunc(terms[i] / place) * place;
    return sum;
}

// The instructions ignore the last 13 bits of an f32.
float tf32_at(const unsigned char *bytes) {
    u32 bits;
    float value;
    std::memcpy(&bits, bytes, sizeof bits);
    bits &= ~u32(0x1FFF);
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

} // namespace

const float *values_of(Element type) {
    static std::vector<float> tables[std::size(FORMATS)];
    std::vector<float> &table = tables[int(type)];
    if (table.empty())
        for (u32 bits = 0; bits < 2 * FORMATS[int(type)].sign(); bits++)
            table.push_back(decode_slowly(type, bits));
    return table.data();
}

float decode(Element type, u32 bits) {
    return values_of(type)[bits & 0xFFFF];
}

u32 encode(Element type, double value) {
    const Format format = FORMATS[int(type)];
    const u32 sign = std::signbit(value) ? format.sign() : 0;
    const u32 largest = type == Element::e4m3 ? 0x7E : format.infinity() - is_ocp(type);
    if (!std::isfinite(value))
        return std::isnan(value) ? format.sign() - 1 : sign | largest;
    const int lowest = 1 - format.bias, exponent = std::max(std::ilogb(value), lowest);
    const u32 units = u32(std::nearbyint(std::ldexp(std::fabs(value), format.fraction_bits - exponent)));
    return sign | std::min((u32(exponent - lowest) << format.fraction_bits) + units, largest);
}

u32 nearest_tf32(u32 bits, bool ties_to_even) {
    if ((bits & 0x7FFFFFFF) > 0x7F800000)
        return 0x7FFFE000;
    return (bits + 0xFFF + (ties_to_even ? bits >> 13 & 1 : 1)) & ~u32(0x1FFF);
}

u32 multiply_add_pairs(Element type, u32 x, u32 y, u32 z) {
    const auto half = [&](int shift) {
        return encode(type, double(decode(type, x >> shift)) * decode(type, y >> shift) + decode(type, z >> shift));
    };
    return half(0) | half(16) << 16;
}

void add_products(Types types, const Line &lhs, const Line &rhs, void *total, bool accumulate, Fp8Sums fp8_sums) {
    unsigned char left[sizeof lhs], right[sizeof rhs];
    std::memcpy(left, lhs, sizeof left);
    std::memcpy(right, rhs, sizeof right);
    if (types.lhs == Element::i8) {
        u32 sum = accumulate ? *static_cast<u32 *>(total) : 0;
        for (size_t i = 0; i < sizeof left; i++)
            sum += u32(static_cast<signed char>(left[i]) * static_cast<signed char>(right[i]));
        *static_cast<u32 *>(total) = sum;
        return;
    }
    if (types.lhs == Element::tf32) {
        float sum = 0;
        for (size_t i = 0; i < sizeof left; i += sizeof(float))
            sum += tf32_at(left + i) * tf32_at(right + i);
        *static_cast<float *>(total) = sum + (accumulate ? *static_cast<float *>(total) : 0);
        return;
    }
    const float *left_values = values_of(types.lhs), *right_values = values_of(types.rhs);
    float &result = *static_cast<float *>(total);
    const float before = accumulate ? result : 0;
    float terms[sizeof left + 1], sum = 0;
    if (types.lhs == Element::f16 || types.lhs == Element::bf16) {
        for (size_t i = 0; i < std::size(lhs); i++)
            sum += left_values[lhs[i]] * right_values[rhs[i]];
        result = before + sum;
        return;
    }
    for (size_t i = 0; i < sizeof left; i++)
        sum += terms[i] = left_values[left[i]] * right_values[right[i]];
    terms[sizeof left] = before;
    result = fp8_sums == Fp8Sums::coarse ? sum_coarsely(terms, int(std::size(terms))) : before + sum;
}

} // namespace sim
