// Seeded random numbers (SplitMix64), the same on every machine.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct test_random {
    uint64_t state;
} test_random;

static inline uint64_t random_bits(test_random *random) {
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = random->state;
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

// Both ends are included.
static inline int random_between(test_random *random, int low, int high) {
    return low + (int)(random_bits(random) % (uint64_t)(high - low + 1));
}

static inline bool random_one_in(test_random *random, int count) {
    return random_between(random, 1, count) == 1;
}

// From -1 to 1.
static inline double random_real(test_random *random) {
    return (double)(random_bits(random) >> 11) * 0x1p-52 - 1;
}

#define RANDOM_ITEM(random, array) ((array)[random_bits(random) % (sizeof(array) / sizeof((array)[0]))])
