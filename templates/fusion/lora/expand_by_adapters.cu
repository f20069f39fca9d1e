// LoRA's second kernel, for rows whose neighbours have other adapters. As in the first, each row that is the first in its
// tile with an adapter leads CTAs for it. They take `up` along the instruction's rows, and leave a term for the epilogue.
@ inputs("expansion")

constexpr int EXPAND_WARPS = ${expansion.warps};
constexpr int EXPAND_COLUMNS = ${expansion.columns}; // of D, for a warp
constexpr int EXPAND_BLOCKS = EXPAND_COLUMNS / FRAGMENT_ROWS;

DEVICE void expand_segment(const Params &p, Position corner, int slot, int segment) {
    const auto shrunk = shrunk_factor(p, slot, segment);
    const auto up = up_factor(p, slot);
    Fragment terms[EXPAND_BLOCKS][SHRINK_COLUMN_BLOCKS] = {};
#pragma unroll 2
    for (int k = 0; k < up.words; k += ADAPTER_K) {
        Vec128 up_vecs[EXPAND_COLUMNS / ADAPTER_ROWS], shrunk_vecs[SHRINK_ROWS / ADAPTER_ROWS];
        load_vecs(up, corner.column, k, up_vecs);
        load_vecs(shrunk, corner.row, k, shrunk_vecs);
#pragma unroll
        for (int block = 0; block < EXPAND_BLOCKS; block++)
#pragma unroll
            for (int part = 0; part < SHRINK_COLUMN_BLOCKS; part++)
                adapters::multiply_vecs(terms[block][part], &up_vecs[block * BLOCK_VECS_OF_ADAPTER], shrunk_vecs[part]);
    }
#pragma unroll
    for (int part = 0; part < SHRINK_COLUMN_BLOCKS; part++) {
#pragma unroll
        for (int i = 0; i < FRAGMENT_VALUES; i++) {
            const int row = corner.row + part * FRAGMENT_COLUMNS + fragment_column(lane_index(), i);
            const bool is_own = row < p.m && adapter_of(&p, row) == slot;
#pragma unroll
            for (int block = 0; block < EXPAND_BLOCKS; block++) {
                const int column = corner.column + block * FRAGMENT_ROWS + fragment_row(lane_index(), i);
                if (is_own && column < p.n && segment_of(&p, column) == segment)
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
    wait_for_previous_kernel();
    if (corner.column >= p.n || !leads(p, corner.row, leader))
        return;
    const int last = segment_of(&p, min(corner.column + EXPAND_COLUMNS, p.n) - 1);
    for (int segment = segment_of(&p, corner.column); segment <= last; segment++)
        expand_segment(p, corner, adapter_of(&p, leader), segment);
}
