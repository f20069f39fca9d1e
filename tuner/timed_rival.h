// The vendor's default choice for a search's own data, ready to take turns with its finalists.
#pragma once

#include "device/rival/rival.h"
#include "tuner/timing.h"

typedef struct gj_timed_rival {
    const gj_dataset *data;
    gj_rival_plan *plan;
    void *own_d;
    size_t workspace_bytes;
} gj_timed_rival;

// As gj_rival_takes(), but a program with an m x n D has a rival too: the product alone, and then a pass over it.
// That of a routed product, or one grouped along k, is a product for each expert.
gemm_jit_status gj_timed_rival_takes(const gj_backend *backend, const gj_problem *problem);

// What is added to the rival's time for that pass, and for those around a routed product. It counts only the traffic
// that any implementation is sure to have.
double gj_seconds_of_passes(const gj_device *device, const gj_problem *problem);

// GEMM_JIT_UNSUPPORTED if the vendor has no such product. Whether or not this succeeds, it must be destroyed.
gemm_jit_status gj_timed_rival_create(const gj_reference *reference, gj_timed_rival *rival);
void gj_timed_rival_destroy(gj_timed_rival *rival);

// In the form that the tuner times. `rival` is a gj_timed_rival.
gemm_jit_status gj_timed_rival_multiply(void *rival, const gj_problem *problem, const gj_operands *operands);
