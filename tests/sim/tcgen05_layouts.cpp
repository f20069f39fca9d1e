// The descriptors and the shared-memory layouts are the PTX manual's. The layouts of tensor memory are CuTe's.
#include "tests/sim/tcgen05_layouts.hpp"

#include <initializer_list>

#include "tests/sim/factors.hpp"

namespace sim {

namespace {

u32 field(u64 word, int first, int bits) {
    return u32(word >> first) & ((1U << bits) - 1);
}

Element input_type(MmaKind kind, u32 code) {
    static const struct {
        MmaKind kind;
        u32 code;
        Element type;
    } TYPES[] = {{MmaKind::f16, 0, Element::f16},       {MmaKind::f16, 1, Element::bf16},
                 {MmaKind::tf32, 2, Element::tf32},     {MmaKind::i8, 1, Element::i8},
                 {MmaKind::f8f6f4, 0, Element::e4m3},   {MmaKind::f8f6f4, 1, Element::e5m2},
                 {MmaKind::mxf8f6f4, 0, Element::e4m3}, {MmaKind::mxf8f6f4, 1, Element::e5m2},
                 {MmaKind::mxf4nvf4, 1, Element::e2m1}};
    for (const auto &entry : TYPES)
        if (entry.kind == kind && entry.code == code)
            return entry.type;
    fault("input type %u is illegal in this kind of MMA, or not simulated", code);
}

void check_shape(const Tcgen05Mma &mma, const InstructionDescriptor &decoded) {
    const u32 m = decoded.m, n = decoded.n;
    const bool is_pair = mma.cta_group == 2;
    // The manual also lists N = 24 for i8, which CuTe refuses.
    const bool by_16 =
        (mma.kind == MmaKind::i8 && (is_pair || n > 8)) || (decoded.rhs.mn_major && bits_of(decoded.rhs.type) == 8);
    const bool has_m = is_pair ? m == 256 : m == 128 || (m == 64 && !mma.scale_block);
    if (!has_m || n == 0 || n > 256 || n % ((by_16 ? 16 : 8) * mma.cta_group) != 0)
        fault("an MMA of %u x %u is illegal in this kind with cta_group::%d, or not simulated", m, n, mma.cta_group);
}

void check_scales(const Tcgen05Mma &mma, const InstructionDescriptor &decoded) {
    if ((mma.kind == MmaKind::mxf8f6f4 || mma.kind == MmaKind::mxf4nvf4) != (mma.scale_block != 0))
        fault("the mx kinds of MMA, and no others, take scales");
    if (mma.scale_block)
        for (const auto &input : {decoded.lhs, decoded.rhs})
            check_block_scales(input.type, decoded.scale_type, mma.scale_block, input.scale_byte);
}

} // namespace

InstructionDescriptor decode_instruction(const Tcgen05Mma &mma) {
    // Sparsity, saturation, negation, the shift of .ws and K = 96 are among these.
    constexpr u32 UNUSED = 0xE080604F, UNUSED_WITH_SCALES = 0x8700604F;
    const u32 word = mma.instruction;
    if (word & (mma.scale_block ? UNUSED_WITH_SCALES : UNUSED))
        fault("the instruction descriptor %#x has bits that are reserved, or not simulated", word);
    if (!mma.scale_block && field(word, 4, 2) != (mma.kind == MmaKind::i8 ? 2 : 1))
        fault("the instruction descriptor %#x does not ask for this kind's 32-bit sums", word);
    const InstructionDescriptor decoded = {
        {input_type(mma.kind, field(word, 7, 3)), field(word, 15, 1) != 0, field(word, 29, 2)},
        {input_type(mma.kind, field(word, 10, 3)), field(word, 16, 1) != 0, mma.scale_block ? field(word, 4, 2) : 0},
        field(word, 24, 5) << 4,
        field(word, 17, 6) << 3,
        field(word, 23, 1) ? Element::ue8m0 : Element::ue4m3};
    if (mma.kind == MmaKind::f16 && decoded.lhs.type != decoded.rhs.type)
        fault("an MMA cannot mix f16 with bf16");
    // TF32 can be MN-major only under a swizzle of its own.
    if ((decoded.lhs.mn_major || decoded.rhs.mn_major) && (mma.kind == MmaKind::tf32 || mma.kind == MmaKind::mxf4nvf4))
        fault("this kind of MMA needs K-major inputs");
    check_shape(mma, decoded);
    check_scales(mma, decoded);
    return decoded;
}

SharedDescriptor decode_shared(u64 descriptor) {
    constexpr u32 NO_SWIZZLE = 0, SWIZZLE_128 = 2;
    const u32 swizzle = field(descriptor, 61, 3);
    if (field(descriptor, 14, 2) || field(descriptor, 30, 2) || field(descriptor, 46, 15) != 1)
        fault("the shared-memory descriptor %#llx has a wrong version, a base offset or reserved bits", descriptor);
    if (swizzle != NO_SWIZZLE && swizzle != SWIZZLE_128)
        fault("swizzle mode %u is illegal, or not simulated", swizzle);
    const SharedDescriptor decoded = {field(descriptor, 0, 14) << 4, field(descriptor, 16, 14) << 4,
                                      field(descriptor, 32, 14) << 4, swizzle == SWIZZLE_128};
    if (decoded.swizzled && decoded.start % 1024 >= 128)
        fault("a swizzled tile at %#x would need a base offset", decoded.start);
    return decoded;
}

u32 SharedDescriptor::k_major_address(u32 row, u32 byte) const {
    const u32 group = start + row / 8 * stride_offset;
    return swizzled ? swizzle_128(group + row % 8 * 128 + byte)
                    : group + row % 8 * 16 + byte / 16 * leading_offset + byte % 16;
}

u32 SharedDescriptor::mn_major_address(u32 row, u32 byte, u32 element_bytes) const {
    if (!swizzled)
        fault("an MN-major tile is simulated only with the 128-byte swizzle");
    const u32 k = byte / element_bytes, across = row * element_bytes + byte % element_bytes;
    return swizzle_128(start + across / 128 * leading_offset + k / 8 * stride_offset + k % 8 * 128 + across % 128);
}

u32 sum_cell(u32 rows, u32 row, u32 column) {
    return (rows == 64 ? row / 16 * 32 + row % 16 : row) << 16 | column;
}

u32 scale_cell(u32 row) {
    return row % 32 << 16 | row / 32;
}

u32 loaded_cell(u32 thread, u32 word) {
    return (thread / 4 + word / 2 % 2 * 8) << 16 | (word / 4 * 8 + thread % 4 * 2 + word % 2);
}

} // namespace sim
