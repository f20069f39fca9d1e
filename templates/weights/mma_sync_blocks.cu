// Blocks of mma.sync from a chunk of packed weights in shared memory. Units are laid out so that ldmatrix hands each
// lane its own word of them.
constexpr int LOADED_K = 2 * UNIT_K; // that one load brings
constexpr int LANE_CHANNELS = 2;     // of a block's 16

DEVICE uint32 channel_of_lane() {
    return lane_index() / 4;
}

DEVICE Vec128 load_units(uint32 chunk, int first, int k) {
    const uint32 own = unit_index(first, k) + unit_index(lane_index() % 16, lane_index() / 16 * UNIT_K);
    return load_matrices(chunk + own * sizeof(Vec128));
}

template <bool IS_LHS> DEVICE Block dequantised_block(const Vec128 &units, const Group *groups, int k) {
    Block block;
#pragma unroll
    for (int word = 0; word < 4; word++) {
        const int half = IS_LHS ? word % 2 : word / 2, step = k + (IS_LHS ? word / 2 : word % 2) * VEC_LENGTH;
        const int vec = step % LOADED_K / VEC_LENGTH;
        block.word[word] = weight_pair(units.word[vec / UNIT_VECS * 2 + half], vec % UNIT_VECS, groups[half], step);
    }
    return block;
}
