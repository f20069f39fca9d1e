// The instruction applies the microscales. A lane gives it the words of one row and one column.
constexpr int MMAS_PER_WORD = 4 / SCALES_PER_MMA;

template <class Scales> DEVICE uint32 scale_word(uint32 stage, uint32 channel, int deep) {
    const uint32 in_tile = channel % 32 * 16 + channel % SCALE_TILE_CHANNELS / 32 * 4;
    return load_shared_word(stage + Scales::offset(channel / SCALE_TILE_CHANNELS, deep) + in_tile);
}

struct ScaleWords {
    uint32 row[ROW_BLOCKS], column[COLUMN_BLOCKS];

    DEVICE ScaleWords(uint32 stage, int warp, int deep) {
        const int lane = lane_index();
#pragma unroll
        for (int i = 0; i < ROW_BLOCKS; i++)
            row[i] = scale_word<LhsScales>(stage, fragment_origin(warp, i * COLUMN_BLOCKS).row + lane / 4 + lane % 2 * 8, deep);
#pragma unroll
        for (int j = 0; j < COLUMN_BLOCKS; j++)
            column[j] = scale_word<RhsScales>(stage, fragment_origin(warp, j).column + lane / 4, deep);
    }
};

// From the MMA that begins with this byte of the words, to their last.
template <int BYTE>
DEVICE void multiply_words(uint32 stage, int first_k, int k, int warp, const ScaleWords &scales, Accumulator &acc) {
    Block lhs[ROW_BLOCKS];
#pragma unroll
    for (int i = 0; i < ROW_BLOCKS; i++)
        lhs[i] = load_lhs(stage, first_k, warp, i * COLUMN_BLOCKS, k);
#pragma unroll
    for (int j = 0; j < COLUMN_BLOCKS; j += BLOCK_FRAGMENTS) {
        const Block rhs = load_rhs(stage, first_k, warp, j, k);
#pragma unroll
        for (int i = 0; i < ROW_BLOCKS; i++)
#pragma unroll
            for (int f = 0; f < BLOCK_FRAGMENTS; f++)
                multiply_add_scaled<BYTE>(acc.fragment[i * COLUMN_BLOCKS + j + f], lhs[i], rhs.word[2 * f],
                                          rhs.word[2 * f + 1], scales.row[i], scales.column[j + f]);
    }
    if constexpr (BYTE + SCALES_PER_MMA < 4)
        multiply_words<BYTE + SCALES_PER_MMA>(stage, first_k, k + BLOCK_K, warp, scales, acc);
}

DEVICE void multiply_box(const PipelineState &state, int first_k, int warp, Accumulator &acc) {
#pragma unroll
    for (int k = 0; k < BOX_WIDTH; k += MMAS_PER_WORD * BLOCK_K) {
        const ScaleWords scales(state.address(), warp, (first_k + k) / (MMAS_PER_WORD * BLOCK_K));
        multiply_words<0>(state.address(), first_k, k, warp, scales, acc);
    }
}
