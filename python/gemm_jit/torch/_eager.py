"""Calls the operator, or goes round it. Its trip through PyTorch's dispatcher takes longer than all the rest."""

from typing import Any

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _is_any_autocast_enabled,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling

from gemm_jit._errors import NeedsCopy, UnsupportedError
from gemm_jit._frameworks import PYTORCH
from gemm_jit._native import multiply
from gemm_jit.torch._operator import Product, allows_tf32, run

_TENSORS = Product._fields.index("lora_scale")
_PLAIN_TYPES = frozenset((Tensor, torch.nn.Parameter))
_workspace = PYTORCH.workspace


def _needs_dispatcher(input: Tensor, tensors: tuple[Any, ...]) -> bool:
    """Whether some part of PyTorch records or redirects operators, and so must see this one."""
    if forward_ad._current_level >= 0:  # the dispatcher would drop the tangents in silence
        raise UnsupportedError("gemm-jit has no forward-mode gradients")
    if (
        is_dynamo_compiling()
        or _len_torch_dispatch_stack()
        or _is_torch_function_mode_enabled()
        or _are_functorch_transforms_active()
        or _is_tracing()
        or profiler._is_profiler_enabled
    ):
        return True
    records = torch.is_grad_enabled()
    for tensor in tensors:
        if tensor is not None and (type(tensor) not in _PLAIN_TYPES or (records and tensor.requires_grad)):
            return True
    return input.is_meta


def call(product: Product) -> Tensor:
    if _needs_dispatcher(product.input, product[:_TENSORS]):
        result: Tensor = torch.ops.gemm_jit.linear.default(*product)
        return result
    return run(product)


def try_plain(input: Tensor, weight: Tensor, bias: Tensor | None, constant: bool, invariant: bool) -> Tensor | None:
    """The commonest call, in half the time that `call` takes. None leaves it to that."""
    if _needs_dispatcher(input, (input, weight, bias)) or _is_any_autocast_enabled():
        return None
    shape, weight_shape = [*input.shape], weight.shape
    if not shape or len(weight_shape) != 2 or (input.dtype is torch.float32 and allows_tf32(input)):
        return None
    shape[-1] = weight_shape[0]
    out = input.new_empty(*shape)
    try:
        multiply(
            a=input,
            b=weight,
            out=out,
            bias=bias,
            b_by_channels=True,
            constant=constant,
            allocate=_workspace,
            batch_invariant=invariant,
        )
    except NeedsCopy:
        return None
    return out
