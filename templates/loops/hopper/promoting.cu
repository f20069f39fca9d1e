// FP8 sums keep only about 14 bits in the tensor cores. Every 128 bytes of k, they join the total in f32, times their
// block's scales. Meanwhile the other consumer has the tensor cores. Left alone the two can fall into step and both add
// at once, which taking turns prevents. A lone consumer starts its next batch before it adds.
@ inputs("instruction", "multiplied_columns", "partial_sums")
struct Multiplier {
    static constexpr int BATCHES = TILE_K / BOX_WIDTH * ROW_BLOCKS, PARTIALS = ${partial_sums};
    static constexpr int COLUMNS = ${multiplied_columns};

    const uint64 first_lhs, first_rhs; // in stage 0
    // These are worked out while the stage before is multiplied, since the tensor cores may wait for all that follows.
    uint32 stage_offset, scales;
    bool is_full = false;

    DEVICE Multiplier(uint32 warp, const PipelineState &state, Accumulator &acc)
        : first_lhs(Lhs::describe(shared_base() + Lhs::offset(warp / WARPGROUP_WARPS * ${instruction.m}, 0))),
          first_rhs(Rhs::describe(shared_base())) {
        acc = {};
        locate(state);
    }

    DEVICE void locate(const PipelineState &state) {
        stage_offset = state.stage * STAGE_BYTES;
        scales = factors_address(state);
    }

    DEVICE void start(int chunk, int block, Fragment *partial) const {
        const uint64 lhs = advance_low_word(first_lhs, stage_offset), rhs = advance_low_word(first_rhs, stage_offset);
        warpgroup_arrive();
#pragma unroll
        for (int k = chunk * BOX_WIDTH; k < (chunk + 1) * BOX_WIDTH; k += ${instruction.k})
            wgmma_async<COLUMNS>(partial, advance_low_word(lhs, Lhs::offset(block * ROW_WARPS * FRAGMENT_ROWS, k)),
                                 advance_low_word(rhs, Rhs::offset(0, k)), k % BOX_WIDTH > 0);
        warpgroup_commit_batch();
    }

    template <int SKEW>
    static DEVICE void promote(Fragment *partial, const Factors<SKEW> &factors, int block, Accumulator &acc) {
#pragma unroll
        for (int f = 0; f < COLUMN_BLOCKS; f++) {
            pin(partial[f]);
            factors.add(acc.fragment[block * COLUMN_BLOCKS + f], partial[f], f);
        }
    }

    template <int SKEW = 0, class Meanwhile>
    DEVICE void multiply(const PipelineState &state, uint32 warp, bool, Accumulator &acc, Meanwhile meanwhile) {
        Fragment partials[PARTIALS][COLUMN_BLOCKS];
        Factors<SKEW> factors[PARTIALS];
        if (!is_full)
            state.wait_until_full();
#pragma unroll
        for (int batch = 0, ended = 1 - PARTIALS; ended < BATCHES; batch++, ended++) {
            if (batch < BATCHES) {
                factors[batch % PARTIALS] = Factors<SKEW>(scales, batch / ROW_BLOCKS, warp, batch % ROW_BLOCKS);
                if (TAKES_TURNS)
                    wait_for_turn(warp / WARPGROUP_WARPS);
                start(batch / ROW_BLOCKS, batch % ROW_BLOCKS, partials[batch % PARTIALS]);
                if (TAKES_TURNS)
                    pass_turn(warp / WARPGROUP_WARPS);
            }
            if (batch == 0)
                meanwhile();
            if (ended == BATCHES - 1) {
                locate(state.next());
                is_full = state.next().is_full();
                warpgroup_wait<0>();
                release_stage(state.stage);
            } else if (ended >= 0) {
                warpgroup_wait<PARTIALS - 1>();
            }
            if (ended >= 0)
                promote(partials[ended % PARTIALS], factors[ended % PARTIALS], ended % ROW_BLOCKS, acc);
        }
    }

    DEVICE void finish(Accumulator &) {}
};
