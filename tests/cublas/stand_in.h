// A stand-in for cuBLAS and cuBLASLt. Its products compute nothing, and return FORWARDED plus its version.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "tools/cublas/cublas_api.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

enum {
    FORWARDED = 100,
    ATTRIBUTE_OF_THE_FUTURE = 90,
    STAND_IN_ATTRIBUTES = 91
};

typedef struct stand_in_handle {
    void *stream;
    int math_mode, pointer_mode, sm_count;
    int times_read;    // its stream
    int forwarded_ldc; // of the last product that reached it
} stand_in_handle;

typedef struct stand_in_descriptor {
    uint64_t values[STAND_IN_ATTRIBUTES];
} stand_in_descriptor;

#define DECLARE(name, ...) int name(__VA_ARGS__);
GJ_DROP_IN_FUNCTIONS(DECLARE)
