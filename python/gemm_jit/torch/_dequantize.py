"""The matrix that a product's weight stands for, and `torch.ops.gemm_jit.unpack`, which makes it of a packed one."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from gemm_jit._frameworks import PYTORCH
from gemm_jit._unpack import unpacked
from gemm_jit.torch._operator import Product

SCALE_BLOCK = 128


def _unpack(weight: Tensor, packed: Sequence[int], dtype: torch.dtype) -> Tensor:
    result: Tensor = unpacked(PYTORCH, weight, tuple(packed), dtype)
    return result


def _fake(weight: Tensor, packed: Sequence[int], dtype: torch.dtype) -> Tensor:
    return weight.new_empty((*weight.shape[:-1], packed[0], packed[1]), dtype=dtype)


torch.library.define(
    "gemm_jit::unpack", "(Tensor weight, int[] packed, ScalarType dtype) -> Tensor", tags=torch.Tag.pt2_compliant_tag
)
torch.library.impl("gemm_jit::unpack", ("cpu", "cuda"), _unpack)
torch.library.register_fake("gemm_jit::unpack", _fake)


def _scales_by_channels(scales: Tensor, n: int, segment_ends: Sequence[int] | None) -> Tensor:
    """With a row for each channel or one for all, and a column for each block of k or one for all."""
    if scales.ndim == 2:
        return scales if len(scales) in (1, n) else scales[:, None].expand(-1, SCALE_BLOCK, -1).flatten(0, 1)[:n]
    if segment_ends and scales.numel() == len(segment_ends) > 1:
        sizes = [end - start for start, end in pairwise((0, *segment_ends))]
        scales = torch.cat([scales[part].expand(size) for part, size in enumerate(sizes)])
    return scales.reshape(-1, 1)


def _scaled(weight: Tensor, scales: Tensor, dtype: torch.dtype) -> Tensor:
    """Values of 8 bits are exact in any wider type, so each weight is rounded once, and in place."""
    (n, k), blocks = weight.shape, scales.shape[1]
    if blocks == 1:
        return weight.to(dtype, copy=True).mul_(scales)
    wide = weight.to(dtype, copy=True, memory_format=torch.contiguous_format)
    if k % SCALE_BLOCK:
        wide = torch.nn.functional.pad(wide, (0, -k % SCALE_BLOCK))
    return wide.view(n, blocks, SCALE_BLOCK).mul_(scales[..., None]).flatten(1)[:, :k]


def dense_weight(product: Product, dtype: torch.dtype) -> Tensor:
    """n x k. That of a quantised weight is a new tensor."""
    weight, scales = product.weight, product.weight_scale
    if product.packed:
        weight = torch.ops.gemm_jit.unpack.default(weight, product.packed, product.packed_for or product.input.dtype)
    elif scales is not None:
        return _scaled(weight, _scales_by_channels(scales.detach(), len(weight), product.segment_ends), dtype)
    return weight.to(dtype)


def dense_experts(weight: Tensor, packed: Sequence[int] | None, scales: Tensor | None, dtype: torch.dtype) -> Tensor:
    """experts x n x k, from weights that are plain, packed for that type, or scaled."""
    if packed:
        matrices: Tensor = torch.ops.gemm_jit.unpack.default(weight, packed, dtype)
        return matrices
    if scales is None:
        return weight
    experts, n, _ = weight.shape
    if scales.shape[1] not in (1, n):
        scales = scales.repeat_interleave(SCALE_BLOCK, 1)[:, :n]
    return _scaled(weight.flatten(0, 1), scales.expand(-1, n, -1).flatten(0, 1), dtype).view(experts, n, -1)
