// A GPU in software. It compiles the generated CUDA or HIP source as host code, with only the primitives swapped, and
// runs it lane by lane through the library's own launcher.
#pragma once

#include "core/problem/arguments.h"
#include "tests/sim/bank_counts.h"

typedef struct sim_run {
    const char *target, *variant; // with no variant, the general kernel that stands in for the problem
    int sms;
    int resident_clusters; // that run at once, whatever the recipe was told
    uint64_t seed;
    const char *find, *replace;    // a change to the source, to plant a fault; NULL for none
    sim_bank_conflicts *conflicts; // that every kernel of the run adds to; NULL to count none
    long *zero_filled;             // adds up the elements beyond a matrix that TMA loads as zeros; may be NULL
    bool starves;                  // some warps run only when nothing else can happen, so copies land early for them
} sim_run;

// The overlay that kernels are rendered with. It must have the stand-ins of tests/sim/templates, which is the default.
extern const char *sim_templates;

// Multiplies the host memory that `args` names. Checks that the counters are left at zero, and that no kernel touches
// memory while an earlier one may be using it.
gemm_jit_status sim_multiply(const gemm_jit_args *args, const sim_run *run);

// As gemm_jit_unpack(), in host memory.
gemm_jit_status sim_unpack(const gemm_jit_matrix *b, int64_t n, int64_t k, const gemm_jit_matrix *out,
                           const sim_run *run);

// Puts the variant through the tuner's own checks, with the checker simulated too.
gemm_jit_status sim_verify(const char *problem_text, const sim_run *run);

// Runs C++ statements in one warp. They have tests/sim/machine.hpp, `lane`, and 64 KiB of shared memory from `base`.
gemm_jit_status sim_execute(const char *statements, const sim_run *run);
