// NVIDIA's matrix instructions, with the register and shared-memory layouts of the PTX manual.
#include <cmath>
#include <cstring>

#include "tests/sim/lanes.hpp"

namespace sim {

namespace {

struct Format {
    int exponent_bits, fraction_bits;
    int top() const {
        return (1 << exponent_bits) - 1;
    }
};

Format format_of(Element type) {
    return type == Element::f16 ? Format{5, 10} : Format{8, 7};
}

float decode_slowly(Format format, u32 bits) {
    const int exponent = int(bits >> format.fraction_bits) & format.top();
    const int one = 1 << format.fraction_bits, fraction = int(bits) & (one - 1);
    float size =
        std::ldexp(float(exponent ? one + fraction : 2 * fraction), exponent - format.top() / 2 - format.fraction_bits);
    if (exponent == format.top())
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

const float *table_of(Element type) {
    static std::vector<float> tables[2];
    std::vector<float> &table = tables[int(type)];
    for (u32 bits = u32(table.size()); bits < 1 << 16; bits++)
        table.push_back(decode_slowly(format_of(type), bits));
    return table.data();
}

int lane() {
    return int(running->thread % 32);
}

// The element of an 8 x 8 matrix that is half `half` of this lane's word.
char *matrix_element(const WarpWords &rows, int matrix, int half, bool transposed) {
    const int row = lane() / 4, column = lane() % 4 * 2 + half;
    return shared_bytes(rows[8 * matrix + (transposed ? column : row)][0], 16) + 2 * (transposed ? row : column);
}

// The 16 steps of k of one row of the lhs or column of the rhs.
void read_line(u64 descriptor, bool transposed, u32 outer, const float *table, float line[16]) {
    if (descriptor >> 62 != 1)
        fault("only the 128-byte swizzle is simulated");
    const u32 start = u32(descriptor & 0x3FFF) << 4;
    const u32 leading = u32(descriptor >> 16 & 0x3FFF) << 4, stride = u32(descriptor >> 32 & 0x3FFF) << 4;
    for (u32 k = 0; k < 16; k += transposed ? 1 : 8) {
        const u32 address = transposed ? start + outer / 64 * leading + k / 8 * stride + k % 8 * 128 + outer % 64 * 2
                                       : start + outer / 8 * stride + outer % 8 * 128 + k * 2;
        const u32 count = transposed ? 1 : 8;
        unsigned short bits[8];
        std::memcpy(bits, shared_bytes(in_peer(address ^ (address >> 7 & 7) << 4, cluster_rank()), 2 * count),
                    size_t(2) * count);
        for (u32 i = 0; i < count; i++)
            line[k + i] = table[bits[i]];
    }
}

void multiply(const Wgmma &operation) {
    const float *table = table_of(operation.type);
    float lhs[2][16], rhs[16];
    for (u32 half = 0; half < 2; half++)
        read_line(operation.lhs, operation.lhs_transposed, running->thread % 128 / 32 * 16 + lane() / 4 + 8 * half,
                  table, lhs[half]);
    for (int i = 0; i < operation.columns / 4; i++) {
        read_line(operation.rhs, operation.rhs_transposed, i / 2 * 8 + lane() % 4 * 2 + i % 2, table, rhs);
        for (int half = 0; half < 2; half++) {
            float &total = operation.sums[i / 2 * 4 + 2 * half + i % 2], sum = 0;
            for (int k = 0; k < 16; k++)
                sum += lhs[half][k] * rhs[k];
            total = operation.accumulate ? total + sum : sum;
        }
    }
}

} // namespace

float decode(Element type, u32 bits) {
    return table_of(type)[bits & 0xFFFF];
}

u32 encode(Element type, float value) {
    const Format format = format_of(type);
    const u32 sign = std::signbit(value) ? 0x8000 : 0, infinity = u32(format.top()) << format.fraction_bits;
    if (!std::isfinite(value))
        return std::isnan(value) ? 0x7FFF : sign | infinity;
    const int lowest = 1 - format.top() / 2, exponent = std::max(std::ilogb(value), lowest);
    const u32 units = u32(std::nearbyint(std::ldexp(double(std::fabs(value)), format.fraction_bits - exponent)));
    return sign | std::min((u32(exponent - lowest) << format.fraction_bits) + units, infinity);
}

void load_matrices(u32 row, bool transposed, u32 words[4]) {
    const WarpWords &rows = exchange(row);
    for (int i = 0; i < 8; i++)
        std::memcpy(reinterpret_cast<char *>(words) + size_t(2) * i, matrix_element(rows, i / 2, i % 2, transposed), 2);
}

void store_matrices(u32 row, bool transposed, const u32 words[4]) {
    const WarpWords &rows = exchange(row);
    for (int i = 0; i < 8; i++)
        std::memcpy(matrix_element(rows, i / 2, i % 2, transposed),
                    reinterpret_cast<const char *>(words) + size_t(2) * i, 2);
}

void mma(Element type, float sums[4], const u32 lhs[4], u32 rhs_low, u32 rhs_high) {
    const float *table = table_of(type);
    float rows[2][16];
    const WarpWords &a = exchange(lhs, 4);
    for (int half = 0; half < 2; half++)
        for (int k = 0; k < 16; k++)
            rows[half][k] = table[a[lane() / 4 * 4 + k % 8 / 2][half + k / 8 * 2] >> k % 2 * 16 & 0xFFFF];
    const u32 rhs[] = {rhs_low, rhs_high};
    const WarpWords &b = exchange(rhs, 2);
    for (int i = 0; i < 4; i++) {
        const int column = lane() % 4 * 2 + i % 2;
        float sum = 0;
        for (int k = 0; k < 16; k++)
            sum += rows[i / 2][k] * table[b[column * 4 + k % 8 / 2][k / 8] >> k % 2 * 16 & 0xFFFF];
        sums[i] += sum;
    }
}

void wgmma(const Wgmma &operation) {
    running->queues[int(Queue::multiplies)].open.emplace_back([operation] { multiply(operation); });
}

} // namespace sim
