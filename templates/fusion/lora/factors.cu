// How a warp loads the two factors of LoRA's term: the shrunk rows, and an adapter's `up`.
@ inputs("problem")
@ local lora, type = problem.lora, problem.a.dtype
@ local aligned = lora.up_alignment == 16
@ include("fusion/lora/adapters.c")

constexpr int RANK_WORDS = ${type.bytes // 2};
constexpr int ADAPTER_ROWS = adapters::LOADED_ROWS;
constexpr int ADAPTER_K = WARP_SIZE / ADAPTER_ROWS * VEC_LENGTH; // the words of a row that a warp loads at once
constexpr int BLOCK_VECS_OF_ADAPTER = FRAGMENT_ROWS / ADAPTER_ROWS;

template <class Source, int COUNT>
DEVICE void load_vecs(const Source &source, int first_row, int k, Vec128 (&vecs)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        vecs[i] = source.load_along_k(first_row + i * ADAPTER_ROWS + adapters::loaded_row(),
                                      k + adapters::loaded_vec() * VEC_LENGTH);
}

// One of the two factors. What lies beyond an adapter's own rank may be anything, and reads as zero.
template <bool ALIGNED, bool WHOLE> struct RankFactor {
    Matrix<true, ALIGNED, WHOLE> matrix;
    int words;

    DEVICE Vec128 load_along_k(int row, int k) const {
        const Vec128 vec = matrix.load_along_k(row, k);
        return ${lora.slots > 0 or lora.rank % 8 ~= 0} ? first_of(vec, words - k) : vec;
    }
};

DEVICE RankFactor<true, true> shrunk_factor(const Params &p, int slot, int segment) {
    const uint16 *first = reinterpret_cast<const uint16 *>(shrunk_row(&p, 0, segment));
    const int row_words = p.padded_rank * RANK_WORDS;
    return {{first, SEGMENTS * row_words, p.m, row_words, false}, rank_of(&p, slot) * RANK_WORDS};
}

DEVICE RankFactor<${aligned}, ${aligned and lora.rank * type.bytes % 16 == 0}> up_factor(const Params &p, int slot) {
    const uint16 *first = p.lora_up + up_offset(&p, max(slot, 0));
    return {{first, p.lora_up_ld, p.n, p.rank * RANK_WORDS, false}, rank_of(&p, slot) * RANK_WORDS};
}
