// NVIDIA's matrix instructions, with the register and shared-memory layouts of the PTX manual.
#include <array>
#include <cstring>

#include "tests/sim/factors.hpp"
#include "tests/sim/lanes.hpp"

namespace sim {

namespace {

int lane() {
    return int(running->thread % 32);
}

// The element of an 8 x 8 matrix that is half `half` of this lane's word.
char *matrix_element(const WarpWords &rows, int matrix, int half, bool transposed) {
    const int row = lane() / 4, column = lane() % 4 * 2 + half;
    return shared_bytes(rows[8 * matrix + (transposed ? column : row)][0], 16) + 2 * (transposed ? row : column);
}

// One row of the lhs or column of the rhs.
void read_line(u64 descriptor, bool transposed, u32 outer, Line &line) {
    if (descriptor >> 62 != 1)
        fault("only the 128-byte swizzle is simulated");
    const u32 start = u32(descriptor & 0x3FFF) << 4;
    const u32 leading = u32(descriptor >> 16 & 0x3FFF) << 4, stride = u32(descriptor >> 32 & 0x3FFF) << 4;
    for (u32 k = 0; k < 16; k += transposed ? 1 : 8) {
        const u32 address = transposed ? start + outer / 64 * leading + k / 8 * stride + k % 8 * 128 + outer % 64 * 2
                                       : start + outer / 8 * stride + outer % 8 * 128 + k * 2;
        const u32 bytes = transposed ? 2 : 16;
        std::memcpy(&line[k], shared_bytes(in_peer(swizzle_128(address), cluster_rank()), bytes), bytes);
    }
}

// The two rows of an lhs in registers that this lane has sums of, or the two columns of an rhs.
struct Rows {
    Line line[2];
};

Rows gather_rows(const u32 lhs[4]) {
    Rows rows;
    const WarpWords &words = exchange(lhs, 4);
    for (int half = 0; half < 2; half++)
        for (int k = 0; k < 16; k++)
            rows.line[half][k] = words[lane() / 4 * 4 + k % 8 / 2][half + k / 8 * 2] >> k % 2 * 16;
    return rows;
}

Rows gather_columns(u32 rhs_low, u32 rhs_high) {
    Rows columns;
    const u32 rhs[] = {rhs_low, rhs_high};
    const WarpWords &words = exchange(rhs, 2);
    for (int i = 0; i < 2; i++)
        for (int k = 0; k < 16; k++)
            columns.line[i][k] = words[(lane() % 4 * 2 + i) * 4 + k % 8 / 2][k / 8] >> k % 2 * 16;
    return columns;
}

void multiply(const Wgmma &operation, Rows rows) {
    for (u32 half = 0; half < 2 && !operation.lhs_registers; half++)
        read_line(operation.lhs, operation.lhs_transposed, running->thread % 128 / 32 * 16 + lane() / 4 + 8 * half,
                  rows.line[half]);
    for (int i = 0; i < operation.columns / 4; i++) {
        Line column;
        read_line(operation.rhs, operation.rhs_transposed, i / 2 * 8 + lane() % 4 * 2 + i % 2, column);
        for (int half = 0; half < 2; half++)
            add_products(operation.types, rows.line[half], column,
                         static_cast<u32 *>(operation.sums) + (i / 2 * 4 + 2 * half + i % 2), operation.accumulate,
                         Fp8Sums::coarse);
    }
}

} // namespace

void load_matrices(u32 row, bool transposed, u32 words[4]) {
    access_shared(Access::load_matrices, row, 16);
    const WarpWords &rows = exchange(row);
    for (int i = 0; i < 8; i++)
        std::memcpy(reinterpret_cast<char *>(words) + size_t(2) * i, matrix_element(rows, i / 2, i % 2, transposed), 2);
}

void store_matrices(u32 row, bool transposed, const u32 words[4]) {
    access_shared(Access::store, row, 16);
    const WarpWords &rows = exchange(row);
    for (int i = 0; i < 8; i++)
        std::memcpy(matrix_element(rows, i / 2, i % 2, transposed),
                    reinterpret_cast<const char *>(words) + size_t(2) * i, 2);
}

void mma(Types types, void *sums, const u32 lhs[4], u32 rhs_low, u32 rhs_high) {
    const Rows rows = gather_rows(lhs), columns = gather_columns(rhs_low, rhs_high);
    for (int i = 0; i < 4; i++)
        add_products(types, rows.line[i / 2], columns.line[i % 2], static_cast<u32 *>(sums) + i, true, Fp8Sums::coarse);
}

// A quad's first two lanes have the scales of its two rows, and its first lane those of its column.
void mma_block_scaled(Types types, float sums[4], const u32 lhs[4], u32 rhs_low, u32 rhs_high, BlockScales scales) {
    if (bits_of(types.lhs) != bits_of(types.rhs))
        fault("FP4 with FP8 is not simulated");
    check_block_scales(types.lhs, scales.type, scales.block, scales.byte);
    const Rows rows = gather_rows(lhs), columns = gather_columns(rhs_low, rhs_high);
    const u32 own_scales[] = {scales.lhs >> 8 * scales.byte, scales.rhs >> 8 * scales.byte};
    const WarpWords &words = exchange(own_scales, 2);
    Factors left[2], right[2];
    for (int i = 0; i < 2; i++) {
        left[i] = factors_of(types.lhs, rows.line[i]);
        right[i] = factors_of(types.rhs, columns.line[i]);
        apply_scales(left[i], scales.type, scales.block, words[lane() / 4 * 4 + i][0]);
        apply_scales(right[i], scales.type, scales.block, words[lane() % 4 * 8 + 4 * i][1]);
    }
    for (int i = 0; i < 4; i++)
        sums[i] = __builtin_bit_cast(float, add_products(left[i / 2], right[i % 2], __builtin_bit_cast(u32, sums[i])));
}

void wgmma(const Wgmma &operation) {
    Rows rows = {};
    std::array<u32, 4> registers = {};
    if (operation.lhs_registers) {
        rows = gather_rows(operation.lhs_registers);
        std::memcpy(registers.data(), operation.lhs_registers, sizeof registers);
    }
    running->queues[int(Queue::multiplies)].open.emplace_back([=] {
        if (operation.lhs_registers && std::memcmp(registers.data(), operation.lhs_registers, sizeof registers) != 0)
            fault("the registers of an lhs changed while its product was in flight");
        multiply(operation, rows);
    });
}

} // namespace sim
