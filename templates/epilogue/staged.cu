// Writes a 16-bit D in subtiles, through buffers in shared memory that each warp has to itself.
@ local type = problem.d.dtype.name

constexpr int SUBTILE_FRAGMENTS = ${staging.width} / FRAGMENT_COLUMNS;
constexpr int FOLD = ${problem.gated and 2 or 1};     // columns of sums to a column of D
constexpr int SUBTILE_ROWS = ${staging.rows}; // as it lies in D
constexpr int SUBTILE_COLUMNS = ${staging.columns};
constexpr int SUBTILE_BYTES = SUBTILE_ROWS * SUBTILE_COLUMNS * 2;
// Handing a buffer to TMA costs a fence, however much it holds. So each takes a burst of subtiles.
constexpr int BURST = ${staging.burst};
constexpr int BUFFERS = ${staging.buffers // staging.burst};
constexpr int BUFFER_BYTES = BURST * SUBTILE_BYTES;
constexpr int SUBTILES = FRAGMENTS / SUBTILE_FRAGMENTS;
constexpr int HELD_SUBTILES = ${variant.hold or 0};
constexpr int FIRST_HELD = SUBTILES - HELD_SUBTILES;
constexpr int FIRST_DEFERRED = ${staging.defers and "FIRST_HELD > 0 ? (FIRST_HELD - 1) / BURST * BURST : 0" or "FIRST_HELD"};
constexpr int DEFERRED_SUBTILES = SUBTILES - FIRST_DEFERRED;

// Swizzled as TMA expects, which also keeps the warp's accesses out of one another's banks.
DEVICE uint32 subtile_offset(int row, int column) {
    const uint32 offset = (row * SUBTILE_COLUMNS + column) * 2;
    return offset ^ (offset >> 7) % (SUBTILE_COLUMNS / 8) << 4;
}

// A lane's share of a subtile, rounded. A run holds two adjacent fragments, or the last of an odd number twice.
struct Subtile {
    Vec128 run[(SUBTILE_FRAGMENTS / FOLD + 1) / 2];
};

@ if problem.gated then
// Two fragments make one of D. Lane t of a quad has its columns t and t + 4 in two rows, and needs 2t and 2t + 1. In
// the first of two shuffles the even lanes send their left column, and the odd lanes their right one.
DEVICE Subtile round_subtile(const Results *fragments) {
    const int lane = lane_index(), holder = lane / 4 * 4 + lane % 2 * 2 + lane % 4 / 2;
    const bool is_odd = lane % 2, is_right = lane % 4 / 2;
    Subtile subtile;
#pragma unroll
    for (int word = 0; word < SUBTILE_FRAGMENTS; word += 2) {
        const uint32 left = pack_${type}(fragments[word].value[0], fragments[word].value[2]);
        const uint32 right = pack_${type}(fragments[word + 1].value[0], fragments[word + 1].value[2]);
        const uint32 first = from_lane(is_odd ? right : left, holder);
        const uint32 second = from_lane(is_odd ? left : right, holder ^ 1);
        subtile.run[word / 4].word[word % 4] = permute_bytes(first, second, is_right ? 0x1054 : 0x5410);
        subtile.run[word / 4].word[word % 4 + 1] = permute_bytes(first, second, is_right ? 0x3276 : 0x7632);
    }
    return subtile;
}
@ else
DEVICE Subtile round_subtile(const Results *fragments) {
    Subtile subtile;
#pragma unroll
    for (int word = 0; word < int(sizeof(Subtile)) / 4; word++) {
        const float *pair = &fragments[word / 2 - (word / 2 == SUBTILE_FRAGMENTS)].value[word % 2 * 2];
        subtile.run[word / 4].word[word % 4] = pack_${type}(pair[0], pair[1]);
    }
    return subtile;
}
@ end

// The row of 8 x 8 matrices that this lane names, when the warp moves two fragments from `first` on.
DEVICE uint32 offset_of_matrices(int first) {
    const int lane = lane_index(), along = (first + 1 == SUBTILE_FRAGMENTS ? first : first + lane / 16) * FRAGMENT_COLUMNS;
    return SWAPPED ? subtile_offset(along + lane % 8, lane / 8 % 2 * 8) : subtile_offset(lane % 16, along);
}

DEVICE void stage_subtile(uint32 buffer, const Subtile &subtile) {
#pragma unroll
    for (int first = 0; first < SUBTILE_FRAGMENTS / FOLD; first += 2) {
        if (SWAPPED)
            store_matrices_transposed(buffer + offset_of_matrices(first), subtile.run[first / 2]);
        else
            store_matrices(buffer + offset_of_matrices(first), subtile.run[first / 2]);
    }
}

@ include("epilogue/unaligned.cu")

template <int PENDING> DEVICE void wait_for_subtiles() {
    if (${staging.by_tma} && lane_index() == 0)
        tma_store_wait_read<PENDING>();
    __syncwarp();
}

DEVICE Position corner_of(const Tile &tile, int warp, int subtile) {
    return position_in_d(tile, fragment_origin(warp, subtile * SUBTILE_FRAGMENTS));
}

DEVICE bool is_in_d(const Params &p, const Tile &tile, Position at) {
    return tile.is_interior || (at.row < end_row(p, tile) && at.column < p.n);
}

// TMA needs an aligned D, and knows where D ends but not where a group does.
DEVICE bool suits_tma(const Tile &tile, Position at) {
    return ${staging.by_tma}${problem.groups and " && at.row + SUBTILE_ROWS <= tile.end_row" or ""};
}

// Stores the subtiles that TMA cannot, and lets it see the others.
DEVICE void publish_subtiles(const Params &p, const Tile &tile, int warp, int first, int count, uint32 buffer,
                             uint32 previous_buffer) {
#pragma unroll 1
    for (int i = 0; i < count; i++)
        if (const Position at = corner_of(tile, warp, first + i); !suits_tma(tile, at) && is_in_d(p, tile, at))
            store_subtile(p, tile, at, buffer + i * SUBTILE_BYTES, previous_buffer);
@ if staging.by_tma then
    fence_proxy_async();
    __syncwarp();
@ end
}

DEVICE void send_subtiles(const Params &p, const Tile &tile, int warp, int first, int count, uint32 buffer) {
@ if staging.by_tma then
    if (lane_index() == 0) {
#pragma unroll
        for (int i = 0; i < count; i++)
            if (const Position at = corner_of(tile, warp, first + i); suits_tma(tile, at) && is_in_d(p, tile, at))
                tma_store(p.d_map, {at.column / FOLD, at.row, ${problem.groups and 0 or "tile.batch"}}, buffer + i * SUBTILE_BYTES);
        tma_store_commit(); // even if there are none, since buffers are reused by the count of these
    }
@ end
}

// The subtiles from FIRST_DEFERRED on leave one at a time while the next tile is multiplied, since that tile's loads
// would queue behind them all. They wait in their buffer, and from FIRST_HELD on in registers.
struct StagedOutput {
    // Shuffled as a whole, or the assembler would work out the base again for each subtile.
    uint32 buffers = from_first_lane(shared_base() + ${staging.offset} + threadIdx.x / WARP_SIZE * ${staging.buffers} * SUBTILE_BYTES);
    int next_buffer = 0;

    Subtile held[HELD_SUBTILES > 0 ? HELD_SUBTILES : 1];
    Tile previous_tile;
    int previous_warp, sent = DEFERRED_SUBTILES;

    DEVICE uint32 take_buffer() {
        const uint32 buffer = buffers + next_buffer * BUFFER_BYTES;
        next_buffer = next_buffer + 1 == BUFFERS ? 0 : next_buffer + 1;
        wait_for_subtiles<BUFFERS - 1>();
        return buffer;
    }

    // Only subtiles that join read it, and they have two buffers, so it is also the next.
    DEVICE uint32 previous_buffer() const {
        return buffers + next_buffer * BUFFER_BYTES;
    }

    DEVICE uint32 latest_buffer() const {
        return buffers + (next_buffer == 0 ? BUFFERS - 1 : next_buffer - 1) * BUFFER_BYTES;
    }

    DEVICE bool has_deferred() const {
        return DEFERRED_SUBTILES > 0 && sent != DEFERRED_SUBTILES;
    }

    DEVICE void store_held(const Params &p, int index) {
        if (!is_in_d(p, previous_tile, corner_of(previous_tile, previous_warp, index)))
            return;
        const uint32 buffer = take_buffer();
#pragma unroll
        for (int i = 0; i < HELD_SUBTILES; i++)
            if (i == index - FIRST_HELD) // registers cannot be indexed
                stage_subtile(buffer, held[i]);
        publish_subtiles(p, previous_tile, previous_warp, index, 1, buffer, previous_buffer());
        send_subtiles(p, previous_tile, previous_warp, index, 1, buffer);
    }

    DEVICE void store_next_subtile(const Params &p) {
        if (!has_deferred())
            return;
        const int index = FIRST_DEFERRED + sent++;
        if (FIRST_DEFERRED == FIRST_HELD || (HELD_SUBTILES > 0 && index >= FIRST_HELD))
            return store_held(p, index);
        const uint32 buffer = latest_buffer() + (index - FIRST_DEFERRED) * SUBTILE_BYTES;
        send_subtiles(p, previous_tile, previous_warp, index, 1, buffer);
    }

    DEVICE void store_deferred(const Params &p) {
#pragma unroll 1
        while (has_deferred())
            store_next_subtile(p);
    }

@ if frees_held then
    // The compiler cannot see by itself that nothing is held any more.
    DEVICE void free_held(const Params &p) {
        store_deferred(p);
#pragma unroll
        for (int i = 0; i < HELD_SUBTILES; i++)
            held[i] = {};
    }

@ end
    DEVICE void begin_tile() {}

    DEVICE void between_steps(const Params &p, const Tile &, int, int steps_left) {
        if (FIRST_DEFERRED == FIRST_HELD || steps_left % 2 == 1) // those in a buffer can wait
            store_next_subtile(p);
    }

    template <class Preloaded>
    DEVICE void finish_subtiles(const Params &p, const Tile &tile, int warp, Accumulator &acc,
                                Preloaded get_preloaded) {
        PartialResults partials;
        uint32 buffer = 0;
#pragma unroll
        for (int index = 0, first = 0; index < SUBTILES; index++, first += SUBTILE_FRAGMENTS) {
            const int place = index % BURST;
            const bool is_held = index >= FIRST_HELD;
            if (!is_held && place == 0)
                buffer = take_buffer();
            if (is_in_d(p, tile, corner_of(tile, warp, index))) {
                Subtile input;
                get_preloaded(index, input);
                Results results[SUBTILE_FRAGMENTS];
                finish_batch(p, tile, warp, first, &acc.fragment[first], results, partials, input.run);
                if (is_held)
                    held[index - FIRST_HELD] = round_subtile(results);
                else
                    stage_subtile(buffer + place * SUBTILE_BYTES, round_subtile(results));
            }
            if (!is_held && (place == BURST - 1 || index == FIRST_HELD - 1)) {
                publish_subtiles(p, tile, warp, index - place, place + 1, buffer, previous_buffer());
                if (index < FIRST_DEFERRED)
                    send_subtiles(p, tile, warp, index - place, place + 1, buffer);
            }
            partials.store_if_complete(p, tile, warp, first + SUBTILE_FRAGMENTS);
        }
    }

    template <class Preloaded>
    DEVICE void write_subtiles(const Params &p, const Tile &tile, int warp, Accumulator &acc, Preloaded get_preloaded) {
@ if has_interior_epilogue then
        Tile interior = tile;
        interior.is_interior = true;
        const bool is_inside = tile.row + TILE_M <= end_row(p, tile) && tile.column + TILE_N <= p.n;
        if (is_inside${#wide_operands > 0 and " && p.operands_are_aligned" or ""})
            finish_subtiles(p, interior, warp, acc, get_preloaded);
        else
            finish_subtiles(p, tile, warp, acc, get_preloaded);
@ else
        finish_subtiles(p, tile, warp, acc, get_preloaded);
@ end
        previous_tile = tile;
        previous_warp = warp;
        sent = 0;
    }

    DEVICE void write(const Params &p, const Tile &tile, int warp, Accumulator &acc) {
        store_deferred(p);
        write_subtiles(p, tile, warp, acc, [](int, Subtile &) {});
    }

    // Shared memory must outlast the stores that read it.
    DEVICE void drain(const Params &p) {
        store_deferred(p);
        wait_for_subtiles<0>();
    }
};
