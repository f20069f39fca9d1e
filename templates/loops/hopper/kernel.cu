// The hopper main loop, warp-specialised. The first warpgroups consume stages; one thread of the next warp produces.
@ inputs("beside_shrink", "cooperating", "ctas_per_sm", "expanding", "frees_held", "fuses_adapter", "multiplier",
@     "problem", "registers", "row_unit", "skews", "staging", "takes_turns", "threads", "variant", "warms")
@ include("loops/tma/pipeline.cu")

constexpr int CONSUMER_WARPS = ${variant.consumers} * WARPGROUP_WARPS;
constexpr int READING_WARPS = ${cooperating} * WARPGROUP_WARPS;
// Before a direct epilogue. Any earlier, its wide inputs would only crowd A and B out of L2.
constexpr int PREFETCH_STEPS = 6;
constexpr bool PING_PONG = ${variant.schedule == "ping-pong"};
constexpr bool TAKES_TURNS = ${takes_turns}; // within each step
constexpr int PREFETCH_BARRIER = 4; // beyond those of the turns and the codebook

// Every warp that reads a stage tells every CTA of the team.
DEVICE void release_stage(int stage) {
    if (TEAM_SIZE == 1 && lane_index() == 0)
        arrive(empty_barrier(stage));
    if (TEAM_SIZE > 1 && lane_index() < TEAM_SIZE)
        arrive_at_peer(in_peer(empty_barrier(stage), lane_index()));
}

DEVICE void wait_for_turn(int consumer) {
    named_barrier_wait<CONSUMER_WARPS * WARP_SIZE>(1 + consumer);
}

DEVICE void pass_turn(int consumer) {
    named_barrier_arrive<CONSUMER_WARPS * WARP_SIZE>(2 - consumer);
}

// `Multiplier::multiply` waits for a stage and multiplies it. It calls `meanwhile` where the tensor cores miss it
// least. It has released all stages once `finish` returns.
@ include(multiplier.source)

// Staggered, the first consumer multiplies a tile's last steps before the second does, so that each has its epilogue
// while the other keeps the tensor cores busy. In a tile shorter than the ring it could get a whole tile ahead.
DEVICE bool is_staggered(const Params &p, int steps) {
    return ${variant.stagger and "p.stagger > 0 && steps > STAGES" or false};
}

template <int SKEW = 0>
DEVICE void multiply_tile(const Params &p, const Work &work, uint32 warp, PipelineState &state, Output &output,
                          Accumulator &acc) {
@ if skews > 1 then
    if constexpr (SKEW + 1 < SKEWS)
        if (skew_of(work.tile) > SKEW)
            return multiply_tile<SKEW + 1>(p, work, warp, state, output, acc);
@ end
    const int steps = work.k_end - work.k_begin, consumer = warp / WARPGROUP_WARPS;
    const int thread = threadIdx.x % (READING_WARPS * WARP_SIZE);
    Multiplier multiplier(warp % READING_WARPS, state, acc);
@ if row_unit then
    multiplier.columns = from_first_lane(work.tile.height);
@ end
@ if staging and not beside_shrink then
    prefetch_matrix_inputs<READING_WARPS * WARP_SIZE>(p, work.tile, thread);
@ end
    output.begin_tile();
    if (PING_PONG) // which also keeps it from running a phase ahead of the ring
        wait_for_turn(consumer);
#pragma unroll 1
    for (int step = 0; step < steps; step++, state.advance()) {
@ if variant.stagger then
        if (is_staggered(p, steps) && consumer == 1 && step == steps - p.stagger)
            named_barrier_wait<CONSUMER_WARPS * WARP_SIZE>(1);
@ end
        const auto meanwhile = [&] { output.between_steps(p, work.tile, warp % READING_WARPS, steps - 1 - step); };
        multiplier.multiply${skews > 1 and "<SKEW>" or ""}(state, warp % READING_WARPS, step == 0, acc, meanwhile);
@ if beside_shrink then
        if (step == steps * 3 / 4) { // late enough that it has ended, and early enough to hide the loads
            wait_for_previous_kernel();
            prefetch_matrix_inputs<READING_WARPS * WARP_SIZE>(p, work.tile, thread);
@     if expanding then
            prefetch_shrunk<READING_WARPS * WARP_SIZE>(p, work.tile, thread);
@     end
        }
@ elseif not staging then
        if (step == max(steps - PREFETCH_STEPS, 0))
            prefetch_matrix_inputs<READING_WARPS * WARP_SIZE>(p, work.tile, thread);
@ end
    }
    if (PING_PONG)
        pass_turn(consumer);
    if (is_staggered(p, steps) && consumer == 0)
        named_barrier_arrive<CONSUMER_WARPS * WARP_SIZE>(1);
    multiplier.finish(acc);
}

