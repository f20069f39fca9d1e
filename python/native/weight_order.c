#include "python/native/weight_order.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    SLOT_BITS = 13,
    MOST_ROWS = 128 // beyond which a product does not wait for memory
};

typedef struct succession {
    const void *weights, *next;
    size_t next_bytes;
    bool is_doubtful; // the time before, other weights came next
} succession;

static succession *slot_of(const void *weights) {
    static succession slots[1 << SLOT_BITS];
    return &slots[(uintptr_t)weights * UINT64_C(0x9E3779B97F4A7C15) >> (64 - SLOT_BITS)];
}

static void learn(const void *weights, const void *next, size_t next_bytes) {
    succession *known = slot_of(weights);
    *known = (succession){weights, next, next_bytes, known->weights == weights && known->next != next};
}

void gj_py_follow_weights(gemm_jit_args *args, size_t bytes) {
    static _Thread_local const void *previous;
    bool is_decode = args->m <= MOST_ROWS && !args->groups; // or a router chooses which bytes are read
    const void *weights = is_decode ? args->b.data : NULL;
    if (previous && previous != weights) // an offer comes before its product
        learn(previous, weights, bytes);
    previous = weights;
    const succession *known = slot_of(weights);
    if (weights && known->weights == weights && known->next && !known->is_doubtful) {
        args->next_weights = known->next;
        args->next_weights_size = known->next_bytes;
    }
}
