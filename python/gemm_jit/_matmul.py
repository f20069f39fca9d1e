"""The library's product, for arrays of any framework."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from gemm_jit._errors import InvalidArgumentError, choose
from gemm_jit._frameworks import UNKNOWN_ON_GPU, Array, Framework, Shape, framework_of, multiply_with_copies
from gemm_jit._weights import PackedWeights

Math: TypeAlias = Literal["default", "fast-fp8", "tf32", "3xtf32"]
MATH_MODES = {"default": 0, "fast-fp8": 1, "tf32": 2, "3xtf32": 3}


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


def matmul(
    a: Array,
    b: Array | PackedWeights,
    *,
    out: Array | None = None,
    dtype: Any = None,
    alpha: float = 1.0,
    c: Array | None = None,
    beta: float = 1.0,
    bias: Array | None = None,
    activation: str | None = None,
    gated: bool = False,
    a_scale: Array | Literal["dynamic"] | None = None,
    b_scale: Array | None = None,
    out_scale: Array | None = None,
    segment_ends: Sequence[int] | None = None,
    lora: Lora | None = None,
    group_ends: Array | None = None,
    math: Math = "default",
    batch_invariant: bool = False,
    constant: bool = False,
) -> Array:
    """`activation(alpha * a @ b + beta * c + bias)`, on the arrays' device and their framework's current stream.

    Shapes combine as in NumPy's `matmul`. docs/python.md describes the other arguments.
    """
    framework = framework_of(a, "a")
    packed = b if isinstance(b, PackedWeights) else None
    dynamic = isinstance(a_scale, str) and bool(choose("a_scale", a_scale, {"dynamic": 1}))
    arrays = {
        "a": a,
        "b": packed.memory if packed else b,
        "out": out,
        "c": c,
        "bias": bias,
        "a_scale": None if dynamic else a_scale,
        "b_scale": b_scale,
        "out_scale": out_scale,
        "group_ends": group_ends,
    }
    if lora:
        arrays.update(down=lora.down, up=lora.up, ids=lora.ids, ranks=lora.ranks, scales=lora.scales)
    arrays = {name: array for name, array in arrays.items() if array is not None}
    framework.check_usable(arrays)

    a_shape, a_dtype = framework.describe(a, "a")
    b_shape = packed.shape if packed else framework.describe(b, "b")[0]
    b_shape = _of_one_group(b_shape) if group_ends is not None else b_shape
    shape = _result_shape(a_shape, b_shape, gated)
    is_new = out is None
    if is_new:
        is_scaled = a_scale is not None or b_scale is not None
        out = framework.empty(a, shape, _natural_dtype(framework, a_dtype, is_scaled) if dtype is None else dtype)
    elif dtype is not None:
        raise InvalidArgumentError("out and dtype are both given, but the result takes the type of out")
    elif (given := framework.describe(out, "out")[0]) != shape:
        raise InvalidArgumentError(f"out has the shape {given}, but the result has {shape}")
    arrays["out"] = out
    if len(b_shape) != 2:
        _make_matrices(framework, arrays, a_shape, b_shape)

    options = {
        "stream": framework.stream(a),
        "allocate": None if framework is UNKNOWN_ON_GPU else framework.workspace,
        "packed": packed.label if packed else None,
        "alpha": alpha,
        "beta": beta,
        "activation": activation,
        "gated": bool(gated),
        "dynamic": dynamic,
        "segment_ends": segment_ends,
        "lora_scale": lora.scale if lora else None,
        "math": choose("math", math, MATH_MODES),
        "batch_invariant": bool(batch_invariant),
        "constant": bool(constant),
    }
    multiply_with_copies(framework, arrays | options)
    if not is_new:
        framework.note_written(out)
    return out


def _natural_dtype(framework: Framework, a_dtype: str, is_scaled: bool) -> str:
    if a_dtype == "int8" and not is_scaled:
        return "int32"
    if a_dtype == "int8" or a_dtype.startswith("float8"):
        return "bfloat16" if framework.has_bfloat16 else "float32"
    return a_dtype


def _of_one_group(b_shape: Shape) -> Shape:
    if len(b_shape) != 3:
        raise InvalidArgumentError(f"b has the shape {b_shape}: with group_ends it must be groups x k x n")
    return b_shape[1:]


def _batch_shape(a_shape: Shape, b_shape: Shape) -> Shape:
    length = max(len(a_shape), len(b_shape), 2) - 2
    a_batch, b_batch = (((1,) * length + shape[:-2])[-length:] if length else () for shape in (a_shape, b_shape))
    if any(ours != theirs and 1 not in (ours, theirs) for ours, theirs in zip(a_batch, b_batch, strict=True)):
        raise InvalidArgumentError(f"a has the shape {a_shape} and b has {b_shape}, whose batches do not broadcast")
    return tuple(theirs if ours == 1 else ours for ours, theirs in zip(a_batch, b_batch, strict=True))


def _result_shape(a_shape: Shape, b_shape: Shape, gated: bool) -> Shape:
    if not a_shape or not b_shape or a_shape[-1] != b_shape[-2 if len(b_shape) > 1 else 0]:
        raise InvalidArgumentError(f"a has the shape {a_shape} and b has {b_shape}, which cannot be multiplied")
    columns = (b_shape[-1] // 2 if gated else b_shape[-1],) if len(b_shape) > 1 else ()
    return (a_shape[:-1] if len(b_shape) <= 2 else _batch_shape(a_shape, b_shape) + a_shape[-2:-1]) + columns


def _make_matrices(framework: Framework, arrays: dict[str, Array], a_shape: Shape, b_shape: Shape) -> None:
    """Gives a vector the dimension that it lacks, and spreads batches of different shapes over their common one."""
    if len(b_shape) == 1 or len(a_shape) == 1:
        vector, place = ("b", (..., None)) if len(b_shape) == 1 else ("a", (..., None, slice(None)))
        for name in {vector, "out", "c"} & arrays.keys():
            arrays[name] = framework.adopt(arrays[name])[place]
    elif len(a_shape) > 2 and a_shape[:-2] != b_shape[:-2]:
        batch = _batch_shape(a_shape, b_shape)
        for name in {"a", "b", "a_scale", "b_scale", "bias"} & arrays.keys():
            array = framework.adopt(arrays[name])
            if array.ndim > 2:
                arrays[name] = framework.module.broadcast_to(array, (*batch, *array.shape[-2:]))
