"""The host's time for a call that the drop-in declines and forwards. Run it under `gemm-jit exec`."""

import ctypes
import time
from collections.abc import Callable
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p
from functools import partial

import torch
from timing import describe_machine, medians

SIZE, CALLS = 128, 200  # a product that is over before the next is launched
CUDA_R_16BF, CUDA_R_32F, COMPUTE_32F, DEFAULT_ALGORITHM = 14, 0, 68, -1


def microseconds(call: Callable[[], int]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        if call():
            raise RuntimeError("cuBLAS has failed")
    return (time.perf_counter() - start) * 1e6 / CALLS


def main() -> None:
    matrices = torch.randn(3, SIZE, SIZE, device="cuda", dtype=torch.bfloat16)
    a, b, c = (c_void_p(each.data_ptr()) for each in matrices)
    one, zero, handle = byref(c_float(1)), byref(c_float(0)), c_void_p(torch.cuda.current_blas_handle())
    version = str(torch.version.cuda).split(".")[0]
    cublas, lt = (ctypes.CDLL(f"{name}.so.{version}") for name in ("libcublas", "libcublasLt"))
    drop_in, operation, layout = ctypes.CDLL(None), c_void_p(), c_void_p()
    lt.cublasLtMatmulDescCreate(byref(operation), COMPUTE_32F, CUDA_R_32F)
    lt.cublasLtMatrixLayoutCreate(byref(layout), CUDA_R_16BF, c_int64(SIZE), c_int64(SIZE), c_int64(SIZE))
    typed = CUDA_R_16BF, SIZE
    of_ex = handle, 0, 0, SIZE, SIZE, SIZE, one, a, *typed, b, *typed, zero, c, *typed, COMPUTE_32F, DEFAULT_ALGORITHM
    of_lt = handle, operation, one, a, layout, b, layout, zero, c, layout, c, layout, None, None, c_size_t(0), None
    print(describe_machine())
    for name, real, arguments in (("cublasGemmEx", cublas, of_ex), ("cublasLtMatmul", lt, of_lt)):
        libraries = {"alone": real, "forwarded": drop_in}
        times = medians({way: partial(microseconds, partial(own[name], *arguments)) for way, own in libraries.items()})
        print(f"{name}: {times['alone']:.2f} us, and {times['forwarded'] - times['alone']:+.2f} if it is forwarded")


if __name__ == "__main__":
    main()
