// Types, and what of a lane's work needs no special instruction.
#define DEVICE __device__ __forceinline__

typedef unsigned short uint16;
typedef unsigned int uint32;
typedef unsigned long long uint64;
typedef long long int64;

constexpr int WARP_SIZE = 32;
constexpr int BARRIER_BYTES = 8;

// Eight adjacent 16-bit elements: what a lane moves at once.
struct alignas(16) Run {
    uint32 word[4];
};

// A lane's share of a 16 x 8 block of sums.
struct alignas(16) Fragment {
    float value[4];
};
constexpr int FRAGMENT_ROWS = 16;
constexpr int FRAGMENT_COLUMNS = 8;

DEVICE int lane_index() {
    return threadIdx.x % WARP_SIZE;
}

DEVICE int fragment_row(int element) {
    return lane_index() / 4 + element / 2 * 8;
}

DEVICE int fragment_column(int element) {
    return lane_index() % 4 * 2 + element % 2;
}

DEVICE float f32_to_float(float value) {
    return value;
}

DEVICE float float_to_f32(float value) {
    return value;
}

DEVICE float2 pack_f32(float low, float high) {
    return make_float2(low, high);
}
