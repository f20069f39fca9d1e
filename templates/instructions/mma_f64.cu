// mma.sync in f64, with the functions that instructions/mma_sync.cu describes.
@ inputs("instruction")
@ include("primitives/mma_f64.cu")
@ include("instructions/panel.cu")

constexpr int BLOCK_K = ${instruction.k};
constexpr int LOADED_ROWS = 8;

DEVICE int loaded_row() {
    return lane_index() / 4;
}

DEVICE int loaded_vec() {
    return lane_index() % 4;
}

DEVICE void multiply_vecs(Fragment &sums, const Vec128 *lhs, const Vec128 &rhs) {
    const double left[] = {sum_in(lhs[0], 0), sum_in(lhs[1], 0), sum_in(lhs[0], 1), sum_in(lhs[1], 1)};
    const double right[] = {sum_in(rhs, 0), sum_in(rhs, 1)};
    multiply_add(sums, left, right);
}

// In the instruction's order, so that no register is moved: the left input's values go first along m or n, and the right
// one's first along k. A vector would hold two of one row, so each is loaded by itself.
struct Block {
    double value[4];
};

// The lanes of a row share two vectors that lie four apart. Four rows then fall in different banks.
template <int PITCH, bool IS_LHS> DEVICE Block load_block(uint32 box, int first, int k) {
    static_assert(PITCH == 4 * BLOCK_K, "a box is two blocks deep");
    const uint32 own = box + vec_offset<PITCH>(loaded_row(), loaded_vec() / 2 * 4) + loaded_vec() % 2 * sizeof(double);
    Block block;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int row = first + (IS_LHS ? i % 2 : i / 2) * LOADED_ROWS, vec = k / BLOCK_K * 2 + (IS_LHS ? i / 2 : i % 2);
        block.value[i] = load_shared_double((own ^ vec * sizeof(Vec128)) + row * PITCH);
    }
    return block;
}

DEVICE void multiply_blocks(Fragment *sums, const Block &lhs, const Block &rhs) {
    multiply_add(sums[0], lhs.value, {rhs.value[0], rhs.value[1]});
    multiply_add(sums[1], lhs.value, {rhs.value[2], rhs.value[3]});
}
