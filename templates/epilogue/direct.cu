// Writes D straight from registers. It suits any type and alignment.
@ local d = job.d.dtype

DEVICE void store_fragment(const Params &p, const Tile &tile, int warp, int fragment, const Fragment &values) {
    ${d.storage} *d = p.d + tile.batch * p.d_stride;
@ local adjacent = job.target.warp_instruction.adjacent_pairs and not swapped
@ if adjacent and job.d.alignment >= 2 * d.bytes and job.n % 2 == 0 then
#pragma unroll
    for (int i = 0; i < FRAGMENT_VALUES; i += 2) {
        const Position at = element_in_d(tile, warp, fragment, i);
        auto pair = pack_${d.name}(values.value[i], values.value[i + 1]);
        if (at.row < p.m && at.column < p.n)
            *reinterpret_cast<decltype(pair) *>(d + at.row * p.d_ld + at.column) = pair;
    }
@ else
#pragma unroll
    for (int i = 0; i < FRAGMENT_VALUES; i++) {
        const Position at = element_in_d(tile, warp, fragment, i);
        if (at.row < p.m && at.column < p.n)
            d[at.row * p.d_ld + at.column] = float_to_${d.name}(values.value[i]);
    }
@ end
}

struct DirectOutput {
    DEVICE void write(const Params &p, const Tile &tile, int warp, Accumulator &acc) {
        constexpr int BATCH = COLUMN_BLOCKS % 4 == 0 ? 4 : COLUMN_BLOCKS % 2 == 0 ? 2 : 1;
#pragma unroll
        for (int first = 0; first < FRAGMENTS; first += BATCH) {
            // The branch also keeps the compiler from working out every address at once, which spills.
            const Position at = position_in_d(tile, fragment_origin(warp, first));
            if (at.row >= p.m || at.column >= p.n)
                continue;
            finish_batch<BATCH>(p, tile, warp, first, acc);
#pragma unroll
            for (int f = first; f < first + BATCH; f++)
                store_fragment(p, tile, warp, f, acc.fragment[f]);
        }
    }

    DEVICE void drain() {}
};
