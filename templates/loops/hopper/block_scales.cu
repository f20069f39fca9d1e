// The scales of blocks travel through the ring too. A warp of their own copies them, a float at a time, so they may
// lie in any layout. A stage has one for each `span` channels of each input, for each 128 bytes of k.
constexpr int SCALES_OFFSET = ${lhs.bytes + rhs.bytes};
constexpr int CHUNK_SCALES = ${lhs.scales + rhs.scales};

DEVICE uint32 scale_address(uint32 stage, int chunk, int index) {
    return stage + SCALES_OFFSET + (chunk * CHUNK_SCALES + index) * sizeof(float);
}

DEVICE void copy_scales(const Params &p, const Tile &tile, int block, uint32 stage, int chunk) {
@ for _, operand in ipairs({ lhs, rhs }) do
@     if operand.scales > 0 then
#pragma unroll
    for (int first = 0; first < ${operand.scales}; first += WARP_SIZE) {
        const int i = first + lane_index(), channel = tile.${operand.axis == "m" and "row" or "column"} + i * ${operand.span};
        if (i < ${operand.scales})
            copy_float_async(scale_address(stage, chunk, ${operand == rhs and lhs.scales or 0} + i),
                             ${operand.name}_block_scale(&p, tile.batch, min(channel, p.${operand.axis} - 1), block));
    }
@     end
@ end
}

DEVICE void produce_scales(const Params &p, Scheduler scheduler, Work work, bool more) {
    constexpr int CHUNKS = TILE_K / BOX_WIDTH;
    wait_for_previous_kernel();
    for (Cursor cursor; more; more = scheduler.next(p, work)) {
#pragma unroll 1
        for (int step = work.k_begin; step < work.k_end; step++, cursor.advance()) {
            cursor.wait_until_empty();
#pragma unroll
            for (int chunk = 0; chunk < CHUNKS; chunk++)
                copy_scales(p, work.tile, step * CHUNKS + chunk, cursor.address(), chunk);
            arrive_after_floats(full_barrier(cursor.stage));
        }
    }
    wait_for_floats();
}

// The scales of a lane's sums in one block of rows.
struct Factors {
    static constexpr int ROWS = ${lhs.span == 1 and 2 or 1};
    static constexpr int COLUMNS = ${rhs.span == 1 and "2 * COLUMN_BLOCKS" or math.max(rhs.scales, 1)};
    float row[ROWS] = {1}, column[COLUMNS] = {1};

    DEVICE Factors(uint32 stage, int chunk, int warp, int block) {
        const int lane = lane_index();
@ if lhs.scales > 0 then
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            const uint32 in_tile = fragment_origin(warp, block * COLUMN_BLOCKS).row + fragment_row(lane, 2 * i);
            row[i] = load_shared_float(scale_address(stage, chunk, in_tile / ${lhs.span}));
        }
@ end
@ if rhs.scales > 0 then
#pragma unroll
        for (int i = 0; i < COLUMNS; i++) {
            const int index = ${rhs.span == 1 and "i / 2 * FRAGMENT_COLUMNS + fragment_column(lane, i % 2)" or "i"};
            column[i] = load_shared_float(scale_address(stage, chunk, ${lhs.scales} + index));
        }
@ end
    }

    DEVICE float of(int fragment, int element) const {
        const int across = ${rhs.span == 1 and "2 * fragment + element % 2" or "fragment * FRAGMENT_COLUMNS / " .. rhs.span};
        return row[element / 2 % ROWS] * column[across];
    }
};
