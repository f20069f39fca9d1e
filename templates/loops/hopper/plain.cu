@ inputs("instruction", "wgmma_widths")
@ include("loops/hopper/in_flight_mma.cu")
@ local advance = #wgmma_widths > 1 and "advance_low_word" or "advance_tile"

struct Multiplier : InFlightMma {
    using InFlightMma::InFlightMma;

    int columns; // that are needed, if the instruction has a choice of widths

    template <int COLUMNS> static DEVICE void start(uint64 lhs, uint64 rhs, bool is_first, Accumulator &acc) {
        warpgroup_arrive();
#pragma unroll
        for (int k = 0; k < TILE_K; k += ${instruction.k})
#pragma unroll
            for (int block = 0; block < ROW_BLOCKS; block++)
                wgmma_async<COLUMNS>(&acc.fragment[block * COLUMN_BLOCKS],
                                     ${advance}(lhs, Lhs::offset(block * ROW_WARPS * FRAGMENT_ROWS, k)),
                                     ${advance}(rhs, Rhs::offset(0, k)), !is_first || k > 0);
        warpgroup_commit_batch();
    }

    template <class Meanwhile>
    DEVICE void multiply(const PipelineState &state, uint32 warp, bool is_first, Accumulator &acc, Meanwhile meanwhile) {
        state.wait_until_full();
        const uint64 lhs = Lhs::describe(state.address() + Lhs::offset(warp / WARPGROUP_WARPS * ${instruction.m}, 0));
        const uint64 rhs = Rhs::describe(state.address());
@ for i = 2, #wgmma_widths do
        if (columns > ${wgmma_widths[i]})
            start<${wgmma_widths[i - 1]}>(lhs, rhs, is_first, acc);
        else
@ end
        start<${wgmma_widths[#wgmma_widths]}>(lhs, rhs, is_first, acc);
        warpgroup_wait<1>();
        release_previous(state, is_first);
        meanwhile();
    }
};
