// The 8-bit types of this job, to and from floats, in C that every target takes. Rounding is to nearest, ties to
// even, and saturates.
union FloatBits {
    float value;
    uint32 bits;
};

DEVICE uint32 bits_of(float value) {
    union FloatBits number;
    number.value = value;
    return number.bits;
}

DEVICE float float_of(uint32 bits) {
    union FloatBits number;
    number.bits = bits;
    return number.value;
}
@ for _, type in ipairs(problem.byte_types) do
@     if type.name == "i8" then

DEVICE float i8_to_float(uint8 bits) {
    return (signed char)bits;
}

// Floats from 2^23 on are whole, so the addition does the rounding. NaN becomes zero, and its row's scale NaN.
DEVICE uint8 float_to_i8(float value) {
    const float held = value > 127.0f ? 127.0f : value < -127.0f ? -127.0f : value == value ? value : 0.0f;
    return bits_of(held + 0x1.8p23f);
}
@     else
@         local dropped, lowest = 23 - type.fraction_bits, 128 - type.bias

DEVICE float ${type.name}_to_float(uint8 bits) {
    const uint32 size = bits & 0x7F;
    const float subnormal = (float)(int)size * 0x1p${1 - type.bias - type.fraction_bits}f;
    const uint32 normal = (size << ${dropped}) + (${lowest - 1}u << 23);
    uint32 wide = size < ${1 << type.fraction_bits} ? bits_of(subnormal) : normal;
@         if type.specials == "ieee" then
    wide = size >= 0x7C ? wide | 0x7F800000 : wide;
@         else
    wide = ${type.specials == "top" and "size == 0x7F" or "bits == 0x80"} ? 0x7FC00000 : wide;
@         end
    return float_of(wide | (uint32)(bits & 0x80) << 24);
}

DEVICE uint8 float_to_${type.name}(float value) {
@         -- Widening asks nothing of the compiler's version.
@         if target.rounds_to_fp8 and not (problem.microscales and target.least_compiler_for_fp8_rounding) then
    return round_to_${type.name}(value);
@         else
    const uint32 sign = bits_of(value) >> 24 & 0x80, whole_size = bits_of(value) & 0x7FFFFFFF;
    const uint32 size = whole_size < bits_of(${type.largest}.0f) ? whole_size : bits_of(${type.largest}.0f);
    // Floats next to this one are as far apart as the type's subnormals, so adding it does the rounding.
    const float coarse = float_of(${lowest + dropped}u << 23);
    const uint32 subnormal = bits_of(float_of(size) + coarse) - bits_of(coarse);
    const uint32 ties_to_even = ${(1 << dropped - 1) - 1} + (size >> ${dropped} & 1);
    const uint32 normal = (size - (${lowest - 1}u << 23) + ties_to_even) >> ${dropped};
    const uint32 finite = size < ${lowest}u << 23 ? subnormal : normal;
@             if type.specials == "sign" then
    return whole_size > 0x7F800000 ? 0x80 : finite ? finite | sign : 0;
@             else
    return whole_size > 0x7F800000 ? 0x7F : finite | sign;
@             end
@         end
}
@     end
@ end
