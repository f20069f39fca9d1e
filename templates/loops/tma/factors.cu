// What a lane's sums in one block of rows are multiplied by, as each 128 bytes of k join the total.
@ inputs("lhs", "problem", "rhs", "skews")
@ if problem.block_scaled then
DEVICE uint32 factors_address(const PipelineState &state) {
    return scales_of(state, 0);
}

// A tile may begin so many spans into a block. Where that SKEW is known, the spans of one block share their factors.
constexpr int SKEWS = ${skews};

DEVICE int skew_of(const Tile &tile) {
    return uint32(tile.${rhs.axis == "m" and "row" or "column"}) / ${rhs.span} % SKEWS;
}

template <int SKEW = 0> struct Factors {
    static constexpr int ROWS = ${lhs.span == 1 and 2 or 1};
    static constexpr int COLUMNS = ${rhs.span == 1 and "2 * COLUMN_BLOCKS" or math.max(rhs.scales, 1)};
    float row[ROWS] = {1}, column[COLUMNS] = {1};

    Factors() = default;

    static DEVICE constexpr int first_of_block(int span) {
        return span > (span + SKEW) % SKEWS ? span - (span + SKEW) % SKEWS : 0;
    }

    DEVICE Factors(uint32 address, int chunk, int warp, int block) {
        const uint32 scales = address + chunk * CHUNK_PITCH;
        const int lane = lane_index();
@ if lhs.scales > 0 then
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            const uint32 in_tile = fragment_origin(warp, block * COLUMN_BLOCKS).row + fragment_row(lane, 2 * i);
            row[i] = load_shared_float(scales + in_tile / ${lhs.span} * sizeof(float));
        }
@ end
@ if rhs.scales > 0 then
#pragma unroll
        for (int i = 0; i < COLUMNS; i++) {
            const int index = ${rhs.span == 1 and "i / 2 * FRAGMENT_COLUMNS + fragment_column(lane, i % 2)" or "i"};
            if (i == first_of_block(i))
                column[i] = load_shared_float(scales + (${lhs.scales} + index) * sizeof(float));
        }
@ end
    }

    DEVICE void add(Fragment &total, const Fragment &partial, int fragment) const {
#pragma unroll
        for (int i = 0; i < FRAGMENT_VALUES; i++) {
            const int across = ${rhs.span == 1 and "2 * fragment + i % 2" or "fragment * FRAGMENT_COLUMNS / " .. rhs.span};
            total.value[i] += partial.value[i] * (row[i / 2 % ROWS] * column[first_of_block(across)]);
        }
    }
};
@ else
DEVICE uint32 factors_address(const PipelineState &) {
    return 0;
}

template <int = 0> struct Factors {
    Factors() = default;
    DEVICE Factors(uint32, int, int, int) {}

    DEVICE void add(Fragment &total, const Fragment &partial, int) const {
        ::add(total, partial);
    }
};
@ end
