"""Calls the operator, or goes round it: its trip through PyTorch's dispatcher takes far longer than all the rest."""

from collections.abc import Callable
from functools import partial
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
from gemm_jit.torch import _gradients
from gemm_jit.torch._operator import Product, allows_tf32, run

_DIRECT, _RECORDED, _DISPATCHED = range(3)
_TENSORS = Product._fields.index("lora_scale")
_PLAIN_TYPES = frozenset((Tensor, torch.nn.Parameter))
_workspace = PYTORCH.workspace


def _route(input: Tensor, tensors: tuple[Any, ...]) -> int:
    """Whatever traces or redirects PyTorch's operators must see this one too."""
    if forward_ad._current_level >= 0:  # the dispatcher would drop the tangents in silence
        raise UnsupportedError("gemm-jit has no forward-mode gradients")
    if (
        is_dynamo_compiling()
        or _len_torch_dispatch_stack()
        or _is_torch_function_mode_enabled()
        or _are_functorch_transforms_active()
        or _is_tracing()
        or profiler._is_profiler_enabled
        or input.is_meta
    ):
        return _DISPATCHED
    route, records = _DIRECT, torch.is_grad_enabled()
    for tensor in tensors:
        if tensor is None:
            continue
        if type(tensor) not in _PLAIN_TYPES:
            return _DISPATCHED
        if records and tensor.requires_grad:
            route = _RECORDED
    return route


class LinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        down: Tensor | None,
        up: Tensor | None,
        scale: float | None,
        compute: Callable[[], Tensor],
    ) -> Tensor:
        _gradients.save(ctx, input, weight, down, up, scale)
        return compute()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return _gradients.backward(call, ctx, gradient)


# Function.apply only adds a check for functorch, which _route has made.
_record: Callable[..., Tensor] = super(torch.autograd.Function, LinearFunction).apply


def _scale_if_differentiable(product: Product) -> float | None:
    return product.lora_scale if _gradients.exist_for(product) else None


def call(product: Product) -> Tensor:
    route = _route(product.input, product[:_TENSORS])
    if route == _DIRECT:
        return run(product)
    if route == _RECORDED:
        return _record(*product[:5], _scale_if_differentiable(product), partial(run, product))
    result: Tensor = torch.ops.gemm_jit.linear.default(*product)
    return result


def _run_plain(input: Tensor, weight: Tensor, bias: Tensor | None, constant: bool, invariant: bool) -> Tensor:
    shape, weight_shape = [*input.shape], weight.shape
    if shape and len(weight_shape) == 2 and not (input.dtype is torch.float32 and allows_tf32(input)):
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
            return out
        except NeedsCopy:
            pass
    return run(Product(input, weight, bias, batch_invariant=invariant, constant=constant))


def try_plain(input: Tensor, weight: Tensor, bias: Tensor | None, constant: bool, invariant: bool) -> Tensor | None:
    """The commonest call, in half the time that `call` takes. None leaves it to that."""
    route = _route(input, (input, weight, bias))
    if route == _DISPATCHED or _is_any_autocast_enabled():
        return None
    if route == _DIRECT:
        return _run_plain(input, weight, bias, constant, invariant)
    return _record(input, weight, bias, None, None, 1.0, partial(_run_plain, input, weight, bias, constant, invariant))


def _save_for_operator(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    product = Product(*inputs)
    _gradients.save(ctx, product.input, product.weight, product.down, product.up, _scale_if_differentiable(product))


torch.library.register_autograd("gemm_jit::linear", LinearFunction.backward, setup_context=_save_for_operator)
