// How TMA, wgmma and tcgen05 are told where things are.
@ inputs("target")

struct alignas(64) TensorMap {
    uint64 opaque[16];
};

// A box's corner, innermost dimension first.
struct Corner {
    int column, row, batch;
};

// The same in a map that interleaves halves, which has a dimension for them.
struct InterleavedCorner {
    int column, row, batch;
};

constexpr int WARPGROUP_WARPS = 4;
constexpr uint32 DESCRIPTOR_VERSION = ${target.tensor_memory_instruction and 1 or 0} << 14; // in the high word

// Describes a tile with the 128-byte swizzle, in which groups of 8 rows lie 1024 bytes apart. `atom_pitch` parts
// the 64-element columns of a tile that is not k-major.
DEVICE uint64 describe_tile(uint32 address, uint32 atom_pitch) {
    constexpr uint32 SWIZZLE_128 = 1u << 30, GROUP_PITCH = 1024;
    const uint32 low = (address & 0x3FFFF) >> 4 | (atom_pitch >> 4) << 16;
    return uint64(SWIZZLE_128 | DESCRIPTOR_VERSION | GROUP_PITCH >> 4) << 32 | low;
}

// Describes rows of 16 bytes that follow one another, with no swizzle.
DEVICE uint64 describe_rows(uint32 address) {
    constexpr uint32 GROUP_PITCH = 128;
    return uint64(DESCRIPTOR_VERSION | GROUP_PITCH >> 4) << 32 | (address & 0x3FFFF) >> 4;
}

DEVICE uint64 advance_tile(uint64 descriptor, uint32 bytes) {
    return descriptor + (bytes >> 4);
}

// The same in more instructions, which depend less on one another.
DEVICE uint64 advance_low_word(uint64 descriptor, uint32 bytes) {
    return descriptor >> 32 << 32 | (uint32(descriptor) + (bytes >> 4));
}
