// Holds the descriptors that `tcgen05` emits to the values of CuTe and Triton. Every type and tile is rendered, for its
// instruction descriptor. Some are run, for all that they issue; GEMM_JIT_TEST_STRIDE=1 runs all.
#include <cstring>

#include "tests/sim/references.hpp"
#include "tests/sim/tcgen05.hpp"

extern "C" {
#include "tests/sim/simulator.h"
#include "tests/support/generate.h"
}

using namespace sim;
using std::to_string;

namespace {

struct Input {
    const char *name;
    gemm_jit_dtype dtype;
    int bits;
    bool mn_major = false;

    const char *major() const {
        return mn_major ? "mn" : "k";
    }
};

struct Inputs {
    Input lhs, rhs;
    gemm_jit_dtype scales = {};
};

std::vector<Inputs> every_inputs() {
    const Input f16 = {"f16", GEMM_JIT_F16, 16}, bf16 = {"bf16", GEMM_JIT_BF16, 16}, tf32 = {"tf32", GEMM_JIT_F32, 32};
    const Input i8 = {"i8", GEMM_JIT_I8, 8}, e2m1 = {"e2m1", GEMM_JIT_E2M1, 4};
    const Input fp8[] = {{"e4m3", GEMM_JIT_E4M3, 8}, {"e5m2", GEMM_JIT_E5M2, 8}};
    std::vector<Inputs> all = {{tf32, tf32}, {i8, i8}, {e2m1, e2m1, GEMM_JIT_E8M0}, {e2m1, e2m1, GEMM_JIT_E4M3}};
    for (int i = 0; i < 8; i++) {
        Inputs wide = {i < 4 ? f16 : bf16, i < 4 ? f16 : bf16};
        wide.lhs.mn_major = i & 1;
        wide.rhs.mn_major = i & 2;
        all.push_back(wide);
        all.push_back({fp8[i % 2], fp8[i / 2 % 2], i < 4 ? GEMM_JIT_E8M0 : gemm_jit_dtype{}});
    }
    return all;
}

// One MMA's shape, and a stage's bytes along k.
struct Tile {
    int m, n, depth;

