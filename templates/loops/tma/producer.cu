// The producer, which fills the ring.
@ inputs("adapter_steps", "beside_shrink", "early", "fuses_adapter", "late", "loaded_bytes", "paired", "recipe", "view",
@     "warms")
typedef Operand${early:upper()} Early; // the one that may be constant
typedef Operand${late:upper()} Late;

constexpr bool BESIDE_SHRINK = ${beside_shrink};

DEVICE void begin_stage(const Params &p, const Tile &tile, int step, const PipelineState &state) {
@ if paired then
    if (team_member() == 0)
        mbarrier_arrive_expect_tx(full_barrier(state.stage), 2 * ${loaded_bytes});
@ else
    const uint32 skipped = Early::skipped_bytes(p, tile, step) + Late::skipped_bytes(p, tile, step);
    mbarrier_arrive_expect_tx(full_barrier(state.stage), ${loaded_bytes} - skipped);
@ end
    Early::load(p, tile, step, state);
}

// Steps from this one on multiply LoRA's shrunk rows by its `up`, and neither of those is constant.
DEVICE int first_adapter_step(const Params &p, const Work &work) {
    return ${adapter_steps > 0 and "max(min(p.own_steps, work.k_end), work.k_begin)" or "work.k_end"};
}

// For one thread. Returns the place in the ring that it has come to.
DEVICE PipelineState produce(const Params &p, Scheduler scheduler, Work work, bool more) {
    int begun = more ? min(p.prefetch, first_adapter_step(p, work) - work.k_begin) : 0;
#pragma unroll 1
    for (int stage = 0; stage < begun; stage++)
        begin_stage(p, work.tile, work.k_begin + stage, PipelineState{stage});
    if (!BESIDE_SHRINK)
        wait_for_previous_kernel();

    PipelineState state;
    for (; more; more = scheduler.next(p, work)) {
#pragma unroll 1
        for (int step = work.k_begin; step < work.k_end; step++, state.advance()) {
            if (BESIDE_SHRINK && step == first_adapter_step(p, work))
                wait_for_previous_kernel();
            if (begun > 0) {
                begun--;
            } else {
                state.wait_until_empty();
                begin_stage(p, work.tile, step, state);
            }
            Late::load(p, work.tile, step, state);
@ if view.microscales then
            LhsScales::load(p, work.tile, step, state);
            RhsScales::load(p, work.tile, step, state);
@ end
@ if fuses_adapter then
            Rhs::load_down(p, step, state);
@ end
        }
    }
    return state;
}

// A CTA must stay for as long as its team can still signal its barriers.
DEVICE void wait_for_team(PipelineState state) {
    if (TEAM_SIZE > 1)
        for (int i = 0; i < STAGES; i++, state.advance())
            state.wait_until_empty();
}

DEVICE void prefetch_maps(const Params &p) {
@ for _, map in ipairs(recipe.map_names) do
    ${recipe.varying_maps[map] and "if (p." .. map .. "_rows > 0) " or ""}prefetch_map(p.${map});
@ end
}
@ if warms and not view.b.storage.dequantised then

// TMA must fetch its map before it can fetch anything else. Meanwhile each of the first THREADS prefetches one of
// the first lines of B into L2.
template <int THREADS> DEVICE void prefetch_b_to_l2(const Params &p, const Work &work) {
    constexpr int ROW_LINES = (THREADS + TILE_N - 1) / TILE_N;
    const int line = threadIdx.x, row = work.tile.column + line / ROW_LINES;
    const int k = work.k_begin * TILE_K + line % ROW_LINES * BOX_WIDTH;
    if (work.tile.row == 0 && line < ROW_LINES * TILE_N && row < p.n && k + BOX_WIDTH <= p.k)
        prefetch_line(p.b + work.tile.batch * p.b_stride + row * p.b_ld + k);
}
@ end
