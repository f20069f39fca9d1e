// A CTA for each expert numbers the rows of its slots, and notes where they end. Each warp takes a stretch of all the
// slots, and nothing is counted atomically.
@ inputs("problem")
constexpr int SORT_WARPS = ${problem.sort_warps};
constexpr int SORTED_AT_ONCE = 16;

DEVICE uint32 sum_over_warp(uint32 count) {
#pragma unroll
    for (int bit = 1; bit < WARP_SIZE; bit *= 2)
        count += from_lane(count, lane_index() ^ bit);
    return count;
}

// The lane's ids from `start` on, with no branch between their loads. Those from `end` on are no expert's.
DEVICE void load_ids(const Params &p, uint32 start, uint32 end, uint32 (&ids)[SORTED_AT_ONCE]) {
#pragma unroll
    for (uint32 round = 0, slot = start + lane_index(); round < SORTED_AT_ONCE; round++, slot += WARP_SIZE)
        ids[round] = expert_of(&p, min(slot, end - 1)) | (slot < end ? 0 : ~0u);
}

extern "C" __global__ void __launch_bounds__(SORT_WARPS * WARP_SIZE, 1) sort_slots(const __grid_constant__ Params p) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const uint32 expert = blockIdx.x, warp = warp_index(), lane = lane_index();
    const uint32 stretch = (uint32(p.m) + SORT_WARPS - 1) / SORT_WARPS;
    const uint32 first = warp * stretch, end = min(first + stretch, uint32(p.m));
    uint32 earlier = 0, own = 0, ids[SORTED_AT_ONCE];
    for (uint32 start = first; start < end; start += SORTED_AT_ONCE * WARP_SIZE) {
        load_ids(p, start, end, ids);
#pragma unroll
        for (int round = 0; round < SORTED_AT_ONCE; round++) {
            earlier += ids[round] < expert;
            own += ids[round] == expert;
        }
    }
    const Vec128 counted = {{sum_over_warp(earlier), sum_over_warp(own)}};
    if (lane == 0)
        store_shared(shared_base() + warp * sizeof(Vec128), counted);
    __syncthreads();

    uint32 row = 0;
#pragma unroll
    for (uint32 other = 0; other < SORT_WARPS; other++) {
        const Vec128 counts = load_shared_vec(shared_base() + other * sizeof(Vec128));
        row += counts.word[0] + (other < warp ? counts.word[1] : 0);
    }
    const uint32 end_row = row + counted.word[1];
    if (warp == SORT_WARPS - 1 && lane == 0)
        p.sorted_ends[expert] = end_row;
    for (uint32 start = first; row < end_row; start += SORTED_AT_ONCE * WARP_SIZE) {
        load_ids(p, start, end, ids);
#pragma unroll
        for (int round = 0; round < SORTED_AT_ONCE; round++) {
            const uint64 owners = lanes_where(ids[round] == expert);
            if (ids[round] == expert)
                p.slot_rows[start + round * WARP_SIZE + lane] = row + count_bits(owners & ((1ull << lane) - 1));
            row += count_bits(owners);
        }
    }
}
