// A device as templates and the database know it: facts, with no handle to anything live.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "core/util/text.h"
#include "gemm_jit.h"

typedef struct gj_machine {
    char name[96];
    char target[32];                 // a row of templates/tables/targets.lua
    int sms;                         // threads, on a CPU; 0 asks the templates for the target's typical device
    int64_t memory_bytes_per_second; // 0 if unknown
} gj_machine;

static inline gemm_jit_backend gj_backend_of_target(const char *target) {
    return gj_starts_with(target, "sm_")   ? GEMM_JIT_BACKEND_CUDA
           : gj_starts_with(target, "gfx") ? GEMM_JIT_BACKEND_HIP
                                           : GEMM_JIT_BACKEND_CPU;
}

// Whether they are one model of device, whose winners are the same.
static inline bool gj_same_machine(const gj_machine *a, const gj_machine *b) {
    return strcmp(a->name, b->name) == 0 && strcmp(a->target, b->target) == 0 && a->sms == b->sms;
}

// Gives it the target with the most instructions that an NVIDIA GPU of that compute capability runs.
void gj_set_cuda_target(gj_machine *machine, int major, int minor);

enum {
    GJ_MOST_SERVING = 4
};

// Those beyond the last are NULL.
typedef struct gj_targets {
    const char *names[GJ_MOST_SERVING];
} gj_targets;

// The targets whose kernels serve the devices of `target`, best first. The first is the one that those devices get:
// `target` itself, but sm_100a for sm_100. It may point to `target`.
gj_targets gj_serving_targets(const char *target);

bool gj_target_serves(const char *built_for, const char *target);

// Whether they differ at most in their suffix, as sm_100, sm_100a and sm_100f do.
bool gj_same_architecture(const char *a, const char *b);

gj_machine gj_machine_with_target(const gj_machine *machine, const char *target);
