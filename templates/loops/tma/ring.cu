// The ring of pipeline stages. A stage is full when its bytes and scales have landed, and empty when all who read it,
// in every CTA of the team, have released it.
@ inputs("own_inbox", "problem", "ring_barriers", "stage_bytes", "stage_releases", "variant")
constexpr int STAGES = ${variant.stages};
constexpr int STAGE_BYTES = ${stage_bytes};

DEVICE uint32 full_barrier(int stage) {
    return shared_base() + ${ring_barriers} + stage * BARRIER_BYTES;
}

DEVICE uint32 empty_barrier(int stage) {
    return full_barrier(STAGES + stage);
}

// For one thread: the hardware would take a warp's barriers one by one anyway, with a fence for each.
DEVICE void set_up_ring() {
#pragma unroll
    for (int stage = 0; stage < STAGES; stage++) {
        mbarrier_init(full_barrier(stage), ${problem.block_scaled and "1 + WARP_SIZE" or 1});
        mbarrier_init(empty_barrier(stage), ${stage_releases});
    }
@ if own_inbox then
    set_up_inbox();
@ end
    fence_mbarrier_init();
}

constexpr bool SIGNALS_PEERS = TEAM_SIZE > 1 || ${own_inbox ~= false};

// Every thread calls these two. What it does between them hides the time that a cluster takes to meet.
DEVICE void announce_ring() {
    if (SIGNALS_PEERS)
        cluster_arrive();
}

DEVICE void wait_for_ring() {
    if (SIGNALS_PEERS)
        cluster_wait();
    else
        __syncthreads();
}

// A place in the ring, and the parity of the phase.
struct PipelineState {
    int stage = 0;
    uint32 phase = 0;

    DEVICE uint32 address() const {
        return shared_base() + stage * STAGE_BYTES;
    }

    DEVICE void wait_until_full() const {
        mbarrier_wait(full_barrier(stage), phase);
    }

    DEVICE bool is_full() const {
        return mbarrier_test(full_barrier(stage), phase);
    }

    DEVICE void wait_until_empty() const {
        mbarrier_wait(empty_barrier(stage), phase ^ 1);
    }

    DEVICE void advance() {
        if (++stage == STAGES) {
            stage = 0;
            phase ^= 1;
        }
    }

    DEVICE PipelineState next() const {
        return stage + 1 < STAGES ? PipelineState{stage + 1, phase} : PipelineState{0, phase ^ 1};
    }

    DEVICE PipelineState previous() const {
        return stage > 0 ? PipelineState{stage - 1, phase} : PipelineState{STAGES - 1, phase ^ 1};
    }

    DEVICE void skip(uint32 steps) {
        phase ^= (stage + steps) / STAGES % 2;
        stage = (stage + steps) % STAGES;
    }
};
