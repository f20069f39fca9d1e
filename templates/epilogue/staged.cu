// Writes a 16-bit D in patches, through buffers in shared memory that each warp has to itself.
@ local type = job.d.dtype.name

constexpr int PATCH_FRAGMENTS = ${staging.width} / FRAGMENT_COLUMNS;
constexpr int PATCH_ROWS = ${staging.rows}; // as it lies in D
constexpr int PATCH_COLUMNS = ${staging.columns};
constexpr int PATCH_BYTES = PATCH_ROWS * PATCH_COLUMNS * 2;
constexpr int PATCH_BUFFERS = ${staging.buffers};

// Swizzled as the copy engine expects, which also keeps the warp's accesses out of one another's banks.
DEVICE uint32 patch_offset(int row, int column) {
    const uint32 offset = (row * PATCH_COLUMNS + column) * 2;
    return offset ^ (offset >> 7) % (PATCH_COLUMNS / 8) << 4;
}

// Two adjacent fragments, the first of them `first` fragments into the patch.
DEVICE void stage_pair(uint32 buffer, int first, const Fragment *pair) {
    Run run;
#pragma unroll
    for (int i = 0; i < 4; i++)
        run.word[i] = pack_${type}(pair[i / 2].value[i % 2 * 2], pair[i / 2].value[i % 2 * 2 + 1]);
    const int lane = lane_index(), along = (first + lane / 16) * FRAGMENT_COLUMNS;
    if (SWAPPED)
        store_matrices_transposed(buffer + patch_offset(along + lane % 8, lane / 8 % 2 * 8), run);
    else
        store_matrices(buffer + patch_offset(lane % 16, along), run);
}

@ if staging.by_copy_engine then
template <int PENDING> DEVICE void wait_for_patches() {
    if (lane_index() == 0)
        wait_for_store_reads<PENDING>();
    __syncwarp();
}

DEVICE void flush_patch(const Params &p, int batch, Position at, uint32 buffer) {
    fence_for_copy_engine();
    __syncwarp();
    if (lane_index() == 0)
        store_box(p.d_map, {at.column, at.row, batch}, buffer);
}
@ else
template <int PENDING> DEVICE void wait_for_patches() {
    __syncwarp();
}

// D is not aligned for the copy engine. Adjacent lanes store adjacent elements, which memory merges.
DEVICE void flush_patch(const Params &p, int batch, Position at, uint32 buffer) {
    constexpr int LANE_COLUMNS = PATCH_COLUMNS < WARP_SIZE ? PATCH_COLUMNS : WARP_SIZE;
    constexpr int ACROSS = PATCH_COLUMNS / LANE_COLUMNS, ROW_STEP = WARP_SIZE / LANE_COLUMNS, BATCH = 8;
    const int lane_row = lane_index() / LANE_COLUMNS, lane_column = lane_index() % LANE_COLUMNS;
    const int rows = p.m - at.row, columns = p.n - at.column;
    uint16 *corner = p.d + batch * p.d_stride + at.row * p.d_ld + at.column;
    __syncwarp();
#pragma unroll 1
    for (int first = lane_row; first < PATCH_ROWS; first += BATCH / ACROSS * ROW_STEP) {
        uint16 elements[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            elements[i] = load_shared_element(
                buffer + patch_offset(first + i / ACROSS * ROW_STEP, lane_column + i % ACROSS * LANE_COLUMNS));
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            const int row = first + i / ACROSS * ROW_STEP, column = lane_column + i % ACROSS * LANE_COLUMNS;
            if (row < rows && column < columns)
                corner[row * p.d_ld + column] = elements[i];
        }
    }
}
@ end

struct StagedOutput {
    uint32 buffers = shared_base() + ${staging.offset} + warp_index() * PATCH_BUFFERS * PATCH_BYTES;
    int next = 0;

    DEVICE void write(const Params &p, const Tile &tile, int warp, Accumulator &acc) {
#pragma unroll
        for (int first = 0; first < FRAGMENTS; first += PATCH_FRAGMENTS) {
            const Position at = position_in_d(tile, fragment_origin(warp, first));
            if (at.row >= p.m || at.column >= p.n)
                continue;
            const uint32 buffer = buffers + next * PATCH_BYTES;
            next = next + 1 == PATCH_BUFFERS ? 0 : next + 1;
            finish_batch<PATCH_FRAGMENTS>(p, tile, warp, first, acc);
            wait_for_patches<PATCH_BUFFERS - 1>();
#pragma unroll
            for (int f = 0; f < PATCH_FRAGMENTS; f += 2)
                stage_pair(buffer, f, &acc.fragment[first + f]);
            flush_patch(p, tile.batch, at, buffer);
        }
    }

    // Shared memory must outlast the stores that read it.
    DEVICE void drain() {
        wait_for_patches<0>();
    }
};
