// The ring of accumulators in tensor memory. One is full when its MMAs are complete, and empty when every epilogue
// warp of the team has read it. Only the first CTA of a pair issues MMAs, so only its empty barriers are used.
@ inputs("accumulators", "rhs", "tensor_columns")
constexpr int ACCUMULATORS = ${accumulators};
constexpr int ACCUMULATOR_COLUMNS = ${rhs.extent};
constexpr int TENSOR_COLUMNS = ${tensor_columns};

DEVICE uint32 accumulator_full_barrier(int index) {
    return empty_barrier(STAGES + index);
}

DEVICE uint32 accumulator_empty_barrier(int index) {
    return accumulator_full_barrier(ACCUMULATORS + index);
}

DEVICE uint32 tensor_memory_slot() {
    return accumulator_empty_barrier(ACCUMULATORS);
}

DEVICE uint32 tensor_memory() {
    return load_shared_word(tensor_memory_slot());
}

DEVICE void set_up_accumulators() {
#pragma unroll
    for (int index = 0; index < ACCUMULATORS; index++) {
        mbarrier_init(accumulator_full_barrier(index), 1);
        mbarrier_init(accumulator_empty_barrier(index), TILE_WARPS * TEAM_SIZE);
    }
}

// For a whole warp, whose loads have been waited for.
DEVICE void release_accumulator(int index) {
    tcgen05_fence_before_thread_sync();
    __syncwarp();
    if (TEAM_SIZE == 1 && lane_index() == 0)
        arrive(accumulator_empty_barrier(index));
    if (TEAM_SIZE > 1 && lane_index() == 0)
        arrive_at_peer(in_peer(accumulator_empty_barrier(index), 0));
}

// A place in that ring, and the parity of the phase.
struct AccumulatorState {
    int index = 0;
    uint32 phase = 0;

    DEVICE uint32 column() const {
        return index * ACCUMULATOR_COLUMNS;
    }

    DEVICE void wait_until_full() const {
        mbarrier_wait(accumulator_full_barrier(index), phase);
        tcgen05_fence_after_thread_sync();
    }

    // None is empty until it has been allocated, in both CTAs of a pair.
    DEVICE void wait_until_empty() const {
        mbarrier_wait(accumulator_empty_barrier(index), phase);
        tcgen05_fence_after_thread_sync();
    }

    DEVICE void advance() {
        if (++index == ACCUMULATORS) {
            index = 0;
            phase ^= 1;
        }
    }
};

constexpr int EPILOGUE_BARRIER = 1;

// This and the next are for all the epilogue's warps.
DEVICE void allocate_accumulators(int warp) {
    if (warp == 0) {
        tmem_alloc(tensor_memory_slot(), TENSOR_COLUMNS);
        tmem_relinquish_alloc_permit();
    }
    tcgen05_fence_before_thread_sync();
    named_barrier_wait<TILE_WARPS * WARP_SIZE>(EPILOGUE_BARRIER);
    tcgen05_fence_after_thread_sync();
#pragma unroll
    for (int index = 0; index < ACCUMULATORS; index++)
        release_accumulator(index);
}

DEVICE void free_accumulators(int warp) {
    tcgen05_fence_before_thread_sync();
    if (TEAM_SIZE > 1)
        cluster_sync();
    else
        named_barrier_wait<TILE_WARPS * WARP_SIZE>(EPILOGUE_BARRIER);
    tcgen05_fence_after_thread_sync();
    if (warp == 0)
        tmem_dealloc(tensor_memory(), TENSOR_COLUMNS);
}
