// Writes a 16-bit D in patches, through buffers in shared memory that each warp has to itself.
@ local type = job.d.dtype.name

constexpr int PATCH_FRAGMENTS = ${staging.width} / FRAGMENT_COLUMNS;
constexpr int FOLD = ${job.gated and 2 or 1};     // columns of sums to a column of D
constexpr int PATCH_ROWS = ${staging.rows}; // as it lies in D
constexpr int PATCH_COLUMNS = ${staging.columns};
constexpr int PATCH_BYTES = PATCH_ROWS * PATCH_COLUMNS * 2;
constexpr int PATCH_BUFFERS = ${staging.buffers};
constexpr int PATCHES = FRAGMENTS / PATCH_FRAGMENTS;
constexpr int HELD_PATCHES = ${variant.hold or 0};
constexpr int FIRST_HELD = PATCHES - HELD_PATCHES;

// Swizzled as the copy engine expects, which also keeps the warp's accesses out of one another's banks.
DEVICE uint32 patch_offset(int row, int column) {
    const uint32 offset = (row * PATCH_COLUMNS + column) * 2;
    return offset ^ (offset >> 7) % (PATCH_COLUMNS / 8) << 4;
}

// A lane's share of a patch, rounded. A run holds two adjacent fragments.
struct Patch {
    Run run[PATCH_FRAGMENTS / FOLD / 2];
};

@ if job.gated then
// Two fragments make one of D. Lane t of a quad has its columns t and t + 4, and needs 2t and 2t + 1.
DEVICE Patch round_patch(const Params &p, const Tile &tile, const Results *fragments) {
    const int lane = lane_index(), holder = lane / 4 * 4 + lane % 2 * 2, shift = lane % 4 / 2 * 16;
    Patch patch;
#pragma unroll
    for (int word = 0; word < PATCH_FRAGMENTS; word++) {
        const float *left = &fragments[word / 2 * 2].value[word % 2 * 2];
        const float *right = &fragments[word / 2 * 2 + 1].value[word % 2 * 2];
        const uint32 own = pack_${type}(finish_pair(&p, tile.batch, left[0], left[1]),
                                        finish_pair(&p, tile.batch, right[0], right[1]));
        const uint32 low = from_lane(own, holder) >> shift, high = from_lane(own, holder + 1) >> shift;
        patch.run[word / 4].word[word % 4] = (low & 0xFFFF) | high << 16;
    }
    return patch;
}
@ else
DEVICE Patch round_patch(const Params &, const Tile &, const Results *fragments) {
    Patch patch;
#pragma unroll
    for (int word = 0; word < 2 * PATCH_FRAGMENTS; word++) {
        const float *pair = &fragments[word / 2].value[word % 2 * 2];
        patch.run[word / 4].word[word % 4] = pack_${type}(pair[0], pair[1]);
    }
    return patch;
}
@ end

DEVICE void stage_patch(uint32 buffer, const Patch &patch) {
#pragma unroll
    for (int first = 0; first < PATCH_FRAGMENTS / FOLD; first += 2) {
        const int lane = lane_index(), along = (first + lane / 16) * FRAGMENT_COLUMNS;
        if (SWAPPED)
            store_matrices_transposed(buffer + patch_offset(along + lane % 8, lane / 8 % 2 * 8), patch.run[first / 2]);
        else
            store_matrices(buffer + patch_offset(lane % 16, along), patch.run[first / 2]);
    }
}

// A row of a patch, which may start anywhere in memory: a head of single elements, aligned runs, and a tail.
struct PatchRow {
    uint16 *start;
    int head, runs;

    DEVICE PatchRow(uint16 *start, int columns)
        : start(start), head(min(int(-uint32(uint64(start)) % sizeof(Run) / 2), columns)),
          runs(uint32(columns - head) / RUN_LENGTH) {}

    // Counts through the head, and then the tail.
    DEVICE int column_of_single(int index) const {
        return index < head ? index : index + runs * RUN_LENGTH;
    }
};

