// Partial sums lie in scratch as they lie in registers. This is a lane's first; the next is WARP_SIZE further on.
DEVICE Fragment *partials_of(const Params &p, int slot, int member, int warp) {
    const int64 holder = (int64(slot) * TEAM_SIZE + member) * TILE_WARPS + warp;
    return p.partials + holder * SUMMED_FRAGMENTS * WARP_SIZE + lane_index();
}

DEVICE void store_partials(const Params &p, int slot, int warp, const Accumulator &acc) {
    Fragment *to = partials_of(p, slot, team_member(), warp);
#pragma unroll
    for (int f = 0; f < SUMMED_FRAGMENTS; f++)
        store_partial(to + f * WARP_SIZE, acc.fragment[f]);
}
