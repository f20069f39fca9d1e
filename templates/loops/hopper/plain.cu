@ inputs("instruction")
@ include("loops/hopper/in_flight_mma.cu")

struct Multiplier : InFlightMma {
    using InFlightMma::InFlightMma;

    template <class Meanwhile>
    DEVICE void multiply(const PipelineState &state, uint32 warp, bool is_first, Accumulator &acc, Meanwhile meanwhile) {
        state.wait_until_full();
        const uint64 lhs = Lhs::describe(state.address() + Lhs::offset(warp / WARPGROUP_WARPS * ${instruction.m}, 0));
        const uint64 rhs = Rhs::describe(state.address());
        warpgroup_arrive();
#pragma unroll
        for (int k = 0; k < TILE_K; k += ${instruction.k})
#pragma unroll
            for (int block = 0; block < ROW_BLOCKS; block++)
                wgmma_async(&acc.fragment[block * COLUMN_BLOCKS],
                            advance_tile(lhs, Lhs::offset(block * ROW_WARPS * FRAGMENT_ROWS, k)),
                            advance_tile(rhs, Rhs::offset(0, k)), !is_first || k > 0);
        warpgroup_commit_batch();
        warpgroup_wait<1>();
        release_previous(state, is_first);
        meanwhile();
    }
};
