// MFMA and WMMA.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <utility>

#include "tests/sim/amd_layouts.h"
#include "tests/sim/lanes.hpp"

namespace sim {

// How 16-bit floats are added up.
enum class Arithmetic {
    plain,
    cdna2,
    rdna3
};

struct AmdBuiltin {
    const char *name, *targets;
    Types types;
    int words;
    const amd_layout &layout;
    Arithmetic arithmetic = Arithmetic::plain;
};

namespace {

constexpr Types F16 = {Element::f16, Element::f16}, BF16 = {Element::bf16, Element::bf16};
constexpr Types I8 = {Element::i8, Element::i8};
constexpr char SCALED[] = "mfma_scale_f32_16x16x128_f8f6f4";

// The targets are those that Clang accepts each for.
const AmdBuiltin BUILTINS[] = {
    {"mfma_f32_16x16x4f32", "gfx90a gfx942 gfx950", {Element::f32, Element::f32}, 1, CDNA_F32},
    {"mfma_f64_16x16x4f64", "gfx90a gfx942 gfx950", {Element::f64, Element::f64}, 2, CDNA_F64},
    {"mfma_f32_16x16x16f16", "gfx90a", F16, 2, CDNA, Arithmetic::cdna2},
    {"mfma_f32_16x16x16bf16_1k", "gfx90a", BF16, 2, CDNA, Arithmetic::cdna2},
    {"mfma_i32_16x16x16i8", "gfx90a", I8, 1, CDNA},
    {"mfma_f32_16x16x16f16", "gfx942 gfx950", F16, 2, CDNA},
    {"mfma_f32_16x16x16bf16_1k", "gfx942 gfx950", BF16, 2, CDNA},
    {"mfma_i32_16x16x32_i8", "gfx942 gfx950", I8, 2, CDNA},
    {"mfma_f32_16x16x32_fp8_fp8", "gfx942", {Element::e4m3_fnuz, Element::e4m3_fnuz}, 2, CDNA},
    {"mfma_f32_16x16x32_fp8_bf8", "gfx942", {Element::e4m3_fnuz, Element::e5m2_fnuz}, 2, CDNA},
    {"mfma_f32_16x16x32_bf8_fp8", "gfx942", {Element::e5m2_fnuz, Element::e4m3_fnuz}, 2, CDNA},
    {"mfma_f32_16x16x32_bf8_bf8", "gfx942", {Element::e5m2_fnuz, Element::e5m2_fnuz}, 2, CDNA},
    {"mfma_f32_16x16x32_fp8_fp8", "gfx950", {Element::e4m3, Element::e4m3}, 2, CDNA},
    {"mfma_f32_16x16x32_fp8_bf8", "gfx950", {Element::e4m3, Element::e5m2}, 2, CDNA},
    {"mfma_f32_16x16x32_bf8_fp8", "gfx950", {Element::e5m2, Element::e4m3}, 2, CDNA},
    {"mfma_f32_16x16x32_bf8_bf8", "gfx950", {Element::e5m2, Element::e5m2}, 2, CDNA},
    {"mfma_f32_16x16x32_f16", "gfx950", F16, 4, CDNA4},
    {"mfma_f32_16x16x32_bf16", "gfx950", BF16, 4, CDNA4},
    {"mfma_i32_16x16x64_i8", "gfx950", I8, 4, CDNA4},
    {SCALED, "gfx950", {}, 8, CDNA4_FP8}, // its arguments give the types
    {"wmma_f32_16x16x16_f16_w32", "gfx1100", F16, 8, RDNA3, Arithmetic::rdna3},
    {"wmma_f32_16x16x16_bf16_w32", "gfx1100", BF16, 8, RDNA3, Arithmetic::rdna3},
    {"wmma_i32_16x16x16_iu8_w32", "gfx1100", I8, 4, RDNA3},
    {"wmma_f32_16x16x16_f16_w32_gfx12", "gfx1201", F16, 4, RDNA4},
    {"wmma_f32_16x16x16_bf16_w32_gfx12", "gfx1201", BF16, 4, RDNA4},
    {"wmma_i32_16x16x16_iu8_w32_gfx12", "gfx1201", I8, 2, RDNA4},
};

// After the sums come cbsz and blgp, the inputs' formats, and then for each input which byte of a word is its scale,
// and that word (Composable Kernel, warp_gemm_attribute_mfma_impl.hpp).
Types types_of_scaled(const char *arguments) {
    constexpr Element FORMATS[] = {Element::e4m3, Element::e5m2};
    constexpr int ONE = 127; // in E8M0
    int format[2], byte[2], scales[2];
    if (std::sscanf(arguments, "L, R, S, %i, %i, %i, %i, %i, %i", format, format + 1, byte, scales, byte + 1,
                    scales + 1) != 6)
        fault("%s cannot take '%s'", SCALED, arguments);
    for (int i = 0; i < 2; i++)
        if (u32(format[i]) >= std::size(FORMATS) || u32(byte[i]) > 3 || (scales[i] >> 8 * byte[i] & 0xFF) != ONE)
            fault("%s is simulated only for FP8 with scales of one, not for '%s'", SCALED, arguments);
    return {FORMATS[format[0]], FORMATS[format[1]]};
}

// Every lane gives its words, and the first to go on puts them in rows for all.
const Row *gather(const AmdBuiltin &builtin, const u32 *own) {
    const amd_layout &layout = builtin.layout;
    const WarpWords &words = exchange(own, builtin.words);
    Warp &warp = running->cta->warps[running->thread / warp_size];
    if (std::exchange(warp.round_of_rows, warp.meeting.round) == warp.meeting.round)
        return warp.rows;
    std::fill(std::begin(warp.rows), std::end(warp.rows), Row{});
    for (int lane = 0; lane < layout.lanes; lane++) {
        for (int element = 0; element < 2 * builtin.words; element++) {
            const u32 word = words[lane][element / 2], k = u32(layout.k_of(lane, element));
            if (&layout == &RDNA3 && word != words[lane ^ 16][element / 2])
                fault("the halves of the wave give different operands to WMMA");
            warp.rows[lane % 16].part[k / std::size(Line{})][k % std::size(Line{})] = word >> element % 2 * 16;
        }
    }
    return warp.rows;
}

template <class Value> void add_by_fma(const Line &lhs, const Line &rhs, Value &total) {
    Value left[4], right[4];
    std::memcpy(left, lhs, sizeof left);
    std::memcpy(right, rhs, sizeof right);
    for (int k = 0; k < 4; k++)
        total = std::fma(left[k], right[k], total);
}

float least_normal(Element type) {
    return type == Element::f16 ? 0x1p-14F : FLT_MIN;
}

float flush(float value, float least) {
    return std::fabs(value) < least ? std::copysign(0.0F, value) : value;
}

// CDNA 2 takes subnormal inputs and results for zeros (MIOpen, "MI200 MFMA behavior specifics").
void add_as_cdna2(Element type, const Line &lhs, const Line &rhs, float &total) {
    const float least = least_normal(type), *values = values_of(type);
    float sum = 0;
    for (size_t k = 0; k < std::size(lhs); k++)
        sum += flush(values[lhs[k]], least) * flush(values[rhs[k]], least);
    total = flush(flush(total, FLT_MIN) + sum, FLT_MIN);
}

// The greatest power of two in a size, or zero.
double leading_bit(double value) {
    u64 bits;
    std::memcpy(&bits, &value, sizeof bits);
    bits &= u64(0x7FF) << 52;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

// RDNA 3 adds two products at a time, in whole units. It negates a term whose sign is not the sum's by inverting its
// bits, which is one unit too many, even for a zero (ROCm/rocm-systems#12056).
float add_pair_as_rdna3(float sum, const double *products, double least_unit) {
    const double terms[] = {flush(sum, FLT_MIN), products[0], products[1]};
    const double largest = std::max({std::fabs(terms[0]), std::fabs(terms[1]), std::fabs(terms[2])});
    if (const double plain = terms[0] + terms[1] + terms[2]; !std::isfinite(plain))
        return float(plain);
    if (largest == 0)
        return 0;
    const double unit = std::max(least_unit, 0x1p-26 * leading_bit(largest)), per_unit = 1 / unit;
    long units = 0;
    for (double term : terms)
        units += long(std::fabs(term) * per_unit) ^ -long(std::signbit(term) != std::signbit(sum));
    const float result = float(double(units) * std::copysign(unit, sum));
    return std::fabs(result) < FLT_MIN ? 0 : result;
}

void add_as_rdna3(Element type, const Line &lhs, const Line &rhs, float &total) {
    const float *values = values_of(type), flushed_below = type == Element::bf16 ? FLT_MIN : 0;
    const double least = least_normal(type);
    double products[std::size(Line{})], units[std::size(products)];
    for (size_t k = 0; k < std::size(products); k++) {
        const double x = flush(values[lhs[k]], flushed_below), y = flush(values[rhs[k]], flushed_below);
        products[k] = x * y;
        units[k] = x * y == 0 ? 0 : 0x1p-24 * std::max(leading_bit(x), least) * std::max(leading_bit(y), least);
    }
    for (size_t k = 0; k < std::size(products); k += 2)
        total = add_pair_as_rdna3(total, products + k, std::max(units[k], units[k + 1]));
}

void add(Arithmetic arithmetic, Types types, const Line &lhs, const Line &rhs, void *sums, int i) {
    float *total = static_cast<float *>(sums) + i;
    if (types.lhs == Element::f64)
        add_by_fma(lhs, rhs, static_cast<double *>(sums)[i]);
    else if (types.lhs == Element::f32)
        add_by_fma(lhs, rhs, *total);
    else if (arithmetic == Arithmetic::cdna2)
        add_as_cdna2(types.lhs, lhs, rhs, *total);
    else if (arithmetic == Arithmetic::rdna3)
        add_as_rdna3(types.lhs, lhs, rhs, *total);
    else
        add_products(types, lhs, rhs, total, true, Fp8Sums::full);
}

} // namespace

const AmdBuiltin *amd_builtin(const AmdCall &call) {
    const AmdBuiltin *found = std::find_if(std::begin(BUILTINS), std::end(BUILTINS), [&](const AmdBuiltin &builtin) {
        return std::strcmp(builtin.name, call.builtin) == 0 && std::strstr(builtin.targets, call.target);
    });
    if (found == std::end(BUILTINS))
        fault("%s has no %s", call.target, call.builtin);
    if (found->layout.lanes != int(warp_size))
        fault("%s needs a wave of %d", call.builtin, found->layout.lanes);
    const Types types = found->name == SCALED ? types_of_scaled(call.arguments) : found->types;
    if (types.lhs != call.types.lhs || types.rhs != call.types.rhs || found->words != call.words)
        fault("%s(%s) takes other inputs on %s", call.builtin, call.arguments, call.target);
    return found;
}

void amd_multiply(const AmdBuiltin &builtin, Types types, void *sums, const u32 *lhs, const u32 *rhs) {
    const amd_layout &layout = builtin.layout;
    const int lane = int(running->thread % warp_size);
    const int parts = layout.k_of(layout.lanes - 1, 2 * builtin.words - 1) / int(std::size(Line{})) + 1;
    const Row column = gather(builtin, rhs)[lane % 16], *rows = gather(builtin, lhs);
    for (int i = 0; i < layout.sums; i++) {
        const Row &row = rows[layout.row_of(lane, i)];
        for (int part = 0; part < parts; part++)
            add(builtin.arithmetic, types, row.part[part], column.part[part], sums, i);
    }
}

} // namespace sim
