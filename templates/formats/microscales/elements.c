@ inputs("problem")
// E2M1 and microscales, to and from floats, in C that every target takes.

DEVICE float e2m1_to_float(uint32 bits) {
    const uint32 size = bits & 7, wide = size < 2 ? size * bits_of(0.5f) : bits_of(0.5f) + (size << 22);
    return float_of(wide | (bits & 8) << 28);
}

// To nearest, ties to even, with saturation. There is no NaN.
DEVICE uint32 float_to_e2m1(float value) {
    const float size = float_of(bits_of(value) & 0x7FFFFFFF);
    const uint32 below_two = (size > 0.25f) + (size >= 0.75f) + (size > 1.25f) + (size >= 1.75f);
    return (below_two + (size > 2.5f) + (size >= 3.5f) + (size > 5.0f)) | (bits_of(value) >> 28 & 8);
}

@ if problem.microscales.dtype.name == "e8m0" then
enum { NAN_MICROSCALE = 0xFF };

DEVICE float microscale_to_float(uint32 byte) {
    return byte == 0 ? 0x1p-127f : float_of(byte << 23 | (byte == NAN_MICROSCALE ? 1 << 22 : 0));
}
@ else
// Blackwell's instructions take these to be unsigned, so on every target a byte above this one counts as NaN too.
enum { NAN_MICROSCALE = 0x7F };

DEVICE float microscale_to_float(uint32 byte) {
    return e4m3_to_float(byte);
}
@ end
