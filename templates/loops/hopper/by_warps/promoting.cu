// A box's sums are made apart, a block at a time, and join the total times their scales.
@ inputs("row_blocks")
constexpr int BOX_BLOCKS = BOX_WIDTH / BLOCK_K;

DEVICE void multiply_box(const PipelineState &state, int first_k, int warp, Accumulator &acc) {
    Block lhs[ROW_BLOCKS][BOX_BLOCKS];
#pragma unroll
    for (int i = 0; i < ROW_BLOCKS; i++)
#pragma unroll
        for (int k = 0; k < BOX_BLOCKS; k++)
            lhs[i][k] = load_lhs(state.address(), first_k, warp, i * COLUMN_BLOCKS, k * BLOCK_K);
    const Factors<> factors[ROW_BLOCKS] = {${repeated("Factors<>(factors_address(state), first_k / BOX_WIDTH, warp, #)", row_blocks)}};
#pragma unroll
    for (int j = 0; j < COLUMN_BLOCKS; j += BLOCK_FRAGMENTS) {
        Fragment partial[ROW_BLOCKS][BLOCK_FRAGMENTS] = {};
#pragma unroll
        for (int k = 0; k < BOX_BLOCKS; k++) {
            const Block rhs = load_rhs(state.address(), first_k, warp, j, k * BLOCK_K);
#pragma unroll
            for (int i = 0; i < ROW_BLOCKS; i++)
                multiply_blocks(partial[i], lhs[i][k], rhs);
        }
#pragma unroll
        for (int i = 0; i < ROW_BLOCKS; i++)
#pragma unroll
            for (int f = 0; f < BLOCK_FRAGMENTS; f++)
                factors[i].add(acc.fragment[i * COLUMN_BLOCKS + j + f], partial[i][f], j + f);
    }
}
