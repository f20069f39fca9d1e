// Unpacks weights on a GPU, with the main loops' own functions. A lane has eight adjacent steps of k at a time.
@ local half = problem.a.dtype.name
@ if target.language then
@     include(target.language)
@ end
@ include("gpu/basics.cu")
@ include(target.primitives)
@ include("lib/parameters.c")
@ include("formats/fp8.c")
@ include("formats/scales.c")
@ include("formats/pairs.cu")
@ include("weights/dequantise.cu")

constexpr int THREADS = ${unpacker.threads};
constexpr int TILE_CHANNELS = ${unpacker.channels};
constexpr int TILE_COLUMNS = ${unpacker.columns};

// The layout's functions divide signed numbers, which takes a mere shift once the compiler knows the sign.
DEVICE uint32 without_sign(uint32 k) {
    return k & 0x7FFFFFFF;
}

// All that eight steps of one channel are made from.
struct PackedVec {
    Vec128 unit;
    Group group;
};

// Within the padding of n and k too.
DEVICE PackedVec load_packed(const Params &p, uint32 channel, uint32 k) {
    const int panel = channel / PANEL_CHANNELS, in_panel = channel % PANEL_CHANNELS;
    const Vec128 unit = load_global_if(true, panel_units(p, 0, panel) + unit_index(in_panel, k));
@ if problem.weights.group then
    const uint16 *entries = group_entries(p, 0, panel, k) + in_panel;
    return {unit, read_group([&](int entry) { return entries[entry]; })};
@ else
    return {unit, read_group([](int) { return uint16(0); })};
@ end
}

DEVICE float scale_of_channel(const Params &p, int channel) {
    return ${view.b.scale and "b_scale_of(&p, 0, min(channel, p.n - 1))" or "1.0f"};
}

DEVICE Vec128 dequantised(const PackedVec &packed, uint32 k, float scale) {
    const uint32 pair = k / VEC_LENGTH % UNIT_VECS;
    Vec128 vec;
#pragma unroll
    for (int word = 0; word < 4; word++) {
        const uint32 two = weight_pair(packed.unit.word[word] >> pair * WEIGHT_BITS, 0, packed.group, k);
@ if view.b.scale then
        vec.word[word] = pack_${half}(${half}_to_float(two) * scale, ${half}_to_float(two >> 16) * scale);
@ else
        vec.word[word] = two;
@ end
    }
    return vec;
}

// Whatever lies outside D is dropped.
DEVICE void store_weights(const Params &p, int channel, int column, const Vec128 &vec) {
    uint16 *to = p.d + channel * p.d_ld + column;
    const int count = channel < p.n ? p.k - column : 0;
    const bool is_whole = count >= VEC_LENGTH && uint64(to) % sizeof(Vec128) == 0;
    store_global_if(is_whole, to, vec);
    if (!is_whole && count > 0)
#pragma unroll
        for (int i = 0; i < VEC_LENGTH; i++)
            store_global_if(i < count, to + i, uint16(vec.word[i / 2] >> i % 2 * 16));
}

@ include(unpacker.source)

extern "C" __global__ void __launch_bounds__(THREADS, 1) unpack(const __grid_constant__ Params p) {
    unpack_tile(p, blockIdx.x / p.tiles_k * TILE_CHANNELS, without_sign(blockIdx.x % p.tiles_k * TILE_COLUMNS));
}
