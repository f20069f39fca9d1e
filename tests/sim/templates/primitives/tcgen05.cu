@ inputs("loaded_fragments", "cta_group", "mma_kind", "view")
using sim::tcgen05_fence_after_thread_sync, sim::tcgen05_fence_before_thread_sync;
using sim::tmem_relinquish_alloc_permit, sim::tmem_wait_for_loads;

DEVICE void tmem_alloc(uint32 address_slot, uint32 columns) { sim::tmem_alloc(${cta_group}, address_slot, columns); }
DEVICE void tmem_dealloc(uint32 address, uint32 columns) { sim::tmem_dealloc(${cta_group}, address, columns); }

@ if view.microscales then
DEVICE void tcgen05_mma(uint32 sums, uint64 lhs, uint64 rhs, uint32 instruction, bool accumulate, uint32 lhs_scales,
                        uint32 rhs_scales) {
    sim::tcgen05_mma({${cta_group}, sim::MmaKind::${mma_kind}, sums, lhs, rhs, instruction, accumulate,
                      ${view.microscales.block}, lhs_scales, rhs_scales});
}

DEVICE void tcgen05_copy_scales(uint32 to, uint64 from) { sim::tcgen05_copy_scales(${cta_group}, to, from); }
@ else
DEVICE void tcgen05_mma(uint32 sums, uint64 lhs, uint64 rhs, uint32 instruction, bool accumulate) {
    sim::tcgen05_mma({${cta_group}, sim::MmaKind::${mma_kind}, sums, lhs, rhs, instruction, accumulate});
}
@ end

DEVICE void tcgen05_commit(uint32 barrier) { sim::tcgen05_commit(${cta_group}, barrier); }

DEVICE void tmem_load(Fragment *sums, uint32 address) {
    sim::tmem_load(reinterpret_cast<uint32 *>(sums), ${4 * loaded_fragments}, address);
}
