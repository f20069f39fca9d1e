// Holds our declarations of NVIDIA's interfaces against NVIDIA's own. It passes by compiling.
#include "codegen/compilers/rtc.h"
#include "device/cuda/driver.h"
#include "device/rival/cublaslt_api.h"
#include "tests/device/alike.hpp"
#include "tools/cublas/cublas_api.h"

#include <cublasLt.h>
#include <cuda.h>
#include <cudaTypedefs.h>
#include <nvrtc.h>

// Every driver has this, but CUDA 13 declares only its type.
#if CUDA_VERSION >= 13000
extern "C" std::remove_pointer_t<PFN_cuStreamGetCaptureInfo_v11030> cuStreamGetCaptureInfo_v2;
#endif

GJ_CUDA_FUNCTIONS(SAME_FUNCTION)
GJ_CUDA_GREEN_FUNCTIONS(SAME_FUNCTION)
#define SAME_AS_NVRTC(ours, nvrtc, hiprtc, ...) SAME_FUNCTION(nvrtc, __VA_ARGS__)
GJ_RTC_FUNCTIONS(SAME_AS_NVRTC)
GJ_CUBLASLT_FUNCTIONS(SAME_FUNCTION)

// C++ also has these two with a cudaDataType for the computation. Ours are the ones that the library exports.
namespace exported {
template <typename... Before> using WithComputeType = cublasStatus_t(Before..., cublasComputeType_t, cublasGemmAlgo_t);
using Type = cudaDataType;
using Input = const void *;
template <typename... Rest>
using Gemm = WithComputeType<cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, Input, Rest...>;
Gemm<Input, Type, int, Input, Type, int, Input, void *, Type, int> &cublasGemmEx = ::cublasGemmEx;
Gemm<Input, Type, int, long long, Input, Type, int, long long, Input, void *, Type, int, long long, int>
    &cublasGemmStridedBatchedEx = ::cublasGemmStridedBatchedEx;
GJ_DROP_IN_FUNCTIONS(SAME_FUNCTION)
} // namespace exported

// tests/device/CMakeLists.txt lists every constant of our headers, beside NVIDIA's name for it.
#include "nvidia_constants.h"

SAME_VALUE(GJ_RTC_SUCCESS, NVRTC_SUCCESS)
SAME_VALUE(GJ_RTC_ERROR_OUT_OF_MEMORY, NVRTC_ERROR_OUT_OF_MEMORY)
SAME_VALUE(GJ_RTC_ERROR_COMPILATION, NVRTC_ERROR_COMPILATION)

// Those that we reach by counting on from another.
SAME_VALUE(GJ_CU_TENSOR_MAP_DATA_TYPE_UINT8 + 1, CU_TENSOR_MAP_DATA_TYPE_UINT16)
SAME_VALUE(GJ_CU_TENSOR_MAP_DATA_TYPE_UINT8 + 2, CU_TENSOR_MAP_DATA_TYPE_UINT32)
SAME_VALUE(GJ_CU_TENSOR_MAP_SWIZZLE_32B + 1, CU_TENSOR_MAP_SWIZZLE_64B)
SAME_VALUE(GJ_CU_TENSOR_MAP_SWIZZLE_32B + 2, CU_TENSOR_MAP_SWIZZLE_128B)
SAME_VALUE(GJ_CU_TENSOR_MAP_L2_PROMOTION_L2_64B + 1, CU_TENSOR_MAP_L2_PROMOTION_L2_128B)
SAME_VALUE(GJ_CU_TENSOR_MAP_L2_PROMOTION_L2_64B + 2, CU_TENSOR_MAP_L2_PROMOTION_L2_256B)
SAME_VALUE(GJ_CUBLASLT_MATMUL_DESC_A_SCALE_POINTER + 1, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER)
SAME_VALUE(GJ_CUBLASLT_MATMUL_DESC_A_SCALE_MODE + 1, CUBLASLT_MATMUL_DESC_B_SCALE_MODE)
SAME_VALUE(GJ_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + 3, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)

SAME_PLACE(gj_cu_launch_attribute, value, CUlaunchAttribute, value)
SAME_PLACE(gj_cu_launch_config, block, CUlaunchConfig, blockDimX)
SAME_PLACE(gj_cu_launch_config, shared_bytes, CUlaunchConfig, sharedMemBytes)
SAME_PLACE(gj_cu_launch_config, stream, CUlaunchConfig, hStream)
SAME_PLACE(gj_cu_launch_config, attributes, CUlaunchConfig, attrs)
SAME_PLACE(gj_cu_launch_config, attribute_count, CUlaunchConfig, numAttrs)
SAME_PLACE(gj_cu_pool_properties, handle_types, CUmemPoolProps, handleTypes)
SAME_PLACE(gj_cu_pool_properties, location_type, CUmemPoolProps, location.type)
SAME_PLACE(gj_cu_pool_properties, location_id, CUmemPoolProps, location.id)
SAME_PLACE(gj_cu_resource, sms, CUdevResource, sm.smCount)
SAME_PLACE(gj_cublaslt_heuristic, workspace_size, cublasLtMatmulHeuristicResult_t, workspaceSize)
SAME_PLACE(gj_cublaslt_heuristic, state, cublasLtMatmulHeuristicResult_t, state)

SAME_PLACE(gj_cu_rows_copy, from.memory_type, CUDA_MEMCPY2D, srcMemoryType)
SAME_PLACE(gj_cu_rows_copy, from.address, CUDA_MEMCPY2D, srcDevice)
SAME_PLACE(gj_cu_rows_copy, from.pitch, CUDA_MEMCPY2D, srcPitch)
SAME_PLACE(gj_cu_rows_copy, to.memory_type, CUDA_MEMCPY2D, dstMemoryType)
SAME_PLACE(gj_cu_rows_copy, to.address, CUDA_MEMCPY2D, dstDevice)
SAME_PLACE(gj_cu_rows_copy, to.pitch, CUDA_MEMCPY2D, dstPitch)
SAME_PLACE(gj_cu_rows_copy, width, CUDA_MEMCPY2D, WidthInBytes)
SAME_PLACE(gj_cu_rows_copy, count, CUDA_MEMCPY2D, Height)
static_assert(sizeof(CUuuid) == 16);
