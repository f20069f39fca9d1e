// Holds python/native/dlpack.h against the header that PyTorch ships. It is only compiled.
#include <ATen/dlpack.h>

#include "python/native/dlpack.h"
#include "tests/device/alike.hpp"

SAME_VALUE(GJ_DLPACK_MAJOR_VERSION, DLPACK_MAJOR_VERSION)
SAME_VALUE(GJ_DLPACK_READ_ONLY, DLPACK_FLAG_BITMASK_READ_ONLY)
SAME_VALUE(GJ_DL_CPU, kDLCPU)
SAME_VALUE(GJ_DL_CUDA, kDLCUDA)
SAME_VALUE(GJ_DL_CUDA_HOST, kDLCUDAHost)
SAME_VALUE(GJ_DL_ROCM, kDLROCM)
SAME_VALUE(GJ_DL_ROCM_HOST, kDLROCMHost)
SAME_VALUE(GJ_DL_CUDA_MANAGED, kDLCUDAManaged)
SAME_VALUE(GJ_DL_INT, kDLInt)
SAME_VALUE(GJ_DL_UINT, kDLUInt)
SAME_VALUE(GJ_DL_FLOAT, kDLFloat)
SAME_VALUE(GJ_DL_BFLOAT, kDLBfloat)
SAME_VALUE(GJ_DL_E4M3, kDLFloat8_e4m3fn)
SAME_VALUE(GJ_DL_E4M3_FNUZ, kDLFloat8_e4m3fnuz)
SAME_VALUE(GJ_DL_E5M2, kDLFloat8_e5m2)
SAME_VALUE(GJ_DL_E5M2_FNUZ, kDLFloat8_e5m2fnuz)

SAME_PLACE(gj_dl_tensor, data, DLTensor, data)
SAME_PLACE(gj_dl_tensor, device_type, DLTensor, device.device_type)
SAME_PLACE(gj_dl_tensor, device_id, DLTensor, device.device_id)
SAME_PLACE(gj_dl_tensor, dimensions, DLTensor, ndim)
SAME_PLACE(gj_dl_tensor, type_code, DLTensor, dtype.code)
SAME_PLACE(gj_dl_tensor, bits, DLTensor, dtype.bits)
SAME_PLACE(gj_dl_tensor, lanes, DLTensor, dtype.lanes)
SAME_PLACE(gj_dl_tensor, shape, DLTensor, shape)
SAME_PLACE(gj_dl_tensor, strides, DLTensor, strides)
SAME_PLACE(gj_dl_tensor, byte_offset, DLTensor, byte_offset)
static_assert(offsetof(DLManagedTensor, dl_tensor) == 0);
SAME_PLACE(gj_dl_managed_tensor, major, DLManagedTensorVersioned, version.major)
SAME_PLACE(gj_dl_managed_tensor, flags, DLManagedTensorVersioned, flags)
SAME_PLACE(gj_dl_managed_tensor, tensor, DLManagedTensorVersioned, dl_tensor)
SAME_PLACE(gj_dl_exchange, major, DLPackExchangeAPI, header.version.major)
SAME_PLACE(gj_dl_exchange, older, DLPackExchangeAPI, header.prev_api)
SAME_PLACE(gj_dl_exchange, borrow, DLPackExchangeAPI, dltensor_from_py_object_no_sync)
SAME_PLACE(gj_dl_exchange, current_stream, DLPackExchangeAPI, current_work_stream)
static_assert(is_called_alike(decltype(gj_dl_exchange::borrow){}, DLPackDLTensorFromPyObjectNoSync{}));
static_assert(is_called_alike(decltype(gj_dl_exchange::current_stream){}, DLPackCurrentWorkStream{}));