    int ctas() const {
        return m == 256 ? 2 : 1;
    }
    std::string variant() const {
        return "tcgen05,swap=0,scheduler=data-parallel,stages=2,store=direct,cluster=" + to_string(ctas()) +
               "x1,tile=" + to_string(m / ctas()) + "x" + to_string(n) + "x" + to_string(depth / 2);
    }
};

// Those that the loop must offer. Two stages have to fit in shared memory.
std::vector<Tile> tiles_of(const Inputs &inputs) {
    std::vector<Tile> tiles;
    for (int m : {64, 128, 256})
        for (int n = 16; n <= 256; n += 16)
            for (int depth : {128, 256, 512}) {
                const Tile tile = {m, n, depth};
                if (n / tile.ctas() % (inputs.rhs.mn_major ? 64 : 16) == 0 && (!inputs.scales || (m | n) % 128 == 0) &&
                    (m + n) / tile.ctas() * depth <= (inputs.scales ? 96 : 112) << 10)
                    tiles.push_back(tile);
            }
    return tiles;
}

// Of zeros, since only the descriptors matter.
gemm_jit_args product_of(const Inputs &inputs, Tile tile) {
    alignas(256) static char zeros[256 * 512], d[256 * 256 * 4];
    gemm_jit_args args = GEMM_JIT_ARGS_INIT;
    args.m = tile.m;
    args.n = tile.n;
    args.k = tile.depth * 8 / inputs.lhs.bits;
    args.a.data = args.b.data = zeros;
    args.a.dtype = inputs.lhs.dtype;
    args.b.dtype = inputs.rhs.dtype;
    args.a.transposed = inputs.lhs.mn_major;
    args.b.transposed = !inputs.rhs.mn_major;
    args.d.data = d;
    args.d.dtype = inputs.lhs.dtype == GEMM_JIT_I8 ? GEMM_JIT_I32 : GEMM_JIT_F32;
    args.math = inputs.lhs.bits == 32 ? GEMM_JIT_MATH_TF32 : args.math;
    args.a_microscales.data = args.b_microscales.data = inputs.scales ? zeros : nullptr;
    args.a_microscales.dtype = args.b_microscales.dtype = inputs.scales;
    return args;
}

// CuTe has every value, and Triton some. Bits in `unused` may differ.
void assert_agrees(const std::string &key, size_t index, u64 found, u64 unused = 0) {
    for (const Reference *reference : {&cute(), &triton()}) {
        if (reference == &triton() && !(triton().count(key) && triton().at(key).at(index)))
            continue;
        const u64 expected = reference->at(key).at(index);
        if ((found ^ expected) & ~unused)
            fail_msg("value %zu of '%s' is %#llx, and not %#llx", index, key.c_str(), found, expected);
    }
}

void assert_instruction(const Inputs &inputs, Tile tile, size_t step, u32 word) {
    const std::string types = std::string(inputs.lhs.name) + " " + inputs.rhs.name + " ", m = " " + to_string(tile.m);
    if (!inputs.scales) {
        assert_agrees("instruction " + types + inputs.lhs.major() + " " + inputs.rhs.major() + m, tile.n / 16 - 1,
                      word);
        return;
    }
    const std::string key =
        "scaled " + types + (inputs.scales == GEMM_JIT_E4M3 ? "ue4m3" : "ue8m0") + m + " " + to_string(tile.n);
    assert_agrees(key, step % cute().at(key).size(), word);
}

TEST(every_type_and_tile_has_the_references_instruction_descriptor) {
    static const char DEFINITION[] = "uint32 INSTRUCTION = ";
    const gj_machine machine = {"", "sm_100a"};
    gj_template_set templates;
    gj_generator *generator = nullptr;
    assert_ok(gj_template_set_open(nullptr, &templates));
    for (const Inputs &inputs : every_inputs()) {
        const gemm_jit_args args = product_of(inputs, {256, 256, 512});
        gj_call call;
        assert_ok(gj_call_describe(&args, &call));
        assert_ok(gj_generator_reopen(&templates, &machine, &call.problem, &generator));
        for (Tile tile : tiles_of(inputs)) {
            if (tile.depth > 128)
                continue;
            gj_rendered rendered;
            assert_ok(gj_generator_render(generator, tile.variant().c_str(), &rendered));
            assert_contains(rendered.source, DEFINITION);
            const char *word = std::strstr(rendered.source, DEFINITION) + std::strlen(DEFINITION);
            assert_instruction(inputs, tile, 0, u32(std::strtoul(word, nullptr, 16)));
            gj_rendered_free(&rendered);
        }
    }
    gj_generator_close(generator);
    gj_template_set_close(&templates);
}

constexpr u64 ADDRESS = 0x3FFF, LEADING_OFFSET = ADDRESS << 16;

// Only an MN-major tile of more than one atom has a use for the leading offset.
void assert_tile(Input input, int rows, int depth, size_t step, u64 first, u64 found) {
    const std::string key = std::string("tile ") + input.major() + " " + to_string(rows) + " " + to_string(depth);
    if (step == 0)
        assert_agrees(key, 0, found, input.mn_major && rows > 64 ? ADDRESS : ADDRESS | LEADING_OFFSET);
    else
        assert_agrees(key, step, found - first);
}

void assert_issues_as_the_references(const Inputs &inputs, Tile tile) {
    const gemm_jit_args args = product_of(inputs, tile);
    const std::string variant = tile.variant();
    const sim_run run = {"sm_100a", variant.c_str(), 2, 1, 1};
    Tcgen05Log log;
    tcgen05_log = &log;
    const gemm_jit_status status = sim_multiply(&args, &run);
    tcgen05_log = nullptr;
    assert_ok(status);
    assert_int_equal(log.mmas.size(), tile.depth / 32);
    for (size_t step = 0; step < log.mmas.size(); step++) {
        const Tcgen05Mma &mma = log.mmas[step];
        assert_instruction(inputs, tile, step, mma.instruction);
        assert_tile(inputs.lhs, tile.m / tile.ctas(), tile.depth, step, log.mmas[0].lhs, mma.lhs);
        assert_tile(inputs.rhs, tile.n / tile.ctas(), tile.depth, step, log.mmas[0].rhs, mma.rhs);
    }
    assert_int_equal(log.copies.empty(), !inputs.scales);
    for (u64 copy : log.copies)
        assert_agrees("copy", 0, copy, ADDRESS | LEADING_OFFSET);
}

TEST(kernels_issue_the_references_descriptors) {
    const int64_t stride = test_setting("GEMM_JIT_TEST_STRIDE", 67);
    int64_t count = 0;
    for (const Inputs &inputs : every_inputs())
        for (Tile tile : tiles_of(inputs))
            if (count++ % stride == stride / 2)
                assert_issues_as_the_references(inputs, tile);
}

// They are too few for the stride to meet.
TEST(so_do_kernels_with_microscales) {
    size_t turn = 0;
    for (const Inputs &inputs : every_inputs())
        if (const std::vector<Tile> tiles = tiles_of(inputs); inputs.scales)
            assert_issues_as_the_references(inputs, tiles[3 * turn++ % tiles.size()]);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(every_type_and_tile_has_the_references_instruction_descriptor),
        cmocka_unit_test(kernels_issue_the_references_descriptors),
        cmocka_unit_test(so_do_kernels_with_microscales),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
