// What a cuBLAS handle says of the products that it is given.
#pragma once

#include "tools/cublas/real.h"

typedef struct gj_handle_state {
    void *stream;
    int math_mode, pointer_mode, sm_count;
    void *workspace;
    size_t workspace_size;
} gj_handle_state;

// Nonzero if it is no handle.
int gj_read_handle(gj_cublas_version version, void *handle, gj_handle_state *state);
