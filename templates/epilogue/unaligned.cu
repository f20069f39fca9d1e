// Stores a staged subtile without TMA, since its rows may start anywhere in memory. Single elements are slow to store,
// so where a warp's subtiles join along a row, each leaves its last few elements to go with the next one's.
@ inputs("staging")
constexpr bool JOINS_SUBTILES = ${staging.joins};

// Columns count from the subtile's first, and those below 0 are the previous subtile's.
struct SubtileRow {
    uint16 *start;
    int lag; // the vectors begin so many elements before that

    DEVICE explicit SubtileRow(uint16 *start) : start(start), lag(uint32(uint64(start)) % sizeof(Vec128) / 2) {}

    DEVICE int head_end(int columns) const {
        return min(-lag & (VEC_LENGTH - 1), columns);
    }

    DEVICE int tail_begin(int columns) const {
        return columns - ((columns + lag) & (VEC_LENGTH - 1));
    }
};

struct UnalignedSubtile {
    uint16 *corner;
    int64 ld;
    int rows, columns;
    uint32 buffer, previous_buffer;
    bool is_first, is_last; // of those that join

    DEVICE uint32 address_of(int row, int column) const {
        return (JOINS_SUBTILES && column < 0 ? previous_buffer : buffer) +
               subtile_offset(row, column & (SUBTILE_COLUMNS - 1));
    }

    DEVICE void store_vectors() const {
        constexpr int ROW_VECS = SUBTILE_COLUMNS / VEC_LENGTH;
#pragma unroll 2
        for (int first = 0; first < SUBTILE_ROWS; first += WARP_SIZE / ROW_VECS) {
            const int row = first + lane_index() / ROW_VECS;
            const SubtileRow to(corner + row * ld);
            const int column = lane_index() % ROW_VECS * VEC_LENGTH - to.lag, low = column & -VEC_LENGTH;
            const TwoWords around = {load_shared_vec(address_of(row, low)),
                                     load_shared_vec(address_of(row, low + VEC_LENGTH))};
            store_global_if(row < rows && (column >= 0 || !is_first) && column + VEC_LENGTH <= columns,
                            to.start + column, shifted(around, 2 * (column - low)));
        }
    }

    // Eight lanes share the single elements of a row: its head, and then its tail. A whole row that joins no other has
    // eight or none.
    DEVICE void store_singles() const {
        const bool has_one_pass = !JOINS_SUBTILES && columns == SUBTILE_COLUMNS;
        const int passes = has_one_pass ? 1 : is_first + is_last;
#pragma unroll 1
        for (int index = lane_index() % VEC_LENGTH; index < passes * VEC_LENGTH; index += VEC_LENGTH)
#pragma unroll 4
            for (int first = 0; first < SUBTILE_ROWS; first += WARP_SIZE / VEC_LENGTH) {
                const int row = first + lane_index() / VEC_LENGTH;
                const SubtileRow to(corner + row * ld);
                const int head = is_first ? to.head_end(columns) : 0;
                const int tail = is_first ? max(to.tail_begin(columns), head) : to.tail_begin(columns);
                const int column = index < head ? index : tail + index - head;
                store_global_if(row < rows && column < (is_last ? columns : head), to.start + column,
                                load_shared_element(address_of(row, column)));
            }
    }
};

DEVICE void store_subtile(const Params &p, const Tile &tile, Position at, uint32 buffer, uint32 previous_buffer) {
    const int columns = (p.n - at.column) / FOLD;
    const UnalignedSubtile subtile = {
        p.d + tile.batch * p.d_stride + at.row * p.d_ld + at.column / FOLD,
        p.d_ld,
        min(end_row(p, tile) - at.row, SUBTILE_ROWS),
        min(columns, SUBTILE_COLUMNS),
        buffer,
        previous_buffer,
        !JOINS_SUBTILES || at.column == tile.column,
        !JOINS_SUBTILES || columns <= SUBTILE_COLUMNS || at.column + SUBTILE_COLUMNS * FOLD == tile.column + TILE_N};
    __syncwarp();
    subtile.store_vectors();
    subtile.store_singles();
}
