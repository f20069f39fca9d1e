// Brings an input of D's shape in subtiles while its tile is still being multiplied, so that the epilogue waits for no
// load. They take the way of D's subtiles backwards: into the buffers, and from there into the registers of held ones.
@ inputs("preloaded")
@ include("primitives/cp_async.cu")
@ local name = preloaded.name

// What lies outside D is never stored, so it may be anything.
DEVICE void copy_subtile_async(const Params &p, const Tile &tile, Position at, uint32 buffer) {
    constexpr int ROW_VECS = SUBTILE_COLUMNS / VEC_LENGTH;
    const uint32 lane = unhoisted(lane_index());
    const auto [rows, columns] = extent_from(p, tile, at);
    const uint16 *corner = ${name}_at(&p, tile.batch, at.row, at.column);
    if ((uint64(p.${name}) / 2 | p.${name}_ld | p.${name}_stride | p.n) % VEC_LENGTH == 0) {
#pragma unroll
        for (int first = 0; first < SUBTILE_ROWS; first += WARP_SIZE / ROW_VECS) {
            const int row = first + lane / ROW_VECS, column = lane % ROW_VECS * VEC_LENGTH;
            const bool is_inside = row < rows && column < columns;
            cp_async_if<16>(is_inside, buffer + subtile_offset(row, column), is_inside ? corner + row * p.${name}_ld + column : p.${name});
        }
        cp_async_commit();
        return;
    }
#pragma unroll 1
    for (int row = lane / ROW_VECS; row < SUBTILE_ROWS; row += WARP_SIZE / ROW_VECS) {
        const int column = lane % ROW_VECS * VEC_LENGTH;
        const uint16 *from = corner + row * p.${name}_ld + column;
        Vec128 vec = {};
#pragma unroll
        for (int i = 0; i < VEC_LENGTH; i++)
            vec.word[i / 2] |= load_element_if<uint16>(row < rows && column + i < columns, from + i) << i % 2 * 16;
        store_shared(buffer + subtile_offset(row, column), vec);
    }
}

DEVICE void wait_for_copied_subtiles() {
    cp_async_wait<0>();
    __syncwarp();
}

DEVICE void unstage_subtile(uint32 buffer, Subtile &subtile) {
#pragma unroll
    for (int first = 0; first < SUBTILE_FRAGMENTS; first += 2) {
        const uint32 row = buffer + offset_of_matrices(first);
        subtile.run[first / 2] = SWAPPED ? load_matrices_transposed(row) : load_matrices(row);
    }
}

// A subtile moves in each of a tile's last steps, by when the prefetch has brought it to L2.
struct PreloadingOutput : StagedOutput {
    static constexpr int PHASES = HELD_SUBTILES + 1, LANDING_STEPS = 2;
    int phase = 0;

    DEVICE void preload_next(const Params &p, const Tile &tile, int warp) {
        wait_for_subtiles<0>();
        wait_for_copied_subtiles();
#pragma unroll
        for (int i = 0; i < HELD_SUBTILES; i++)
            if (i == phase - 1)
                unstage_subtile(buffers, held[i]);
        __syncwarp();
        const bool is_held = phase < HELD_SUBTILES;
#pragma unroll 1
        for (int i = 0; i < (is_held ? 1 : FIRST_HELD); i++)
            copy_subtile_async(p, tile, corner_of(tile, warp, is_held ? FIRST_HELD + phase : i), buffers + i * SUBTILE_BYTES);
        phase++;
    }

    DEVICE void begin_tile() {
        phase = 0;
    }

    DEVICE void between_steps(const Params &p, const Tile &tile, int warp, int steps_left) {
        if (steps_left < PHASES + LANDING_STEPS && phase < PHASES && !has_deferred() && warp < TILE_WARPS)
            preload_next(p, tile, warp);
        store_next_subtile(p);
    }

    DEVICE void write(const Params &p, const Tile &tile, int warp, Accumulator &acc) {
        store_deferred(p);
#pragma unroll 1
        while (phase < PHASES)
            preload_next(p, tile, warp);
        wait_for_copied_subtiles();
        next_buffer = 0; // so a subtile of D takes the buffer of its own input, or of an earlier one
        write_subtiles(p, tile, warp, acc, [&](int index, Subtile &input) {
            if (index < FIRST_HELD)
                unstage_subtile(buffers + index * SUBTILE_BYTES, input);
            else
                input = held[index - FIRST_HELD];
        });
    }

    // A piece that another CTA has finished may have left copies on their way.
    DEVICE void drain(const Params &p) {
        StagedOutput::drain(p);
        wait_for_copied_subtiles();
    }
};
