// The first kernel of LoRA. A CTA multiplies some rows of A by some of one adapter's `down`, over one piece of k, which
// its warps share out. Where rows have adapters of their own, each row that is the first in its tile with one leads a
// CTA for it.
@ inputs("beside_shrink", "expansion", "problem", "shrinking", "variant")
@ local given, bytes = problem.a, problem.a.dtype.bytes
@ local aligned, whole = given.alignment == 16, problem.k * bytes % 16 == 0

constexpr int SHRINK_ROWS = ${shrinking.rows};
constexpr int SHRINK_RANKS = ${shrinking.ranks};
constexpr int SHRINK_WARPS = ${shrinking.warps};
constexpr int SHRINK_LEADERS = ${shrinking.leaders};
constexpr int SHRINK_COLUMN_BLOCKS = SHRINK_ROWS / FRAGMENT_COLUMNS;
constexpr int SHRINK_FRAGMENTS = SHRINK_RANKS / FRAGMENT_ROWS * SHRINK_COLUMN_BLOCKS;

typedef Matrix<${given.k_major}, ${aligned}, ${aligned and given.k_major and whole}> MatrixX;
typedef Matrix<true, ${problem.lora.down_alignment == 16}, ${problem.lora.down_alignment == 16 and whole}> MatrixDown;

// The rows of a tile that have one adapter.
struct LedRows {
    int first, leader;
    uint32 bits; // none if the leader has no adapter, or is not the first to have it

    DEVICE LedRows(const Params &p, int first, int leader) : first(first), leader(leader), bits(~0u) {
        if (SHRINK_LEADERS == 1)
            return;
        const int row = first + lane_index();
        const int slot = adapter_of(&p, min(leader, p.m - 1)), of_row = adapter_of(&p, min(row, p.m - 1));
        bits = lanes_where(row < min(first + SHRINK_ROWS, p.m) && of_row == slot && slot != NO_ADAPTER);
        bits = (bits & -bits) == 1u << (leader - first) ? bits : 0;
    }

    DEVICE bool has(int row) const {
        return SHRINK_LEADERS == 1 || (bits >> (row - first) & 1);
    }
};

// The sums of the other rows are not kept, so the leader's is read in their place.
struct LedRowsOfX {
    MatrixX matrix;
    LedRows rows;

    DEVICE Vec128 load_along_k(int row, int k) const {
        return matrix.load_along_k(rows.has(row) ? row : rows.leader, k);
    }
};

DEVICE void multiply_piece(const LedRowsOfX &x, const MatrixDown &down, Position corner, int first_k, int end_k,
                           Fragment (&sums)[SHRINK_FRAGMENTS]) {
    constexpr int BATCH = MatrixX::WHOLE && MatrixDown::WHOLE ? (SHRINK_RANKS > 16 ? 2 : 4) : 1; // loads in flight, in each row
    constexpr int X_VECS = SHRINK_ROWS / ADAPTER_ROWS, DOWN_VECS = SHRINK_RANKS / ADAPTER_ROWS;
#pragma unroll 1
    for (int k = first_k + warp_index() * BATCH * ADAPTER_K; k < end_k; k += SHRINK_WARPS * BATCH * ADAPTER_K) {
        Vec128 x_vecs[BATCH][X_VECS], down_vecs[BATCH][DOWN_VECS];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            load_vecs(x, corner.row, k + i * ADAPTER_K, x_vecs[i]);
            load_vecs(down, corner.column, k + i * ADAPTER_K, down_vecs[i]);
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++)
#pragma unroll
            for (int f = 0; f < SHRINK_FRAGMENTS; f++)
                adapters::multiply_vecs(sums[f], &down_vecs[i][f / SHRINK_COLUMN_BLOCKS * BLOCK_VECS_OF_ADAPTER],
                                        x_vecs[i][f % SHRINK_COLUMN_BLOCKS]);
    }
}

DEVICE uint32 place_of_shrunk(int warp, int fragment) {
    return shared_base() + ((warp * SHRINK_FRAGMENTS + fragment) * WARP_SIZE + lane_index()) * sizeof(Fragment);
}

DEVICE Fragment sum_over_shrink_warps(int fragment) {
    Fragment total = {};
#pragma unroll
    for (int warp = 0; warp < SHRINK_WARPS; warp++)
        add(total, load_shared_fragment(place_of_shrunk(warp, fragment)));
    return total;
}

