// What a lane's sums in one block of rows are multiplied by, as each 128 bytes of k join the total.
@ inputs("lhs", "problem", "rhs")
@ if problem.block_scaled then
struct Factors {
    static constexpr int ROWS = ${lhs.span == 1 and 2 or 1};
    static constexpr int COLUMNS = ${rhs.span == 1 and "2 * COLUMN_BLOCKS" or math.max(rhs.scales, 1)};
    float row[ROWS] = {1}, column[COLUMNS] = {1};

    Factors() = default;

    DEVICE Factors(const PipelineState &state, int chunk, int warp, int block) {
        const uint32 scales = scales_of(state, 0) + chunk * CHUNK_PITCH;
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
            column[i] = load_shared_float(scales + (${lhs.scales} + index) * sizeof(float));
        }
@ end
    }

    DEVICE void add(Fragment &total, const Fragment &partial, int fragment) const {
#pragma unroll
        for (int i = 0; i < FRAGMENT_VALUES; i++) {
            const int across = ${rhs.span == 1 and "2 * fragment + i % 2" or "fragment * FRAGMENT_COLUMNS / " .. rhs.span};
            total.value[i] += partial.value[i] * (row[i / 2 % ROWS] * column[across]);
        }
    }
};
@ else
struct Factors {
    Factors() = default;
    DEVICE Factors(const PipelineState &, int, int, int) {}

    DEVICE void add(Fragment &total, const Fragment &partial, int) const {
        ::add(total, partial);
    }
};
@ end
