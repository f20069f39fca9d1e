// The scales of blocks arrive with the stages. A warp of their own copies them, so they may lie in any layout.
// Each 128 bytes of k has one for each `span` channels of each input.
@ inputs("lhs", "rhs", "scale_pitch", "scale_steps", "scales_offset", "variant")
constexpr int CHUNKS = TILE_K / BOX_WIDTH;
constexpr int CHUNK_PITCH = ${scale_pitch};

// They have slots for two phases of the ring. So the warp can take several steps' at once, which lie side by side if
// k runs along their rows.
constexpr int STEPS_AT_ONCE = ${scale_steps};
constexpr int CHUNKS_AT_ONCE = STEPS_AT_ONCE * CHUNKS;

DEVICE uint32 scales_of(const PipelineState &state, int chunk) {
    constexpr int SLOTS = 2 * STAGES * CHUNKS;
    const int slot = (state.phase * STAGES + state.stage) * CHUNKS + chunk;
    return shared_base() + ${scales_offset} + (chunk > 0 && slot >= SLOTS ? slot - SLOTS : slot) * CHUNK_PITCH;
}

constexpr int CHUNK_LANES = WARP_SIZE / CHUNKS_AT_ONCE, VEC_FLOATS = sizeof(Vec128) / sizeof(float);
@ local scaled = {}
@ for _, operand in ipairs({ lhs, rhs }) do
@     if operand.scales > 0 then
@         scaled[#scaled + 1] = operand
@         local name, span, scale = operand.name, operand.span, operand.scale
@         local offset = operand == rhs and lhs.scales or 0
@         local ld = "p." .. name .. "_scale_ld"
@         local channel = operand.axis == "m" and "tile.row" or "tile.column"

// A lane's share of one tile's. Channels beyond the matrix get none, since their sums are never stored.
struct ScalesOf${name:upper()} {
    static constexpr bool MAY_BE_VECTORS = ${span == 1 and scale.transposed and offset % 4 == 0};

    const float *from;
    uint32 to; // within a slot
    int left;  // of the tile's, from the lane's first on

    static DEVICE int count(const Params &p, const Tile &tile) {
        return uint32(max(min(${operand.extent}, p.${operand.axis} - ${channel}), 0) + ${span - 1}) / ${span};
    }

    static DEVICE bool are_aligned(const Params &p, const Tile &tile) {
        const uint64 first = uint64(${name}_block_scales(&p, tile.batch, ${channel})) / sizeof(float);
        return !MAY_BE_VECTORS || (first | ${ld} | count(p, tile)) % VEC_FLOATS == 0;
    }

    DEVICE ScalesOf${name:upper()}(const Params &p, const Tile &tile, int block, bool are_aligned) {
        const int own = lane_index() / CHUNKS_AT_ONCE * (MAY_BE_VECTORS && are_aligned ? VEC_FLOATS : 1);
        from = ${name}_block_scale(&p, tile.batch, ${channel} + own * ${span}, block);
        to = (${offset} + own) * sizeof(float);
        left = count(p, tile) - own;
    }

    DEVICE void copy(const Params &p, uint32 slot, bool are_aligned) const {
        if (MAY_BE_VECTORS && are_aligned) {
#pragma unroll
            for (int i = 0; i < ${operand.scales}; i += CHUNK_LANES * VEC_FLOATS)
                copy_floats_async_if(i < left, slot + to + i * sizeof(float), from + i);
            return;
        }
@         if operand.scales <= 32 // (scale_steps * variant.tile.k // 64) then
        copy_float_async_if(left > 0, slot + to, from);
@         else
        static_assert(CHUNK_LANES * ${span} % ${scale.block_channels} == 0, "a lane's scales lie evenly apart");
        const int64 apart = CHUNK_LANES * ${span} / ${scale.block_channels} * ${scale.transposed and 1 or ld};
        const float *next = from;
#pragma unroll 1 // this warp has few registers
        for (int i = 0; i < left; i += CHUNK_LANES, next += apart)
            copy_float_async_if(true, slot + to + i * sizeof(float), next);
@         end
    }

    DEVICE void advance(const Params &p) {
        from += CHUNKS_AT_ONCE * ${scale.transposed and ld or 1};
    }
};
@     end
@ end

// Each instruction here delays the consumer that shares this warp's scheduler, and with it the tensor cores. So all
// that can be is worked out before the loop. A step's slot was last used two phases ago, so its copies need not wait.
template <bool ARE_ALIGNED> DEVICE void copy_scales(const Params &p, const Work &work, PipelineState &state) {
    const int chunk = lane_index() % CHUNKS_AT_ONCE;
    int block = work.k_begin * CHUNKS + chunk;
@ for _, operand in ipairs(scaled) do
    ScalesOf${operand.name:upper()} of_${operand.name}(p, work.tile, block, ARE_ALIGNED);
@ end
#pragma unroll 1
    for (int step = work.k_begin; step < work.k_end;) {
        if (STEPS_AT_ONCE == 1 || block < work.k_end * CHUNKS) {
@ for _, operand in ipairs(scaled) do
            of_${operand.name}.copy(p, scales_of(state, chunk), ARE_ALIGNED);
@ end
        }
        block += CHUNKS_AT_ONCE;
        if (block < p.k_blocks) { // beyond k any of them will do, since the sums are zero
@ for _, operand in ipairs(scaled) do
            of_${operand.name}.advance(p);
@ end
        }
#pragma unroll
        for (int i = 0; i < STEPS_AT_ONCE && step < work.k_end; i++, step++, state.advance()) {
            state.wait_until_empty();
            arrive_after_floats(full_barrier(state.stage));
        }
    }
}

DEVICE void produce_scales(const Params &p, Scheduler scheduler, Work work, bool more) {
    wait_for_previous_kernel();
    for (PipelineState state; more; more = scheduler.next(p, work)) {
        bool are_aligned = true;
@ for _, operand in ipairs(scaled) do
        are_aligned &= ScalesOf${operand.name:upper()}::are_aligned(p, work.tile);
@ end
        if (are_aligned)
            copy_scales<true>(p, work, state);
        else
            copy_scales<false>(p, work, state);
    }
    wait_for_floats();
}
