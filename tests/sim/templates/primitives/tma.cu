DEVICE bool elect_one() { return lane_index() == 0; }
DEVICE void prefetch_map(const TensorMap &) {}
DEVICE void prefetch_sector(const void *from) { (void)*(const volatile char *)from; }
DEVICE void prefetch_line(const void *from) {
    const volatile char *line = (const volatile char *)from;
    (void)(line[0] + line[127]);
}
DEVICE Vec128 load_streaming(const void *from) { return load_global<Vec128>(from); }
DEVICE void store_streaming_if(bool wanted, void *to, const Vec128 &vec) { store_global_if(wanted, to, vec); }
DEVICE uint64 cache_policy(bool) { return 0; }

template <class At> DEVICE void tma_load_from(uint32 to, const TensorMap &map, At at, uint32 barrier, int cta_group) {
    sim::tma_load(to, &map, &at.column, __is_same(At, InterleavedCorner), barrier, cta_group);
}

@ for _, corner in ipairs({ "Corner", "InterleavedCorner" }) do
DEVICE void tma_load(uint32 to, const TensorMap &map, ${corner} at, uint32 barrier, uint64) {
    tma_load_from(to, map, at, barrier, 1);
}

DEVICE void tma_load_for_pair(uint32 to, const TensorMap &map, ${corner} at, uint32 barrier, uint64) {
    tma_load_from(sim::own(to), map, at, barrier, 2);
}

DEVICE void tma_load_multicast(uint32 to, const TensorMap &map, ${corner} at, uint32 barrier, uint64 policy, uint16 ranks) {
    for (int rank = 0; rank < 16; rank++)
        if (ranks >> rank & 1)
            tma_load(in_peer(to, rank), map, at, in_peer(barrier, rank), policy);
}
@ end

DEVICE void load_bytes(uint32 to, const void *from, int bytes, uint32 barrier, uint64) {
    sim::load_bytes(to, from, bytes, barrier);
}

@ for _, bytes in ipairs({ 4, 16 }) do
DEVICE void copy_float${bytes > 4 and "s" or ""}_async_if(bool wanted, uint32 to, const float *from) {
    if (wanted)
        sim::cp_async(to, from, ${bytes}, ${bytes});
}
@ end
DEVICE void arrive_after_floats(uint32 barrier) { sim::arrive_after_copies(barrier); }
DEVICE void wait_for_floats() {}
DEVICE float load_shared_float(uint32 from) { return in_shared<float>(from); }
DEVICE uint32 load_shared_word(uint32 from) { return in_shared<uint32>(from); }

DEVICE void tma_store(const TensorMap &map, Corner at, uint32 from) { sim::tma_store(&map, &at.column, from); }
DEVICE void tma_store_commit() { sim::commit(sim::Queue::stores); }
template <int PENDING> DEVICE void tma_store_wait_read() { sim::wait(sim::Queue::stores, PENDING); }
DEVICE void fence_proxy_async() {}
DEVICE void store_matrices(uint32 row, const Vec128 &vec) { sim::store_matrices(row, false, vec.word); }
DEVICE void store_matrices_transposed(uint32 row, const Vec128 &vec) { sim::store_matrices(row, true, vec.word); }

template <int REGISTERS> DEVICE void warpgroup_reg_dealloc() {}
template <int REGISTERS> DEVICE void warpgroup_reg_alloc() {}
template <int THREADS> DEVICE void named_barrier_wait(int id) { sim::named_barrier(id, THREADS, true); }
template <int THREADS> DEVICE void named_barrier_arrive(int id) { sim::named_barrier(id, THREADS, false); }
