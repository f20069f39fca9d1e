"""Describes tensors to the library without making them."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gemm_jit._offers import Layout

_DLPACK_CPU = 1
_DLPACK_GPU = 10 if torch.version.hip else 2
_ALIGNMENT = 16  # bytes, beyond which no kernel gains


def layout(
    shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype, device: torch.device, address: int = 0
) -> Layout:
    place = (_DLPACK_GPU, device.index) if device.type == "cuda" else (_DLPACK_CPU, 0)
    return Layout(tuple(shape), tuple(strides), str(dtype).removeprefix("torch."), place, address)


def stream_of(device: torch.device) -> int | None:
    """A layout cannot tell it, and the library must know of a capture."""
    return torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else None


class Problem(NamedTuple):
    role: str  # as `report` names it
    fields: dict[str, Any]  # the binding's arguments, with layouts for tensors
    routed_sizes: tuple[int, int, int] | None = None  # which those do not show

    @property
    def sizes(self) -> tuple[int, int, int]:
        """m, n and k."""
        if self.routed_sizes:
            return self.routed_sizes
        m, n = self.fields["out"].shape
        return m, n, self.fields["a"].shape[1]


def meta_tensor(shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype, address: int) -> Tensor:
    """Its offset stands for its address."""
    offset = address % _ALIGNMENT // dtype.itemsize
    reach = sum(size * stride for size, stride in zip(shape, strides, strict=True))
    return torch.empty(offset + reach + 1, dtype=dtype, device="meta").as_strided(shape, strides, offset)


def is_sharded(tensor: Tensor) -> bool:
    """Between calls. FSDP gathers it into a plain one for each."""
    return isinstance(tensor, getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", ()))


def on_meta(argument: Any) -> Any:
    if not isinstance(argument, Tensor):
        return argument
    if is_sharded(argument):
        return torch.empty(argument.shape, dtype=argument.dtype, device="meta")
    return meta_tensor(argument.shape, argument.stride(), argument.dtype, argument.data_ptr())


def likeness_of(argument: object) -> Hashable:
    if isinstance(argument, Tensor):
        return argument.shape, argument.stride(), argument.dtype, argument.storage_offset()
    return None if isinstance(argument, float) else repr(argument)


def described(fields: dict[str, Any], device: torch.device) -> dict[str, Any]:
    layouts = {
        name: layout(each.shape, each.stride(), each.dtype, device, int(each.storage_offset()) * each.itemsize)
        for name, each in fields.items()
        if isinstance(each, Tensor)
    }
    return fields | layouts | {"stream": stream_of(device)}
