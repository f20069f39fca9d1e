// The attributes of cuBLASLt's descriptors. One that we do not know must have the value that a new descriptor has.
#pragma once

#include <stdbool.h>

#include "tools/cublas/real.h"

enum {
    GJ_KNOWN_ATTRIBUTES = 64
};

typedef enum gj_descriptor_kind {
    GJ_OPERATION,
    GJ_LAYOUT
} gj_descriptor_kind;

// Gives the values of those that we know, by their numbers, each in the low bytes of a word. False if any other has
// been set, or the descriptor cannot be read.
bool gj_read_attributes(gj_cublas_version version, gj_descriptor_kind kind, void *descriptor,
                        uint64_t values[GJ_KNOWN_ATTRIBUTES]);

// One that we know. 0 if it cannot be read.
int64_t gj_read_attribute(gj_cublas_version version, gj_descriptor_kind kind, void *descriptor, int number);
