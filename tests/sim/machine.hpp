// What a simulated kernel can ask of the machine. The stand-ins in templates/primitives call these, each lane on a
// fiber of its own. Whatever is asynchronous on a GPU happens here as late as it legally may.
#pragma once

namespace sim {

using u32 = unsigned;
using u64 = unsigned long long;

struct Index {
    u32 x;
};

// Of the lane that is running.
extern Index thread_index, block_index, block_size, grid_size;
int cluster_rank();

// Ends the launch with that message.
[[noreturn]] void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Shared memory starts as NaNs. An address names a CTA of the cluster too.
u32 shared_base();
u32 in_peer(u32 address, int rank);
char *shared_bytes(u32 address, u32 size);

// For an instruction that reaches only its own CTA's: any other address is a fault.
u32 own(u32 address);

// The same, for a lane's part in an instruction whose bank conflicts count.
enum class Access {
    load,
    load_matrices,
    store
};
char *access_shared(Access access, u32 address, u32 size);

inline u32 swizzle_128(u32 address) {
    return address ^ (address >> 7 & 7) << 4;
}

// Every lane of the warp gives up to eight words, and sees all that were given.
using WarpWords = u32[64][8];
const WarpWords &exchange(const u32 *words, int count);

inline const WarpWords &exchange(u32 word) {
    return exchange(&word, 1);
}

void sync_block();
void cluster_arrive();
void cluster_wait();
void sync_cluster();
void named_barrier(int id, int threads, bool waits);

void wait_for_previous_kernel();
void let_next_kernel_start();

void mbarrier_init(u32 barrier, int arrivals);
void arrive(u32 barrier, int expected_bytes);
void mbarrier_wait(u32 barrier, u32 parity);
bool mbarrier_test(u32 barrier, u32 parity);
void send(u32 address, const void *sixteen_bytes, u32 barrier);

// A lane's asynchronous operations of one kind complete in groups, and only when it waits for them.
enum class Queue {
    copies,
    stores,
    multiplies,
    tmem_loads
};
void commit(Queue queue);
void wait(Queue queue, int pending);

// Writes `size` bytes: `bytes` of them from memory, then zeros.
void cp_async(u32 to, const void *from, int bytes, int size = 16);
void arrive_after_copies(u32 barrier);
void load_bytes(u32 to, const void *from, int bytes, u32 barrier);
void tma_load(u32 to, const void *map, const int corner[3], bool is_interleaved, u32 barrier, int cta_group);
void tma_store(const void *map, const int corner[3], u32 from);

enum class Element {
    f16,
    bf16,
    e4m3,
    e5m2,
    e4m3_fnuz,
    e5m2_fnuz,
    e2m1,
    ue8m0,
    ue4m3,
    i8,
    tf32,
    f32,
    f64
};
const float *values_of(Element type); // by their bits
float decode(Element type, u32 bits);
u32 encode(Element type, double value); // FP8 saturates
u32 nearest_tf32(u32 bits, bool ties_to_even);
u32 multiply_add_pairs(Element type, u32 x, u32 y, u32 z);

struct Types {
    Element lhs, rhs;
};

// NVIDIA's instructions keep fewer bits of a sum of FP8 products than a float has.
enum class Fp8Sums {
    coarse,
    full
};

// What one instruction takes of a row or a column: 16 words, each one element or two. Sums are floats or ints.
using Line = unsigned short[16];
void add_products(Types types, const Line &lhs, const Line &rhs, void *total, bool accumulate, Fp8Sums fp8_sums);

void load_matrices(u32 row, bool transposed, u32 words[4]);
void store_matrices(u32 row, bool transposed, const u32 words[4]);
void mma(Types types, void *sums, const u32 lhs[4], u32 rhs_low, u32 rhs_high);

// Both inputs have a thread-id of 0, and `byte` for their byte-id.
struct BlockScales {
    Element type;
    u32 block, byte, lhs, rhs;
};
void mma_block_scaled(Types types, float sums[4], const u32 lhs[4], u32 rhs_low, u32 rhs_high, BlockScales scales);

struct Wgmma {
    Types types;
    int columns;
    u64 lhs;
    const u32 *lhs_registers; // in place of `lhs`; they must stay as they are until the product has been waited for
    u64 rhs;
    bool lhs_transposed, rhs_transposed, accumulate;
    void *sums;
};
void wgmma(const Wgmma &operation);

enum class MmaKind {
    f16,
    tf32,
    f8f6f4,
    i8,
    mxf8f6f4,
    mxf4nvf4
};

struct Tcgen05Mma {
    int cta_group;
    MmaKind kind;
    u32 sums;
    u64 lhs, rhs;
    u32 instruction;
    bool accumulate;
    u32 scale_block = 0, lhs_scales = 0, rhs_scales = 0;
};
void tcgen05_mma(const Tcgen05Mma &mma);
void tcgen05_copy_scales(int cta_group, u32 to, u64 from);
void tcgen05_commit(int cta_group, u32 barrier);
void tcgen05_fence_before_thread_sync();
void tcgen05_fence_after_thread_sync();

void tmem_alloc(int cta_group, u32 address_slot, u32 columns);
void tmem_relinquish_alloc_permit();
void tmem_dealloc(int cta_group, u32 address, u32 columns);
void tmem_load(u32 *registers, int count, u32 address);
void tmem_wait_for_loads();

// A call of one of AMD's 16 x 16 builtins, as the tables of the templates spell it.
struct AmdCall {
    const char *target, *builtin, *arguments;
    Types types;
    int words; // of each input, in a lane
};
struct AmdBuiltin;

// It is a fault if the target has no such builtin, or if that takes other inputs.
const AmdBuiltin *amd_builtin(const AmdCall &call);
void amd_multiply(const AmdBuiltin &builtin, Types types, void *sums, const u32 *lhs, const u32 *rhs);

} // namespace sim
