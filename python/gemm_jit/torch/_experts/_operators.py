"""`torch.ops.gemm_jit.routed` and `outer_by_experts`. Their gradients are made of the same two, to any order."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from gemm_jit._moe import COMBINE, DISPATCH
from gemm_jit.torch._dequantize import dense_experts
from gemm_jit.torch._experts._routed import Outer, Routed
from gemm_jit.torch._experts._rows import by_slots, of_each_rows_expert, rows_of_tokens, unused_rows
from gemm_jit.torch._operator import schema_of
from gemm_jit.torch._tensors import DIRECT, RECORDED, route_of

Multiply: TypeAlias = Callable[[Routed | Outer], Tensor]

_TENSORS = Routed._fields.index("route")


def call(product: Routed | Outer) -> Tensor:
    is_routed = isinstance(product, Routed)
    route = route_of(product[:_TENSORS] if is_routed else product[:-1])
    if route == DIRECT:
        return product.run()
    record, operator = _ROUTED if is_routed else _OUTER
    result: Tensor = (record if route == RECORDED else operator)(*product)
    return result


def _sums_by_experts(rows: Tensor, product: Any) -> Tensor:
    """A bias's gradient. As a product it has a fixed order, which index_add lacks."""
    experts = torch.arange(product.ends.shape[0], device=rows.device)
    return torch.mm((experts[:, None] == product.ids.flatten()[product.order]).to(rows.dtype), rows)


def _outer(rows: Tensor, tokens: Tensor, product: Any, multiply: Multiply) -> Tensor:
    """In the weight's own layout, or autograd would copy it. `rows` lies along n if the product dispatches."""
    pair = rows, rows_of_tokens(tokens, product.ids, product.order)
    along_n, along_k = pair if product.route == DISPATCH else pair[::-1]
    if product.weight.stride(2) == 1:
        return multiply(Outer(along_n, along_k, product.ends, product.only_if_faster))
    return multiply(Outer(along_k, along_n, product.ends, product.only_if_faster)).mT


def gradients(product: Any, gradient: Tensor, wanted: set[str], multiply: Multiply) -> dict[str, Tensor]:
    """Of an ungated product, by the names of its fields."""
    found, input, weights = {}, product.input, product.routing_weights
    is_dispatch = product.route == DISPATCH
    needs_mask = weights is not None or "bias" in wanted
    is_unused: Any = unused_rows(product.order.shape[0], product.ends) if needs_mask else None
    if wanted & {"input", "routing_weights"}:
        matrices = dense_experts(product.weight, product.packed, product.weight_scale, input.dtype)
        back = Routed(gradient, product.ids, matrices.mT, order=product.order, ends=product.ends)
        route, only_if_faster = COMBINE if is_dispatch else DISPATCH, product.only_if_faster
        found["input"] = multiply(
            back._replace(route=route, zeroes_unused_rows=not is_dispatch, only_if_faster=only_if_faster)
        )
    if "routing_weights" in wanted:
        dots = (found["input"] * input).sum(1, keepdim=True, dtype=torch.float32)
        if product.bias is not None:
            biases = of_each_rows_expert(product.bias, product.ids, product.order)
            dots = dots + (biases * rows_of_tokens(gradient, product.ids, product.order)).sum(1, True, dtype=dots.dtype)
        found["routing_weights"] = by_slots(dots.masked_fill(is_unused, 0), product.order).view_as(weights)
    factors = None
    if weights is not None:
        factors = weights.reshape(-1, 1).index_select(0, product.order).to(input.dtype).masked_fill(is_unused, 0)
        if "input" in found:
            found["input"] = found["input"] * factors
    if "weight" in wanted:
        rows, tokens = (gradient, input) if is_dispatch else (input if factors is None else input * factors, gradient)
        found["weight"] = _outer(rows, tokens, product, multiply)
    if "bias" in wanted:
        rows = gradient if is_dispatch else rows_of_tokens(gradient, product.ids, product.order)
        rows = (rows if factors is None else rows * factors).masked_fill(is_unused, 0)
        found["bias"] = _sums_by_experts(rows, product)
    return {name: each for name, each in found.items() if name in wanted}


def _save_routed(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:_TENSORS])
    ctx.options = inputs[_TENSORS:]


def _routed_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    product = Routed(*ctx.saved_tensors, *ctx.options)
    if product.order is None or product.gating or product.activation or product.epilogue:
        raise NotImplementedError("a routed product has gradients only with `order` and `ends`, and with no gate")
    wanted = {name for name, is_needed in zip(Routed._fields, ctx.needs_input_grad, strict=False) if is_needed}
    found = gradients(product, gradient, wanted, call)
    return tuple(found.get(name) for name in Routed._fields)


def _save_outer(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:-1])
    ctx.only_if_faster = inputs[-1]


def _outer_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    """The rows are sorted already, so each is a token that has one expert."""
    left, right, ends = ctx.saved_tensors
    order = torch.arange(left.shape[0], device=left.device)
    ids = torch.searchsorted(ends, order, right=True)[:, None]
    options: dict[str, Any] = {"zeroes_unused_rows": True, "only_if_faster": ctx.only_if_faster}
    pairs = (right, gradient.contiguous()), (left, gradient.contiguous().mT)
    of_left, of_right = (call(Routed(a, ids, b, order=order, ends=ends, **options)) for a, b in pairs)
    return of_left, of_right, None, None


def _define(name: str, kind: Any, save: Any, backward: Any) -> tuple[Any, Any]:
    """Returns a function that records the product for autograd alone, in far less time, and the operator."""

    def forward(ctx: Any, *arguments: Any) -> Any:
        save(ctx, arguments, None)
        return kind(*arguments).run()

    qualified = f"gemm_jit::{name}"
    torch.library.define(qualified, schema_of(kind), tags=torch.Tag.pt2_compliant_tag)
    torch.library.impl(qualified, ("cpu", "cuda"), lambda *arguments: kind(*arguments).run())
    torch.library.register_fake(qualified, lambda *arguments: kind(*arguments).empty_result())
    torch.library.register_autograd(qualified, backward, setup_context=save)
    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(kind.__name__, (torch.autograd.Function,), members)
    return function.apply, getattr(torch.ops.gemm_jit, name).default


_ROUTED = _define("routed", Routed, _save_routed, _routed_backward)
_OUTER = _define("outer_by_experts", Outer, _save_outer, _outer_backward)
