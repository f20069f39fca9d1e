"""The library's product, for arrays of any framework."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from math import prod
from typing import Any, Literal, TypeAlias

from gemm_jit import _microscales
from gemm_jit._epilogue import Program, label, prepare
from gemm_jit._errors import ForeignArrayError, InvalidArgumentError, choose
from gemm_jit._frameworks import (
    UNKNOWN_ON_GPU,
    Array,
    Framework,
    Shape,
    broadcasts,
    framework_of,
    multiply_with_copies,
)
from gemm_jit._operands import admit, number
from gemm_jit._tracers import outside_graphs
from gemm_jit._weights import PackedWeights

Math: TypeAlias = Literal["default", "fast-fp8", "tf32", "3xtf32", "3xf16"]
MATH_MODES = {"default": 0, "fast-fp8": 1, "tf32": 2, "3xtf32": 3, "3xf16": 4}
Gating: TypeAlias = Literal["pairs", "halves"]
GATINGS = {"pairs": 1, "halves": 2}
_MOST_SEGMENTS = 8
_BROADCAST_OPERANDS = frozenset(("c", "bias", "a_scale", "b_scale", "a_microscales", "b_microscales"))


@dataclass(frozen=True)
class Lora:
    """Adds `(scale * a @ down.T) @ up.T` to a product.

    `down` is PEFT's lora_A, rank x k, and `up` its lora_B, n x rank. With a first dimension of slots they hold many
    adapters, and `ids` names one for each row of `a`, or -1 for none; `ranks` and `scales` may give each slot its own.
    """

    down: Array
    up: Array
    scale: float = 1.0
    ids: Array | None = None
    ranks: Array | None = None
    scales: Array | None = None


@outside_graphs
def matmul(
    a: Array,
    b: Array | PackedWeights,
    *,
    out: Array | None = None,
    dtype: Any = None,
    alpha: float = 1.0,
    c: Array | None = None,
    beta: float | None = None,
    bias: Array | None = None,
    activation: str | None = None,
    gated: bool | Gating = False,
    a_scale: Array | Literal["dynamic"] | None = None,
    b_scale: Array | None = None,
    out_scale: Array | None = None,
    a_microscales: Array | None = None,
    b_microscales: Array | None = None,
    segment_ends: Sequence[int] | None = None,
    lora: Lora | None = None,
    group_ends: Array | None = None,
    epilogue: str | None = None,
    operands: Mapping[str, Array] | None = None,
    math: Math = "default",
    batch_invariant: bool = False,
    constant: bool = False,
    only_if_faster: bool = False,
    fixed_choice: bool = False,
    next_weights: Array | PackedWeights | None = None,
) -> Array:
    """`activation(alpha * a @ b + beta * c + bias)`, on the arrays' device and their framework's current stream.

    Shapes combine as in NumPy's `matmul`. With `only_if_faster` it may decline: it then returns None, and has written
    nothing. An `epilogue` program may take the place of all but `alpha * a @ b`, and then the result is its `d`, if it
    has one. docs/python.md describes the other arguments.
    """
    packed = b if isinstance(b, PackedWeights) else None
    dynamic = isinstance(a_scale, str) and bool(choose("a_scale", a_scale, {"dynamic": 1}))
    given = {"a": a, "b": packed.memory if packed else b}
    if out is not None or c is not None or bias is not None or group_ends is not None:
        given.update(out=out, c=c, bias=bias, group_ends=group_ends)
    if a_scale is not None or b_scale is not None or out_scale is not None:
        given.update(a_scale=None if dynamic else a_scale, b_scale=b_scale, out_scale=out_scale)
    if lora:
        given.update(down=lora.down, up=lora.up, ids=lora.ids, ranks=lora.ranks, scales=lora.scales)
    if next_weights is not None:
        given["next_weights"] = next_weights.memory if isinstance(next_weights, PackedWeights) else next_weights
    is_microscaled = a_microscales is not None or b_microscales is not None
    if is_microscaled:
        if packed:
            raise InvalidArgumentError("b is packed, with its own scales, so there can be no microscales")
        given.update(a_microscales=a_microscales, b_microscales=b_microscales)
    arrays = admit(given, loses_gradients=True)
    a = arrays.get("a")
    framework = framework_of(a, "a")

    try:
        types = _microscales.view_as_bytes(framework, arrays) if is_microscaled else None
        a_shape, a_dtype = framework.describe(arrays.get("a"), "a")
        b_shape = packed.shape if packed else framework.describe(arrays.get("b"), "b")[0]
        shapes = {"a": a_shape, "b": b_shape}
        for name in arrays:
            if name in _BROADCAST_OPERANDS:
                shapes[name] = framework.describe(arrays[name], name)[0]
    except ForeignArrayError:
        if only_if_faster and not batch_invariant:
            return None
        raise
    if types:
        _microscales.count_steps(shapes, types)
        a_shape, b_shape = shapes["a"], shapes["b"]
    b_shape = _of_one_group(b_shape) if group_ends is not None else b_shape
    shape: Shape | None = _result_shape(a_shape, b_shape, bool(gated))
    program = None
    if epilogue is not None:
        program = _prepare_program(epilogue, operands or {}, framework, arrays, shapes)
        shape = program.d_shape
    elif operands:
        raise InvalidArgumentError("there are operands, but no epilogue to use them")
    if a_scale is not None or b_scale is not None:
        _check_scales(shapes)
    if segment_ends is not None:
        _check_segments(segment_ends, shapes, lora is not None)
    if c is not None:
        _broadcast_c(framework, arrays, shapes["c"], _result_shape(a_shape, b_shape, gated=False))
    is_new = out is None
    if shape is None:
        if not is_new or dtype is not None:
            raise InvalidArgumentError("the epilogue does not assign d, so there can be no out or dtype")
        if only_if_faster:
            raise InvalidArgumentError("the epilogue does not assign d, so only_if_faster could not say whether it ran")
    elif is_new:
        is_scaled = a_scale is not None or b_scale is not None or program is not None
        allocate = framework.empty if group_ends is None else framework.zeros  # no kernel writes beyond the last group
        out = allocate(a, shape, _natural_dtype(framework, a_dtype, is_scaled) if dtype is None else dtype)
        arrays["out"] = out if dtype is None else admit({"out": out}, loses_gradients=False)["out"]
    elif dtype is not None:
        raise InvalidArgumentError("out and dtype are both given, but the result takes the type of out")
    elif (out_shape := framework.describe(arrays["out"], "out")[0]) != shape:
        raise InvalidArgumentError(f"out has the shape {out_shape}, but the result has {shape}")
    result = arrays.get("out")
    if result is not out:
        check_writable(out, "out")
    constant = constant and arrays["b"] is given["b"]  # or the kernel ahead writes the copy
    if len(b_shape) == 1 or (len(a_shape) == 1 and len(b_shape) > 2):
        _make_matrices(framework, arrays, b_shape)
    if len(a_shape) > 2 or len(shapes["b"]) > 2 or (len(shapes) > 2 and max(map(len, shapes.values())) > 2):
        _make_batches(framework, arrays, shapes, packed is not None)
    if types:
        arrays.update(_microscales.fields_for_binding(framework, arrays, shapes, types))

    # Each argument costs time in the binding, so only those that say something are given.
    if stream := framework.stream(a):
        arrays["stream"] = stream
    if framework is not UNKNOWN_ON_GPU:
        arrays["allocate"] = framework.workspace
    if fixed_choice or framework.fixes_choices():
        arrays["fixed_choice"] = True
    if packed or dynamic or constant or batch_invariant or only_if_faster:
        arrays.update(packed=packed.label if packed else None, dynamic=dynamic, constant=bool(constant))
        arrays.update(batch_invariant=bool(batch_invariant), only_if_faster=bool(only_if_faster))
    if type(alpha) is not float or alpha != 1:
        arrays["alpha"] = number(alpha, "alpha")
    if beta is not None or c is not None:
        arrays["beta"] = _beta(beta, c is not None, is_new)
    if activation is not None or gated:
        gating = choose("gated", gated, GATINGS) if isinstance(gated, str) else bool(gated)
        arrays.update(activation=activation, gated=gating)
    if segment_ends is not None or lora:
        arrays.update(segment_ends=segment_ends, lora_scale=_lora_scale(lora) if lora else None)
    if math != "default":
        arrays["math"] = choose("math", math, MATH_MODES)
    if program:
        arrays.update(program.arrays, epilogue=program.native)
    if not multiply_with_copies(framework, arrays):
        return None
    if result is not out or not is_new:
        deliver(framework, result, out)
    if program and operands:
        for name in program.outputs:
            deliver(framework, arrays[label(name)], operands[name])
    return out


def _prepare_program(
    text: str, operands: Mapping[str, Array], framework: Framework, arrays: dict[str, Array], shapes: dict[str, Shape]
) -> Program:
    a_shape, b_shape, is_grouped = shapes["a"], shapes["b"], "group_ends" in arrays
    if len(a_shape) < 2 or len(b_shape) < 2:
        raise InvalidArgumentError(f"a has the shape {a_shape} and b has {b_shape}: an epilogue needs matrices")
    if prod(b_shape[:-2]) == 1 and not (_folds(shapes) and prod(shapes.get("b_scale", ())[:-2]) == 1):
        raise InvalidArgumentError("with an epilogue and one b, a scale that differs along the batch needs a's rows")
    admitted = admit({"a": arrays["a"]} | {label(name): each for name, each in operands.items()}, loses_gradients=True)
    sums = _result_shape(a_shape, b_shape[-2:] if is_grouped else b_shape, gated=False)
    program = prepare(
        text, {name: admitted.get(label(name)) for name in operands}, framework, sums, b_shape[:-2], is_grouped
    )
    for name in program.outputs:
        if admitted[label(name)] is not operands[name]:
            check_writable(operands[name], label(name))
    return program


def deliver(framework: Framework, written: Array, given: Array) -> None:
    """`written` is the caller's array, or the copy that has stood in for it."""
    handler = framework.handler_of(given)
    if written is given:
        handler.note_written(given)
    else:
        handler.adopt(given)[...] = written


