@ inputs("lhs", "operand", "problem", "rhs", "warms")
// Packed weights' part of a stage. Each panel's steps are adjacent in memory, and so are its groups.
struct OperandB {
    static constexpr int PANELS = TILE_N / PANEL_CHANNELS;
    static constexpr int PANEL_BYTES = PANEL_CHANNELS * TILE_K * WEIGHT_BITS / 8;
    static constexpr int GROUPS_OFFSET = ${lhs.bytes + rhs.bytes};
    static constexpr int PANEL_GROUP_BYTES = ${operand.group_bytes} / PANELS;

    const Vec128 *first_units[PANELS];
    const uint16 *first_entries[PANELS];
    uint64 policy;

    // Beyond n and k it takes the last weights again: their sums are not stored, or A is zeros.
    DEVICE OperandB(const Params &p, const Tile &tile) : policy(cache_policy(p.b_evict_first)) {
#pragma unroll
        for (int i = 0; i < PANELS; i++) {
            const uint32 panel = uint32(min(tile.column + i * PANEL_CHANNELS, p.n - 1)) / PANEL_CHANNELS;
            first_units[i] = panel_units(p, tile.batch, panel);
@ if problem.weights.group then
            first_entries[i] = group_entries(p, tile.batch, panel, 0);
@ end
        }
    }

    DEVICE uint32 skipped_bytes() const {
        return 0;
    }

    DEVICE void load(const Params &p, int step, const PipelineState &state) const {
        const uint32 k = min(step * TILE_K, p.depth - TILE_K), full = full_barrier(state.stage);
#pragma unroll
        for (int i = 0; i < PANELS; i++) {
            const Vec128 *units = first_units[i] + k * (PANEL_CHANNELS / UNIT_K);
            load_bytes(state.address() + i * PANEL_BYTES, units, PANEL_BYTES, full, policy);
@ if problem.weights.group then
            const uint16 *entries = first_entries[i] + k / GROUP_K * GROUP_ENTRIES;
            load_bytes(state.address() + GROUPS_OFFSET + i * PANEL_GROUP_BYTES, entries, PANEL_GROUP_BYTES, full, policy);
@ end
        }
    }

    // Two units for each of the 16 channels from `first` on, as ldmatrix deals them out.
    static DEVICE Vec128 units(uint32 stage, uint32 first, int k) {
        const uint32 panel = stage + first / PANEL_CHANNELS * PANEL_BYTES;
        const uint32 unit = unit_index(0, k) + first % PANEL_CHANNELS * CHUNK_UNITS + lane_index();
        return load_matrices(panel + unit * sizeof(Vec128));
    }

    // For the lane's two of the 16 channels from `first` on. `entries` keeps what later groups of the stage need.
    static DEVICE void read_groups(uint32 stage, uint32 first, int k, Vec128 &entries, Group (&groups)[2]) {
        constexpr int ROW_BYTES = PANEL_CHANNELS * 2;
        const int row = ${problem.weights.group and "k / GROUP_K" or 0} * CHANNEL_ENTRIES;
        const uint32 start = stage + GROUPS_OFFSET + first / PANEL_CHANNELS * PANEL_GROUP_BYTES + row * ROW_BYTES +
                             first % PANEL_CHANNELS * 2;
        // Transposed, a matrix that repeats two runs of 8 entries gives each lane those of its two channels.
        constexpr bool AS_MATRICES = PANEL_GROUP_BYTES >= 4 * ROW_BYTES;
        if (AS_MATRICES && row % 4 == 0)
            entries = load_matrices_transposed(start + lane_index() / 8 * ROW_BYTES + lane_index() % 2 * sizeof(Vec128));
        for (int half = 0; half < 2; half++) {
            const auto entry = [&](int i) {
                return AS_MATRICES ? entries.word[(row + i / PANEL_CHANNELS) % 4]
                                   : load_shared_element(start + (fragment_row(lane_index(), 2 * half) + i) * 2);
            };
            groups[half] = read_group(entry, AS_MATRICES && half);
        }
    }
};
@ if warms then

// The first THREADS prefetch as many steps into L2 as the ring will hold, while it is being set up.
template <int THREADS> DEVICE void prefetch_b_to_l2(const Params &p, const Work &work) {
    constexpr uint32 PANEL_THREADS = THREADS / OperandB::PANELS, LINE_UNITS = 128 / sizeof(Vec128);
    const int channel = work.tile.column + threadIdx.x / PANEL_THREADS * PANEL_CHANNELS;
    if (work.tile.row > 0 || channel >= p.n)
        return;
    const Vec128 *units = panel_units(p, work.tile.batch, channel / PANEL_CHANNELS);
    const int k_end = min(min(work.k_begin + STAGES, work.k_end) * TILE_K, p.depth);
    const int first = unit_index(0, work.k_begin * TILE_K) + threadIdx.x % PANEL_THREADS * LINE_UNITS;
#pragma unroll 1
    for (int unit = first; unit < unit_index(0, k_end); unit += PANEL_THREADS * LINE_UNITS)
        prefetch_sector(units + unit);
}
@ end
