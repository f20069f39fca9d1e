@ inputs("problem", "target", "view")
@ local is_mx = problem.microscales.dtype.name == "e8m0"
@ include("formats/microscales/blocks.c")

@ include(view.microscales and "formats/microscales/tiles.cu" or "formats/microscales/widening.c")
@ for _, input in ipairs({ view.a, view.b }) do
@     local name, given = input.name, problem[input.name]
@     if input.prepared then

// A thread takes a block at a time.
DEVICE void prepare_${name}(const Params &p, int line) {
    const int batch = line / p.${input.axis}, channel = line % p.${input.axis}, blocks = p.given_k / BLOCK_STEPS;
    uint16 *copy = const_cast<uint16 *>(p.${name}) + line * p.${name}_ld;
@         if given.scale and given.scale.dynamic then

    uint32 largest = 0;
    for (int index = threadIdx.x; index < blocks; index += PREPARE_THREADS) {
        uint32 words[BLOCK_STEPS / 2];
        load_${name}_block(&p, batch, channel, index, words);
        largest = max(largest, largest_size_in_${name}(words));
    }
    const float factor = ${name}_dynamic_scale(${given.dtype.name}_to_float(largest_in_cta(largest)));
    if (threadIdx.x == 0)
        const_cast<float *>(p.${name}_scale)[line] = factor;
@         else
    const float factor = ${given.converted_to and given.scale and name .. "_scale_of(&p, batch, channel)" or "1.0f"};
@         end
@         if view.microscales then

    // A row of the copy has room for the blocks that fill the last tile.
    for (int index = threadIdx.x; index < p.scale_tiles_k * TILED_BLOCKS; index += PREPARE_THREADS) {
        const ScaledBlock block = index < blocks ? ${name}_block(&p, batch, channel, index, factor) : ScaledBlock{};
        for (int i = 0; i < BLOCK_WORDS; i += 2)
            store_global_if(true, copy + 2 * (index * BLOCK_WORDS + i), block.word[i] | uint64(block.word[i + 1]) << 32);
@             if given.converted_to then
        *${name}_tiled_microscale(p, batch, channel, index) = block.microscale;
@             end
    }
@         else
@             if is_mx then

    Range range = {};
    for (int index = threadIdx.x; index < blocks; index += PREPARE_THREADS) {
        const ScaledBlock block = ${name}_block(&p, batch, channel, index, factor);
        add_to_range(&range, &block);
    }
    const float scale = ${name}_range_scale({largest_in_cta(range.highest), largest_in_cta(range.below_top)});
    if (threadIdx.x == 0)
        const_cast<float *>(p.${name}_scale)[line] = scale;
@             end

    const float inverse = ${is_mx and "1.0f / scale" or "1.0f"};
    for (int index = threadIdx.x; index < blocks; index += PREPARE_THREADS) {
        const ScaledBlock block = ${name}_block(&p, batch, channel, index, factor);
#pragma unroll
        for (int first = 0; first < BLOCK_STEPS; first += VEC_LENGTH) {
            Vec128 run = {};
#pragma unroll
            for (int i = 0; i < VEC_LENGTH; i++)
                run.word[i / 2] |= uint32(float_to_bf16(widen_${name}(&block, first + i, inverse))) << i % 2 * 16;
            *reinterpret_cast<Vec128 *>(copy + index * BLOCK_STEPS + first) = run;
        }
    }
@         end
}
@     end
@ end