def check_writable(out: Array, name: str) -> None:
    """For one that the binding will see only a copy of."""
    if not getattr(out.flags, "writeable", True):
        raise InvalidArgumentError(f"{name} is read-only")


def _beta(beta: float | None, has_c: bool, is_new: bool) -> float:
    factor = 1.0 if beta is None else number(beta, "beta")
    # 1 is the default, which says something only beside an `out`: BLAS would add to that.
    if not has_c and factor != 0 and not (factor == 1 and is_new):
        raise InvalidArgumentError(f"beta is {factor}, but there is no c for it to multiply: to add to out, give c=out")
    return factor


def _lora_scale(lora: Lora) -> float:
    scale = number(lora.scale, "the adapter's scale")
    if scale != 1 and lora.scales is not None:
        raise InvalidArgumentError(f"the adapters have both a scale of {scale} and scales: give one of them")
    return scale


@cache
def _natural_dtype(framework: Framework, a_dtype: str, is_scaled: bool) -> str:
    if a_dtype == "int8" and not is_scaled:
        return "int32"
    if a_dtype in ("int8", "uint8") or a_dtype.startswith("float8"):
        return "bfloat16" if framework.has_bfloat16 else "float32"
    return a_dtype


def _of_one_group(b_shape: Shape) -> Shape:
    if len(b_shape) != 3 or b_shape[0] == 0:
        raise InvalidArgumentError(
            f"b has the shape {b_shape}: with group_ends it must be groups x k x n, with a group"
        )
    return b_shape[1:]


