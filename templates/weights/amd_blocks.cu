// Blocks of MFMA and WMMA from a chunk of packed weights in LDS. A lane's vector is one pair of each word of a unit.
constexpr int LOADED_K = BLOCK_K > UNIT_K ? BLOCK_K : UNIT_K; // that one load brings
constexpr int LANE_CHANNELS = 1;                              // of a block's 16

DEVICE uint32 channel_of_lane() {
    return loaded_row();
}

DEVICE Vec128 load_units(uint32 chunk, int first, int k) {
    const uint32 own = unit_index(first, k) + unit_index(loaded_row(), loaded_vec() * VEC_LENGTH);
    return load_shared_vec(chunk + own * sizeof(Vec128));
}

template <bool IS_LHS> DEVICE Block dequantised_block(const Vec128 &units, const Group *groups, int k) {
    const uint32 step = k + loaded_vec() * VEC_LENGTH, pair = step / VEC_LENGTH % UNIT_VECS;
    Vec128 own;
#pragma unroll
    for (int word = 0; word < 4; word++)
        own.word[word] = weight_pair(units.word[word] >> pair * WEIGHT_BITS, 0, *groups, step);
    return block_of(own);
}
