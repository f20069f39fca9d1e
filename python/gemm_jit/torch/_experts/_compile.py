"""Offers a layer's products while Dynamo traces it. Imported only then."""

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import has_static_value

from gemm_jit.torch._experts._forward import Plan
from gemm_jit.torch._experts._gates import Gate
from gemm_jit.torch._experts._offers import ExpertsOutline, are_all_accepted
from gemm_jit.torch._offers import meta_tensor


def is_accepted_for_graph(plan: Plan, tokens: int, top_k: int, dtype: torch.dtype) -> bool:
    """As Dynamo traces. It keeps the answer, so that a declined layer stays Inductor's to fuse."""
    if not has_static_value(tokens):
        return False
    parts = (*plan.ups, plan.down)
    layouts = [
        {name: (tuple(x.shape), x.stride(), x.dtype, 0) for name, x in part.items() if x is not None} for part in parts
    ]
    are_trained = tuple(part["weight"].requires_grad for part in parts)
    kind = tuple(plan.gate or ()), plan.apply_norm is not None, plan.is_recorded
    return bool(_offer_layouts(layouts, kind, int(tokens), int(top_k), dtype, plan.down["weight"].device, are_trained))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _offer_layouts(layouts: list[dict[str, Any]], kind: tuple[Any, ...], tokens: int, *outline: Any) -> bool:
    """Dynamo can give it only constants."""
    if torch.compiler.is_exporting():  # which Dynamo would take for true wherever it traced the question
        return False
    *ups, down = ({name: meta_tensor(*each) for name, each in part.items()} for part in layouts)
    gate, has_norm, is_recorded = kind
    plan = Plan(ups, down, Gate(*gate) if gate else None, None, has_norm or None, is_recorded, True, False)
    return are_all_accepted([each.fields for each in ExpertsOutline(plan, *outline).problems(tokens)])
