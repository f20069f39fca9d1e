// An input that is a plain matrix. Like every input, it has:
//   BYTES                                                 of its panel, which is its part of a stage
//   copy(panel, share), skip(), ASYNC_COPIES              for the next step, as in copy.cu
//   load<IS_LHS>(loaded, panel, start, further, block)    16 rows or columns, `further` beyond the warp's first
//   operand<IS_LHS>(loaded, block, part)                  the same, as the instruction takes them
@ inputs("view")
@ local has_rows_across_k = not (view.a.k_major and view.b.k_major)

// EXTENT along m or n, and a step of k. Rows are as in memory, cut into swizzled boxes at most 64 elements wide.
template <bool K_MAJOR, int EXTENT, class Conversion> struct Panel {
    static constexpr int ROWS = K_MAJOR ? EXTENT : TILE_K, WIDTH = K_MAJOR ? TILE_K : EXTENT;
    static constexpr int BOX_WIDTH = WIDTH < 64 ? WIDTH : 64, BOX_VECS = BOX_WIDTH / VEC_LENGTH;
    static constexpr int PITCH = BOX_VECS * sizeof(Vec128), BOX_BYTES = ROWS * PITCH;
    static constexpr int COUNT = ROWS * WIDTH / VEC_LENGTH;
    static constexpr int PART_BYTES = COUNT * sizeof(Vec128), BYTES = STORED_PARTS * PART_BYTES;
    typedef Block Loaded;

    static DEVICE uint32 vec_in_row(uint32 row, uint32 vec) {
@ if has_rows_across_k then
        if (!K_MAJOR)
            return swizzled_across_k<PITCH>(row, vec);
@ end
        return swizzled<PITCH>(row, vec);
    }

    // The swizzle goes on the address in global memory, so that a warp writes shared memory in one run.
    static DEVICE Position place(uint32 index) {
        const uint32 row = index / BOX_VECS % ROWS, box = index / (BOX_VECS * ROWS);
        return {int(row), int(box * BOX_VECS + vec_in_row(row, index % BOX_VECS))};
    }

    static DEVICE Position step(int) {
        return K_MAJOR ? Position{0, TILE_K / VEC_LENGTH} : Position{TILE_K, 0};
    }

    // In elements of the matrix: where this thread's vector i lies, in the step that starts at `k`.
    static DEVICE Position own_vector(int outer, int k, int i) {
        const Position own = place(threadIdx.x % COUNT), further = place(i * THREADS);
        return {(K_MAJOR ? outer : k) + own.row + further.row,
                (K_MAJOR ? k : outer) + (own.column + further.column) * VEC_LENGTH};
    }

    template <bool IS_LHS>
    static DEVICE void load(Loaded &loaded, uint32 panel, WarpStart start, int further, int block) {
        const int k = block / STORED_PARTS * BLOCK_K;
        panel += block % STORED_PARTS * PART_BYTES;
@ if has_rows_across_k then
        if constexpr (!K_MAJOR) {
            const uint32 box = panel + start.outer / BOX_WIDTH * BOX_BYTES + start.k * PITCH;
            loaded = load_block_across_k<PITCH, IS_LHS, BOX_BYTES>(box, start.outer % BOX_WIDTH, further, k);
            return;
        }
@ end
        loaded = load_block<PITCH, IS_LHS>(panel + start.k / BOX_WIDTH * BOX_BYTES + start.outer * PITCH, further, k);
    }

    template <bool IS_LHS> static DEVICE Block operand(Block block, int, int part) {
@ if view.widens or view.rounds_to_tf32 then
#pragma unroll
        for (int i = 0; i < int(sizeof block / 4); i++)
            block.word[i] = Conversion::after_load(block.word[i], part);
@ end
        return block;
    }
};

// The matrix as far as the work goes, so that the steps beyond read as zeros.
template <class Source> DEVICE Source cut_off(Source matrix, const Work &work) {
    int &k = Source::K_MAJOR ? matrix.columns : matrix.rows;
    k = min(uint32(k), uint32(work.k_end) * TILE_K);
    return matrix;
}

template <class Source, int EXTENT, class Conversion> struct AlignedInput : Panel<Source::K_MAJOR, EXTENT, Conversion> {
    static constexpr bool K_MAJOR = Source::K_MAJOR;
    typedef Panel<K_MAJOR, EXTENT, Conversion> Layout;
    typedef Copy<Vectors<Layout>, Conversion> WholeVectors;
    static constexpr int ASYNC_COPIES = Source::WHOLE ? WholeVectors::ASYNC_COPIES : 0;

    const Source matrix;
    const int outer;
    int k;
    WholeVectors vectors;

    DEVICE Position corner() const {
        return K_MAJOR ? Position{outer, k} : Position{k, outer};
    }

    DEVICE Vectors<Layout> source(bool interleaves_halves) const {
        const Position size = {matrix.rows - corner().row, (matrix.columns - corner().column) / VEC_LENGTH};
        if (interleaves_halves)
            return {matrix.address(outer / 2, k), matrix.ld, size, k, (matrix.rows - 1) * matrix.ld};
        return {matrix.address(corner().row, corner().column), matrix.ld * 2, size, k};
    }

    // With `interleaves_halves`, rows come from the two halves of the matrix in turn. They must be whole vectors of k.
    DEVICE AlignedInput(const Source &whole, int outer, const Work &work, bool interleaves_halves = false)
        : matrix(cut_off(whole, work)), outer(outer), k(work.k_begin * TILE_K), vectors(source(interleaves_halves)) {}

    // Whether the rows end inside a vector of this step. A short copy would still count as a read of 16 bytes.
    DEVICE bool is_ragged() const {
        return matrix.columns % VEC_LENGTH != 0 && uint32(matrix.columns - corner().column) < Layout::WIDTH;
    }

    DEVICE void copy_ragged(uint32 panel) const {
#pragma unroll 1
        for (int i = 0; i < WholeVectors::EACH && WholeVectors::takes_part(); i++) {
            const Position at = Layout::own_vector(outer, k, i);
            store_shared(panel + (threadIdx.x + i * THREADS) * sizeof(Vec128),
                         matrix.assemble(matrix.fetch(at.row, at.column), at.row, at.column));
        }
    }

    DEVICE void copy(uint32 panel, Share share) {
        if (Source::WHOLE)
            return vectors.copy(panel, share);
        if (share.part > 0)
            return;
        if (WholeVectors::IS_ASYNC && is_ragged())
            vectors.source.advance();
        else
            vectors.copy(panel, Share{share.turn});
        if (is_ragged())
            copy_ragged(panel);
        k += TILE_K;
    }

    DEVICE void skip() {
        vectors.source.advance();
        k += TILE_K;
    }
};
