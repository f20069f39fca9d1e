// The simulator's count of bank conflicts, on patterns whose conflicts the vendors state, and then on the main loops.
#include "tests/sim/simulator.h"
#include "tests/support/generate.h"
#include "tests/support/product.h"
#include "tests/support/reference.h"

#define LOAD(bytes, offset) "access_shared(Access::load, base + (" #offset "), " #bytes ");"
#define STORE(bytes, offset) "access_shared(Access::store, base + (" #offset "), " #bytes ");"
#define LDMATRIX(offset) "u32 words[4]; load_matrices(base + (" #offset "), false, words);"
#define STMATRIX(offset) "u32 words[4] = {}; store_matrices(base + (" #offset "), false, words);"

// Only lane 0 and one other take part, in the same banks.
#define AGAINST_LANE(other, access, bytes) "if (lane == 0 || lane == " #other ")" access(bytes, lane * 256)

typedef struct pattern {
    const char *target, *statements;
    sim_bank_conflicts expected;
} pattern;

static void assert_counts(const pattern *patterns, size_t count) {
    int wrong = 0;
    for (const pattern *p = patterns; p < patterns + count; p++) {
        sim_bank_conflicts found = {0};
        assert_ok(sim_execute(p->statements, &(sim_run){p->target, .resident_clusters = 1, .conflicts = &found}));
        if (memcmp(&found, &p->expected, sizeof found) != 0) {
            print_error("%s on %s: %ld loads with %ld extra cycles, %ld stores with %ld\n", p->statements, p->target,
                        found.loads.instructions, found.loads.extra_cycles, found.stores.instructions,
                        found.stores.extra_cycles);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

// The first five are the figures of the CUDA C++ Programming Guide's "Shared Memory".
TEST(nvidia_serves_32_banks_and_broadcasts) {
    static const pattern patterns[] = {
        {"sm_80", LOAD(4, lane * 4), {.loads = {1, 0}}},
        {"sm_80", LOAD(4, lane * 8), {.loads = {1, 1}}},
        {"sm_80", LOAD(4, lane * 12), {.loads = {1, 0}}},
        {"sm_80", LOAD(4, lane * 13 % 32 * 4), {.loads = {1, 0}}},
        {"sm_80", LOAD(4, lane / 16 * 32), {.loads = {1, 0}}},
        {"sm_80", STORE(4, lane * 128), {.stores = {1, 31}}},
        {"sm_80", LOAD(2, lane * 2), {.loads = {1, 0}}},
        {"sm_80", LOAD(2, lane * 64), {.loads = {1, 15}}},
    };
    assert_counts(patterns, GJ_COUNT(patterns));
}

TEST(nvidia_serves_wide_accesses_by_halves_and_quarters_of_a_warp) {
    static const pattern patterns[] = {
        {"sm_80", LOAD(8, lane * 8), {.loads = {1, 0}}},
        {"sm_80", LOAD(8, lane * 16), {.loads = {1, 2}}},
        {"sm_80", LOAD(16, lane % 8 * 16 + lane / 8 * 1024), {.loads = {1, 0}}},
        {"sm_80", STORE(16, lane * 32), {.stores = {1, 4}}},
        {"sm_80", LOAD(32, lane * 32), {.loads = {2, 8}}},
        // With equal pairs of lanes, half a warp is one phase.
        {"sm_80", LOAD(16, lane / 2 * 16), {.loads = {1, 0}}},
        {"sm_80", LOAD(16, lane % 2 * 16 + lane / 8 * 128), {.loads = {1, 2}}},
        {"sm_80", LOAD(16, lane % 4 * 16 + lane / 8 * 128), {.loads = {1, 0}}},
    };
    assert_counts(patterns, GJ_COUNT(patterns));
}

TEST(each_matrix_of_ldmatrix_and_stmatrix_is_a_phase_and_copies_are_stores) {
    static const pattern patterns[] = {
        {"sm_80", LDMATRIX(lane * 128), {.loads = {1, 28}}},
        {"sm_80", LDMATRIX(lane * 128 + lane % 8 * 16), {.loads = {1, 0}}},
        {"sm_80", LDMATRIX(lane % 2 * 16 + lane / 8 * 128), {.loads = {1, 0}}},
        {"sm_90a", STMATRIX(lane * 64), {.stores = {1, 12}}},
        {"sm_80", "cp_async(base + lane * 32, nullptr, 0);", {.stores = {1, 4}}},
        {"sm_80", "cp_async(base + lane * 4, nullptr, 0, 4);", {.stores = {1, 0}}},
    };
    assert_counts(patterns, GJ_COUNT(patterns));
}

// What rocprof counted on an MI300X (nod-ai/amd-shark-ai, docs/empirical-lds/cdna3info.md).
TEST(strided_loads_on_gfx942_cost_what_amd_measured) {
    static const pattern patterns[] = {
        {"gfx942", LOAD(4, lane * 4), {.loads = {1, 0}}},    {"gfx942", LOAD(4, lane * 16), {.loads = {1, 6}}},
        {"gfx942", LOAD(4, lane * 256), {.loads = {1, 62}}}, {"gfx942", LOAD(8, lane * 16), {.loads = {1, 4}}},
        {"gfx942", LOAD(8, lane * 128), {.loads = {1, 60}}}, {"gfx942", LOAD(16, lane * 16), {.loads = {1, 0}}},
        {"gfx942", LOAD(16, lane * 32), {.loads = {1, 8}}},  {"gfx942", LOAD(16, lane * 128), {.loads = {1, 56}}},
    };
    assert_counts(patterns, GJ_COUNT(patterns));
}

TEST(each_amd_target_has_its_own_groups_of_lanes) {
    static const pattern patterns[] = {
        {"gfx90a", AGAINST_LANE(20, LOAD, 16), {.loads = {1, 1}}},
        {"gfx942", AGAINST_LANE(4, LOAD, 16), {.loads = {1, 0}}},
        {"gfx942", AGAINST_LANE(4, STORE, 16), {.stores = {1, 1}}},
        // An operand of MFMA, from rows of 128 bytes that are padded, and then swizzled.
        {"gfx942", LOAD(16, lane % 16 * 144 + lane / 16 * 16), {.loads = {1, 8}}},
        {"gfx942", LOAD(16, lane % 16 * 128 + (lane / 16 ^ lane % 8) * 16), {.loads = {1, 0}}},
        {"gfx950", AGAINST_LANE(63, LOAD, 4), {.loads = {1, 1}}},
        {"gfx950", AGAINST_LANE(12, LOAD, 16), {.loads = {1, 1}}},
        {"gfx950", AGAINST_LANE(8, LOAD, 16), {.loads = {1, 0}}},
        {"gfx950", LOAD(16, lane * 16), {.loads = {1, 0}}},
        {"gfx950", LOAD(8, lane * 128), {.loads = {1, 30}}},
        {"gfx950", STORE(8, lane * 128), {.stores = {1, 60}}},
        {"gfx1100", AGAINST_LANE(20, LOAD, 16), {.loads = {1, 1}}},
        {"gfx1201", AGAINST_LANE(20, LOAD, 16), {.loads = {1, 0}}},
    };
    assert_counts(patterns, GJ_COUNT(patterns));
}

TEST(lanes_that_diverge_are_matched_by_instruction) {
    static const pattern patterns[] = {
        // The two sides of a branch are two instructions, even through one function.
        {"sm_80",
         "auto load = [&] {" LOAD(4, lane % 16 * 4 + lane / 16 * 128) "}; if (lane < 16) load(); else load();",
         {.loads = {2, 0}}},
        // Lanes join again after a branch.
        {"sm_80", "if (lane % 2)" LOAD(4, 0) LOAD(4, lane * 8), {.loads = {2, 1}}},
        // They leave a loop one by one.
        {"sm_80", "for (u32 i = lane; i < 36; i += 32)" LOAD(4, i * 128), {.loads = {2, 31 + 3}}},
        // They take turns between barriers.
        {"sm_80",
         "for (u32 i = 0; i < 2; i++, sync_block()) if (lane / 16 == i)" STORE(4, lane % 16 * 4 + i * 128),
         {.stores = {2, 0}}},
    };
    assert_counts(patterns, GJ_COUNT(patterns));
}

static gj_variant first_choice(const char *target) {
    gj_problem problem;
    gj_ranking ranking;
    assert_ok(problem_parse("4096x4096x4096 --a bf16", &problem));
    assert_ok(generate_ranking(target, &problem, false, &ranking));
    gj_variant first = ranking.items[0].variant;
    free(ranking.items);
    return first;
}

#define SWIZZLE "uint32 swizzled(uint32 row, uint32 vec) {"

static sim_bank_conflicts conflicts_of(const char *target, const char *variant, test_spec spec, bool is_swizzled) {
    sim_bank_conflicts found = {0};
    test_product product = product_create(spec);
    const char *find = is_swizzled ? NULL : SWIZZLE, *replace = is_swizzled ? NULL : SWIZZLE " return vec;";
    assert_ok(sim_multiply(&product.args, &(sim_run){target, variant, 2, 1, 1, find, replace, &found}));
    assert_ok(product_check(&product));
    product_destroy(&product);
    return found;
}

TEST(the_swizzle_leaves_the_first_choice_for_a_large_product_no_conflict) {
    static const char *const targets[] = {"sm_80", "gfx942", "gfx950"};
    test_spec spec = spec_plain(256, 256, 192, GEMM_JIT_BF16); // which fills the largest tile
    for (size_t i = 0; i < GJ_COUNT(targets); i++) {
        gj_variant variant = first_choice(targets[i]);
        print_message("%s: %s\n", targets[i], variant.text);
        sim_bank_conflicts swizzled = conflicts_of(targets[i], variant.text, spec, true);
        assert_true(swizzled.loads.instructions > 0 && swizzled.stores.instructions > 0);
        assert_int_equal(swizzled.loads.extra_cycles, 0);
        assert_int_equal(swizzled.stores.extra_cycles, 0);
        sim_bank_conflicts plain = conflicts_of(targets[i], variant.text, spec, false);
        assert_int_equal(plain.loads.instructions, swizzled.loads.instructions);
        assert_true(plain.loads.extra_cycles >= plain.loads.instructions);
    }
}

TEST(doubles_that_are_loaded_one_by_one_meet_no_conflict) {
    const char *variant = "tiled,tile=64x64x64,warps=2x2,scheduler=data-parallel";
    test_spec spec = spec_plain(64, 64, 48, GEMM_JIT_F64);
    assert_int_equal(conflicts_of("sm_80", variant, spec, true).loads.extra_cycles, 0);
    assert_true(conflicts_of("sm_80", variant, spec, false).loads.extra_cycles > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nvidia_serves_32_banks_and_broadcasts),
        cmocka_unit_test(nvidia_serves_wide_accesses_by_halves_and_quarters_of_a_warp),
        cmocka_unit_test(each_matrix_of_ldmatrix_and_stmatrix_is_a_phase_and_copies_are_stores),
        cmocka_unit_test(strided_loads_on_gfx942_cost_what_amd_measured),
        cmocka_unit_test(each_amd_target_has_its_own_groups_of_lanes),
        cmocka_unit_test(lanes_that_diverge_are_matched_by_instruction),
        cmocka_unit_test(the_swizzle_leaves_the_first_choice_for_a_large_product_no_conflict),
        cmocka_unit_test(doubles_that_are_loaded_one_by_one_meet_no_conflict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
