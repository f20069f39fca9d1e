// The tensor memory accelerator (TMA), and what warp specialisation needs.
@ inputs("paired", "target")
@ -- Without multicast in hardware, a load that names the cluster becomes a call, which also undoes setmaxnreg.
@ local space = target.block_scaled_mma and "shared::cta" or "shared::cluster"

// True in one lane.
DEVICE bool elect_one() {
    uint32 elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

DEVICE void prefetch_map(const TensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

DEVICE void prefetch_sector(const void *from) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(from));
}

// 128 bytes, into L2.
DEVICE void prefetch_line(const void *from) {
    asm volatile("prefetch.global.L2 [%0]; prefetch.global.L2 [%0 + 64];" ::"l"(from));
}

// L2 evicts these first.
DEVICE Vec128 load_streaming(const void *from) {
    Vec128 vec;
    asm volatile("ld.global.cs.v4.b32 {%0, %1, %2, %3}, [%4];" : ${repeated('"=r"(vec.word[#])', 4)} : "l"(from) : "memory");
    return vec;
}

DEVICE void store_streaming_if(bool wanted, void *to, const Vec128 &vec) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %5, 0; @p st.global.cs.v4.b32 [%0], {%1, %2, %3, %4}; }"
                 :
                 : "l"(to), ${repeated('"r"(vec.word[#])', 4)}, "r"(int(wanted))
                 : "memory");
}

// The neutral policy is not evict_normal, which keeps the loads of neighbouring SMs from being merged on their way
// to L2, and so can halve the rate at which they are served.
DEVICE uint64 cache_policy(bool evict_first) {
    uint64 first, neutral;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_unchanged.b64 %0, 1.0;" : "=l"(neutral));
    return evict_first ? first : neutral;
}

@ for _, form in ipairs({
@     { corner = "Corner", rank = 3, at = "%4, %5, %6" },
@     { corner = "InterleavedCorner", rank = 4, at = "%4, 0, %5, %6" },
@ }) do
@     local load = ("cp.async.bulk.tensor.%dd.%s.global.mbarrier::complete_tx::bytes"):format(form.rank, space)
@     local at = ('"r"(at.column), "r"(at.row%s), "r"(at.batch)'):format(form.rank == 4 and " >> 1" or "")
// What lies outside the tensor arrives as zeros, and counts towards the barrier's bytes all the same.
DEVICE void tma_load(uint32 to, const TensorMap &map, ${form.corner} at, uint32 barrier, uint64 policy) {
    asm volatile("${load}.L2::cache_hint [%0], [%1, {${form.at}}], [%2], %3;"
                 :
                 : "r"(to), "l"(&map), "r"(barrier), "l"(policy), ${at}
                 : "memory");
}

@     if paired then
// The barrier may be that of the other CTA of the pair.
DEVICE void tma_load_for_pair(uint32 to, const TensorMap &map, ${form.corner} at, uint32 barrier, uint64 policy) {
    asm volatile("${load}.cta_group::2.L2::cache_hint [%0], [%1, {${form.at}}], [%2], %3;"
                 :
                 : "r"(to), "l"(&map), "r"(barrier), "l"(policy), ${at}
                 : "memory");
}

@     end
// To the same address and barrier in each CTA that has a bit in `ranks`.
DEVICE void tma_load_multicast(uint32 to, const TensorMap &map, ${form.corner} at, uint32 barrier, uint64 policy,
                               uint16 ranks) {
    asm volatile("${load}.multicast::cluster.L2::cache_hint [%0], [%1, {${form.at}}], [%2], %7, %3;"
                 :
                 : "r"(to), "l"(&map), "r"(barrier), "l"(policy), ${at}, "h"(ranks)
                 : "memory");
}

@ end
// Adjacent bytes, a multiple of 16, which need no map.
DEVICE void load_bytes(uint32 to, const void *from, int bytes, uint32 barrier, uint64 policy) {
    asm volatile("cp.async.bulk.${space}.global.mbarrier::complete_tx::bytes.L2::cache_hint"
                 " [%0], [%1], %2, [%3], %4;"
                 :
                 : "r"(to), "l"(from), "r"(bytes), "r"(barrier), "l"(policy)
                 : "memory");
}

@ for _, form in ipairs({ { name = "float", cache = "ca", bytes = 4 }, { name = "floats", cache = "cg", bytes = 16 } }) do
DEVICE void copy_${form.name}_async_if(bool wanted, uint32 to, const float *from) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.${form.cache}.shared.global [%0], [%1], ${form.bytes}; }"
                 :
                 : "r"(to), "l"(from), "r"(int(wanted))
                 : "memory");
}

@ end
// One arrival, when all this thread's floats have landed.
DEVICE void arrive_after_floats(uint32 barrier) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

DEVICE void wait_for_floats() {
    asm volatile("cp.async.wait_all;" ::: "memory");
}

DEVICE float load_shared_float(uint32 from) {
    float value;
    asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(from) : "memory");
    return value;
}

DEVICE uint32 load_shared_word(uint32 from) {
    uint32 word;
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(word) : "r"(from) : "memory");
    return word;
}

DEVICE void tma_store(const TensorMap &map, Corner at, uint32 from) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
                 :
                 : "l"(&map), "r"(at.column), "r"(at.row), "r"(at.batch), "r"(from)
                 : "memory");
}

DEVICE void tma_store_commit() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Returns once all but this thread's latest PENDING commits of stores have read their shared memory.
template <int PENDING> DEVICE void tma_store_wait_read() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

// Lets TMA see this thread's ordinary writes to shared memory.
DEVICE void fence_proxy_async() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}
@ for _, form in ipairs({ { name = "", suffix = "" }, { name = "_transposed", suffix = ".trans" } }) do

// Four 8 x 8 matrices; lane l names row l % 8 of matrix l / 8.
DEVICE void store_matrices${form.name}(uint32 row, const Vec128 &vec) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4${form.suffix}.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(row), ${repeated('"r"(vec.word[#])', 4)}
                 : "memory");
}
@ end

template <int REGISTERS> DEVICE void warpgroup_reg_dealloc() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int REGISTERS> DEVICE void warpgroup_reg_alloc() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int THREADS> DEVICE void named_barrier_wait(int id) {
    asm volatile("bar.sync %0, %1;" ::"r"(id), "n"(THREADS) : "memory");
}

template <int THREADS> DEVICE void named_barrier_arrive(int id) {
    asm volatile("bar.arrive %0, %1;" ::"r"(id), "n"(THREADS) : "memory");
}
