// Primitives of every AMD target; primitives/cuda.cu says what each is for.
@ inputs("target", "view")

DEVICE uint32 from_lane(uint32 value, int lane) {
    return __builtin_amdgcn_ds_bpermute(lane * 4, value);
}

DEVICE bool in_all_lanes(bool truth) {
    return __builtin_amdgcn_ballot_w${view.instruction.lanes}(!truth) == 0;
}

DEVICE uint64 lanes_where(bool truth) {
    return __builtin_amdgcn_ballot_w${view.instruction.lanes}(truth);
}

DEVICE int count_bits(uint64 bits) {
    return __builtin_popcountll(bits);
}

DEVICE uint32 from_first_lane(uint32 value) {
    return __builtin_amdgcn_readfirstlane(value);
}

DEVICE int warp_index() {
    return from_first_lane(threadIdx.x / WARP_SIZE);
}

DEVICE float bf16_to_float(uint16 bits) {
    return __builtin_bit_cast(float, uint32(bits) << 16);
}

DEVICE uint16 float_to_bf16(float value) {
@ if target.rounds_to_bf16 then
    return __builtin_bit_cast(uint16, __bf16(value));
@ else
    const uint32 bits = __builtin_bit_cast(uint32, value);
    return value != value ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
@ end
}

DEVICE float f16_to_float(uint16 bits) {
    return __builtin_bit_cast(_Float16, bits);
}

DEVICE uint16 float_to_f16(float value) {
    return __builtin_bit_cast(uint16, _Float16(value));
}

@ for _, type in ipairs({ "f16", "bf16" }) do
DEVICE uint32 pack_${type}(float low, float high) {
    return float_to_${type}(low) | uint32(float_to_${type}(high)) << 16;
}

@ end
DEVICE uint32 multiply_add_f16_pairs(uint32 x, uint32 y, uint32 z) {
    typedef _Float16 Pair __attribute__((ext_vector_type(2)));
    const Pair sum = __builtin_elementwise_fma(__builtin_bit_cast(Pair, x), __builtin_bit_cast(Pair, y),
                                               __builtin_bit_cast(Pair, z));
    return __builtin_bit_cast(uint32, sum);
}

// Every use has an exact result in f32, so this rounds once too.
DEVICE uint32 multiply_add_bf16_pairs(uint32 x, uint32 y, uint32 z) {
    const float low = __builtin_fmaf(bf16_to_float(x), bf16_to_float(y), bf16_to_float(z));
    const float high = __builtin_fmaf(bf16_to_float(x >> 16), bf16_to_float(y >> 16), bf16_to_float(z >> 16));
    return pack_bf16(low, high);
}

DEVICE uint32 in_register(uint32 constant) {
    return constant;
}

DEVICE uint32 repeat_half(uint32 word, bool is_upper) {
    return (is_upper ? word >> 16 : word & 0xFFFF) * 0x10001;
}

DEVICE uint32 select_bits(uint32 word, uint32 mask, uint32 others) {
    uint32 bits;
    asm("v_and_or_b32 %0, %1, %2, %3" : "=v"(bits) : "v"(word), "s"(mask), "v"(others));
    return bits;
}

// The instruction wants a byte for each place.
DEVICE uint32 permute_bytes(uint32 low, uint32 high, uint32 places) {
    const uint32 doubled = __builtin_amdgcn_perm(places >> 4, places, 0x05010400);
    return __builtin_amdgcn_perm(high, low, doubled & 0x07070707);
}

DEVICE float exp2_fast(float x) {
    return __builtin_amdgcn_exp2f(x);
}

DEVICE float exp_fast(float x) {
    return exp2_fast(x * 1.44269504f);
}

DEVICE float sqrt_fast(float x) {
    return sqrtf(x);
}

DEVICE float rsqrt_fast(float x) {
    return rsqrtf(x);
}

// The hardware counts in turns.
@ for _, name in ipairs({ "sin", "cos" }) do
DEVICE float ${name}_fast(float x) {
    const float turns = __builtin_rintf(x * 0.159154943f);
    const float rest = __builtin_fmaf(turns, 1.7484555e-7f, __builtin_fmaf(turns, -6.28318548f, x));
    return __builtin_amdgcn_${name}f(rest * 0.159154943f);
}

@ end
DEVICE float divide_full(float x, float y) {
    return x / y;
}

DEVICE float larger_or_nan(float x, float y) {
    return x > y || x != x ? x : y;
}

DEVICE float divide_fast(float x, float y) {
    return x * __builtin_amdgcn_rcpf(y);
}

// Structs cannot be copied between address spaces, but vectors of their size can.
#define GLOBAL __attribute__((address_space(1)))
#define SHARED __attribute__((address_space(3)))
typedef uint32 RunBits __attribute__((ext_vector_type(4)));
typedef Sum FragmentBits __attribute__((ext_vector_type(FRAGMENT_VALUES), aligned(16)));

DEVICE uint32 shared_base() {
    extern __attribute__((shared, aligned(128))) char shared[];
    return uint32(uint64((SHARED char *)shared));
}

// Choosing the address takes no branch, so loads overlap. Were the zeros const, the compiler would put one back.
__device__ RunBits zeros;

template <class Value> DEVICE void store_global_if(bool wanted, void *to, Value value) {
    if (wanted)
        *static_cast<Value *>(to) = value;
}

template <class Bits> DEVICE Bits load_global(const void *from) {
    return *static_cast<const Bits *>(from);
}

DEVICE Vec128 load_global_if(bool wanted, const void *from) {
    return __builtin_bit_cast(Vec128, RunBits(*(const GLOBAL RunBits *)(wanted ? from : &zeros)));
}

template <class Bits> DEVICE uint32 load_element_if(bool wanted, const void *from) {
    return *(const GLOBAL Bits *)(wanted ? from : &zeros);
}

DEVICE void prefetch_near(const void *) {}

// The counter's release and acquire write back and invalidate the caches that stand between CUs.
DEVICE Fragment load_partial(const Fragment *from) {
    return *from;
}

DEVICE void store_partial(Fragment *to, const Fragment &fragment) {
    *to = fragment;
}

DEVICE uint32 load_acquire(const uint32 *counter) {
    return __hip_atomic_load(counter, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);
}

DEVICE uint32 increment_acquire_release(uint32 *counter) {
    return __hip_atomic_fetch_add(counter, 1, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_AGENT);
}

DEVICE Fragment load_shared_fragment(uint32 from) {
    return __builtin_bit_cast(Fragment, FragmentBits(*(const SHARED FragmentBits *)uint64(from)));
}

DEVICE Vec128 load_shared_vec(uint32 from) {
    return __builtin_bit_cast(Vec128, RunBits(*(const SHARED RunBits *)uint64(from)));
}

DEVICE uint16 load_shared_element(uint32 from) {
    return *(const SHARED uint16 *)uint64(from);
}

DEVICE void store_shared(uint32 to, const Fragment &fragment) {
    *(SHARED FragmentBits *)uint64(to) = __builtin_bit_cast(FragmentBits, fragment);
}

DEVICE void store_shared(uint32 to, const Vec128 &vec) {
    *(SHARED RunBits *)uint64(to) = __builtin_bit_cast(RunBits, vec);
}

DEVICE void store_shared(uint32 to, uint32 word) {
    *(SHARED uint32 *)uint64(to) = word;
}

// There is no programmatic dependent launch (PDL).
DEVICE void wait_for_previous_kernel() {}
DEVICE void let_next_kernel_start() {}
