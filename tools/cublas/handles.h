// What a cuBLAS handle says of the products that it is given.
#pragma once

#include "tools/cublas/real.h"

typedef struct gj_handle_state {
    void *stream;
    int pointer_mode, sm_count;
    void *workspace;
    size_t workspace_size;
} gj_handle_state;

// Nonzero if it is no handle. It must not be NULL.
int gj_read_handle(gj_cublas_version version, void *handle, gj_handle_state *state);
