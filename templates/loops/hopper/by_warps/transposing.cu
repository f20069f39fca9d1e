// f32 by lanes' own multiply-adds. In vectors along k, both factors of each one lie in the same bank of registers. So
// spare warps transpose every 4 x 4 block of a stage where it lies: the vector of a lane's i-th row then holds step i
// of all its four rows.
@ inputs("column_blocks", "own_offset", "rhs", "row_blocks")
constexpr int TRANSPOSING_WARPS = WARPGROUP_WARPS - 1;
constexpr int QUAD = 4, BOX_VECS = BOX_ROW_BYTES / sizeof(Vec128);

DEVICE uint32 transposed_barrier(int stage) {
    return shared_base() + ${own_offset} + stage * BARRIER_BYTES;
}

// How far the i-th of a lane's rows, or columns, lies from the first.
template <bool IS_LHS> DEVICE constexpr int in_quad(int i) {
    return IS_LHS ? i % 2 * 8 + i / 2 * ROW_WARPS * FRAGMENT_ROWS : i % 2 + i / 2 * FRAGMENT_COLUMNS;
}

// Rows that are a multiple of 8 apart are swizzled alike, which leaves that distance a constant.
template <bool IS_LHS> DEVICE uint32 offset_in_quad(uint32 first, int i, uint32 vec) {
    return vec_offset<BOX_ROW_BYTES>(first + in_quad<IS_LHS>(i) % 8, vec) + in_quad<IS_LHS>(i) / 8 * 8 * BOX_ROW_BYTES;
}

// Eight lanes take the vectors of each quad, of which `first` is the first row.
template <bool IS_LHS> DEVICE void transpose_quads(uint32 rows, uint32 first) {
    Vec128 vecs[QUAD];
#pragma unroll
    for (int i = 0; i < QUAD; i++)
        vecs[i] = load_shared_vec(rows + offset_in_quad<IS_LHS>(first, i, lane_index() % BOX_VECS));
#pragma unroll
    for (int i = 0; i < QUAD; i++)
        store_shared(rows + offset_in_quad<IS_LHS>(first, i, lane_index() % BOX_VECS), Vec128{{${repeated("vecs[#].word[i]", 4)}}});
}

DEVICE void transpose_box(uint32 stage, int k, uint32 warp) {
    const uint32 quad = lane_index() / BOX_VECS;
#pragma unroll 1
    for (uint32 half = TRANSPOSING_WARPS - 1 - warp; half < ROW_WARPS * ROW_BLOCKS; half += TRANSPOSING_WARPS) {
        const int top = fragment_origin(half / 2 % ROW_WARPS, half / 2 / ROW_WARPS * 2 * COLUMN_BLOCKS).row;
        transpose_quads<true>(stage + Lhs::offset(top, k), quad + half % 2 * QUAD);
    }
#pragma unroll 1
    for (uint32 first = warp * 2 * FRAGMENT_COLUMNS; first < ${rhs.extent}; first += TRANSPOSING_WARPS * 2 * FRAGMENT_COLUMNS)
        transpose_quads<false>(stage + Rhs::offset(first, k), 2 * quad);
}

DEVICE void transpose_stages(const Params &p, uint32 warp, Scheduler scheduler, Work work, bool more) {
    for (PipelineState state; more; more = scheduler.next(p, work)) {
#pragma unroll 1
        for (int step = work.k_begin; step < work.k_end; step++, state.advance()) {
            state.wait_until_full();
            for (int k = 0; k < TILE_K; k += BOX_WIDTH)
                transpose_box(state.address(), k, warp);
            fence_proxy_async();
            __syncwarp();
            if (lane_index() == 0)
                arrive(transposed_barrier(state.stage));
        }
    }
}

DEVICE void multiply_box(const PipelineState &state, int first_k, int warp, Accumulator &acc) {
    constexpr int ROWS = 2 * ROW_BLOCKS, COLUMNS = 2 * COLUMN_BLOCKS;
    const auto [top, left] = fragment_origin(warp, 0);
    const uint32 row = fragment_row(lane_index(), 0), column = fragment_column(lane_index(), 0);
    // The swizzle is in these, so another vector's address differs by an exclusive or.
    const uint32 lhs = state.address() + Lhs::offset(top, first_k) + vec_offset<BOX_ROW_BYTES>(row, 0);
    const uint32 rhs = state.address() + Rhs::offset(left, first_k) + vec_offset<BOX_ROW_BYTES>(column, 0);
    if (first_k == 0)
        mbarrier_wait(transposed_barrier(state.stage), state.phase);
#pragma unroll ${math.max(64 // (row_blocks * column_blocks), 1)}
    for (uint32 at = 0; at < BOX_ROW_BYTES; at += sizeof(Vec128))
#pragma unroll
        for (int k = 0; k < QUAD; k++) {
            Vec128 rows[ROWS / QUAD], columns[COLUMNS / QUAD];
#pragma unroll
            for (int i = 0; i < ROWS / QUAD; i++)
                rows[i] = load_shared_vec((lhs ^ at) + in_quad<true>(i * QUAD + k) * BOX_ROW_BYTES);
#pragma unroll
            for (int j = 0; j < COLUMNS / QUAD; j++)
                columns[j] = load_shared_vec((rhs ^ at ^ k % 2 * sizeof(Vec128)) + in_quad<false>(j * QUAD + k) * BOX_ROW_BYTES);
            // To and fro, so that each multiply-add shares a factor with the one before.
#pragma unroll
            for (int n = 0; n < ROWS * COLUMNS; n++) {
                const int j = n / ROWS, i = j % 2 ? ROWS - 1 - n % ROWS : n % ROWS;
                acc.fragment[i / 2 * COLUMN_BLOCKS + j / 2].value[i % 2 * 2 + j % 2] +=
                    sum_in(rows[i / QUAD], i % QUAD) * sum_in(columns[j / QUAD], j % QUAD);
            }
        }
}
