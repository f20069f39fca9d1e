// The skinny main loop. B takes the instruction's rows and A its columns. Each warp multiplies the whole tile over
// its own 64 elements of every step, and the warps' sums meet in shared memory.
//
// A lane loads eight adjacent elements of k and feeds them to two instructions as they come. That shuffles k, but
// in the same way for both inputs, so the sum is the same and nothing needs rearranging.
@ include("gpu/matrix.cu")

constexpr int DEPTH = ${variant.depth};
constexpr int WARPS = ${threads} / WARP_SIZE;
constexpr int WARP_K = TILE_K / WARPS;
constexpr int QUAD_K = 4 * RUN_LENGTH; // what the four lanes on a row load at once
constexpr int RUNS = WARP_K / QUAD_K;

// A lane's share of one step of an input: a row in every eight.
template <int ROWS> struct Slice {
    Run run[ROWS / 8][RUNS];

    template <class Source> DEVICE void load(const Source &source, int first_row, int step, int warp) {
        const int k = step * TILE_K + warp * WARP_K + lane_index() % 4 * RUN_LENGTH;
#pragma unroll
        for (int i = 0; i < ROWS / 8; i++)
#pragma unroll
            for (int j = 0; j < RUNS; j++)
                run[i][j] = source.load_along_k(first_row + i * 8 + lane_index() / 4, k + j * QUAD_K);
    }
};

DEVICE void multiply_step(const Slice<TILE_N> &b, const Slice<TILE_M> &a, Accumulator (&sums)[ROW_WARPS]) {
#pragma unroll
    for (int pair = 0; pair < 2 * RUNS; pair++) {
        const int j = pair / 2, word = pair % 2 * 2;
#pragma unroll
        for (int block = 0; block < ROW_WARPS; block++) {
            const Run &upper = b.run[2 * block][j], &lower = b.run[2 * block + 1][j];
            const Run lhs = {{upper.word[word], lower.word[word], upper.word[word + 1], lower.word[word + 1]}};
#pragma unroll
            for (int f = 0; f < FRAGMENTS; f++)
                multiply_add(sums[block].fragment[f], lhs, a.run[f][j].word[word], a.run[f][j].word[word + 1]);
        }
    }
}

DEVICE uint32 meeting_place(int warp, int block, int fragment) {
    const int slot = (warp * ROW_WARPS + block) * FRAGMENTS + fragment;
    return shared_base() + (slot * WARP_SIZE + lane_index()) * sizeof(Fragment);
}

// Warp w ends with the total for the tile's block w of 16 rows.
DEVICE void sum_over_warps(int warp, const Accumulator (&sums)[ROW_WARPS], Accumulator &acc) {
    if (${not scheduler.one_tile_each})
        __syncthreads(); // the sums of the tile before have been read
#pragma unroll
    for (int i = 0; i < ROW_WARPS * FRAGMENTS; i++)
        store_shared(meeting_place(warp, i / FRAGMENTS, i % FRAGMENTS), sums[i / FRAGMENTS].fragment[i % FRAGMENTS]);
    __syncthreads();
    if (warp >= ROW_WARPS)
        return;
#pragma unroll 4
    for (int other = 0; other < WARPS; other++)
#pragma unroll
        for (int f = 0; f < FRAGMENTS; f++)
            add(acc.fragment[f], load_shared_fragment(meeting_place(other, warp, f)));
}

struct MainLoop {
    Slice<TILE_N> b[DEPTH];
    bool has_first_b = false;

    // An input that ends where the work does, so that steps beyond it load nothing.
    template <class Source> static DEVICE Source cut_off(Source source, const Work &work) {
        int &k = Source::K_MAJOR ? source.columns : source.rows;
        k = min(k, work.k_end * TILE_K);
        return source;
    }

    DEVICE void prefetch(const Params &p, const Work &work, int warp) {
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            b[i].load(cut_off(matrix_b(p, work.tile.batch), work), work.tile.column, work.k_begin + i, warp);
        has_first_b = true;
    }

    DEVICE void run(const Params &p, const Work &work, int warp, Accumulator &acc) {
        const MatrixA source_a = cut_off(matrix_a(p, work.tile.batch), work);
        const MatrixB source_b = cut_off(matrix_b(p, work.tile.batch), work);
        Slice<TILE_M> a[DEPTH];
        if (!has_first_b)
            prefetch(p, work, warp);
        has_first_b = false;
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            a[i].load(source_a, work.tile.row, work.k_begin + i, warp);

        Accumulator sums[ROW_WARPS] = {};
#pragma unroll 1
        for (int step = work.k_begin; step < work.k_end; step += DEPTH) {
#pragma unroll
            for (int i = 0; i < DEPTH; i++) {
                multiply_step(b[i], a[i], sums);
                b[i].load(source_b, work.tile.column, step + DEPTH + i, warp);
                a[i].load(source_a, work.tile.row, step + DEPTH + i, warp);
            }
        }
        sum_over_warps(warp, sums, acc);
    }
};

@ include("gpu/unspecialised.cu")
