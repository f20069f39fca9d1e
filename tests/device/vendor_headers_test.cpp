// Holds our declarations of NVIDIA's interfaces against NVIDIA's own. It passes by compiling.
#include <cstddef>
#include <type_traits>

#include "cli/baseline/cublaslt_api.h"
#include "codegen/compilers/nvrtc_api.h"
#include "device/cuda/driver.h"

#include <cublasLt.h>
#include <cuda.h>
#include <cudaTypedefs.h>
#include <nvrtc.h>

// Every driver has this, but CUDA 13 declares only its type.
#if CUDA_VERSION >= 13000
extern "C" std::remove_pointer_t<PFN_cuStreamGetCaptureInfo_v11030> cuStreamGetCaptureInfo_v2;
#endif

namespace {

// Handles and device addresses are `void *` to us, and enumerations are `int`.
template <typename Ours, typename Theirs> constexpr bool is_passed_alike() {
    if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
        using OurTarget = std::remove_cv_t<std::remove_pointer_t<Ours>>;
        using TheirTarget = std::remove_cv_t<std::remove_pointer_t<Theirs>>;
        if constexpr (std::is_void_v<OurTarget> || std::is_function_v<OurTarget>)
            return true;
        else
            return is_passed_alike<OurTarget, TheirTarget>();
    } else {
        return sizeof(Ours) == sizeof(Theirs) && std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
    }
}

template <typename... Ours, typename Result, typename... Theirs>
constexpr bool is_called_alike(int (*)(Ours...), Result (*)(Theirs...)) {
    if constexpr (sizeof...(Ours) == sizeof...(Theirs))
        return is_passed_alike<int, Result>() && (is_passed_alike<Ours, Theirs>() && ...);
    return false;
}

#define SAME_FUNCTION(name, ...)                                                                                       \
    static_assert(is_called_alike(static_cast<int (*)(__VA_ARGS__)>(nullptr), decltype(&name){}), #name);
GJ_CUDA_FUNCTIONS(SAME_FUNCTION)
GJ_NVRTC_FUNCTIONS(SAME_FUNCTION)
GJ_CUBLASLT_FUNCTIONS(SAME_FUNCTION)

// tests/device/CMakeLists.txt lists every constant of the three headers, beside NVIDIA's name for it.
#define SAME_VALUE(ours, theirs) static_assert(static_cast<long>(ours) == static_cast<long>(theirs), #ours);
#include "vendor_constants.h"

// Those that we reach by counting on from another.
SAME_VALUE(GJ_CU_TENSOR_MAP_DATA_TYPE_UINT8 + 1, CU_TENSOR_MAP_DATA_TYPE_UINT16)
SAME_VALUE(GJ_CU_TENSOR_MAP_DATA_TYPE_UINT8 + 2, CU_TENSOR_MAP_DATA_TYPE_UINT32)
SAME_VALUE(GJ_CU_TENSOR_MAP_SWIZZLE_32B + 1, CU_TENSOR_MAP_SWIZZLE_64B)
SAME_VALUE(GJ_CU_TENSOR_MAP_SWIZZLE_32B + 2, CU_TENSOR_MAP_SWIZZLE_128B)
SAME_VALUE(GJ_CU_TENSOR_MAP_L2_PROMOTION_L2_64B + 1, CU_TENSOR_MAP_L2_PROMOTION_L2_128B)
SAME_VALUE(GJ_CU_TENSOR_MAP_L2_PROMOTION_L2_64B + 2, CU_TENSOR_MAP_L2_PROMOTION_L2_256B)
SAME_VALUE(GJ_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + 3, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)

#define SAME_PLACE(ours, our_field, theirs, their_field)                                                               \
    static_assert(sizeof(ours) == sizeof(theirs) && offsetof(ours, our_field) == offsetof(theirs, their_field));
SAME_PLACE(gj_cu_launch_attribute, value, CUlaunchAttribute, value)
SAME_PLACE(gj_cu_launch_config, block, CUlaunchConfig, blockDimX)
SAME_PLACE(gj_cu_launch_config, shared_bytes, CUlaunchConfig, sharedMemBytes)
SAME_PLACE(gj_cu_launch_config, stream, CUlaunchConfig, hStream)
SAME_PLACE(gj_cu_launch_config, attributes, CUlaunchConfig, attrs)
SAME_PLACE(gj_cu_launch_config, attribute_count, CUlaunchConfig, numAttrs)
SAME_PLACE(gj_cu_pool_properties, handle_types, CUmemPoolProps, handleTypes)
SAME_PLACE(gj_cu_pool_properties, location_type, CUmemPoolProps, location.type)
SAME_PLACE(gj_cu_pool_properties, location_id, CUmemPoolProps, location.id)
SAME_PLACE(gj_cublaslt_heuristic, workspace_size, cublasLtMatmulHeuristicResult_t, workspaceSize)
SAME_PLACE(gj_cublaslt_heuristic, state, cublasLtMatmulHeuristicResult_t, state)

} // namespace
