// The producer, which fills the ring.
@ inputs("adapter_steps", "beside_shrink", "early", "fuses_adapter", "late", "loaded_bytes", "paired", "recipe", "view",
@     "warms")
constexpr bool BESIDE_SHRINK = ${beside_shrink};

// The copies that fill the stages of one tile.
struct TileLoader {
    Operand${early:upper()} early; // the one that may be constant
    Operand${late:upper()} late;
    uint32 bytes;

    DEVICE TileLoader(const Params &p, const Tile &tile)
        : early(p, tile), late(p, tile), bytes(${loaded_bytes} - early.skipped_bytes() - late.skipped_bytes()) {}

    DEVICE void begin_stage(const Params &p, int step, const PipelineState &state) const {
@ if paired then
        if (team_member() == 0)
            mbarrier_arrive_expect_tx(full_barrier(state.stage), 2 * bytes);
@ else
        mbarrier_arrive_expect_tx(full_barrier(state.stage), bytes);
@ end
        early.load(p, step, state);
    }

    DEVICE void end_stage(const Params &p, const Tile &tile, int step, const PipelineState &state) const {
        late.load(p, step, state);
@ if view.microscales then
        LhsScales::load(p, tile, step, state);
        RhsScales::load(p, tile, step, state);
@ end
@ if fuses_adapter then
        Rhs::load_down(p, step, state);
@ end
    }

    DEVICE void fill_stages(const Params &p, const Tile &tile, int begin, int end, PipelineState &state) const {
#pragma unroll 1
        for (int step = begin; step < end; step++, state.advance()) {
            state.wait_until_empty();
            begin_stage(p, step, state);
            end_stage(p, tile, step, state);
        }
    }
@ if adapter_steps > 0 then

    DEVICE void turn_to_adapter(const Params &p) {
        early.turn_to_adapter(p);
        late.turn_to_adapter(p);
        bytes = ${loaded_bytes};
    }
@ end
};

// Steps from this one on multiply LoRA's shrunk rows by its `up`, and neither of those is constant.
DEVICE int first_adapter_step(const Params &p, const Work &work) {
    return ${adapter_steps > 0 and "max(min(p.own_steps, work.k_end), work.k_begin)" or "work.k_end"};
}

// Fills the first stages, whose constant input goes ahead of the previous kernel's end. Returns how many those are.
DEVICE int prefetch_stages(const Params &p, const Work &work, const TileLoader &loader) {
    const int stages = min(p.prefetch, first_adapter_step(p, work) - work.k_begin);
#pragma unroll 1
    for (int stage = 0; stage < stages; stage++)
        loader.begin_stage(p, work.k_begin + stage, PipelineState{stage});
    if (!BESIDE_SHRINK)
        wait_for_previous_kernel();
#pragma unroll 1
    for (int stage = 0; stage < stages; stage++)
        loader.end_stage(p, work.tile, work.k_begin + stage, PipelineState{stage});
    return stages;
}

// For one thread. Returns the place in the ring that it has come to.
DEVICE PipelineState produce(const Params &p, Scheduler scheduler, Work work, bool has_work) {
    if (!has_work)
        return {};
    TileLoader loader(p, work.tile);
    const int filled = prefetch_stages(p, work, loader);
    PipelineState state = filled < STAGES ? PipelineState{filled, 0} : PipelineState{0, 1};
    for (int begin = work.k_begin + filled;; begin = work.k_begin) {
        loader.fill_stages(p, work.tile, begin, first_adapter_step(p, work), state);
@ if adapter_steps > 0 then
        if (BESIDE_SHRINK && first_adapter_step(p, work) < work.k_end)
            wait_for_previous_kernel();
        loader.turn_to_adapter(p);
        loader.fill_stages(p, work.tile, first_adapter_step(p, work), work.k_end, state);
@ end
        if (!scheduler.next(p, work))
            return state;
        loader = TileLoader(p, work.tile);
    }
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
