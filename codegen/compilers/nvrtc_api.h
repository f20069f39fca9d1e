// The part of NVRTC's interface that we use. tests/device/vendor_headers_test.cpp holds it against NVIDIA's header.
#pragma once

#include <stddef.h>

enum {
    GJ_NVRTC_SUCCESS = 0,
    GJ_NVRTC_ERROR_OUT_OF_MEMORY = 1,
    GJ_NVRTC_ERROR_COMPILATION = 6
};

// Each returns an nvrtcResult.
#define GJ_NVRTC_FUNCTIONS(F)                                                                                          \
    F(nvrtcVersion, int *, int *)                                                                                      \
    F(nvrtcCreateProgram, void **, const char *, const char *, int, const char *const *, const char *const *)          \
    F(nvrtcDestroyProgram, void **)                                                                                    \
    F(nvrtcCompileProgram, void *, int, const char *const *)                                                           \
    F(nvrtcGetProgramLogSize, void *, size_t *)                                                                        \
    F(nvrtcGetProgramLog, void *, char *)                                                                              \
    F(nvrtcGetCUBINSize, void *, size_t *)                                                                             \
    F(nvrtcGetCUBIN, void *, char *)
