"""What a layer of experts computes, as a sequence of routed products."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from gemm_jit._moe import COMBINE
from gemm_jit.torch._experts._gates import Gate
from gemm_jit.torch._experts._operators import Multiply, call
from gemm_jit.torch._experts._routed import Routed
from gemm_jit.torch._experts._rows import is_used, sorted_slots
from gemm_jit.torch._experts._stacks import ExpertStack


class Plan(NamedTuple):
    """A projection is the fields of a `Routed` that describe its weights."""

    ups: list[dict[str, Any]]  # one, or the gates' and then the ups'
    down: dict[str, Any]
    gate: Gate | None  # if an epilogue applies it
    apply_gate: Any  # or else
    apply_norm: Any  # to each slot's result, with its id, if there is one
    is_recorded: bool
    only_if_faster: bool
    batch_invariant: bool


def names_of_projections(experts: Any) -> tuple[str, ...]:
    if not experts.has_gate:
        return "up_proj", "down_proj"
    return ("gate_proj", "up_proj", "down_proj") if "gate_proj" in experts._modules else ("gate_up_proj", "down_proj")


def sizes_of(experts: Any, name: str) -> tuple[int, int, int]:
    """The experts, n and k of a parameter."""
    count, *sizes = getattr(experts, name).shape
    n, k = sizes[::-1] if experts.is_transposed else sizes
    return count, n, k


def projection(experts: Any, name: str, dtype: torch.dtype) -> dict[str, Any]:
    weight, bias = getattr(experts, name), getattr(experts, f"{name}_bias") if experts.has_bias else None
    if isinstance(weight, ExpertStack):
        return {**weight.operands(dtype), "bias": bias}
    weight = weight.mT if experts.is_transposed else weight
    return {"weight": weight if weight.dtype is dtype else weight.to(dtype), "bias": bias}


def _gated_rows(plan: Plan, first: Routed, multiply: Multiply) -> Tensor:
    products = [first._replace(**each) for each in plan.ups]
    if plan.gate is None:
        halves = [multiply(each._replace(zeroes_unused_rows=True)) for each in products]
        gated: Tensor = plan.apply_gate(halves[0] if len(halves) == 1 else torch.cat(halves, 1))
        return gated.to(first.input.dtype)
    if len(products) == 1:
        activation, gating, epilogue = plan.gate
        return multiply(products[0]._replace(activation=activation, gating=gating, epilogue=epilogue))
    gates = multiply(products[0])
    return multiply(products[1]._replace(gates=gates, epilogue=f"d = {plan.gate.activation}(gates) * acc"))


def multiply_all(plan: Plan, input: Tensor, ids: Tensor, weights: Tensor, multiply: Multiply) -> Tensor:
    """The weighted sums or, where a norm comes before those, each slot's own result."""
    first = Routed(input, ids, input, only_if_faster=plan.only_if_faster, batch_invariant=plan.batch_invariant)
    if plan.is_recorded:
        order, ends = sorted_slots(ids, plan.down["weight"].shape[0])
        first = first._replace(order=order, ends=ends)
    last = first._replace(input=_gated_rows(plan, first, multiply), route=COMBINE, **plan.down)
    if plan.apply_norm is None:
        return multiply(last._replace(routing_weights=weights))
    return multiply(last._replace(ids=ids.reshape(-1, 1)))  # as tokens that have one expert each


def forward(plan: Plan, input: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
    result = multiply_all(plan, input, ids, weights, call)
    if plan.apply_norm is None:
        return result
    experts = plan.down["weight"].shape[0]
    normed: Tensor = plan.apply_norm(result, ids.flatten().clamp(0, experts - 1)).unflatten(0, ids.shape)
    return (normed * weights.where(is_used(ids, experts), 0)[..., None]).sum(1)
