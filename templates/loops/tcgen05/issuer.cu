// The thread that issues the MMAs.
@ inputs("instruction", "instruction_descriptor", "scale_tile_columns", "view")
constexpr uint32 INSTRUCTION = ${("0x%08X"):format(instruction_descriptor)};
constexpr int MMA_K = ${instruction.k};
constexpr bool PROMOTES = ${view.promotes};

@ if view.microscales then
// A stage's scales follow the accumulators. As in CUTLASS, the next stage's overwrite them with no wait.
constexpr int SCALE_TILE_COLUMNS = ${scale_tile_columns};

template <class Scales> DEVICE uint32 scale_column(int across, int deep) {
    const int tiles_before = (Scales::offset(0, 0) - LhsScales::offset(0, 0)) / SCALE_TILE_BYTES;
    return ACCUMULATORS * ACCUMULATOR_COLUMNS + (tiles_before + deep * Scales::TILES_ACROSS + across) * SCALE_TILE_COLUMNS;
}

template <class Scales> DEVICE void copy_scales(uint32 memory, uint32 stage, int deep) {
#pragma unroll
    for (int across = 0; across < Scales::TILES_ACROSS; across++)
        tcgen05_copy_scales(memory + scale_column<Scales>(across, deep), describe_rows(stage + Scales::offset(across, deep)));
}

@ end
DEVICE void multiply(uint32 memory, uint32 column, uint32 stage, int k, bool accumulate) {
    const uint64 lhs = advance_tile(Lhs::describe(stage), Lhs::offset(0, k));
    const uint64 rhs = advance_tile(Rhs::describe(stage), Rhs::offset(0, k));
@ if view.microscales then
    const uint32 deep = k / MMA_K * SCALES_PER_MMA / 4, byte = k / MMA_K * SCALES_PER_MMA % 4;
    if (byte == 0) {
        copy_scales<LhsScales>(memory, stage, deep);
        copy_scales<RhsScales>(memory, stage, deep);
    }
    tcgen05_mma(memory + column, lhs, rhs, INSTRUCTION | byte << 29 | byte << 4, accumulate,
                memory + scale_column<LhsScales>(0, deep), memory + scale_column<RhsScales>(0, deep));
@ else
    tcgen05_mma(memory + column, lhs, rhs, INSTRUCTION, accumulate);
@ end
}

DEVICE void hand_over(AccumulatorState &sums) {
    tcgen05_commit(accumulator_full_barrier(sums.index));
    sums.advance();
}

DEVICE void issue_tile(uint32 memory, int steps, PipelineState &state, AccumulatorState &sums) {
    if (!PROMOTES)
        sums.wait_until_empty();
#pragma unroll 1
    for (int step = 0; step < steps; step++, state.advance()) {
        state.wait_until_full();
        tcgen05_fence_after_thread_sync();
#pragma unroll
        for (int box = 0; box < TILE_K; box += BOX_WIDTH) {
            if (PROMOTES)
                sums.wait_until_empty();
#pragma unroll
            for (int k = box; k < box + BOX_WIDTH; k += MMA_K)
                multiply(memory, sums.column(), state.address(), k, PROMOTES ? k > box : step > 0 || k > 0);
            if (box + BOX_WIDTH == TILE_K) // first, so that nothing arrives after the last sums, when the CTA may exit
                tcgen05_commit(empty_barrier(state.stage));
            if (PROMOTES)
                hand_over(sums);
        }
    }
    if (!PROMOTES)
        hand_over(sums);
}

DEVICE void issue(const Params &p, Scheduler scheduler, Work work) {
    PipelineState state;
    AccumulatorState sums;
    sums.wait_until_empty();
    const uint32 memory = tensor_memory();
    do
        issue_tile(memory, work.k_end - work.k_begin, state, sums);
    while (scheduler.next(p, work));
    let_next_kernel_start();

    // It stays until all that it has issued is complete.
    for (int i = 0; i < ACCUMULATORS; i++, sums.advance())
        sums.wait_until_empty();
}
