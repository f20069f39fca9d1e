// The rules of tcgen05 that no small change to our kernels would break. sim/blackwell_faults has the others.
#include "tests/sim/by_hand.hpp"
#include "tests/sim/references.hpp"

using namespace sim;

namespace {

#define assert_faults(status, words) assert_fails(status, GEMM_JIT_DEVICE_ERROR, words)

using Change = std::function<void(Tcgen05Mma &)>;

// One of 128 x 16 in f16, or with scales one of 128 x 128 in NVFP4.
Tcgen05Mma legal_mma(const TensorCore &core, bool scaled = false) {
    const u64 tile = cute().at("tile k 128 128")[0] + core.base / 16;
    if (!scaled)
        return {1, MmaKind::f16, core.memory, tile, tile, u32(cute().at("instruction f16 f16 k k 128")[0]), false};
    const u32 word = u32(cute().at("scaled e2m1 e2m1 ue4m3 128 128")[0]), scales = core.memory + 128;
    return {1, MmaKind::mxf4nvf4, core.memory, tile, tile, word, false, 16, scales, scales};
}

gemm_jit_status issue(const std::function<void(const TensorCore &)> &operations) {
    return run_by_hand([&] {
        const TensorCore core(1, 256);
        core.complete([&] { operations(core); });
        core.free();
    });
}

gemm_jit_status multiply(const Change &change, bool scaled = false) {
    return issue([&](const TensorCore &core) {
        Tcgen05Mma mma = legal_mma(core, scaled);
        if (scaled)
            tcgen05_copy_scales(1, mma.lhs_scales, cute().at("copy")[0] + core.base / 16);
        change(mma);
        tcgen05_mma(mma);
    });
}

Change flip(u32 bits) {
    return [=](Tcgen05Mma &mma) { mma.instruction ^= bits; };
}

TEST(the_mmas_that_are_changed_are_legal) {
    assert_ok(multiply(flip(0)));
    assert_ok(multiply(flip(0), true));
}

TEST(an_instruction_descriptor_must_be_legal_for_its_kind) {
    for (int bit : {0, 2, 3, 6, 13, 14, 23, 29, 30})
        assert_faults(multiply(flip(1U << bit)), "reserved");
    assert_faults(multiply(flip(3 << 4)), "32-bit sums");
    assert_faults(multiply(flip(2 << 7)), "input type 2");
    assert_faults(multiply(flip(1 << 10)), "mix f16 with bf16");
    assert_faults(multiply(flip(3 << 27)), "256 x 16 is illegal");
    assert_faults(multiply(flip(1 << 22)), "128 x 272 is illegal");
    assert_faults(multiply(flip(1 << 15), true), "K-major");
    assert_faults(multiply(flip(2 << 29), true), "4 scales cannot start at byte 2");
    assert_faults(multiply([](Tcgen05Mma &mma) { mma.scale_block = 32; }, true), "blocks of 32");
}

TEST(a_shared_memory_descriptor_must_be_legal) {
    assert_faults(multiply([](Tcgen05Mma &mma) { mma.lhs ^= 1ULL << 46; }), "wrong version");
    assert_faults(multiply([](Tcgen05Mma &mma) { mma.rhs ^= 1ULL << 61; }), "swizzle mode 3");
    assert_faults(multiply([](Tcgen05Mma &mma) { mma.rhs += 128 / 16; }), "base offset");
}

TEST(an_mma_uses_only_what_is_allocated_and_written) {
    assert_faults(multiply([](Tcgen05Mma &mma) { mma.sums = 0; }), "not allocated");
    assert_faults(multiply([](Tcgen05Mma &mma) { mma.sums += 248; }), "not allocated");
    assert_faults(multiply([](Tcgen05Mma &mma) { mma.sums += 16 << 16; }), "cannot start in lane 16");
    assert_faults(multiply([](Tcgen05Mma &mma) { mma.accumulate = true; }), "never written");
    assert_faults(multiply([](Tcgen05Mma &mma) { mma.rhs_scales += 4; }, true), "none have been copied");
}

TEST(mmas_of_different_accumulators_are_not_pipelined) {
    const auto twice = [](u32 columns_apart) {
        return multiply([=](Tcgen05Mma &mma) {
            tcgen05_mma(mma);
            mma.sums += columns_apart;
        });
    };
    assert_ok(twice(0));
    assert_ok(twice(16));
    assert_faults(twice(8), "another pipeline");
}

TEST(an_input_must_stay_until_the_commit_arrives) {
    assert_faults(issue([](const TensorCore &core) {
                      tcgen05_mma(legal_mma(core));
                      *shared_bytes(core.base, 1) = 0;
                  }),
                  "changes while");
}

TEST(allocations_follow_the_manual) {
    const auto allocate = [](u32 first, u32 second, bool relinquishes) {
        return run_by_hand([=] {
            const TensorCore core(1, first);
            if (relinquishes)
                tmem_relinquish_alloc_permit();
            TensorCore(1, second).free();
            core.free();
        });
    };
    assert_ok(allocate(256, 128, false));
    assert_faults(allocate(96, 32, false), "96 columns");
    assert_faults(allocate(128, 256, false), "from 32 to 128");
    assert_faults(allocate(256, 128, true), "permit");
    assert_faults(allocate(512, 32, false), "deadlock");
    assert_faults(run_by_hand([] { tmem_dealloc(1, TensorCore().memory, 256); }), "not what it allocated");
}

TEST(a_warp_acts_as_one) {
    assert_faults(run_by_hand([] { tmem_alloc(1, shared_base(), 32 << thread_index.x % 2); }), "different operands");
    assert_faults(run_by_hand([] { thread_index.x ? tmem_wait_for_loads() : void(); }), "whole warp");
}

TEST(a_pair_needs_both_its_ctas) {
    assert_ok(run_by_hand([] { TensorCore(2).free(); }, 1, 2));
    assert_faults(run_by_hand([] { tmem_alloc(2, shared_base(), 32); }, 1, 2), "both CTAs have started");
    const auto alone = [] {
        sync_cluster();
        if (cluster_rank() == 0) {
            sync_cluster();
            tmem_alloc(2, shared_base(), 32);
        }
    };
    assert_faults(run_by_hand(alone, 1, 2), "has exited");
}

// The first warp ends two phases with no wait between them, so a warp that lags never sees the first end.
TEST(a_starved_warp_misses_a_phase_that_is_not_held_for_it) {
    const Action kernel = [] {
        const u32 barrier = shared_base();
        if (thread_index.x == 0)
            mbarrier_init(barrier, 1);
        sync_block();
        if (thread_index.x == 0) {
            tcgen05_commit(1, barrier);
            tcgen05_commit(1, barrier);
        }
        if (thread_index.x >= 32)
            mbarrier_wait(barrier, 0);
        sync_block();
        mbarrier_wait(barrier, 1);
    };
    assert_ok(run_by_hand(kernel, 32));
    assert_faults(run_by_hand(kernel, 32, 1, true), "deadlock");
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(the_mmas_that_are_changed_are_legal),
        cmocka_unit_test(an_instruction_descriptor_must_be_legal_for_its_kind),
        cmocka_unit_test(a_shared_memory_descriptor_must_be_legal),
        cmocka_unit_test(an_mma_uses_only_what_is_allocated_and_written),
        cmocka_unit_test(mmas_of_different_accumulators_are_not_pipelined),
        cmocka_unit_test(an_input_must_stay_until_the_commit_arrives),
        cmocka_unit_test(allocations_follow_the_manual),
        cmocka_unit_test(a_warp_acts_as_one),
        cmocka_unit_test(a_pair_needs_both_its_ctas),
        cmocka_unit_test(a_starved_warp_misses_a_phase_that_is_not_held_for_it),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
