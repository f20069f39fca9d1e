"""Counterparts of PyTorch's own functions."""

import torch
from torch import Tensor

from gemm_jit._errors import InvalidArgumentError
from gemm_jit.torch._dispatch import call, try_plain
from gemm_jit.torch._operator import Product

_AUTOCAST_FROM = (torch.float32, torch.float16, torch.bfloat16)


def autocast_dtype(input: Tensor) -> torch.dtype | None:
    device = "cuda" if input.is_cuda else "cpu"
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None


def _cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype) if tensor.dtype in _AUTOCAST_FROM else tensor


def plain_product(input: Tensor, weight: Tensor, bias: Tensor | None, constant: bool, batch_invariant: bool) -> Product:
    dtype = autocast_dtype(input)
    if dtype is not None:
        constant = constant and weight.dtype == dtype  # or the kernel ahead writes it
        input, weight, bias = _cast(input, dtype), _cast(weight, dtype), None if bias is None else _cast(bias, dtype)
    return Product(input, weight, bias, batch_invariant=batch_invariant, constant=constant)


def linear(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, *, constant: bool = False, batch_invariant: bool = False
) -> Tensor:
    """`F.linear`, with autograd and autocast.

    `constant` promises that no unfinished work writes the weight, which may then be loaded early.
    `batch_invariant` gives a row the same bits whatever rows come with it.
    """
    out = try_plain(input, weight, bias, constant, batch_invariant)
    return call(plain_product(input, weight, bias, constant, batch_invariant)) if out is None else out


def _transposed(scale: Tensor) -> Tensor:
    return scale.t() if scale.ndim == 2 else scale


def scaled_mm(
    input: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`torch._scaled_mm`, for any sizes and strides. `scale_result` multiplies an FP8 result, and no other."""
    if input.ndim != 2 or mat2.ndim != 2:
        raise InvalidArgumentError(
            f"input has the shape {tuple(input.shape)} and mat2 has {tuple(mat2.shape)}: both must be matrices"
        )
    dtype = out_dtype or (input if out is None else out).dtype
    product = Product(
        input,
        mat2.t(),
        bias,
        input_scale=scale_a,
        weight_scale=_transposed(scale_b),
        out_scale=scale_result.reciprocal() if scale_result is not None and dtype.itemsize == 1 else None,
        out_dtype=dtype,
        fast_fp8=use_fast_accum,
    )
    result = call(product)
    return result if out is None else out.resize_(result.shape).copy_(result)
