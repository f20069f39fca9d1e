"""The products of a mixture of experts, and how the library runs them, unseen by PyTorch."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gemm_jit._epilogue import Per, create, label
from gemm_jit._frameworks import PYTORCH, multiply_with_copies
from gemm_jit._matmul import MATH_MODES
from gemm_jit._moe import COMBINE, DISPATCH
from gemm_jit._native import multiply
from gemm_jit.torch._experts import _declined
from gemm_jit.torch._kernels import allows_tf32, is_choice_fixed, run_plain


class Routed(NamedTuple):
    """The arguments of `gemm_jit::routed`. A slot is one of a token's choices, and has a row between the products."""

    input: Tensor
    ids: Tensor  # tokens x top_k
    weight: Tensor  # experts x n x k, or packed
    bias: Tensor | None = None
    routing_weights: Tensor | None = None
    weight_scale: Tensor | None = None  # with which each row of the input finds its own
    gates: Tensor | None = None  # the result of an earlier product, for the epilogue
    order: Tensor | None = None  # each row's slot, and
    ends: Tensor | None = None  # each expert's end among the rows: for gradients, and for a declined call
    route: int = DISPATCH
    packed: Sequence[int] | None = None
    activation: str | None = None
    gating: int = 0
    epilogue: str | None = None  # which reads `bias` and `gates`
    zeroes_unused_rows: bool = False  # those of ids out of range
    batch_invariant: bool = False
    only_if_faster: bool = False

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The tokens, n and k."""
        n, k = self.packed[:2] if self.packed else self.weight.shape[1:]
        return self.ids.shape[0], n, k

    def empty_result(self) -> Tensor:
        tokens, n, _ = self.sizes
        is_halved = self.gating or (self.epilogue is not None and self.gates is None)
        return self.input.new_empty(tokens if self.route == COMBINE else self.ids.numel(), n // 2 if is_halved else n)

    def fields(self, is_on_gpu: bool) -> dict[str, Any]:
        """The binding's arguments, with a new result."""
        fields = _common_fields(self.input, self.weight, self.empty_result(), self.only_if_faster, is_on_gpu)
        fields.update(
            b_by_channels=True, packed=tuple(self.packed) if self.packed else None, batch_invariant=self.batch_invariant
        )
        fields.update(route=self.route, route_ids=self.ids, route_weights=self.routing_weights, learns_order=True)
        fields.update(b_scale=self.weight_scale, dynamic=self.weight_scale is not None)
        if self.epilogue is None:
            return fields | {"bias": self.bias, "activation": self.activation, "gated": self.gating or None}
        operands = (("bias", self.bias, Per.COLUMN), ("gates", self.gates, Per.MATRIX))
        given = [(name, tensor, per) for name, tensor, per in operands if tensor is not None]
        declared = tuple((name, str(tensor.dtype).removeprefix("torch."), int(per)) for name, tensor, per in given)
        return (
            fields | {label(name): each for name, each, _ in given} | {"epilogue": create(self.epilogue, declared)[0]}
        )

    def run(self) -> Tensor:
        fields = self.fields(self.input.is_cuda)
        out: Tensor = fields["out"].zero_() if self.zeroes_unused_rows else fields["out"]
        if not self.only_if_faster:
            multiply_with_copies(PYTORCH, fields)
        elif not multiply(**fields):
            del out, fields
            return _declined.dispatch(self) if self.route == DISPATCH else _declined.combine(self)
        return out


class Outer(NamedTuple):
    """The arguments of `gemm_jit::outer_by_experts`: each expert's `left.T @ right`, over its own rows of both."""

    left: Tensor
    right: Tensor
    ends: Tensor
    only_if_faster: bool = False

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.left.shape[1], self.right.shape[1], self.left.shape[0]

    def empty_result(self) -> Tensor:
        return self.left.new_empty(self.ends.shape[0], *self.sizes[:2])

    def has_kernel(self, is_on_gpu: bool) -> bool:
        return self.left.itemsize == 2 or not is_on_gpu

    def fields(self, is_on_gpu: bool) -> dict[str, Any]:
        common = _common_fields(self.left.t(), self.right, self.empty_result(), self.only_if_faster, is_on_gpu)
        return common | {"k_ends": self.ends}

    def run(self) -> Tensor:
        if not len(self.left):
            return self.empty_result().zero_()
        if self.has_kernel(self.left.is_cuda):
            fields = self.fields(self.left.is_cuda)
            if multiply(**fields) if self.only_if_faster else multiply_with_copies(PYTORCH, fields):
                out: Tensor = fields["out"]
                return out
            del fields
        if self.only_if_faster:
            return _declined.outer(self)
        parts = (slice(*pair) for pair in pairwise((0, *self.ends.tolist())))
        return torch.stack([run_plain(self.left[own].t(), self.right[own].t(), None, False, False) for own in parts])


def _common_fields(a: Tensor, b: Tensor, out: Tensor, only_if_faster: bool, is_on_gpu: bool) -> dict[str, Any]:
    return {
        "a": a,
        "b": b,
        "out": out,
        "allocate": PYTORCH.workspace,
        "math": MATH_MODES["tf32"] if allows_tf32(a.dtype, is_on_gpu) else None,
        "only_if_faster": only_if_faster,
        "fixed_choice": is_choice_fixed(),
    }
