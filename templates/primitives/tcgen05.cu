// Blackwell's fifth-generation tensor cores, whose sums lie in tensor memory: 128 lanes of 512 words. An address there
// is lane << 16 | column. With a `cta_group` of 2, a pair of CTAs multiplies as one.
@ inputs("loaded_fragments", "cta_group", "mma_kind", "sum_constraint", "view")
@ local group = ".cta_group::" .. cta_group

// For a whole warp of each CTA. It waits until the columns are free, and writes their address to shared memory.
DEVICE void tmem_alloc(uint32 address_slot, uint32 columns) {
    asm volatile("tcgen05.alloc${group}.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(address_slot), "r"(columns)
                 : "memory");
}

DEVICE void tmem_relinquish_alloc_permit() {
    asm volatile("tcgen05.relinquish_alloc_permit${group}.sync.aligned;" ::: "memory");
}

DEVICE void tmem_dealloc(uint32 address, uint32 columns) {
    asm volatile("tcgen05.dealloc${group}.sync.aligned.b32 %0, %1;" ::"r"(address), "r"(columns) : "memory");
}

// A barrier orders tcgen05's operations only between these two.
DEVICE void tcgen05_fence_before_thread_sync() {
    asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
}

DEVICE void tcgen05_fence_after_thread_sync() {
    asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
}

// sums (+)= lhs * rhs, 32 bytes deep. One thread issues it, in a pair one of the first CTA.
@ if view.microscales then
DEVICE void tcgen05_mma(uint32 sums, uint64 lhs, uint64 rhs, uint32 instruction, bool accumulate, uint32 lhs_scales,
                        uint32 rhs_scales) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %4, 0;\n"
                 "tcgen05.mma${group}.kind::${mma_kind}.block_scale.block${view.microscales.block}"
                 " [%0], %1, %2, %3, [%5], [%6], p; }"
                 :
                 : "r"(sums), "l"(lhs), "l"(rhs), "r"(instruction), "r"(int(accumulate)), "r"(lhs_scales),
                   "r"(rhs_scales)
                 : "memory");
}

// 32 rows of 16 bytes, to four columns of every warp's lanes. This thread's later MMAs see them.
DEVICE void tcgen05_copy_scales(uint32 to, uint64 from) {
    asm volatile("tcgen05.cp${group}.32x128b.warpx4 [%0], %1;" ::"r"(to), "l"(from) : "memory");
}
@ else
DEVICE void tcgen05_mma(uint32 sums, uint64 lhs, uint64 rhs, uint32 instruction, bool accumulate) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %4, 0;\n"
                 "tcgen05.mma${group}.kind::${mma_kind} [%0], %1, %2, %3, p; }"
                 :
                 : "r"(sums), "l"(lhs), "l"(rhs), "r"(instruction), "r"(int(accumulate))
                 : "memory");
}
@ end

// One arrival at that barrier of each CTA in the group, when all that this thread has issued is complete.
DEVICE void tcgen05_commit(uint32 barrier) {
@ local commit = "tcgen05.commit" .. group .. ".mbarrier::arrive::one.shared::cluster"
@ if cta_group == 2 then
    asm volatile("${commit}.multicast::cluster.b64 [%0], %1;" ::"r"(barrier), "h"(uint16(3)) : "memory");
@ else
    asm volatile("${commit}.b64 [%0];" ::"r"(barrier) : "memory");
@ end
}

// For a whole warp: 16 lanes by ${8 * loaded_fragments} columns, as fragments like those of mma.sync.
DEVICE void tmem_load(Fragment *sums, uint32 address) {
@ local count = 4 * loaded_fragments
    asm volatile("tcgen05.ld.sync.aligned.16x256b.x${loaded_fragments}.b32 {${repeated('%#', count)}}, [%${count}];"
                 : ${repeated('"=' .. sum_constraint .. '"(sums[# / 4].value[# % 4])', count)}
                 : "r"(address)
                 : "memory");
}

DEVICE void tmem_wait_for_loads() {
    asm volatile("tcgen05.wait::ld.sync.aligned;" ::: "memory");
}
