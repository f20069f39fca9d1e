@ include("epilogue/element.c")

// Positions outside D are clamped, not skipped, so that the loads need no branch. They are never stored.
DEVICE void finish(const Params &p, const Tile &tile, int warp, int fragment, Fragment &sums) {
    const Position first = lane_in_d(tile, warp);
#pragma unroll
    for (int i = 0; i < FRAGMENT_VALUES; i++) {
        const Position offset = element_offset(fragment, i);
        const int row = min(first.row + offset.row, p.m - 1), column = min(first.column + offset.column, p.n - 1);
        sums.value[i] = finish_element(&p, tile.batch, row, column, sums.value[i]);
    }
}

// Finishes COUNT fragments from `first` on. C may be D, so no load can pass a store: a batch's loads go
// together, before its stores.
template <int COUNT>
DEVICE void finish_batch(const Params &p, const Tile &tile, int warp, int first, Accumulator &acc) {
#pragma unroll
    for (int f = first; f < first + COUNT; f++)
        finish(p, tile, warp, f, acc.fragment[f]);
}
