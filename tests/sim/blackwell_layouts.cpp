// Holds the simulator's descriptors and layouts to the values of CuTe and Triton.
#include <cmath>
#include <sstream>

#include "tests/sim/by_hand.hpp"
#include "tests/sim/references.hpp"
#include "tests/sim/tcgen05_layouts.hpp"

using namespace sim;

namespace {

struct Type {
    Element element;
    MmaKind kind, scaled_kind;
};

const Type &type_named(const std::string &name) {
    static const std::map<std::string, Type> types = {{"f16", {Element::f16, MmaKind::f16}},
                                                      {"bf16", {Element::bf16, MmaKind::f16}},
                                                      {"tf32", {Element::tf32, MmaKind::tf32}},
                                                      {"i8", {Element::i8, MmaKind::i8}},
                                                      {"e4m3", {Element::e4m3, MmaKind::f8f6f4, MmaKind::mxf8f6f4}},
                                                      {"e5m2", {Element::e5m2, MmaKind::f8f6f4, MmaKind::mxf8f6f4}},
                                                      {"e2m1", {Element::e2m1, {}, MmaKind::mxf4nvf4}}};
    return types.at(name);
}

bool operator==(InstructionDescriptor::Input x, InstructionDescriptor::Input y) {
    return x.type == y.type && x.mn_major == y.mn_major && x.scale_byte == y.scale_byte;
}

void assert_decodes(const std::string &key, MmaKind kind, u32 block, u64 word, InstructionDescriptor expected) {
    assert_ok(run_by_hand([&] {
        const InstructionDescriptor found =
            decode_instruction({expected.m == 256 ? 2 : 1, kind, 0, 0, 0, u32(word), false, block});
        if (!(found.lhs == expected.lhs && found.rhs == expected.rhs) || found.m != expected.m ||
            found.n != expected.n || (block && found.scale_type != expected.scale_type))
            fault("%#llx is not decoded as %s", word, key.c_str());
    }));
}

// Returns how many there were.
int check_instructions(const std::string &key, const std::vector<u64> &words) {
    std::istringstream fields(key);
    std::string form, lhs, rhs, lhs_major, rhs_major, scale;
    u32 m, n;
    int checked = 0;
    fields >> form >> lhs >> rhs;
    for (u32 i = 0; i < words.size() && (form == "instruction" || form == "scaled"); i++) {
        if (i == 0 && form == "scaled")
            fields >> scale >> m >> n;
        else if (i == 0)
            fields >> lhs_major >> rhs_major >> m;
        const u32 block = scale.empty() ? 0 : scale == "ue4m3" ? 16 : 32, byte = block ? i * 4 / u32(words.size()) : 0;
        n = block ? n : 16 * (i + 1);
        if (!words[i] || (lhs == "i8" && m == 256 && n % 32))
            continue;
        const Type &type = type_named(lhs);
        assert_decodes(key, block ? type.scaled_kind : type.kind, block, words[i],
                       {{type.element, lhs_major == "mn", byte},
                        {type_named(rhs).element, rhs_major == "mn", byte},
                        m,
                        n,
                        block == 16 ? Element::ue4m3 : Element::ue8m0});
        checked++;
    }
    return checked;
}

TEST(instruction_descriptors_are_decoded_as_they_were_made) {
    for (const Reference *reference : {&cute(), &triton()}) {
        int checked = 0;
        for (const auto &[key, words] : *reference)
            checked += check_instructions(key, words);
        assert_int_equal(checked, reference == &cute() ? 740 : 196);
    }
}

u64 step_of(const std::vector<u64> &tile, u32 step) {
    return tile[0] + (step ? tile.at(step) : 0);
}

TEST(the_descriptors_of_a_tile_find_each_element_where_cute_puts_it) {
    for (const Reference *reference : {&cute(), &triton()})
        for (const std::string key : {"tile k 256 256", "tile mn 256 256"})
            for (u32 i = 0; i < 256 * 128; i++) {
                const u32 row = i % 256, k = i / 256, byte = k % 16 * 2;
                const SharedDescriptor tile = decode_shared(step_of(reference->at(key), k / 16));
                assert_int_equal(key[5] == 'k' ? tile.k_major_address(row, byte) : tile.mn_major_address(row, byte, 2),
                                 layout_at(cute().at("layout " + key), i));
            }
}

TEST(sums_and_loads_are_laid_out_as_in_cute) {
    for (u32 m : {64, 128, 256})
        for (u32 rows = std::min(m, 128U), i = 0; i < rows * 256; i++)
            assert_int_equal(sum_cell(rows, i % rows, i / rows),
                             layout_at(cute().at("layout sums " + std::to_string(m)), i));
    for (u32 repeats : {1, 2, 4, 8})
        for (u32 i = 0; i < 32 * 4 * repeats; i++)
            assert_int_equal(loaded_cell(i % 32, i / 32),
                             layout_at(cute().at("layout load " + std::to_string(repeats)), i));
}

TEST(each_thread_loads_the_sums_that_it_does_in_triton) {
    for (u32 rows : {64, 128})
        for (u32 i = 0; i < 32 * 32 * rows / 16; i++) {
            const u32 place = layout_at(triton().at("layout loaded " + std::to_string(rows)), i), warp = i / 1024;
            assert_int_equal(((warp % 4 * 32 + warp / 4 * 16) << 16) + loaded_cell(i % 32, i / 32 % 32),
                             sum_cell(rows, place >> 16, place & 0xFFFF));
        }
}

TEST(scales_lie_in_tensor_memory_as_in_cute) {
    for (u32 i = 0; i < 256 * 4; i++)
        assert_int_equal(4 * scale_cell(i % 256) + i / 256, layout_at(cute().at("layout scales_in_tensor_memory"), i));
}

// Matrices of small numbers with no pattern, whose products are exact.
struct Format {
    const char *name;
    Element type, scale_type;
    u32 bits, block;

