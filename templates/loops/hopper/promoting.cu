// FP8 sums keep only about 14 bits in the tensor cores. Every 128 bytes of k, they join the total in f32, times their
// block's scales. Meanwhile the other consumer has the tensor cores. Left alone the two can fall into step and both add
// at once, which taking turns prevents.
@ inputs("instruction")
struct Multiplier {
    const uint64 first_lhs, first_rhs; // in stage 0

    DEVICE Multiplier(uint32 warp, Accumulator &acc)
        : first_lhs(Lhs::describe(shared_base() + Lhs::offset(warp / WARPGROUP_WARPS * ${instruction.m}, 0))),
          first_rhs(Rhs::describe(shared_base())) {
        acc = {};
    }

    DEVICE void start(int stage, int chunk, int block, Fragment *partial) const {
        const uint64 lhs = advance_tile(first_lhs, stage * STAGE_BYTES);
        const uint64 rhs = advance_tile(first_rhs, stage * STAGE_BYTES);
        warpgroup_arrive();
#pragma unroll
        for (int k = chunk * BOX_WIDTH; k < (chunk + 1) * BOX_WIDTH; k += ${instruction.k})
            wgmma_async(partial, advance_tile(lhs, Lhs::offset(block * ROW_WARPS * FRAGMENT_ROWS, k)),
                        advance_tile(rhs, Rhs::offset(0, k)), k % BOX_WIDTH > 0);
        warpgroup_commit_batch();
    }

    DEVICE void multiply(const PipelineState &state, uint32 warp, bool, Accumulator &acc) {
        constexpr int BATCHES = TILE_K / BOX_WIDTH * ROW_BLOCKS;
#pragma unroll
        for (int batch = 0; batch < BATCHES; batch++) {
            const int chunk = batch / ROW_BLOCKS, block = batch % ROW_BLOCKS;
            Fragment partial[COLUMN_BLOCKS];
            if (TAKES_TURNS)
                wait_for_turn(warp / WARPGROUP_WARPS);
            start(state.stage, chunk, block, partial);
            if (TAKES_TURNS)
                pass_turn(warp / WARPGROUP_WARPS);
            const Factors factors(state, chunk, warp, block);
            warpgroup_wait<0>();
            if (batch == BATCHES - 1)
                release_stage(state.stage);
#pragma unroll
            for (int f = 0; f < COLUMN_BLOCKS; f++) {
                pin(partial[f]);
                factors.add(acc.fragment[block * COLUMN_BLOCKS + f], partial[f], f);
            }
        }
    }

    DEVICE void finish(Accumulator &) {}
};