def _batch_shape(a_shape: Shape, b_shape: Shape) -> Shape:
    length = max(len(a_shape), len(b_shape), 2) - 2
    a_batch, b_batch = (((1,) * length + shape[:-2])[-length:] if length else () for shape in (a_shape, b_shape))
    if any(ours != theirs and 1 not in (ours, theirs) for ours, theirs in zip(a_batch, b_batch, strict=True)):
        raise InvalidArgumentError(f"a has the shape {a_shape} and b has {b_shape}, whose batches do not broadcast")
    return tuple(theirs if ours == 1 else ours for ours, theirs in zip(a_batch, b_batch, strict=True))


@lru_cache(maxsize=1024)
def _result_shape(a_shape: Shape, b_shape: Shape, gated: bool) -> Shape:
    if not a_shape or not b_shape or a_shape[-1] != b_shape[-2 if len(b_shape) > 1 else 0]:
        raise InvalidArgumentError(f"a has the shape {a_shape} and b has {b_shape}, which cannot be multiplied")
    if len(b_shape) == 1:
        return a_shape[:-1]
    rows = a_shape[:-1] if len(b_shape) == 2 else _batch_shape(a_shape, b_shape) + a_shape[-2:-1]
    return rows + (b_shape[-1] // 2 if gated else b_shape[-1],)


def _broadcast_c(framework: Framework, arrays: dict[str, Array], shape: Shape, needed: Shape) -> None:
    if not broadcasts(shape, needed):
        raise InvalidArgumentError(f"c has the shape {shape}, which does not broadcast to that of a @ b, {needed}")
    if shape != needed:
        handler = framework.handler_of(arrays["c"])
        arrays["c"] = handler.module.broadcast_to(handler.adopt(arrays["c"]), needed)


def _check_segments(ends: Sequence[int], shapes: dict[str, Shape], has_lora: bool) -> None:
    scale = shapes.get("b_scale")
    is_used = has_lora or (scale is not None and len(scale) < 2 and prod(scale) == len(ends))
    if 0 < len(ends) <= _MOST_SEGMENTS and not is_used:  # the binding refuses more
        raise InvalidArgumentError(
            f"segment_ends has {len(ends)} values, but there is neither a lora nor a b_scale with one value for each"
        )


def _check_scales(shapes: dict[str, Shape]) -> None:
    """The library only counts rows and matrices, so it would take some wrong shapes for right ones."""
    for name, input in (("a_scale", "a"), ("b_scale", "b")):
        # With as many matrices as blocks, a row for each matrix would pass for a row for each block.
        if len(shapes.get(name, ())) == 2 < len(shapes[input]) and shapes[name][0] != 1:
            raise InvalidArgumentError(
                f"{name} has the shape {shapes[name]} and {input} has {shapes[input]}, which is ambiguous: "
                f"give it as many dimensions as {input}"
            )


def _make_matrices(framework: Framework, arrays: dict[str, Array], b_shape: Shape) -> None:
    """Gives a vector the dimension that it lacks."""
    vector, place = ("b", (..., None)) if len(b_shape) == 1 else ("a", (..., None, slice(None)))
    for name in {vector, f"{vector}_microscales", "out", "c"} & arrays.keys():
        arrays[name] = framework.handler_of(arrays[name]).adopt(arrays[name])[place]


def _spread(framework: Framework, arrays: dict[str, Array], name: str, batch: Shape, kept: int = 2) -> None:
    handler = framework.handler_of(arrays[name])
    array = handler.adopt(arrays[name])
    shape = tuple(array.shape)
    if not broadcasts(shape[:-kept], batch):
        raise InvalidArgumentError(f"{name} has the shape {shape}, which does not broadcast to the batch {batch}")
    arrays[name] = handler.module.broadcast_to(array, (*batch, *shape[-kept:]))


def _folds(shapes: dict[str, Shape]) -> bool:
    """With one b the library takes all of a's rows as one matrix, which suits only a scale that has all those rows."""
    scale = shapes.get("a_scale", ())
    return len(scale) < 3 or scale[:-1] == shapes["a"][:-1] or set(scale) == {1}


def _make_batches(framework: Framework, arrays: dict[str, Array], shapes: dict[str, Shape], is_packed: bool) -> None:
    """Leaves each array with one matrix, or with one for each of the product's batch."""
    folds = _folds(shapes)
    if "group_ends" in arrays:
        if not folds:
            scale = shapes["a_scale"]
            raise InvalidArgumentError(f"a_scale has the shape {scale}: with group_ends it must have the rows of a")
        return
    many = {name for name, shape in shapes.items() if name != "c" and set(shape[:-2]) - {1}}
    if not folds or many - {"a", "a_scale", "a_microscales"}:
        batch = _batch_shape(shapes["a"], shapes["b"])
        for name in sorted(many | {"b"}):
            if shapes[name][:-2] != batch:
                _spread(framework, arrays, name, batch, 1 if is_packed and name == "b" else 2)