DEVICE void consume(const Params &p, uint32 warp, Scheduler scheduler, Work work, bool more) {
    const int consumer = warp / WARPGROUP_WARPS, tile_warp = warp % READING_WARPS;
    PipelineState state;
    Output output;
@ if problem.weights and problem.weights.looked_up then
    fill_codebook();
@ end
    if ((PING_PONG || TAKES_TURNS) && consumer == 1)
        pass_turn(consumer);
    if (!BESIDE_SHRINK)
        wait_for_previous_kernel();

    for (int turn = 0; more; more = scheduler.next(p, work), turn ^= 1) {
        if (PING_PONG && turn != consumer) {
            state.skip(work.k_end - work.k_begin);
            continue;
        }
        Accumulator acc;
        prefetch_epilogue_operands<READING_WARPS * WARP_SIZE>(p, work.tile, threadIdx.x % (READING_WARPS * WARP_SIZE));
        multiply_tile(p, work, warp, state, output, acc);
@ if frees_held then
        output.free_held(p);
@ end
        if (tile_warp < TILE_WARPS && reduce(p, work, tile_warp, acc)) {
@ if fuses_adapter then
            add_adapter(p, work.tile, acc);
@ end
            output.write(p, work.tile, tile_warp, acc);
        }
    }
    output.drain(p);
}

@ include("loops/tma/next_weights.cu")

DEVICE void run_producer(const Params &p, const Scheduler &scheduler, const Work &work, bool has_work) {
    const PipelineState state = produce(p, scheduler, work, has_work);
    let_next_kernel_start();
    if (p.next_runs > 0) {
        state.previous().wait_until_full(); // or the prefetches would hold up its own loads
        named_barrier_arrive<2 * WARP_SIZE>(PREFETCH_BARRIER);
    }
    wait_for_team(state);
}

// The warps after the producer's. The first of them ends by prefetching, which is too slow for a single thread.
DEVICE void help_producer(const Params &p, int helper, const Scheduler &scheduler, const Work &work, bool has_work) {
@ if problem.block_scaled then
    if (helper == 0)
        produce_scales(p, scheduler, work, has_work);
@ elseif variant.transpose == 1 then
    transpose_stages(p, helper, scheduler, work, has_work);
@ end
    if (helper == 0 && p.next_runs > 0)
        prefetch_next_weights(p);
}

extern "C" __global__ void __launch_bounds__(${threads}, ${ctas_per_sm}) gemm(const __grid_constant__ Params p) {
    const int warp = warp_index();
    if (warp == 0 && elect_one())
        set_up_ring();
@ if variant.transpose == 1 then
    if (warp == 2 && elect_one())
        for (int stage = 0; stage < STAGES; stage++)
            mbarrier_init(transposed_barrier(stage), TRANSPOSING_WARPS);
@ end
    if (warp == 1 && elect_one())
        prefetch_maps(p);
    announce_ring();
    if (p.start_next_early)
        let_next_kernel_start();
    Scheduler scheduler(p);
    Work work;
    const bool has_work = scheduler.next(p, work);
@ if warms then
    if (p.warm && has_work && warp < CONSUMER_WARPS)
        prefetch_b_to_l2<CONSUMER_WARPS * WARP_SIZE>(p, work);
@ end
    wait_for_ring();

    if (warp >= CONSUMER_WARPS) {
@ if registers then
        warpgroup_reg_dealloc<${registers.producer}>();
@ end
        if (warp > CONSUMER_WARPS)
            help_producer(p, warp - CONSUMER_WARPS - 1, scheduler, work, has_work);
        else if (elect_one()) // the other lanes leave, so this one can use the uniform registers
            run_producer(p, scheduler, work, has_work);
    } else {
@ if registers then
        warpgroup_reg_alloc<${registers.consumer}>();
@ end
        consume(p, warp, scheduler, work, has_work);
    }
}
