// How an epilogue warp gets its 16 rows of a tile from tensor memory.
@ inputs("loaded_fragments", "problem", "view")
constexpr int LOADED_FRAGMENTS = ${loaded_fragments};

// A warp reaches only the quarter of the lanes that is its number modulo four. 64 rows take the first half of each
// quarter, and with 128, two warps share one.
struct Reader {
    const int tile_warp; // which 16 rows it has
    const uint32 lanes;
    AccumulatorState sums;
    PipelineState state;

    DEVICE explicit Reader(uint32 warp)
        : tile_warp(warp % WARPGROUP_WARPS * (TILE_WARPS / WARPGROUP_WARPS) + warp / WARPGROUP_WARPS),
          lanes(tensor_memory() + ((warp % WARPGROUP_WARPS * 32 + warp / WARPGROUP_WARPS * FRAGMENT_ROWS) << 16)) {}

    DEVICE void load(Fragment *to, int first) const {
        tmem_load(to, lanes + sums.column() + first * FRAGMENT_COLUMNS);
    }

    DEVICE void release() {
        release_accumulator(sums.index);
        sums.advance();
    }

@ if view.promotes then
    DEVICE void add_box(const Factors<> &factors, Accumulator &acc) {
        sums.wait_until_full();
#pragma unroll
        for (int first = 0; first < FRAGMENTS; first += LOADED_FRAGMENTS) {
            Fragment partial[LOADED_FRAGMENTS];
            load(partial, first);
            tmem_wait_for_loads();
#pragma unroll
            for (int f = 0; f < LOADED_FRAGMENTS; f++)
                factors.add(acc.fragment[first + f], partial[f], first + f);
        }
        release();
    }

    DEVICE void read(const Work &work, Accumulator &acc) {
        acc = {};
#pragma unroll 1
        for (int step = work.k_begin; step < work.k_end; step++, state.advance()) {
@     if problem.block_scaled then
            state.wait_until_full();
@     end
#pragma unroll 1
            for (int box = 0; box < TILE_K / BOX_WIDTH; box++)
                add_box(Factors<>(factors_address(state), box, tile_warp, 0), acc);
@     if problem.block_scaled then
            if (lane_index() == 0)
                arrive(empty_barrier(state.stage));
@     end
        }
    }
@ else
    DEVICE void read(const Work &, Accumulator &acc) {
        sums.wait_until_full();
#pragma unroll
        for (int first = 0; first < FRAGMENTS; first += LOADED_FRAGMENTS)
            load(&acc.fragment[first], first);
        tmem_wait_for_loads();
        release();
    }
@ end
};
