// The scales of blocks arrive with the stages. A warp of their own copies them, so they may lie in any layout.
// Each 128 bytes of k has one for each `span` channels of each input.
@ inputs("lhs", "rhs", "scale_pitch", "scale_steps", "scales_offset")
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

// The lanes of one chunk share `count` of at most MOST scales.
template <int MOST, bool ARE_ADJACENT, class From> DEVICE void copy_run(uint32 to, From from, int count) {
    constexpr int LANES = WARP_SIZE / CHUNKS_AT_ONCE, VEC_FLOATS = sizeof(Vec128) / sizeof(float);
    const int lane = lane_index() / CHUNKS_AT_ONCE;
    if (ARE_ADJACENT && uint64(from(0)) % sizeof(Vec128) == 0 && count % VEC_FLOATS == 0) {
#pragma unroll
        for (int first = 0; first < MOST; first += LANES * VEC_FLOATS)
            if (const int i = first + lane * VEC_FLOATS; i < count)
                copy_floats_async(to + i * sizeof(float), from(0) + i);
    } else if (MOST <= LANES) {
        if (lane < count)
            copy_float_async(to + lane * sizeof(float), from(lane));
    } else {
#pragma unroll 1 // this warp has few registers
        for (int i = lane; i < count; i += LANES)
            copy_float_async(to + i * sizeof(float), from(i));
    }
}

// Channels beyond the matrix get none, since their sums are never stored.
DEVICE void copy_scales(const Params &p, const Work &work, int step, const PipelineState &state) {
    const int chunk = lane_index() % CHUNKS_AT_ONCE, block = step * CHUNKS + chunk;
    if (block >= work.k_end * CHUNKS)
        return;
@ for _, operand in ipairs({ lhs, rhs }) do
@     if operand.scales > 0 then
@         local name, span = operand.name, operand.span
    const int ${name}_first = work.tile.${operand.axis == "m" and "row" or "column"};
    const int ${name}_end = min(${name}_first + ${operand.extent}, p.${operand.axis});
@         local offset = operand == rhs and lhs.scales or 0
    const uint32 ${name}_to = scales_of(state, chunk) + ${offset} * sizeof(float);
    const auto ${name}_from = [&](int index) {
        return ${name}_block_scale(&p, work.tile.batch, ${name}_first + index * ${span}, block);
    };
    copy_run<${operand.scales}, ${span == 1 and operand.scale.transposed and offset % 4 == 0}>(
        ${name}_to, ${name}_from, uint32(max(${name}_end - ${name}_first, 0) + ${span - 1}) / ${span});
@     end
@ end
}

// A step's slot was last used two phases ago, so its copies need not wait for its stage.
DEVICE void produce_scales(const Params &p, Scheduler scheduler, Work work, bool more) {
    wait_for_previous_kernel();
    for (PipelineState state; more; more = scheduler.next(p, work)) {
#pragma unroll 1
        for (int step = work.k_begin; step < work.k_end; step++, state.advance()) {
            if ((step - work.k_begin) % STEPS_AT_ONCE == 0)
                copy_scales(p, work, step, state);
            state.wait_until_empty();
            arrive_after_floats(full_barrier(state.stage));
        }
    }
    wait_for_floats();
}
