// The library's own named weight formats, as far as packing must know them. What their bits mean is in
// templates/weights/formats/. Each has 4 bits, scales for groups, and also an f32 scale for each channel.
#pragma once

#include <stdbool.h>

#include "include/gemm_jit.h"

typedef struct gj_weight_format {
    const char *name;
    int group_size;
    gemm_jit_dtype scale_dtype; // 0: any float, for groups of any size, kept as the sum of two 16-bit parts
    int group_bytes;            // of a scale, once it is packed
} gj_weight_format;

// NULL for any other name, and for NULL.
const gj_weight_format *gj_weight_format_named(const char *name);
