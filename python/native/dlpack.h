// The parts of DLPack 1.3 that we use. tests/python/dlpack_test.cpp holds them against its own header.
#pragma once

#include <stdint.h>

enum {
    GJ_DLPACK_MAJOR_VERSION = 1,
    GJ_DLPACK_MINOR_VERSION = 3,
    GJ_DLPACK_READ_ONLY = 1
};

enum {
    GJ_DL_CPU = 1,
    GJ_DL_CUDA = 2,
    GJ_DL_CUDA_HOST = 3,
    GJ_DL_ROCM = 10,
    GJ_DL_ROCM_HOST = 11,
    GJ_DL_CUDA_MANAGED = 13
};

enum {
    GJ_DL_INT = 0,
    GJ_DL_UINT = 1,
    GJ_DL_FLOAT = 2,
    GJ_DL_BFLOAT = 4,
    GJ_DL_E4M3 = 10,
    GJ_DL_E4M3_FNUZ = 11,
    GJ_DL_E5M2 = 12,
    GJ_DL_E5M2_FNUZ = 13
};

// It also begins the struct in a capsule from before version 1.
typedef struct gj_dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t dimensions;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; // in elements; NULL: dense, by rows
    uint64_t byte_offset;
} gj_dl_tensor;

typedef struct gj_dl_managed_tensor {
    uint32_t major, minor;
    void *owner;
    void *deleter;
    uint64_t flags;
    gj_dl_tensor tensor;
} gj_dl_managed_tensor;

// What an array's type may offer in place of __dlpack__(). Its functions return 0, or set a Python exception.
typedef struct gj_dl_exchange {
    uint32_t major, minor;
    const struct gj_dl_exchange *older;
    void *unused[3];
    int (*borrow)(void *object, gj_dl_tensor *tensor); // optional
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} gj_dl_exchange;
