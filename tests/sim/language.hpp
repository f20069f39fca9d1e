// What CUDA adds to C++, as far as the templates use it.
#pragma once

#include "tests/sim/machine.hpp"

#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define threadIdx sim::thread_index
#define blockIdx sim::block_index
#define blockDim sim::block_size
#define gridDim sim::grid_size
#define __syncthreads sim::sync_block
#define __syncwarp() sim::exchange(0)
#define erff __builtin_erff

#define ENTRY(kernel)                                                                                                  \
    extern "C" void enter_##kernel(const Params *parameters) {                                                         \
        kernel(*parameters);                                                                                           \
    }

struct alignas(8) float2 {
    float x, y;
};

inline float2 make_float2(float x, float y) {
    return {x, y};
}

template <class A, class B> auto min(A a, B b) -> decltype(a + b) {
    return a < b ? a : b;
}

template <class A, class B> auto max(A a, B b) -> decltype(a + b) {
    return a > b ? a : b;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return unsigned((sim::u64(high) << 32 | low) >> shift % 32);
}
