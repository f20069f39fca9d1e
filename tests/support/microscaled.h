// Microscaled products and their checks, for every back end. Each product lies in one piece of host memory, which a
// GPU's test copies as a whole.
#pragma once

#include <stdbool.h>

#include "tests/support/test.h"

typedef struct microscaled_format {
    gemm_jit_dtype elements, microscales;
} microscaled_format;

enum {
    MICROSCALED_FORMATS = 4
};

extern const microscaled_format microscaled_formats[MICROSCALED_FORMATS];

typedef struct microscaled_spec {
    const char *name;
    gemm_jit_dtype a, b, microscales;
    int64_t m, n, k;
    int64_t batch, groups;             // 0: there is none
    gemm_jit_scaling a_scale, b_scale; // NVFP4's further ones
    int padding;                       // bytes after each stored row
    bool across_k;                     // inputs other than E2M1 have their stored rows along m or n
    bool shares_elements;              // the batch has one A and one B, and differs only in its microscales
    bool column_major, has_bias;
} microscaled_spec;

// Between them they have every format, stored and converted, and all that changes how inputs are read.
extern const microscaled_spec microscaled_specs[];
extern const size_t microscaled_spec_count;

// An input's arrays, as offsets into the product's memory.
typedef struct microscaled_input {
    gemm_jit_dtype dtype;
    gemm_jit_scaling per;
    int64_t channels, planes;
    int64_t elements, microscales, scales;
    int64_t ld, stride, microscales_ld;
    bool across_k;
} microscaled_input;

typedef struct microscaled_product {
    microscaled_spec spec;
    microscaled_input input[2];
    int64_t d, bias, group_ends, bytes;
    unsigned char *memory;
} microscaled_product;

// With seeded random operands, and NaN between them.
microscaled_product microscaled_create(microscaled_spec spec);
void microscaled_destroy(microscaled_product *product);

// For a copy of the product's memory at that address. D is f32.
gemm_jit_args microscaled_args(const microscaled_product *product, const void *memory);

// Leaves D in the product's own memory.
typedef gemm_jit_status (*microscaled_multiply)(void *user, microscaled_product *product);

gemm_jit_status microscaled_check_random(microscaled_spec spec, microscaled_multiply multiply, void *user);

// Every finite code under every microscale gives its exact value, also where a float could not hold that.
gemm_jit_status microscaled_check_codes(microscaled_format format, microscaled_multiply multiply, void *user);

// A bf16 A is converted exactly by its format's rule: with ties, zeros, the ends of its range, NaN and infinities.
gemm_jit_status microscaled_check_conversion(microscaled_format format, microscaled_multiply multiply, void *user);
