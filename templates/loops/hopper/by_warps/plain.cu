@ inputs("column_blocks", "row_blocks", "view")
DEVICE void multiply_box(const PipelineState &state, int first_k, int warp, Accumulator &acc) {
@ -- Lanes' own multiply-adds make long code, of which only about a thousand instructions stay in the cache.
#pragma unroll ${view.instruction.by_lanes and math.max(64 // (row_blocks * column_blocks), 1) or ""}
    for (int k = 0; k < BOX_WIDTH; k += BLOCK_K) {
        Block lhs[ROW_BLOCKS];
#pragma unroll
        for (int i = 0; i < ROW_BLOCKS; i++)
            lhs[i] = load_lhs(state.address(), first_k, warp, i * COLUMN_BLOCKS, k);
#pragma unroll
        for (int j = 0; j < COLUMN_BLOCKS; j += BLOCK_FRAGMENTS) {
            const Block rhs = load_rhs(state.address(), first_k, warp, j, k);
#pragma unroll
            for (int i = 0; i < ROW_BLOCKS; i++)
                multiply_blocks(&acc.fragment[i * COLUMN_BLOCKS + j], lhs[i], rhs);
        }
    }
}
