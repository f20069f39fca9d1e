"""Lists the products that a call of a layer of experts comes to, forward and backward, and offers them."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gemm_jit._moe import COMBINE
from gemm_jit._native import epoch
from gemm_jit._offers import offer, query
from gemm_jit.torch._experts._forward import Plan, multiply_all
from gemm_jit.torch._experts._operators import gradients
from gemm_jit.torch._experts._routed import Outer, Routed
from gemm_jit.torch._kernels import is_choice_fixed
from gemm_jit.torch._offers import Problem, described, likeness_of, on_meta

_MOST_ANSWERS = 512


class _Products(list[Any]):
    def note(self, product: Routed | Outer) -> Tensor:
        """In the place of running it."""
        self.append(product)
        return product.empty_result()


def _length_of_rows(projection: dict[str, Any]) -> int:
    return int(projection["packed"][1] if projection.get("packed") else projection["weight"].shape[2])


def _forward_products(plan: Plan, tokens: int, top_k: int, dtype: torch.dtype) -> list[Any]:
    """With operands that nothing has written. The model's own gate is not called, and makes no product."""
    made = _Products()
    empty, width = plan.down["weight"].new_empty, _length_of_rows(plan.down)
    input = empty(tokens, _length_of_rows(plan.ups[0]), dtype=dtype)
    ids, weights = empty(tokens, top_k, dtype=torch.int64), empty(tokens, top_k, dtype=torch.float32)
    multiply_all(plan._replace(apply_gate=lambda x: x.new_empty(len(x), width)), input, ids, weights, made.note)
    return made


class ExpertsOutline(NamedTuple):
    """A layer's products, on the meta device."""

    plan: Plan
    top_k: int
    dtype: torch.dtype
    device: torch.device
    are_trained: tuple[bool, ...]  # the weights of each product

    @classmethod
    def of(cls, plan: Plan, top_k: int, dtype: torch.dtype) -> "ExpertsOutline":
        parts = (*plan.ups, plan.down)
        *ups, down = ({name: on_meta(each) for name, each in part.items()} for part in parts)
        are_trained = tuple(part["weight"].requires_grad for part in parts)
        return cls(plan._replace(ups=ups, down=down), top_k, dtype, plan.down["weight"].device, are_trained)

    @property
    def only_if_faster(self) -> bool:
        return self.plan.only_if_faster

    @property
    def likeness(self) -> Hashable:
        plan = self.plan
        operands = (likeness_of(each) for part in (*plan.ups, plan.down) for each in part.values())
        return (
            *self[1:],
            *operands,
            plan.gate,
            plan.apply_norm is None,
            plan.is_recorded,
            plan.only_if_faster,
            plan.batch_invariant,
        )

    def _with_gradients(self, product: Routed, is_trained: bool) -> Iterator[tuple[str, Routed | Outer]]:
        name = "down" if product.route == COMBINE else "up"
        yield name, product
        for wanted in ("input", "weight")[: self.plan.is_recorded * (1 + is_trained)]:
            made = _Products()
            gradients(product, product.empty_result(), {wanted}, made.note)
            yield f"{name}'s {wanted} gradient", made[0]

    def problems(self, tokens: int) -> list[Problem]:
        is_on_gpu = self.device.type != "cpu"
        forward = zip(_forward_products(self.plan, tokens, self.top_k, self.dtype), self.are_trained, strict=True)
        return [
            Problem(role, described(product.fields(is_on_gpu), self.device), product.sizes)
            for pair in forward
            for role, product in self._with_gradients(*pair)
            if isinstance(product, Routed) or product.has_kernel(is_on_gpu)
        ]


def are_all_accepted(products: list[dict[str, Any]]) -> bool:
    """Each is offered even if one is not, since it must count towards its own tuning."""
    return None not in [offer(**each) for each in products]


def _key(tokens: int, top_k: int, dtype: torch.dtype) -> Hashable:
    return tokens, top_k, dtype, is_choice_fixed()


def stays_declined(layer: Any, input: Tensor, ids: Tensor) -> bool:
    """A shortcut for the usual call, so that transformers' code starts as soon as it would have."""
    tokens, top_k = ids.shape
    return bool(layer._notes.answers.get(_key(tokens, top_k, input.dtype)) == (epoch(), False))


def is_accepted(layer: Any, tokens: int, top_k: int, dtype: torch.dtype) -> bool:
    """For a call that autograd does not record. Real tensors take a tenth of the time that those on `meta` would."""
    answers, key, now = layer._notes.answers, _key(tokens, top_k, dtype), epoch()
    settled_in, accepted = answers.get(key, (None, False))
    if settled_in == now:
        return bool(accepted)
    made = _forward_products(layer.plan(dtype, is_recorded=False, only_if_faster=True), tokens, top_k, dtype)
    products = [each.fields(each.input.is_cuda) for each in made]
    accepted = are_all_accepted(products)
    if all((standing := query(**each)) and standing.is_settled for each in products):
        if len(answers) >= _MOST_ANSWERS:
            answers.clear()
        answers[key] = now, accepted
    return accepted
