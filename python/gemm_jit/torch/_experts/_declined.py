"""The products of experts by PyTorch's grouped one, for a recorded call that the library declines.

Such a call cannot go back to transformers, whose code saves other tensors than a checkpoint's first pass may have.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import grouped_mm

from gemm_jit.torch._experts._rows import by_slots, is_used, of_each_rows_expert, rows_of_tokens, unused_rows

_ALIGNMENT = 16


def takes(weight: Tensor) -> bool:
    """Whether `grouped_mm` does."""
    is_even = all(size * weight.itemsize % _ALIGNMENT == 0 for size in weight.shape[1:])
    return is_even and weight.data_ptr() % _ALIGNMENT == 0 and (weight.is_contiguous() or weight.mT.is_contiguous())


def _grouped(rows: Tensor, product: Any) -> Tensor:
    result = grouped_mm(rows.contiguous(), product.weight.mT, offs=product.ends)
    if product.bias is not None:
        result += of_each_rows_expert(product.bias, product.ids, product.order)
    return result.masked_fill_(unused_rows(result.shape[0], product.ends), 0)


def dispatch(product: Any) -> Tensor:
    return _grouped(rows_of_tokens(product.input, product.ids, product.order), product)


def combine(product: Any) -> Tensor:
    slots = by_slots(_grouped(product.input, product), product.order).view(*product.ids.shape, product.sizes[1])
    if (weights := product.routing_weights) is None:
        return slots.sum(1, dtype=slots.dtype)  # which autocast would widen
    weights = weights.where(is_used(product.ids, len(product.ends)), 0).to(slots.dtype)
    return torch.bmm(weights[:, None], slots)[:, 0]


def outer(product: Any) -> Tensor:
    return grouped_mm(product.left.contiguous().t(), product.right.contiguous(), offs=product.ends)
