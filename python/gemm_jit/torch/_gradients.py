"""The operator's gradients, which are products too."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from gemm_jit._errors import UnsupportedError
from gemm_jit.torch._operator import Product


def exist_for(product: Product) -> bool:
    is_quantized = product.weight.itemsize == 1 or product.out_dtype not in (None, product.input.dtype)
    return not is_quantized and product.ids is None and not product.segment_ends


def save(ctx: Any, input: Tensor, weight: Tensor, down: Tensor | None, up: Tensor | None, scale: float | None) -> None:
    """`scale` is the adapter's, or None if the product has no gradients."""
    ctx.scale = scale
    if scale is not None:
        # As in F.linear, a frozen layer does not keep its input.
        is_used = weight.requires_grad or any(factor is not None and factor.requires_grad for factor in (down, up))
        ctx.save_for_backward(input if is_used else None, weight, down, up)


def _rows(tensor: Tensor) -> Tensor:
    return tensor.flatten(0, -2) if tensor.ndim > 1 else tensor[None]


def backward(call: Callable[[Product], Tensor], ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    """One for each argument of a function that starts with the operator's first five."""
    if ctx.scale is None:
        raise UnsupportedError(
            "gemm-jit has no gradients for quantised weights, or for adapters in slots or segments: "
            "run these under torch.no_grad()"
        )

    def times(left: Tensor, right: Tensor) -> Tensor:
        return call(Product(left, right.t()))

    input, weight, down, up = ctx.saved_tensors
    names = Product._fields[: len(ctx.needs_input_grad)]
    wanted = {name for name, is_needed in zip(names, ctx.needs_input_grad, strict=True) if is_needed}
    found = {}
    if "input" in wanted:
        through = Product(gradient, weight.t())
        if down is not None:  # the two factors change places, and their term is still fused
            through = through._replace(down=up.t(), up=down.t(), lora_scale=ctx.scale)
        found["input"] = call(through)
    gradient = _rows(gradient)
    if "weight" in wanted:
        found["weight"] = times(gradient.t(), _rows(input))
    if "bias" in wanted:
        found["bias"] = gradient.sum(0)
    if "down" in wanted:
        found["down"] = times((times(gradient, up) * ctx.scale).t(), _rows(input))
    if "up" in wanted:
        found["up"] = times(gradient.t(), times(_rows(input), down.t()) * ctx.scale)
    return tuple(found.get(name) for name in names)
