// The tile's warps are dealt out to the CTAs of the cluster. Each warp sends its sums to its owner, which adds them
// up and writes that part of D.
@ inputs("cluster_size", "own_inbox", "reduction_barriers")
constexpr int SPLIT = ${cluster_size};
constexpr int FRAGMENT_BYTES = WARP_SIZE * sizeof(Fragment);
constexpr int PARTIAL_BYTES = SUMMED_FRAGMENTS * FRAGMENT_BYTES;

DEVICE uint32 delivered_barrier(int box) {
    return shared_base() + ${reduction_barriers} + box * BARRIER_BYTES;
}

@ if own_inbox then
// The main loop calls this, and meets the cluster, as it starts. So no warp waits before it sends.
DEVICE void set_up_inbox() {
#pragma unroll
    for (int box = 0; box * SPLIT < TILE_WARPS; box++)
        mbarrier_init(delivered_barrier(box), 1);
}

@ end
DEVICE bool reduce(const Params &, const Work &, uint32 warp, Accumulator &acc) {
    const uint32 rank = cluster_rank(), owner = warp % SPLIT, box = warp / SPLIT, delivered = delivered_barrier(box);
    const uint32 inbox = shared_base() + ${own_inbox or 0} + box * (SPLIT - 1) * PARTIAL_BYTES + lane_index() * sizeof(Fragment);
@ if not own_inbox then
    if (rank == owner && lane_index() == 0) {
        mbarrier_init(delivered, 1);
        fence_mbarrier_init();
    }
    cluster_sync(); // the inbox overlays the main loop's buffers, which every CTA has now left
@ end

    if (rank != owner) {
        const uint32 partial = in_peer(inbox + (rank - (rank > owner)) * PARTIAL_BYTES, owner);
#pragma unroll
        for (int f = 0; f < SUMMED_FRAGMENTS; f++)
            send_to_peer(partial + f * FRAGMENT_BYTES, acc.fragment[f], in_peer(delivered, owner));
        return false;
    }
    if (lane_index() == 0) // racecheck wants a barrier between this and the set-up
        mbarrier_arrive_expect_tx(delivered, (SPLIT - 1) * PARTIAL_BYTES);
    mbarrier_wait(delivered, 0);
#pragma unroll(SUMMED_FRAGMENTS > 4 ? 1 : SPLIT)
    for (int sender = 0; sender < SPLIT - 1; sender++)
#pragma unroll
        for (int f = 0; f < SUMMED_FRAGMENTS; f++)
            add(acc.fragment[f], load_shared_fragment(inbox + sender * PARTIAL_BYTES + f * FRAGMENT_BYTES));
    return true;
}
