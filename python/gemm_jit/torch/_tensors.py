"""Which tensors the library can read, which the operator can, and who else is watching."""

import sys
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _get_function_stack_at,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
    _len_torch_function_stack,
)
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling
from torch.utils._device import DeviceContext

from gemm_jit._native import are_plain

DIRECT, RECORDED, DISPATCHED = range(3)
SERVED_DEVICES = ("cpu", "cuda")
PLAIN_TYPES = frozenset((Tensor, torch.nn.Parameter))

_DENSE_TYPES = (*PLAIN_TYPES, FakeTensor, FunctionalTensor)


def is_transformed() -> bool:
    """By forward mode or torch.func."""
    return forward_ad._current_level >= 0 or _are_functorch_transforms_active()


def route_of(tensors: tuple[Any, ...]) -> int:
    """The dispatcher takes far longer than all the rest, but whatever traces or redirects operators must see ours."""
    if (
        is_dynamo_compiling()
        or _len_torch_dispatch_stack()
        or _is_torch_function_mode_enabled()
        or is_transformed()
        or _is_tracing()
        or profiler._is_profiler_enabled
        or not are_plain(*tensors)
    ):
        return DISPATCHED
    if is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return RECORDED
    return DIRECT


def is_watched() -> bool:
    """By anything but a function mode that traces, redirects or transforms PyTorch's operators."""
    return bool(_len_torch_dispatch_stack()) or is_transformed() or _is_tracing()


def has_only_default_device_mode() -> bool:
    """That of `torch.set_default_device`, which changes no product."""
    return _len_torch_function_stack() == 1 and type(_get_function_stack_at(0)) is DeviceContext


def is_dense(tensor: Any) -> bool:
    """An ordinary tensor, or what stands for one in torch.compile and torch.export."""
    if type(tensor) not in _DENSE_TYPES or tensor.layout != torch.strided or tensor.is_nested:
        return False
    return not _has_names(tensor)


def is_plain_weight(weight: Any) -> bool:
    """Any other, such as a quantised, a sparse or a distributed tensor, brings a product of its own."""
    return type(weight) in PLAIN_TYPES and weight.layout == torch.strided and weight.is_floating_point()


def _has_names(tensor: Tensor) -> bool:
    return not is_dynamo_compiling() and type(tensor) in PLAIN_TYPES and any(getattr(tensor, "names", ()))


def needs_pytorchs_operators(tensor: Tensor) -> bool:
    """It has named dimensions, or is a subclass that redefines them, such as a distributed tensor."""
    if type(tensor) in _DENSE_TYPES:
        return _has_names(tensor)
    return type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__


def is_recorded_for_another_runtime() -> bool:
    """Such as libtorch or ONNX's, which would lack our operator."""
    if is_dynamo_compiling():
        return False
    return _is_tracing() or ("torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export())
