// Every GPU main loop x scheduler x layout, then every quantised format x main loop, and then every kind of LoRA and
// of groups x main loop, each on a seeded random problem.
#pragma once

#include "tests/support/product.h"

typedef struct gpu_case {
    char variant[160];
    test_spec spec;
    int format; // of tests/support/formats.h, or -1
    int fusion; // of tests/support/fusion_kinds.h, or -1
} gpu_case;

int gpu_case_count(void);

// The quantised cases come after these, in rounds that each have every format and main loop.
int gpu_plain_case_count(void);
int gpu_round_case_count(void);

// The cases with LoRA or groups come last, each kind with so many main loops in a row.
int gpu_first_fused_case(void);
int gpu_fused_loop_count(void);

// False for a combination that does not exist.
bool gpu_case_draw(int number, uint64_t seed, int sms, gpu_case *drawn);

// Whether the target has the case's types. Tells the case how precise its FP8 sums are there.
bool gpu_case_suits(gpu_case *drawn, const char *target);
