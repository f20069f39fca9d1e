// Reads a 16-bit input of any alignment, in vectors of eight elements. No byte outside its rows is touched. What lies
// beyond k reads as zero; what lies beyond m or n may be anything, since its sums are never stored.

// A vector on its way from memory. Fetching several before assembling any lets their loads overlap.
struct TwoWords {
    Vec128 low, high;
};

// By value. Of a choice between two elements, clang makes an index, and registers cannot be indexed.
DEVICE uint32 either(bool takes_first, uint32 first, uint32 second) {
    return takes_first ? first : second;
}

// The 16 bytes that start `bytes` into the 32 fetched.
DEVICE Vec128 shifted(const TwoWords &fetched, uint32 bytes) {
    uint32 word[8];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        word[i] = fetched.low.word[i];
        word[i + 4] = fetched.high.word[i];
    }
#pragma unroll
    for (int i = 0; i < 6; i++)
        word[i] = either(bytes & 8, word[i + 2], word[i]);
#pragma unroll
    for (int i = 0; i < 5; i++)
        word[i] = either(bytes & 4, word[i + 1], word[i]);
    Vec128 vec;
#pragma unroll
    for (int i = 0; i < 4; i++)
        vec.word[i] = uint32((uint64(word[i + 1]) << 32 | word[i]) >> (bytes & 2) * 8);
    return vec;
}

// Zeros in place of all but the first `count` elements.
DEVICE Vec128 first_of(Vec128 vec, int count) {
#pragma unroll
    for (int i = 0; i < 4; i++)
        vec.word[i] &= count > 2 * i + 1 ? ~0u : count > 2 * i ? 0xFFFFu : 0u;
    return vec;
}

DEVICE Vec128 gather(const uint16 *first, int64 step, int count) {
    Vec128 vec = {};
#pragma unroll
    for (int i = 0; i < VEC_LENGTH; i++)
        vec.word[i / 2] |= uint32(i < count ? first[i * step] : 0) << i % 2 * 16;
    return vec;
}

// ALIGNED: every row starts on 16 bytes. WHOLE_VECS: and is a whole number of vectors long.
template <bool IS_K_MAJOR, bool IS_ALIGNED, bool WHOLE_VECS> struct Matrix {
    static constexpr bool K_MAJOR = IS_K_MAJOR, ALIGNED = IS_ALIGNED, WHOLE = WHOLE_VECS;
    typedef TwoWords Fetched;

    const uint16 *data;
    int64 ld;
    int rows, columns;
    bool rows_touch; // so that a load may run from one into the next

    DEVICE const uint16 *address(int row, int column) const {
        return data + row * ld + column;
    }

    // Whether the aligned 16-byte words that cover the vector all lie inside the matrix.
    DEVICE bool is_inner(int row, int column) const {
        if (ALIGNED)
            return row < rows && column + VEC_LENGTH <= columns;
        const bool clear_before = column >= VEC_LENGTH || (rows_touch && row > 0);
        const bool clear_after = column + 2 * VEC_LENGTH <= columns || (rows_touch && row + 1 < rows);
        return row < rows && column < columns && clear_before && clear_after;
    }

    DEVICE Fetched fetch(int row, int column) const {
        const bool wanted = is_inner(row, column);
        const uint64 at = uint64(address(row, column));
        const Vec128 *words = reinterpret_cast<const Vec128 *>(ALIGNED ? at : at & ~uint64(15));
        return {load_global_if(wanted, words), ALIGNED ? Vec128{} : load_global_if(wanted, words + 1)};
    }

    DEVICE Vec128 assemble(const Fetched &fetched, int row, int column) const {
        if (!WHOLE_VECS && !is_inner(row, column) && row < rows && column < columns)
            return gather(address(row, column), 1, columns - column);
        const Vec128 vec = ALIGNED ? fetched.low : shifted(fetched, uint32(uint64(address(row, column))));
        return K_MAJOR && !ALIGNED ? first_of(vec, columns - column) : vec;
    }

    // Eight steps of k, at `outer` along m or n.
    DEVICE Vec128 load_along_k(int outer, int k) const {
        if (K_MAJOR)
            return assemble(fetch(outer, k), outer, k);
        return gather(address(k, outer), ld, outer < columns ? rows - k : 0);
    }
};
