// LoRA's part of the epilogue where a kernel of its own has expanded the rows. The names are those of expand.cu.
@ include("fusion/lora/factors.cu")

DEVICE float *term_at(const Params &p, int row, int column) {
    return p.lora_terms + int64(row) * p.n + column;
}

template <int COUNT> DEVICE void expand(const Params &p, const Tile &tile, int warp, int first, Fragment *terms) {
#pragma unroll
    for (int fragment = 0; fragment < COUNT; fragment++) {
#pragma unroll
        for (int i = 0; i < FRAGMENT_VALUES; i++) {
            const Position at = clamped_element(p, tile, warp, first + fragment, i);
            terms[fragment].value[i] = adapter_of(&p, at.row) == NO_ADAPTER ? 0 : *term_at(p, at.row, at.column);
        }
    }
}

// The terms have just been written, and so are in L2.
template <int THREADS> DEVICE void prefetch_shrunk(const Params &, const Tile &, int) {}
template <int THREADS> DEVICE void prefetch_adapters(const Params &, const Tile &, int) {}
