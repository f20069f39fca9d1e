// Blocks are multiplied only once the next have been asked for, also from one stage to the next, so that no warp waits
// for its loads. A tile begins by multiplying zeros.
struct LoadedBlocks {
    Block lhs[ROW_BLOCKS] = {}, rhs = {};

    DEVICE void multiply(int column_block, Accumulator &acc) const {
#pragma unroll
        for (int i = 0; i < ROW_BLOCKS; i++)
            multiply_blocks(&acc.fragment[i * COLUMN_BLOCKS + column_block], lhs[i], rhs);
    }
};

DEVICE void multiply_box(const PipelineState &state, int first_k, int warp, Accumulator &acc, LoadedBlocks &loaded) {
#pragma unroll
    for (int k = 0; k < BOX_WIDTH; k += BLOCK_K) {
        LoadedBlocks next;
#pragma unroll
        for (int i = 0; i < ROW_BLOCKS; i++)
            next.lhs[i] = load_lhs(state.address(), first_k, warp, i * COLUMN_BLOCKS, k);
#pragma unroll
        for (int j = 0; j < COLUMN_BLOCKS; j += BLOCK_FRAGMENTS) {
            next.rhs = load_rhs(state.address(), first_k, warp, j, k);
            loaded.multiply((j ? j : COLUMN_BLOCKS) - BLOCK_FRAGMENTS, acc);
            loaded = next;
        }
    }
}
