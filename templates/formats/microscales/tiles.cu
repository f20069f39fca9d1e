@ inputs("problem", "scale_tile")
// Microscales as Blackwell's instructions read them. A tile has four blocks of 128 channels, in 32 vectors: each holds a
// word for each of four channels that are 32 apart. Tiles run along k, then the channels, then the batch.
constexpr int TILED_CHANNELS = ${scale_tile.channels}, TILED_BLOCKS = ${scale_tile.blocks}, TILED_VECS = ${scale_tile.vecs};
@ for _, input in ipairs({ problem.a, problem.b }) do
@     local name = input.name

DEVICE uint8 *${name}_tiled_microscale(const Params &p, int batch, int channel, int index) {
    const int64 tile = (int64(batch) * p.${name}_scale_tile_rows + channel / TILED_CHANNELS) * p.scale_tiles_k + index / TILED_BLOCKS;
    const int word = channel % TILED_VECS * 4 + channel % TILED_CHANNELS / TILED_VECS;
    return const_cast<uint8 *>(p.${name}_scale_tiles) + (tile * TILED_CHANNELS + word) * TILED_BLOCKS + index % TILED_BLOCKS;
}

// A thread writes one vector${input.converted_to and "'s padding, since converting a channel writes its microscales" or ""}.
DEVICE void tile_${name}_microscales(const Params &p, int cta) {
    const int tile = cta * (PREPARE_THREADS / TILED_VECS) + threadIdx.x / TILED_VECS;
    if (tile >= p.${name}_scale_tile_count)
        return;
    const int tile_row = tile / p.scale_tiles_k, first = tile % p.scale_tiles_k * TILED_BLOCKS;
    const int batch = tile_row / p.${name}_scale_tile_rows, top = tile_row % p.${name}_scale_tile_rows * TILED_CHANNELS;
    for (int channel = top + threadIdx.x % TILED_VECS; channel < top + TILED_CHANNELS; channel += TILED_VECS) {
        uint32 *word = reinterpret_cast<uint32 *>(${name}_tiled_microscale(p, batch, channel, first));
@     if input.converted_to then
        if (channel >= p.${input.axis})
            *word = 0;
@     else
        uint32 bytes = 0;
        for (int i = 0; i < TILED_BLOCKS; i++)
            if (channel < p.${input.axis} && first + i < p.given_k / BLOCK_STEPS)
                bytes |= ${name}_microscale(&p, batch, channel, first + i) << 8 * i;
        *word = bytes;
@     end
    }
}
@ end