    u32 depth() const {
        return 256 / bits;
    }
    static u32 noise(u32 input, u32 row, u32 k) {
        const u32 mixed = (input * 7919 + row * 257 + k + 1) * 2654435761U;
        return (mixed ^ mixed >> 15) * 2246822519U >> 24;
    }
    u32 element(u32 input, u32 row, u32 k) const {
        return bits == 4 ? noise(input, row, k) % 16 : 0x30 | (noise(input, row, k) & 0x8F);
    }
    u32 scale(u32 input, u32 row, u32 index) const {
        return (scale_type == Element::ue8m0 ? 126 : 0x36) + noise(input + 2, row, index) % 4;
    }
    double value(u32 input, u32 row, u32 k) const {
        const u32 code = scale(input, row, k / block);
        return decode(type, element(input, row, k)) *
               (scale_type == Element::ue8m0 ? std::ldexp(1.0, int(code) - 127) : decode(Element::e4m3, code));
    }
    void check(u32 row, u32 column, u32 first_k, u32 end_k, u32 found) const {
        double sum = 0;
        for (u32 k = first_k; k < end_k; k++)
            sum += value(0, row, k) * value(1, column, k);
        if (__builtin_bit_cast(float, found) != sum)
            fault("in %s, the sum at (%u, %u) is not %g", name, row, column, sum);
    }
};

constexpr Format FORMATS[] = {{"e4m3 e4m3 ue8m0", Element::e4m3, Element::ue8m0, 8, 32},
                              {"e2m1 e2m1 ue8m0", Element::e2m1, Element::ue8m0, 4, 32},
                              {"e2m1 e2m1 ue4m3", Element::e2m1, Element::ue4m3, 4, 16}};

// One lane's registers for the MMA that begins at that byte of its scales.
void multiply_fragments(const Reference &reference, const Format &format, u32 byte) {
    const auto at = [&](const char *part, u32 element) {
        const std::string key = "layout m16n8k" + std::to_string(format.depth()) + " " + part;
        return layout_at((reference.count(key) ? reference : cute()).at(key), thread_index.x + 32 * element);
    };
    const u32 first_k = byte * format.block, per_word = 32 / format.bits;
    u32 lhs[4] = {}, rhs[2] = {};
    for (u32 i = 0; i < 4 * per_word; i++)
        lhs[i / per_word] |= format.element(0, at("lhs", i) % 16, first_k + at("lhs", i) / 16)
                             << i % per_word * format.bits;
    for (u32 i = 0; i < 2 * per_word; i++)
        rhs[i / per_word] |= format.element(1, at("rhs", i) % 8, first_k + at("rhs", i) / 8)
                             << i % per_word * format.bits;
    BlockScales scales = {format.scale_type, format.block, byte, 0, 0};
    for (u32 i = 0; i < 4; i++) {
        scales.lhs |= format.scale(0, at("lhs_scales", 0), i) << 8 * i;
        scales.rhs |= format.scale(1, at("rhs_scales", 0), i) << 8 * i;
    }
    float sums[4] = {};
    mma_block_scaled({format.type, format.type}, sums, lhs, rhs[0], rhs[1], scales);
    for (u32 i = 0; i < 4; i++)
        format.check(at("sums", i) % 16, at("sums", i) / 16, first_k, first_k + format.depth(),
                     __builtin_bit_cast(u32, sums[i]));
}

TEST(the_block_scaled_mma_sync_takes_the_references_fragments) {
    for (const Reference *reference : {&cute(), &triton()})
        for (const Format &format : FORMATS)
            for (u32 byte = 0; byte < 4; byte += format.depth() / format.block)
                assert_ok(run_by_hand([&] { multiply_fragments(*reference, format, byte); }));
}

// From the start of shared memory.
constexpr u32 INPUTS[] = {0, 32 << 10}, SCALES[] = {64 << 10, 65 << 10};
constexpr u32 SCALE_COLUMNS[] = {256, 260};

u32 in_pair(const char *part, u32 ctas, u32 row) {
    return ctas == 1 ? row : layout_at(cute().at(std::string("layout pair ") + part), row + 128 * u32(cluster_rank()));
}

void fill_shared(const Format &format, u32 ctas) {
    for (u32 input = 0; input < 2; input++) {
        const u32 rows = input ? 256 / ctas : 128, per_word = 16 / format.bits;
        for (u32 i = 0; i < rows * 4 * format.block / per_word; i++) {
            const u32 row = in_pair(input ? "rhs" : "lhs", ctas, i % rows), word = i / rows;
            const u32 offset = layout_at(cute().at("layout tile k 256 256"), i % rows + 256 * word);
            u32 bits = 0;
            for (u32 j = 0; j < per_word; j++)
                bits |= format.element(input, row, word * per_word + j) << j * format.bits;
            *reinterpret_cast<uint16_t *>(shared_bytes(shared_base() + INPUTS[input] + offset, 2)) = uint16_t(bits);
        }
        for (u32 i = 0; i < 256 * 4; i++)
            if (input || i % 256 < 128)
                *shared_bytes(shared_base() + SCALES[input] + layout_at(cute().at("layout scales_in_shared"), i), 1) =
                    char(format.scale(input, input ? i % 256 : in_pair("lhs", ctas, i % 256), i / 256));
    }
}

void issue_product(const TensorCore &core, const Format &format) {
    const auto describe = [&](const char *key, u32 step, u32 offset) {
        return step_of(cute().at(key), step) + (core.base + offset) / 16;
    };
    for (u32 tile = 0; tile < 3; tile++)
        tcgen05_copy_scales(core.cta_group, core.memory + SCALE_COLUMNS[0] + 4 * tile,
                            describe("copy", tile / 2, SCALES[tile > 0]));
    const auto &words =
        cute().at(std::string("scaled ") + format.name + (core.cta_group == 2 ? " 256 256" : " 128 256"));
    for (u32 step = 0; step < words.size(); step++)
        tcgen05_mma({core.cta_group, format.bits == 4 ? MmaKind::mxf4nvf4 : MmaKind::mxf8f6f4, core.memory,
                     describe("tile k 128 128", step, INPUTS[0]), describe("tile k 256 128", step, INPUTS[1]),
                     u32(words[step]), step > 0, format.block, core.memory + SCALE_COLUMNS[0],
                     core.memory + SCALE_COLUMNS[1]});
}

void multiply_tiles(const Format &format, u32 ctas) {
    if (thread_index.x == 0)
        fill_shared(format, ctas);
    const TensorCore core{int(ctas)};
    core.complete([&] { issue_product(core, format); });
    for (u32 block = 0; block < 8; block++) {
        const u32 corner = (thread_index.x / 32 * 32 + block % 2 * 16) << 16 | block / 2 * 64;
        u32 sums[32];
        tmem_load(sums, 32, core.memory + corner);
        tmem_wait_for_loads();
        for (u32 i = 0; i < 32; i++) {
            const u32 cell = corner + layout_at(cute().at("layout load 8"), thread_index.x % 32 + 32 * i);
            format.check(in_pair("sums", ctas, cell >> 16), cell & 0xFFFF, 0, 4 * format.block, sums[i]);
        }
    }
    core.free();
}

TEST(a_block_scaled_product_made_wholly_of_cutes_values_is_right) {
    for (const Format &format : FORMATS)
        for (u32 ctas : {1, 2})
            assert_ok(run_by_hand([&] { multiply_tiles(format, ctas); }, 4, ctas));
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(instruction_descriptors_are_decoded_as_they_were_made),
        cmocka_unit_test(the_descriptors_of_a_tile_find_each_element_where_cute_puts_it),
        cmocka_unit_test(sums_and_loads_are_laid_out_as_in_cute),
        cmocka_unit_test(each_thread_loads_the_sums_that_it_does_in_triton),
        cmocka_unit_test(scales_lie_in_tensor_memory_as_in_cute),
        cmocka_unit_test(the_block_scaled_mma_sync_takes_the_references_fragments),
        cmocka_unit_test(a_block_scaled_product_made_wholly_of_cutes_values_is_right),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
