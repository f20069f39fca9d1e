// For a multiplier whose MMAs go straight into the sums, and are still in flight when it leaves a stage.
@ inputs("clears_sums")
struct InFlightMma {
    int previous = 0;

    // Clearing the sums is work for every tile. Without it CUDA 12's ptxas serialises every wgmma, and no ptxas lets the
    // epilogue have the registers of the sums that it has finished.
    DEVICE InFlightMma(uint32, const PipelineState &, Accumulator &acc) {
#if __CUDACC_VER_MAJOR__ == 12 || ${clears_sums}
        acc = {};
        pin_sums(acc);
#endif
    }

    static DEVICE void pin_sums(Accumulator &acc) {
#pragma unroll
        for (int f = 0; f < SUMMED_FRAGMENTS; f++)
            pin(acc.fragment[f]);
    }

    // The MMAs of the stage before must have ended.
    DEVICE void release_previous(const PipelineState &state, bool is_first) {
        if (!is_first)
            release_stage(previous);
        previous = state.stage;
    }

    DEVICE void finish(Accumulator &acc) {
        warpgroup_wait<0>();
        release_stage(previous);
        pin_sums(acc);
    }
};
