// What a test's product is made of, and how to find its buffers and elements. tests/support/product.h creates one.
#pragma once

#include <stdbool.h>

#include "tests/support/checkpoint.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum {
    TEST_A,
    TEST_B,
    TEST_C,
    TEST_D,
    TEST_BIAS,
    TEST_MATRICES,
    TEST_SCALES = 3, // of A, B and D
    TEST_LORA_DOWN = TEST_MATRICES + TEST_SCALES,
    TEST_LORA_UP,
    TEST_LORA_IDS,
    TEST_LORA_RANKS,
    TEST_LORA_SCALES,
    TEST_GROUP_ENDS,
    TEST_BUFFERS
};

enum {
    INPUT_FILLER = 0xFF // NaN in every type
};

// Sizes are in elements.
typedef struct test_storage {
    gemm_jit_dtype dtype; // 0: absent
    bool transposed, broadcast, constant;
    int padding;     // after each stored row
    int ld_multiple; // to which the padded row is rounded up
    int offset;      // of the first element from an aligned address
} test_storage;

typedef struct test_scale {
    gemm_jit_scaling per;
    bool transposed, broadcast;
    int padding;
} test_scale;

// What lies beyond a slot's own rank is NaN.
typedef struct test_lora {
    int rank, slots, segments;
    int request_rows; // adjacent ones, which share an id
    bool own_ranks, own_scales;
    bool out_of_range;     // some ids and ranks are
    test_storage down, up; // only their placement
} test_lora;

// One group in three is empty.
typedef struct test_groups {
    int count;
    int excess_percent; // by which the groups have more rows than m, or fewer
    bool out_of_order;  // empty groups may end before the one ahead of them
} test_groups;

typedef struct test_spec {
    int64_t m, n, k, batch;
    test_storage matrix[TEST_MATRICES];
    test_scale scale[TEST_SCALES];
    checkpoint_spec weights; // with a dtype, they are packed and take B's place
    test_lora lora;
    test_groups groups;
    gemm_jit_math math;
    double alpha, beta;
    const char *activation;
    bool gated, batch_invariant;
    bool in_halves; // if it is gated
    bool column_major;
    bool c_is_d;
    bool coarse_fp8_sums;   // the device's FP8 instructions keep only 14 bits, as NVIDIA's do
    bool has_tf32;          // so GEMM_JIT_MATH_TF32 rounds the inputs, and the modes of three products split them
    bool tf32_ties_to_even; // and not away from zero
    bool fenced;            // each operand ends at an unmapped page
    uint64_t seed;
} test_spec;

typedef struct test_buffer {
    unsigned char *bytes;
    size_t size;
} test_buffer;

typedef struct test_product {
    test_spec spec;
    gemm_jit_args args;
    test_buffer buffer[TEST_BUFFERS];
    test_checkpoint checkpoint; // the first group's, but with the `values` of all
    unsigned char *initial_d;   // a copy of D's buffer before any call
} test_product;

// Gives the product that buffer, fenced if the product is, and full of its filler.
unsigned char *product_allocate(test_product *product, int buffer, size_t size);

// Of unequal segments. The caller frees them.
int64_t *segment_ends_create(int64_t channels, int count);

gemm_jit_matrix *args_matrix(gemm_jit_args *args, int matrix);

gemm_jit_scale *args_scale(gemm_jit_args *args, int scale);

// The pointer into that buffer of a product.
const void **args_data(gemm_jit_args *args, int buffer);

// The index from the matrix's `data` of an element, by its row and column in the product.
int64_t product_index(const test_product *product, int matrix, int64_t batch, int64_t row, int64_t column);
void product_set(test_product *product, int matrix, int64_t row, int64_t column, double value);
double product_result(const test_product *product, int64_t row, int64_t column);

// Frees what product_allocate() gave.
void product_free_buffers(test_product *product);
