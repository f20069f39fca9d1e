// LoRA's second kernel, for rows whose neighbours have other adapters. As in the first, each row that is the first in its
// tile with an adapter leads CTAs for it. They take `up` along the instruction's rows, and leave a term for the epilogue.
// It starts only once the first kernel has seen all earlier ones end, so `up` may load while that still runs.
@ inputs("expansion")

constexpr int EXPAND_WARPS = ${expansion.warps};
constexpr int EXPAND_COLUMNS = ${expansion.columns}; // of D, for a warp
constexpr int EXPAND_BLOCKS = EXPAND_COLUMNS / FRAGMENT_ROWS;
constexpr int EXPAND_BATCH = 2; // loads in flight, in each row of `up`

DEVICE void expand_segment(const Params &p, Position corner, LedRows rows, int segment) {
    const int slot = adapter_of(&p, rows.leader);
    const auto shrunk = shrunk_factor(p, slot, segment);
    const auto up = up_factor(p, slot);
    Fragment terms[EXPAND_BLOCKS][SHRINK_COLUMN_BLOCKS] = {};
#pragma unroll 1
    for (int k = 0; k < up.words; k += EXPAND_BATCH * ADAPTER_K) {
        Vec128 up_vecs[EXPAND_BATCH][EXPAND_COLUMNS / ADAPTER_ROWS];
#pragma unroll
        for (int i = 0; i < EXPAND_BATCH; i++)
            load_vecs(up, corner.column, k + i * ADAPTER_K, up_vecs[i]);
        wait_for_previous_kernel();
#pragma unroll
        for (int i = 0; i < EXPAND_BATCH; i++) {
            Vec128 shrunk_vecs[SHRINK_ROWS / ADAPTER_ROWS];
            load_vecs(shrunk, corner.row, k + i * ADAPTER_K, shrunk_vecs);
#pragma unroll
            for (int block = 0; block < EXPAND_BLOCKS; block++)
#pragma unroll
                for (int part = 0; part < SHRINK_COLUMN_BLOCKS; part++)
                    adapters::multiply_vecs(terms[block][part], &up_vecs[i][block * BLOCK_VECS_OF_ADAPTER],
                                            shrunk_vecs[part]);
        }
    }
    wait_for_previous_kernel(); // for an adapter of rank 0
#pragma unroll
    for (int part = 0; part < SHRINK_COLUMN_BLOCKS; part++) {
#pragma unroll
        for (int i = 0; i < FRAGMENT_VALUES; i++) {
            const int row = corner.row + part * FRAGMENT_COLUMNS + fragment_column(lane_index(), i);
#pragma unroll
            for (int block = 0; block < EXPAND_BLOCKS; block++) {
                const int column = corner.column + block * FRAGMENT_ROWS + fragment_row(lane_index(), i);
                if (rows.has(row) && column < p.n && segment_of(&p, column) == segment)
                    *term_at(p, row, column) = terms[block][part].value[i];
            }
        }
    }
}

extern "C" __global__ void __launch_bounds__(EXPAND_WARPS * WARP_SIZE, 1)
    expand_by_adapters(const __grid_constant__ Params p) {
    const int slab = blockIdx.x % p.expand_slabs, leader = blockIdx.x / p.expand_slabs;
    const Position corner = {leader / SHRINK_ROWS * SHRINK_ROWS, (slab * EXPAND_WARPS + warp_index()) * EXPAND_COLUMNS};
    let_next_kernel_start();
    const LedRows rows(p, corner.row, leader);
    if (corner.column >= p.n || !rows.bits)
        return wait_for_previous_kernel();
    const int last = segment_of(&p, min(corner.column + EXPAND_COLUMNS, p.n) - 1);
    for (int segment = segment_of(&p, corner.column); segment <= last; segment++)
        expand_segment(p, corner, rows, segment);
}
