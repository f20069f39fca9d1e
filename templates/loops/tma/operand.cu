@ -- One input's part of a stage: `operand`, at `offset`. It is loaded in boxes 64 elements wide.
@ inputs("adapter_steps", "offset", "operand", "problem", "team")
@ local name = operand.name
@ local half = operand.halved and " + team_member() * " .. operand.extent // 2 or ""
struct Operand${name:upper()} {
    static constexpr int BOXES = ${operand.boxes};
    static constexpr int BOX_BYTES = ${operand.box_rows + operand.appended} * BOX_ROW_BYTES;
    static constexpr int SLICE_ROWS = ${operand.box[2]};
    static constexpr int EXTENT = ${operand.k_major and operand.box_rows or "BOXES * BOX_WIDTH"};

    static DEVICE int first_of(const Tile &tile) {
        return ${operand.axis == "m" and "first_row_of_a(tile)" or "tile.column"}${half};
    }

    // How far the loads may go along ${operand.axis}, from the tile's start. Beyond that the stage keeps whatever it held, which
    // reaches only sums that are not stored. It is not clamped, since ptxas 13.0 can miscompile a test of a clamped value.
    static DEVICE int reach(const Params &p, const Tile &tile, int step) {
@ if adapter_steps > 0 then
        if (step >= p.own_steps)
            return EXTENT;
@ end
        return ${operand.trimmed and "p." .. operand.axis .. " - first_of(tile)" or "EXTENT"};
    }

    static DEVICE uint32 skipped_bytes(const Params &p, const Tile &tile, int step) {
        const uint32 skipped = min(max(EXTENT - reach(p, tile, step), 0), EXTENT);
        return ${operand.k_major and "skipped * BOXES * BOX_ROW_BYTES" or "skipped / BOX_WIDTH * BOX_BYTES"};
    }

    static DEVICE void load(const Params &p, const Tile &tile, int step, const PipelineState &state) {
@ if operand.sharers == 1 then
        const int slice = 0;
@ elseif operand.axis == "m" then
        const int slice = team_member() / TEAM_M * SLICE_ROWS;
        const uint16 sharers = ${((1 << team.m * team.n) - 1) // ((1 << team.m) - 1)} << team_member() % TEAM_M;
@ else
        const int slice = team_member() % TEAM_M * SLICE_ROWS;
        const uint16 sharers = ${(1 << team.m) - 1} << team_member() / TEAM_M * TEAM_M;
@ end
        const int outer = first_of(tile), end = reach(p, tile, step);
        const TensorMap *map = &p.${name}_map;
@ if operand.trimmed and operand.k_major then
        if (end <= slice)
            return;
        map = end < slice + SLICE_ROWS ? &p.${name}_edge_map : map;
@ end
@ if adapter_steps > 0 then
        map = step < p.own_steps ? map : &p.${name}_adapter_map;
        step -= step < p.own_steps ? 0 : p.own_steps;
@ end
@ if problem.k_grouped then
        // Each plane of the map begins where a stretch does, and the first step is the short one.
        const int k = (step - 1) * TILE_K + (tile.depth ? uint32(tile.depth - 1) % TILE_K + 1 : 0), plane = tile.first_k;
@ else
        const int k = step * TILE_K, plane = tile.batch * p.${name}_batch_step;
@ end
        const uint64 policy = cache_policy(p.${name}_evict_first);
#pragma unroll
        for (int box = 0; box < BOXES; box++) {
@ if not operand.k_major then
            if (box * BOX_WIDTH >= end)
                break;
@ end
            const uint32 to = state.address() + ${offset} + box * BOX_BYTES + slice * BOX_ROW_BYTES;
            const ${name == "b" and problem.interleaves_b and "InterleavedCorner" or "Corner"} at = {
                (${operand.k_major and "k" or "outer"} + box * BOX_WIDTH) / MAP_ELEMENT_WORDS,
                ${operand.k_major and "outer" or "k"} + slice, plane};
@ if operand.sharers > 1 then
            tma_load_multicast(to, *map, at, full_barrier(state.stage), policy, sharers);
@ else
            load_box(to, *map, at, state, policy);
@ end
        }
    }

@ if operand.appended > 0 then
    static DEVICE void load_down(const Params &p, int step, const PipelineState &state) {
#pragma unroll
        for (int box = 0; box < BOXES; box++)
            tma_load(state.address() + offset(TILE_N, box * BOX_WIDTH), p.down_map,
                     Corner{step * TILE_K + box * BOX_WIDTH, 0, 0}, full_barrier(state.stage), cache_policy(false));
    }

@ end
    // The bytes from the stage's start to `outer` along ${operand.axis}, a multiple of ${operand.k_major and 8 or 64}, and to `k`.
    static DEVICE constexpr uint32 offset(int outer, int k) {
@ if operand.k_major then
        return ${offset} + k / BOX_WIDTH * BOX_BYTES + outer * BOX_ROW_BYTES + k % BOX_WIDTH * 2;
@ else
        return ${offset} + outer / BOX_WIDTH * BOX_BYTES + k * BOX_ROW_BYTES;
@ end
    }

    static DEVICE uint64 describe(uint32 address) {
        return describe_tile(address, ${operand.k_major and "16" or "BOX_BYTES"});
    }
};
