// Kernels that a test writes itself, against tests/sim/machine.hpp.
#pragma once

#include "tests/sim/lanes.hpp"

extern "C" {
#include "tests/support/test.h"
}

namespace sim {

// Runs one cluster, with 128 KiB of shared memory in each CTA. A kernel cannot use cmocka's assertions, but may fault.
inline gemm_jit_status run_by_hand(const Action &kernel, u32 warps = 1, u32 ctas = 1, bool starves = false) {
    const auto call = [](const void *action) { (*static_cast<const Action *>(action))(); };
    const std::string failure = run({call, &kernel, 32, ctas, 32 * warps, 128 << 10, ctas, 1, 1, starves});
    return failure.empty() ? GEMM_JIT_OK : GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "%s", failure.c_str());
}

// Tensor memory and one barrier, at the end of shared memory. All the threads of a cluster use it together.
struct TensorCore {
    const int cta_group;
    const u32 base = shared_base(), barrier = base + (128 << 10) - 8, columns;
    u32 memory = 0;

    explicit TensorCore(int cta_group = 1, u32 columns = 512) : cta_group(cta_group), columns(columns) {
        if (thread_index.x == 0)
            mbarrier_init(barrier, 1);
        sync_cluster();
        if (thread_index.x < 32)
            tmem_alloc(cta_group, barrier - 8, columns);
        sync_cluster();
        memory = *reinterpret_cast<u32 *>(shared_bytes(barrier - 8, 4));
    }

    // One thread issues, and all wait for what it has issued.
    void complete(const Action &issue) const {
        if (thread_index.x == 0 && cluster_rank() == 0) {
            issue();
            tcgen05_commit(cta_group, barrier);
        }
        mbarrier_wait(barrier, 0);
        tcgen05_fence_after_thread_sync();
    }

    void free() const {
        tcgen05_fence_before_thread_sync();
        sync_cluster();
        if (thread_index.x < 32)
            tmem_dealloc(cta_group, memory, columns);
    }
};

} // namespace sim
