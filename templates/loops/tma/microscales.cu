// Microscales follow the inputs in a stage, in tiles of 128 channels by four scales. A channel's four are one word.
@ inputs("lhs", "rhs", "scale_tile", "scale_tiles_deep")
constexpr int SCALE_TILE_CHANNELS = ${scale_tile.channels};
constexpr int SCALE_TILE_BYTES = ${scale_tile.bytes};
constexpr int SCALE_TILES_DEEP = ${scale_tiles_deep};
constexpr int SCALES_PER_MMA = ${scale_tile.blocks} * SCALE_TILES_DEEP / (TILE_K / 16); // of each channel
@ for _, operand in ipairs({ lhs, rhs }) do
@     local name, tiles_before = operand.name, operand == rhs and lhs.scale_tiles or 0

struct ${operand == lhs and "Lhs" or "Rhs"}Scales {
    static constexpr int TILES_ACROSS = ${operand.extent} / SCALE_TILE_CHANNELS;

    // The bytes from the stage's start to a tile.
    static DEVICE constexpr uint32 offset(int across, int deep) {
        return ${lhs.bytes + rhs.bytes} + (${tiles_before} + across * SCALE_TILES_DEEP + deep) * SCALE_TILE_BYTES;
    }

    static DEVICE void load(const Params &p, const Tile &tile, int step, const PipelineState &state) {
        const uint32 channel = tile.${operand.axis == "m" and "row" or "column"};
        const int first = tile.batch * p.${name}_scale_tile_step + channel / SCALE_TILE_CHANNELS;
#pragma unroll
        for (int i = 0; i < TILES_ACROSS; i++)
            load_box(state.address() + offset(i, 0), p.${name}_scale_map, Corner{0, step * SCALE_TILES_DEEP, first + i},
                     state, cache_policy(false));
    }
};
@ end
