// Every GPU main loop x scheduler x layout, each on a seeded random problem.
#pragma once

#include "tests/support/product.h"

typedef struct gpu_case {
    char variant[160];
    test_spec spec;
} gpu_case;

int gpu_case_count(void);

// False for a combination that does not exist.
bool gpu_case_draw(int number, uint64_t seed, int sms, gpu_case *drawn);
