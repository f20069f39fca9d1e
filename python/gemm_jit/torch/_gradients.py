"""The operator's gradients, which are products of the same operator."""

from typing import Any

import torch
from torch import Tensor

from gemm_jit._errors import UnsupportedError
from gemm_jit.torch._eager import call
from gemm_jit.torch._operator import Product


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    product = Product(*inputs)
    ctx.is_plain = product.weight.dtype == output.dtype and output.itemsize > 1 and product.ids is None
    ctx.is_plain = ctx.is_plain and not product.segment_ends
    ctx.lora_scale = product.lora_scale
    # As in F.linear, a frozen layer does not keep its input.
    keeps_input = any(
        tensor is not None and tensor.requires_grad for tensor in (product.weight, product.down, product.up)
    )
    ctx.input_shape = product.input.shape
    ctx.save_for_backward(product.input if keeps_input else None, product.weight, product.down, product.up)


def _rows(tensor: Tensor) -> Tensor:
    return tensor.flatten(0, -2) if tensor.ndim > 1 else tensor[None]


def _times(left: Tensor, right: Tensor) -> Tensor:
    return call(Product(left, right.t()))


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    if not ctx.is_plain:
        raise UnsupportedError(
            "gemm-jit has no gradients for quantised weights, or for adapters in slots or segments: "
            "run these under torch.no_grad()"
        )
    input, weight, down, up = ctx.saved_tensors
    wanted = {name for name, needed in zip(Product._fields, ctx.needs_input_grad, strict=False) if needed}
    gradient = _rows(gradient)
    found = {}
    if "input" in wanted:
        # The adapter's two factors change places, and its term is still fused.
        through = Product(gradient, weight.t())
        if down is not None:
            through = through._replace(down=up.t(), up=down.t(), lora_scale=ctx.lora_scale)
        found["input"] = call(through).view(ctx.input_shape)
    if "weight" in wanted:
        found["weight"] = _times(gradient.t(), _rows(input))
    if "bias" in wanted:
        found["bias"] = gradient.sum(0)
    if "down" in wanted:
        found["down"] = _times((_times(gradient, up) * ctx.lora_scale).t(), _rows(input))
    if "up" in wanted:
        found["up"] = _times(gradient.t(), _times(_rows(input), down.t()) * ctx.lora_scale)
    return tuple(found.get(name) for name in Product._fields[: len(ctx.needs_input_grad)])


def register() -> None:
    torch.library.register_autograd("gemm_jit::linear", _backward, setup_context=_save)
