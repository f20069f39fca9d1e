// Types, and what of a lane's work needs no special instruction.
#define DEVICE __device__ __forceinline__

typedef unsigned short uint16;
typedef unsigned int uint32;
typedef unsigned long long uint64;
typedef long long int64;
@ local warp_instruction = job.target.warp_instruction

constexpr int WARP_SIZE = ${warp_instruction.lanes};
constexpr int BARRIER_BYTES = 8;

// Eight adjacent 16-bit elements: what a lane moves at once.
constexpr int RUN_LENGTH = 8;
struct alignas(16) Run {
    uint32 word[4];
};

// A lane's share of the block of sums that one matrix instruction gives.
constexpr int FRAGMENT_ROWS = ${warp_instruction.m};
constexpr int FRAGMENT_COLUMNS = ${warp_instruction.n};
constexpr int FRAGMENT_VALUES = FRAGMENT_ROWS * FRAGMENT_COLUMNS / WARP_SIZE;
struct alignas(16) Fragment {
    float value[FRAGMENT_VALUES];
};

DEVICE int lane_index() {
    return threadIdx.x % WARP_SIZE;
}

DEVICE int fragment_row(int element) {
    const int lane = lane_index();
    return ${warp_instruction.row};
}

DEVICE int fragment_column(int element) {
    const int lane = lane_index();
    return ${warp_instruction.column};
}

DEVICE float f32_to_float(float value) {
    return value;
}

DEVICE float float_to_f32(float value) {
    return value;
}

struct alignas(8) FloatPair {
    float low, high;
};

DEVICE FloatPair pack_f32(float low, float high) {
    return {low, high};
}
