// Clusters, and the barriers in shared memory that count arrivals and bytes.
@ inputs("problem", "sum_constraint")

DEVICE int cluster_rank() {
    int rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

// These two meet every thread of the cluster that has not exited. They publish only what fence_mbarrier_init() covers.
DEVICE void cluster_arrive() {
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

DEVICE void cluster_wait() {
    asm volatile("barrier.cluster.wait;" ::: "memory");
}

DEVICE void cluster_sync() {
    cluster_arrive();
    cluster_wait();
}

// The same place in the shared memory of another CTA of the cluster.
DEVICE uint32 in_peer(uint32 address, int rank) {
    uint32 mapped;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
    return mapped;
}

DEVICE void mbarrier_init(uint32 barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

DEVICE void fence_mbarrier_init() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

DEVICE void arrive(uint32 barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

DEVICE void arrive_at_peer(uint32 peer_barrier) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(peer_barrier) : "memory");
}

DEVICE void mbarrier_arrive_expect_tx(uint32 barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

// Returns once the phase of that parity is over.
DEVICE void mbarrier_wait(uint32 barrier, uint32 parity) {
    asm volatile("{ .reg .pred over;\n"
                 "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
                 "@!over bra AGAIN; }" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

// The same without waiting: true if it is over.
DEVICE bool mbarrier_test(uint32 barrier, uint32 parity) {
    uint32 is_over;
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(is_over)
                 : "r"(barrier), "r"(parity)
                 : "memory");
    return is_over;
}

// The peer's barrier counts the bytes as they land.
DEVICE void send_to_peer(uint32 peer_address, const Fragment &fragment, uint32 peer_barrier) {
@ local count = 16 // problem.sum.bytes
#pragma unroll
    for (int i = 0; i < FRAGMENT_VALUES; i += ${count}, peer_address += 16)
        asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v${count}.b${problem.sum.bits} "
                     "[%${count}], {${repeated('%#', count)}}, [%${count + 1}];"
                     :
                     : ${repeated('"' .. sum_constraint .. '"(fragment.value[i + #])', count)}, "r"(peer_address),
                       "r"(peer_barrier)
                     : "memory");
}
