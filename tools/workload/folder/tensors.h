// The tensors of a model's folder, as the headers of its safetensors files describe them.
#pragma once

#include <stdbool.h>

#include "core/util/status.h"

enum {
    GJ_KEPT_DIMENSIONS = 4
};

typedef struct gj_tensor {
    char *name;
    int stem_length; // of the part that names its module
    int rank;
    int64_t shape[GJ_KEPT_DIMENSIONS];
    char dtype[12];   // as safetensors spells it
    const char *file; // which has its bytes from `start` up to `end`
    int64_t start, end;
} gj_tensor;

// Those of one module are adjacent.
typedef struct gj_tensors {
    gj_tensor *items;
    size_t count;
    char **files;
    size_t file_count;
} gj_tensors;

// The tensors of one module.
typedef struct gj_stored_module {
    const gj_tensor *items;
    size_t count;
    const char *alias; // unless NULL, what stands for "weight" in their names, as in `down_proj_blocks`
    int planes;        // 1 if each has a first dimension for the experts, or else 0
} gj_stored_module;

// Whether or not this succeeds, they must be freed.
gemm_jit_status gj_tensors_read(const char *folder, gj_tensors *tensors);
void gj_tensors_free(gj_tensors *tensors);

// The module that begins with that tensor, and the one of that name, which may have no tensors.
gj_stored_module gj_module_at(const gj_tensors *tensors, size_t first);
gj_stored_module gj_module_named(const gj_tensors *tensors, const char *stem);

// By what follows the stem. NULL if there is none.
const gj_tensor *gj_tensor_of(gj_stored_module module, const char *suffix);

// Its first bytes, for the few tensors that describe others. What lies beyond its end reads as zeros.
gemm_jit_status gj_tensor_peek(const gj_tensor *tensor, void *bytes, size_t size);

bool gj_tensor_is(const gj_tensor *tensor, const char *dtype);
bool gj_tensor_is_wide_float(const gj_tensor *tensor);
