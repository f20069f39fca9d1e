// Every GPU main loop x scheduler x layout, then every quantised format x main loop, every kind of LoRA, groups and
// gating x main loop, and every precision x scheduler x main loop, each on a seeded random problem.
#pragma once

#include "tests/support/precisions.h"

typedef struct gpu_case {
    char variant[160];
    test_spec spec;
    int format; // of tests/support/formats.h, or -1
    int fusion; // of tests/support/fusion_kinds.h, or -1
    precision precision;
} gpu_case;

int gpu_case_count(void);

// The quantised cases come after these, in rounds that each have every format and main loop.
int gpu_plain_case_count(void);
int gpu_round_case_count(void);

// The cases with LoRA, groups or gating follow, each kind with so many main loops in a row.
int gpu_first_fused_case(void);
int gpu_fused_loop_count(void);

// Then f32 and f64. A precision has a row of main loops for each scheduler, and a last one with k = 0.
int gpu_first_wide_case(void);
int gpu_wide_loop_count(void);
int gpu_wide_row_count(void);

// Last, LoRA in one kernel under each scheduler.
int gpu_first_one_adapter_case(void);

// False for a combination that does not exist.
bool gpu_case_draw(int number, uint64_t seed, int sms, gpu_case *drawn);

// Whether the target has the case's types, in the case's main loop. Tells the case how precise FP8 and TF32 are there.
bool gpu_case_suits(gpu_case *drawn, const char *target);
