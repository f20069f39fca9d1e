// mma.sync, as the main loops use any instruction that one warp issues:
//   multiply_vecs(sums, lhs, rhs)    for inputs that lanes load by themselves, a vector each
//   load_block, multiply_blocks      for inputs in shared memory, in blocks 16 long and BLOCK_K deep
//   load_block_across_k              the same from boxes whose rows do not run along k; only for 16-bit inputs
//   swizzled_across_k(row, vec)      where that wants a vector
// A box starts on a multiple of 128 bytes.
@ inputs("instruction", "lhs_type", "target")
@ if target.block_scaled_mma and lhs_type.bits <= 8 and lhs_type.exponent_bits then
@     include("primitives/mma_block_scaled.cu")

// Only that form has FP8's full rate. Its scales are exponents, of which 127 stands for 1.
DEVICE void multiply_add(Fragment &sums, const Vec128 &lhs, uint32 rhs_low, uint32 rhs_high) {
    multiply_add_scaled<0>(sums, lhs, rhs_low, rhs_high, 127, 127);
}
@ else
@     include("primitives/mma_sync.cu")
@ end
@ include("instructions/panel.cu")

constexpr int BLOCK_K = ${instruction.k};
constexpr int LOADED_ROWS = 8; // that a warp's vectors cover; the other lanes on a row hold the next vectors of k

DEVICE int loaded_row() {
    return lane_index() / 4;
}

DEVICE int loaded_vec() {
    return lane_index() % 4;
}

// Vectors go in as they come. That shuffles k, but in the same way for both inputs, so the sum is the same.
DEVICE void multiply_vecs(Fragment &sums, const Vec128 *lhs, const Vec128 &rhs) {
#pragma unroll
    for (int i = 0; i < 4; i += 2)
        multiply_add(sums, {{lhs[0].word[i], lhs[1].word[i], lhs[0].word[i + 1], lhs[1].word[i + 1]}}, rhs.word[i],
                     rhs.word[i + 1]);
}

// In the instruction's order, so that no register is moved: the left input's words go first along m or n, and the right
// one's first along k.
typedef Vec128 Block;

// Which half of the block this lane names a row of, along m or n and along k.
struct Halves {
    uint32 outer, k;
};

template <bool IS_LHS> DEVICE Halves halves_of_lane() {
    const uint32 low = threadIdx.x / 8 % 2, high = threadIdx.x / 16 % 2;
    return IS_LHS ? Halves{low, high} : Halves{high, low};
}

// The constants come last, so that the blocks of one k share a register for their address.
template <int PITCH, bool IS_LHS> DEVICE Block load_block(uint32 box, int first, int k) {
    const Halves half = halves_of_lane<IS_LHS>();
    const uint32 own = box + vec_offset<PITCH>(8 * half.outer + threadIdx.x % 8, half.k);
    return load_matrices((own ^ 2 * k) + first * PITCH);
}

template <int PITCH> DEVICE uint32 swizzled_across_k(uint32 row, uint32 vec) {
    return swizzled<PITCH>(row, vec);
}

// The block starts at `start` + `further`, which have no bit in common.
template <int PITCH, bool IS_LHS, int BOX_BYTES>
DEVICE Block load_block_across_k(uint32 box, uint32 start, int further, int k) {
    const Halves half = halves_of_lane<IS_LHS>();
    const uint32 own = box + vec_offset<PITCH>(8 * half.k + threadIdx.x % 8, start / VEC_LENGTH + half.outer);
    return load_matrices_transposed((own ^ 2 * further % PITCH) + 2 * further / PITCH * BOX_BYTES + k * PITCH);
}

DEVICE void multiply_blocks(Fragment *sums, const Block &lhs, const Block &rhs) {
    multiply_add(sums[0], lhs, rhs.word[0], rhs.word[1]);
    multiply_add(sums[1], lhs, rhs.word[2], rhs.word[3]);
}
