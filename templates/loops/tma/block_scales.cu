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

// A lane's share of one tile's. All that can be is worked out once, or this warp would be slower than the consumers.
// Channels beyond the matrix get none, since their sums are never stored.
struct ScalesOf${name:upper()} {
    const float *first;
    int own, count;
    bool as_vectors;

    DEVICE ScalesOf${name:upper()}(const Params &p, const Tile &tile) {
        const int channel = tile.${operand.axis == "m" and "row" or "column"};
        count = uint32(max(min(${operand.extent}, p.${operand.axis} - channel), 0) + ${span - 1}) / ${span};
        as_vectors = ${span == 1 and scale.transposed and offset % 4 == 0} &&
                     (uint64(${name}_block_scales(&p, tile.batch, channel)) / sizeof(float) | ${ld} | count) % VEC_FLOATS == 0;
        own = lane_index() / CHUNKS_AT_ONCE * (as_vectors ? VEC_FLOATS : 1);
        first = ${name}_block_scales(&p, tile.batch, channel + own * ${span});
    }

    DEVICE void copy(const Params &p, uint32 block, uint32 slot) const {
        const float *from = first + block * ${scale.transposed and ld or 1};
        const uint32 to = slot + (${offset} + own) * sizeof(float);
        if (as_vectors) {
#pragma unroll
            for (int i = 0; i < ${operand.scales}; i += CHUNK_LANES * VEC_FLOATS)
                if (own + i < count)
                    copy_floats_async(to + i * sizeof(float), from + i);
            return;
        }
@         if operand.scales <= 32 // (scale_steps * variant.tile.k // 64) then
        if (own < count)
            copy_float_async(to, from);
@         else
        static_assert(CHUNK_LANES * ${span} % ${scale.block_channels} == 0, "a lane's scales lie evenly apart");
        const int64 apart = CHUNK_LANES * ${span} / ${scale.block_channels} * ${scale.transposed and 1 or ld};
#pragma unroll 1 // this warp has few registers
        for (int i = 0; own + i < count; i += CHUNK_LANES, from += apart)
            copy_float_async(to + i * sizeof(float), from);
@         end
    }
};
@     end
@ end

// A step's slot was last used two phases ago, so its copies need not wait for its stage.
DEVICE void produce_scales(const Params &p, Scheduler scheduler, Work work, bool more) {
    const int chunk = lane_index() % CHUNKS_AT_ONCE;
    wait_for_previous_kernel();
    for (PipelineState state; more; more = scheduler.next(p, work)) {
@ for _, operand in ipairs(scaled) do
        const ScalesOf${operand.name:upper()} of_${operand.name}(p, work.tile);
@ end
#pragma unroll 1
        for (int step = work.k_begin; step < work.k_end; step++, state.advance()) {
            const int block = step * CHUNKS + chunk;
            if (STEPS_AT_ONCE == 1 || ((step - work.k_begin) % STEPS_AT_ONCE == 0 && block < work.k_end * CHUNKS)) {
@ for _, operand in ipairs(scaled) do
                of_${operand.name}.copy(p, min(block, p.k_blocks - 1), scales_of(state, chunk));
@ end
            }
            state.wait_until_empty();
            arrive_after_floats(full_barrier(state.stage));
        }
    }
    wait_for_floats();
}
