// Holds our declarations of AMD's interfaces against AMD's own. It passes by compiling.
#include "codegen/compilers/rtc.h"
#include "device/hip/runtime.h"
#include "tests/device/alike.hpp"

#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

// C++ adds overloads of these.
constexpr hipError_t (*allocate_from_pool)(void **, size_t, hipMemPool_t, hipStream_t) = hipMallocFromPoolAsync;
constexpr hipError_t (*allocate)(void **, size_t) = hipMalloc;
constexpr hipError_t (*allocate_pinned)(void **, size_t, unsigned) = hipHostMalloc;
#define hipMallocFromPoolAsync *allocate_from_pool
#define hipMalloc *allocate
#define hipHostMalloc *allocate_pinned

GJ_HIP_FUNCTIONS(SAME_FUNCTION)
#define SAME_AS_HIPRTC(ours, nvrtc, hiprtc, ...) SAME_FUNCTION(hiprtc, __VA_ARGS__)
GJ_RTC_FUNCTIONS(SAME_AS_HIPRTC)

#include "amd_constants.h"
SAME_VALUE(GJ_RTC_SUCCESS, HIPRTC_SUCCESS)
SAME_VALUE(GJ_RTC_ERROR_OUT_OF_MEMORY, HIPRTC_ERROR_OUT_OF_MEMORY)
SAME_VALUE(GJ_RTC_ERROR_COMPILATION, HIPRTC_ERROR_COMPILATION)

SAME_PLACE(gj_hip_properties, multiprocessors, hipDeviceProp_t, multiProcessorCount)
SAME_PLACE(gj_hip_properties, reaches_pageable, hipDeviceProp_t, pageableMemoryAccess)
SAME_PLACE(gj_hip_properties, architecture, hipDeviceProp_t, gcnArchName)
SAME_PLACE(gj_hip_pool_properties, location_type, hipMemPoolProps, location.type)
SAME_PLACE(gj_hip_pool_properties, location_id, hipMemPoolProps, location.id)
