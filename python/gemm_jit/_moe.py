"""A mixture of experts, for arrays of any framework."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

from gemm_jit._epilogue import label, prepare
from gemm_jit._errors import InvalidArgumentError, choose
from gemm_jit._frameworks import Array, Framework, Shape, framework_of, multiply_with_copies
from gemm_jit._matmul import GATINGS, MATH_MODES, Gating, Math, check_writable, deliver
from gemm_jit._offers import offer
from gemm_jit._operands import admit
from gemm_jit._tracers import outside_graphs
from gemm_jit._weights import PackedWeights

DISPATCH, COMBINE = 1, 2  # as gemm_jit_route


@dataclass(frozen=True)
class Experts:
    """The weights of one of the two products, experts x k x n, with what goes with them. All are as for `matmul`."""

    b: Array | PackedWeights
    bias: Array | None = None  # experts x n
    b_scale: Array | None = None
    a_scale: Array | Literal["dynamic"] | None = None


def _fields_of(given: Experts | Array, name: str, framework: Framework) -> tuple[dict[str, Any], Shape]:
    """With the shape of the weights."""
    experts = given if isinstance(given, Experts) else Experts(given)
    packed = experts.b if isinstance(experts.b, PackedWeights) else None
    dynamic = isinstance(experts.a_scale, str) and bool(choose("a_scale", experts.a_scale, {"dynamic": 1}))
    b = packed.memory if packed else experts.b
    arrays = {"b": b, "bias": experts.bias, "b_scale": experts.b_scale, "a_scale": None if dynamic else experts.a_scale}
    fields = admit(arrays, loses_gradients=True)
    shape = packed.shape if packed else tuple(framework.describe(fields.get("b"), name)[0])
    if len(shape) != 3 or 0 in shape:
        raise InvalidArgumentError(f"{name} has the shape {shape}: it must be experts x k x n, and not empty")
    scale = framework.describe(fields["b_scale"], "b_scale")[0] if "b_scale" in fields else ()
    if len(scale) != 3 and prod(scale) != 1:  # one for each expert might pass for one for each channel
        raise InvalidArgumentError(
            f"{name}'s b_scale has the shape {scale}: it must be one value, or have 3 dimensions"
        )
    fields.update(packed=packed.label if packed else None, dynamic=dynamic)
    return fields, shape


def _check_routing(arrays: dict[str, Array], tokens: Shape) -> int:
    """Returns top_k."""
    ids = tuple(arrays["route_ids"].shape)
    if not ids or ids[:-1] != tokens or not ids[-1]:
        raise InvalidArgumentError(f"ids has the shape {ids}: it must be that of the tokens, {tokens}, and then top_k")
    if "route_weights" in arrays and (weights := tuple(arrays["route_weights"].shape)) != ids:
        raise InvalidArgumentError(f"weights has the shape {weights}, but ids has {ids}")
    return int(ids[-1])


def _gate_by_program(
    text: str, operands: Mapping[str, Array], framework: Framework, sums: Shape, experts: int
) -> tuple[dict[str, Any], int]:
    """The fields, and the columns of its result."""
    admitted = admit({label(name): each for name, each in operands.items()}, loses_gradients=True)
    program = prepare(text, {name: admitted.get(label(name)) for name in operands}, framework, sums, (experts,), True)
    if program.d_shape is None or program.outputs:
        raise InvalidArgumentError("the epilogue is the gate, so it must assign d and no operand")
    return {**program.arrays, "epilogue": program.native}, program.d_shape[-1]


@outside_graphs
def moe(
    input: Array,
    ids: Array,
    weights: Array | None,
    up: Experts | Array | PackedWeights,
    down: Experts | Array | PackedWeights,
    *,
    activation: str | None = None,
    gated: Literal[False] | Gating = False,
    epilogue: str | None = None,
    operands: Mapping[str, Array] | None = None,
    out: Array | None = None,
    math: Math = "default",
    batch_invariant: bool = False,
    only_if_faster: bool = False,
    fixed_choice: bool = False,
) -> Array:
    """For each token, the sum over its experts of `weight * gate(input @ up[id]) @ down[id]`. Nothing waits on the host.

    `ids` and `weights` have top_k values for each token. An id that is not an expert's contributes nothing. The gate is
    `activation` and `gated`, or else an `epilogue` program. docs/experts.md has the rest.
    """
    arrays = admit({"a": input, "route_ids": ids, "route_weights": weights, "out": out}, loses_gradients=True)
    a = arrays.get("a")
    framework = framework_of(a, "input")
    framework_of(arrays.get("route_ids"), "ids")
    shape, dtype = framework.describe(a, "input")
    first, (experts, hidden, columns) = _fields_of(up, "up", framework)
    second, down_shape = _fields_of(down, "down", framework)
    if shape[-1:] != (hidden,):
        raise InvalidArgumentError(f"input has the shape {shape}, but up has k = {hidden}")
    slots = prod(shape[:-1]) * _check_routing(arrays, shape[:-1])
    first.update(activation=activation, gated=None if gated is False else choose("gated", gated, GATINGS))
    if epilogue is not None:
        gate, columns = _gate_by_program(epilogue, operands or {}, framework, (slots, columns), experts)
        first.update(gate)
    elif operands:
        raise InvalidArgumentError("there are operands, but no epilogue to use them")
    elif gated:
        columns //= 2
    if down_shape[:2] != (experts, columns):
        raise InvalidArgumentError(
            f"down has the shape {down_shape}, but there are {experts} experts, and the gate gives {columns} columns"
        )

    result_shape = (*shape[:-1], down_shape[2])
    if out is None:
        out = arrays["out"] = framework.empty(a, result_shape, dtype)
    elif (out_shape := framework.describe(arrays["out"], "out")[0]) != result_shape:
        raise InvalidArgumentError(f"out has the shape {out_shape}, but the result has {result_shape}")
    elif arrays["out"] is not out:
        check_writable(out, "out")
    between = framework.empty(a, (slots, columns), dtype)
    common = {
        "route_ids": arrays["route_ids"],
        "stream": framework.stream(a) or None,
        "allocate": framework.workspace,
        "math": choose("math", math, MATH_MODES),
        "batch_invariant": bool(batch_invariant),
        "only_if_faster": bool(only_if_faster),
        "fixed_choice": bool(fixed_choice) or framework.fixes_choices(),
    }
    first.update(common, route=DISPATCH, a=a, out=between)
    second.update(common, route=COMBINE, a=between, out=arrays["out"], route_weights=arrays.get("route_weights"))
    # Even if the first is declined, the second must count towards its own tuning.
    if only_if_faster and not batch_invariant and None in (offer(**first), offer(**second)):
        return None
    if not (multiply_with_copies(framework, first) and multiply_with_copies(framework, second)):
        return None
    deliver(framework, arrays["out"], out)
    return out
