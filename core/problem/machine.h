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