// Without the copy engine. Eight lanes share a row's single elements, of which a whole row has eight or none.
DEVICE void store_patch(const Params &p, const Tile &tile, Position at, uint32 buffer) {
    constexpr int ROW_RUNS = PATCH_COLUMNS / RUN_LENGTH;
    const int rows = min(end_row(p, tile) - at.row, PATCH_ROWS), columns = min((p.n - at.column) / FOLD, PATCH_COLUMNS);
    uint16 *corner = p.d + tile.batch * p.d_stride + at.row * p.d_ld + at.column / FOLD;
    __syncwarp();
#pragma unroll 2
    for (int first = 0; first < PATCH_ROWS; first += WARP_SIZE / ROW_RUNS) {
        const int row = first + lane_index() / ROW_RUNS, run = lane_index() % ROW_RUNS;
        const PatchRow to(corner + row * p.d_ld, columns);
        const TwoWords around = {load_shared_run(buffer + patch_offset(row, run * RUN_LENGTH)),
                                 load_shared_run(buffer + patch_offset(row, (run + 1) % ROW_RUNS * RUN_LENGTH))};
        store_global_if(row < rows && run < to.runs, to.start + to.head + run * RUN_LENGTH,
                        shifted(around, 2 * to.head));
    }
    const int most_singles = (columns < PATCH_COLUMNS ? 2 : 1) * RUN_LENGTH;
#pragma unroll 1
    for (int index = lane_index() % RUN_LENGTH; index < most_singles; index += RUN_LENGTH)
#pragma unroll 4
        for (int first = 0; first < PATCH_ROWS; first += WARP_SIZE / RUN_LENGTH) {
            const int row = first + lane_index() / RUN_LENGTH;
            const PatchRow to(corner + row * p.d_ld, columns);
            const int column = to.column_of_single(index);
            const uint16 element = load_shared_element(buffer + patch_offset(row, column % PATCH_COLUMNS));
            store_global_if(row < rows && column < columns, to.start + column, element);
        }
}

template <int PENDING> DEVICE void wait_for_patches() {
    if (${staging.by_copy_engine} && lane_index() == 0)
        wait_for_store_reads<PENDING>();
    __syncwarp();
}

// The copy engine needs an aligned D, and knows where D ends but not where a group does.
DEVICE void flush_patch(const Params &p, const Tile &tile, Position at, uint32 buffer) {
@ if staging.by_copy_engine then
    const bool straddles = ${job.groups and "at.row + PATCH_ROWS > tile.end_row" or false};
    if (straddles)
        store_patch(p, tile, at, buffer);
    fence_for_copy_engine();
    __syncwarp();
    if (lane_index() == 0) {
        if (!straddles)
            store_box(p.d_map, {at.column / FOLD, at.row, ${job.groups and 0 or "tile.batch"}}, buffer);
        commit_stores(); // even if there are none, since buffers are reused by the count of these
    }
@ else
    store_patch(p, tile, at, buffer);
@ end
}

// The last HELD_PATCHES of a tile wait in registers, and leave one at a time while the next tile is multiplied.
struct StagedOutput {
    uint32 buffers = shared_base() + ${staging.offset} + warp_index() * PATCH_BUFFERS * PATCH_BYTES;
    int next_buffer = 0;

    Patch held[HELD_PATCHES > 0 ? HELD_PATCHES : 1];
    Tile held_tile;
    int held_warp, next_held = HELD_PATCHES;

    static DEVICE Position corner_of(const Tile &tile, int warp, int patch) {
        return position_in_d(tile, fragment_origin(warp, patch * PATCH_FRAGMENTS));
    }

    DEVICE uint32 take_buffer() {
        const uint32 buffer = buffers + next_buffer * PATCH_BYTES;
        next_buffer = next_buffer + 1 == PATCH_BUFFERS ? 0 : next_buffer + 1;
        wait_for_patches<PATCH_BUFFERS - 1>();
        return buffer;
    }

    DEVICE void carry_on(const Params &p) {
        if (HELD_PATCHES == 0 || next_held == HELD_PATCHES)
            return;
        const int sent = next_held++;
        const Position at = corner_of(held_tile, held_warp, FIRST_HELD + sent);
        if (at.row >= end_row(p, held_tile) || at.column >= p.n)
            return;
        const uint32 buffer = take_buffer();
#pragma unroll
        for (int i = 0; i < HELD_PATCHES; i++)
            if (i == sent) // registers cannot be indexed
                stage_patch(buffer, held[i]);
        flush_patch(p, held_tile, at, buffer);
    }

    DEVICE void send_held(const Params &p) {
#pragma unroll 1
        while (HELD_PATCHES > 0 && next_held < HELD_PATCHES)
            carry_on(p);
    }

    DEVICE void write(const Params &p, const Tile &tile, int warp, Accumulator &acc) {
        send_held(p);
#pragma unroll
        for (int index = 0; index < PATCHES; index++) {
            const Position at = corner_of(tile, warp, index);
            if (at.row >= end_row(p, tile) || at.column >= p.n)
                continue;
            Results results[PATCH_FRAGMENTS];
            finish_batch(p, tile, warp, index * PATCH_FRAGMENTS, &acc.fragment[index * PATCH_FRAGMENTS], results);
            const Patch patch = round_patch(p, tile, results);
            if (index >= FIRST_HELD) {
                held[index - FIRST_HELD] = patch;
                continue;
            }
            const uint32 buffer = take_buffer();
            stage_patch(buffer, patch);
            flush_patch(p, tile, at, buffer);
        }
        held_tile = tile;
        held_warp = warp;
        next_held = 0;
    }

    // Shared memory must outlast the stores that read it.
    DEVICE void drain(const Params &p) {
        send_held(p);
        wait_for_patches<0>();
    }
};
