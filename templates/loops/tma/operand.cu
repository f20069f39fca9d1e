@ -- One input's part of a stage: `operand`, at `offset`. It is loaded in boxes 64 elements wide.
@ inputs("adapter_steps", "offset", "operand", "problem", "team")
@ local name = operand.name
@ local half = operand.halved and " + team_member() * " .. operand.extent // 2 or ""
struct Operand${name:upper()} {
    static constexpr int BOXES = ${operand.boxes};
    static constexpr int BOX_BYTES = ${operand.box_rows + operand.appended} * BOX_ROW_BYTES;
    static constexpr int SLICE_ROWS = ${operand.box[2]};
    static constexpr int EXTENT = ${operand.k_major and operand.box_rows or "BOXES * BOX_WIDTH"};

    // All that is the same in every step of a tile is worked out once: the producer bounds small products.
    const TensorMap *map;
    int outer, plane, first_k = 0;
    uint64 policy;
    // How far the loads may go along ${operand.axis}, from the tile's start. Beyond that the stage keeps whatever it held, which
    // reaches only sums that are not stored. It is not clamped, since ptxas 13.0 can miscompile a test of a clamped value.
    int reach = EXTENT;

    DEVICE Operand${name:upper()}(const Params &p, const Tile &tile)
        : map(&p.${name}_map), outer(${operand.axis == "m" and "first_row_of_a(tile)" or "tile.column"}${half}),
          plane(tile.batch * p.${name}_batch_step), policy(cache_policy(p.${name}_evict_first)) {
@ if operand.trimmed then
        reach = p.${operand.axis} - outer;
@     if operand.k_major then
        map = reach < slice() + SLICE_ROWS ? &p.${name}_edge_map : map;
@     end
@ end
@ if problem.k_grouped then
        // Each plane of the map begins where a stretch does, and the first step is the short one.
        plane = tile.first_k;
        first_k = (tile.depth ? uint32(tile.depth - 1) % TILE_K + 1 : 0) - TILE_K;
@ end
    }

@ if adapter_steps > 0 then
    DEVICE void turn_to_adapter(const Params &p) {
        map = &p.${name}_adapter_map;
        first_k = -p.own_steps * TILE_K;
        reach = EXTENT;
    }

@ end
    // The first of each box's rows that this CTA loads, for all that share the tile.
    static DEVICE int slice() {
        return ${operand.sharers == 1 and 0 or operand.axis == "m" and "team_member() / TEAM_M" or "team_member() % TEAM_M"} * SLICE_ROWS;
    }

    DEVICE uint32 skipped_bytes() const {
        const uint32 skipped = min(max(EXTENT - reach, 0), EXTENT);
        return ${operand.k_major and "skipped * BOXES * BOX_ROW_BYTES" or "skipped / BOX_WIDTH * BOX_BYTES"};
    }

    DEVICE void load(const Params &, int step, const PipelineState &state) const {
@ if operand.sharers > 1 and operand.axis == "m" then
        const uint16 sharers = ${((1 << team.m * team.n) - 1) // ((1 << team.m) - 1)} << team_member() % TEAM_M;
@ elseif operand.sharers > 1 then
        const uint16 sharers = ${(1 << team.m) - 1} << team_member() / TEAM_M * TEAM_M;
@ end
        // A team's tile begins within the matrix, but a member's need not.
        if (TEAM_SIZE > 1 && reach <= ${operand.k_major and "slice()" or 0})
            return;
        const int k = first_k + step * TILE_K;
#pragma unroll
        for (int box = 0; box < BOXES; box++) {
@ if not operand.k_major then
            if (box > 0 && box * BOX_WIDTH >= reach)
                break;
@ end
            const uint32 to = state.address() + ${offset} + box * BOX_BYTES + slice() * BOX_ROW_BYTES;
            const ${name == "b" and problem.interleaves_b and "InterleavedCorner" or "Corner"} at = {
                (${operand.k_major and "k" or "outer"} + box * BOX_WIDTH) / MAP_ELEMENT_WORDS,
                ${operand.k_major and "outer" or "k"} + slice(), plane};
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