// True in the warp that arrives last, which then has the sum of all the pieces, taken in their order.
DEVICE bool sum_over_pieces(const Params &p, int tile, int piece, int fragment, Fragment &total) {
    constexpr int BATCH = 32 / FRAGMENT_VALUES;
    Fragment *partials = p.shrink_partials + (int64(tile) * SHRINK_FRAGMENTS + fragment) * p.shrink_pieces * WARP_SIZE;
    uint32 *counter = p.counters + tile * SHRINK_WARPS + fragment; // a tile that is cut has no more than that
    store_partial(partials + piece * WARP_SIZE + lane_index(), total);
    __syncwarp();
    if (from_first_lane(lane_index() == 0 ? increment_acquire_release(counter) : 0) != p.shrink_pieces - 1)
        return false;
    __syncwarp();
    if (lane_index() == 0)
        *counter = 0;
    total = {};
#pragma unroll 1
    for (int first = 0; first < p.shrink_pieces; first += BATCH) {
        Fragment loaded[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            loaded[i] = load_partial(partials + min(first + i, p.shrink_pieces - 1) * WARP_SIZE + lane_index());
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (first + i < p.shrink_pieces)
                add(total, loaded[i]);
    }
    return true;
}

@ if variant.ahead then
// The first lines of each row of B, and of each piece that the main kernel cuts it into.
DEVICE void prefetch_weights(const Params &p, uint32 cta, uint32 ctas) {
    constexpr uint32 LINE_K = 64, THREADS = SHRINK_WARPS * WARP_SIZE;
    const uint32 steps = (p.k + TILE_K - 1) / TILE_K;
    for (uint32 i = cta * THREADS + threadIdx.x; i < p.prefetched_lines; i += ctas * THREADS) {
        const uint32 line = i % p.ahead, piece = i / p.ahead % p.prefetched_pieces;
        const uint32 row = i / p.ahead / p.prefetched_pieces;
        const int k = piece * steps / p.prefetched_pieces * TILE_K + line * LINE_K;
        if (k + LINE_K <= p.k)
            prefetch_line(p.b + row * p.b_ld + k);
    }
}

@ end
extern "C" __global__ void __launch_bounds__(SHRINK_WARPS * WARP_SIZE, 1) shrink(const __grid_constant__ Params p) {
    const int warp = warp_index(), piece = blockIdx.x % p.shrink_pieces, tile = blockIdx.x / p.shrink_pieces;
    const int leader = tile / p.rank_tiles % SHRINK_LEADERS;
    const Position corner = {tile / p.rank_tiles / SHRINK_LEADERS * SHRINK_ROWS, tile % p.rank_tiles * SHRINK_RANKS};
    constexpr int ROUND_K = SHRINK_WARPS * 4 * ADAPTER_K;
    const int piece_k = (p.lora_k + p.shrink_pieces * ROUND_K - 1) / (p.shrink_pieces * ROUND_K) * ROUND_K;
@ if variant.ahead then
    if (blockIdx.x >= p.shrinkers)
        return prefetch_weights(p, blockIdx.x - p.shrinkers, gridDim.x - p.shrinkers);
@ end
@ if beside_shrink or expansion then
    // In this order, the next kernel's start tells it that all before this one have ended.
    wait_for_previous_kernel();
    let_next_kernel_start();
@ else
    let_next_kernel_start();
    wait_for_previous_kernel();
@ end
    const LedRows rows(p, corner.row, corner.row + leader);
    if (!rows.bits)
        return;

    const int slot = adapter_of(&p, rows.leader);
    const MatrixX x = {p.lora_x, p.lora_x_ld, ${given.k_major and "p.m, p.lora_k" or "p.lora_k, p.m"}, false};
    const MatrixDown down = {p.lora_down + down_offset(&p, slot), p.lora_down_ld, SEGMENTS * p.rank, p.lora_k, false};
    Fragment sums[SHRINK_FRAGMENTS] = {};
    multiply_piece({x, rows}, down, corner, piece * piece_k, min(int64(piece + 1) * piece_k, int64(p.lora_k)), sums);
#pragma unroll
    for (int f = 0; f < SHRINK_FRAGMENTS; f++)
        store_shared(place_of_shrunk(warp, f), sums[f]);
    __syncthreads();
#pragma unroll 1
    for (int f = warp; f < SHRINK_FRAGMENTS; f += SHRINK_WARPS) {
        Fragment total = sum_over_shrink_warps(f);
        if (p.shrink_pieces > 1 && !sum_over_pieces(p, tile, piece, f, total))
            return;
#pragma unroll
        for (int i = 0; i < FRAGMENT_VALUES; i++) {
            const int row = corner.row + f % SHRINK_COLUMN_BLOCKS * FRAGMENT_COLUMNS + fragment_column(lane_index(), i);
            const int j = corner.column + f / SHRINK_COLUMN_BLOCKS * FRAGMENT_ROWS + fragment_row(lane_index(), i);
            if (row < p.m && j < down.rows && rows.has(row))
                shrunk_row(&p, row, j / p.rank)[j % p.rank] =
                    float_to_${given.dtype.name}(adapter_scale(&p, slot) * total.value[i]);
        }
    }
}
