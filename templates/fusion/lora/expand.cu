// LoRA's part of the epilogue: the shrunk rows times their adapters' `up`. Fragments that have one adapter and one
// segment throughout take a matrix instruction. In any other, each lane works out its own elements.
@ inputs("beside_shrink", "problem", "swapped")
@ local lora, type = problem.lora, problem.a.dtype
@ include("fusion/lora/factors.cu")

template <int COUNT> DEVICE void expand_together(const Params &p, Position corner, int slot, Fragment *terms) {
    const auto shrunk = shrunk_factor(p, slot, segment_of(&p, corner.column));
    const auto up = up_factor(p, slot);
#pragma unroll 1
    for (int k = 0; k < up.words; k += ADAPTER_K) {
        Vec128 lhs[BLOCK_VECS_OF_ADAPTER], rhs[COUNT];
@ if swapped then
        load_vecs(up, corner.column, k, lhs);
        load_vecs(shrunk, corner.row, k, rhs);
@ else
        load_vecs(shrunk, corner.row, k, lhs);
        load_vecs(up, corner.column, k, rhs);
@ end
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            adapters::multiply_vecs(terms[i], lhs, rhs[i]);
    }
}

DEVICE float add_products(float sum, const Vec128 &x, const Vec128 &y) {
#pragma unroll
    for (int i = 0; i < VEC_LENGTH / RANK_WORDS; i++)
@ if type.bits == 16 then
        sum += ${type.name}_to_float(x.word[i / 2] >> i % 2 * 16) * ${type.name}_to_float(y.word[i / 2] >> i % 2 * 16);
@ else
        sum += float_of(x.word[i]) * float_of(y.word[i]);
@ end
    return sum;
}

DEVICE Fragment expand_apart(const Params &p, const Tile &tile, int warp, int fragment) {
    Fragment terms = {};
#pragma unroll 1
    for (int k = 0; k < p.rank * RANK_WORDS; k += VEC_LENGTH) {
        Vec128 shrunk[FRAGMENT_VALUES], up[FRAGMENT_VALUES];
#pragma unroll
        for (int i = 0; i < FRAGMENT_VALUES; i++) {
            const Position at = clamped_element(p, tile, warp, fragment, i);
            const int slot = adapter_of(&p, at.row);
            shrunk[i] = shrunk_factor(p, slot, segment_of(&p, at.column)).load_along_k(at.row, k);
            up[i] = up_factor(p, slot).load_along_k(at.column, k);
        }
#pragma unroll
        for (int i = 0; i < FRAGMENT_VALUES; i++)
            terms.value[i] = add_products(terms.value[i], shrunk[i], up[i]);
    }
    return terms;
}

// For COUNT fragments that lie side by side. The whole warp must call it.
template <int COUNT> DEVICE void expand(const Params &p, const Tile &tile, int warp, int first, Fragment *terms) {
    constexpr int ROWS = SWAPPED ? COUNT * FRAGMENT_COLUMNS : FRAGMENT_ROWS;
    constexpr int COLUMNS = SWAPPED ? FRAGMENT_ROWS : COUNT * FRAGMENT_COLUMNS;
    const Position corner = position_in_d(tile, fragment_origin(warp, first));
    const int slot = adapter_of(&p, min(corner.row, p.m - 1));
    bool is_uniform = segment_of(&p, corner.column) == segment_of(&p, corner.column + COLUMNS - 1);
@ if lora.slots > 0 then
    for (int i = lane_index(); i < ROWS; i += WARP_SIZE)
        is_uniform &= adapter_of(&p, min(corner.row + i, p.m - 1)) == slot;
    is_uniform = in_all_lanes(is_uniform);
@ end
    // The two ways round differently, and which a row takes would depend on its neighbours.
    if (is_uniform && ${not (problem.batch_invariant and (lora.slots > 0 or lora.segments > 1))})
        return expand_together<COUNT>(p, corner, slot, terms);
#pragma unroll 1
    for (int fragment = 0; fragment < COUNT; fragment++) {
        const Fragment own = expand_apart(p, tile, warp, first + fragment);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            if (i == fragment) // registers cannot be indexed
                terms[i] = own;
    }
}

constexpr int SECTOR_WORDS = 16;

// These two prefetch a tile's factors into L1 while it is being multiplied. `thread` is one of THREADS, from 0.
template <int THREADS> DEVICE void prefetch_shrunk(const Params &p, const Tile &tile, int thread) {
    const int words = min(TILE_M, p.m - tile.row) * SEGMENTS * p.padded_rank * RANK_WORDS;
#pragma unroll 1
    for (int i = thread * SECTOR_WORDS; i < words; i += THREADS * SECTOR_WORDS)
        prefetch_near(reinterpret_cast<const uint16 *>(shrunk_row(&p, tile.row, 0)) + i);
}

template <int THREADS> DEVICE void prefetch_adapters(const Params &p, const Tile &tile, int thread) {
    const int rows = min(TILE_M, p.m - tile.row), columns = min(TILE_N, p.n - tile.column);
    if (${not beside_shrink}) // or they may not be written yet
        prefetch_shrunk<THREADS>(p, tile, thread);
    int previous = NO_ADAPTER;
#pragma unroll 1
    for (int row = 0; row < ${lora.slots > 0 and "rows" or "min(rows, 1)"}; row++) {
        const int slot = adapter_of(&p, tile.row + row);
        const auto up = up_factor(p, slot);
#pragma unroll 1
        for (int column = thread; slot != previous && column < columns; column += THREADS)
#pragma unroll 1
            for (int k = 0; k < up.words; k += SECTOR_WORDS)
                prefetch_near(up.matrix.address(tile.column + column, k));
        previous = slot;
    }
}
