"""Quantised weights, packed from a checkpoint's arrays."""

from dataclasses import dataclass
from operator import index
from typing import Any, Literal, NamedTuple, TypeAlias

from gemm_jit import _native
from gemm_jit._errors import InvalidArgumentError, NeedsCopy, choose
from gemm_jit._frameworks import Array, Framework, Shape, framework_of, name_of_dtype, replace_by_copy
from gemm_jit._group_sizes import Grouping, group_size_of, grouping_by_index, grouping_in_order, grouping_of_floats
from gemm_jit._operands import admit
from gemm_jit._tracers import outside_graphs

Layout: TypeAlias = Literal["plain", "gptq", "gptq_v2", "awq"]
FloatFormat: TypeAlias = Literal["mxfp4", "nvfp4", "nf4"]

_LAYOUTS = {"plain": 0, "gptq": 1, "gptq_v2": 2, "awq": 3}
_FLOATS = {"float32": 2, "float16": 3, "bfloat16": 4}
_U4 = 11
_LARGEST_U4 = 15
_E4M3, _E8M0 = 5, 12
_PLAIN_VALUES = {"uint8": _U4, "int8": 9, "float8_e4m3fn": _E4M3}
_E2M1_PAIRS = {"uint8": _U4, "float4_e2m1fn_x2": _U4}
_KNOWN_AS_BYTES = ("float4_e2m1fn_x2", "float8_e8m0fnu")  # to the binding
LABEL_LENGTHS = (6, 7)  # without and with a format's name
_NAME_BYTES = 8
_IS_SORTED = 2 << 56  # in the second word of gemm_jit_matrix.packing


class _Floats(NamedTuple):
    """What a format of 4-bit floats is given."""

    value_types: dict[str, int]
    scale_types: dict[str, int]
    group_size: int | None = None  # if it has only one


_FLOAT_FORMATS = {
    "mxfp4": _Floats(_E2M1_PAIRS, {"uint8": _E8M0, "float8_e8m0fnu": _E8M0}, 32),
    "nvfp4": _Floats(_E2M1_PAIRS, {"uint8": _E4M3, "float8_e4m3fn": _E4M3}, 16),
    "nf4": _Floats({"uint8": _U4}, _FLOATS),
}


@dataclass(frozen=True)
class PackedWeights:
    """A `b` for `matmul`, with its scales. Both fields may be stored, and `memory` copied to any device."""

    memory: Array  # bytes, with a first dimension for groups
    # n, k, the type of the values, the bytes of one group, gemm_jit_matrix.packing, and any weight_format
    label: tuple[int, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", tuple(map(index, self.label)))  # it may come back as a list or an array
        if len(self.label) not in LABEL_LENGTHS:
            raise InvalidArgumentError(f"label is {self.label}: it must be the 6 numbers that pack gave, or the 7")
        n, k, _, size = self.label[:4]
        # The library checks the rest, but only once a result with n columns has been allocated.
        if min(n, k) < 1 or n * k > 2 * size or any(number.bit_length() > 63 for number in self.label):
            raise InvalidArgumentError(f"label is {self.label}, which is not one that pack gives")

    @property
    def shape(self) -> Shape:
        """That of the matrix that it stands for: k x n, or groups x k x n."""
        return (*self.memory.shape[:-1], self.label[1], self.label[0])


def format_of(label: tuple[int, ...]) -> str:
    """The name of a float format, or else the type of the values."""
    if len(label) == max(LABEL_LENGTHS):
        return label[-1].to_bytes(_NAME_BYTES, "little", signed=True).rstrip(b"\0").decode(errors="replace")
    return {_U4: "int4", _E4M3: "fp8"}.get(label[2], "int8")


def is_act_order(label: tuple[int, ...]) -> bool:
    return bool(label[5] & _IS_SORTED)


@outside_graphs
def pack(
    values: Array,
    scales: Array,
    zero_points: Array | None = None,
    group_index: Array | None = None,
    *,
    layout: Layout = "plain",
    group_size: int | None = None,
    a_dtype: Any = None,
    k: int | None = None,
    format: FloatFormat | None = None,
    channel_scales: Array | float | None = None,
) -> PackedWeights:
    """Rearranges weights of 4 or 8 bits, on their device, for products with an `a` of the 16-bit type `a_dtype`.

    The arrays are as docs/quantised.md lays them out; with a first dimension they hold the weights of groups.
    `a_dtype` defaults to that of the scales. `group_size`, a multiple of 32, is needed only where
    the arrays leave it in doubt, and `k` only for plain 4-bit values with an odd one.

    With `format` the values are 4-bit floats, in the plain layout. `channel_scales` is a further factor for them, as
    NVFP4's global scale: one value, or one for each channel.
    """
    given = {"values": values, "scales": scales, "zero_points": zero_points, "group_index": group_index}
    floats = None if format is None else choose("format", format, _FLOAT_FORMATS)
    _check_options(format, layout, given, channel_scales)
    # The result is bytes, which have no gradient in any framework.
    arrays = admit(given, loses_gradients=False)
    framework = framework_of(values, "values")
    for name, array in arrays.items():
        if floats and (dtype := name_of_dtype(getattr(array, "dtype", None))) in _KNOWN_AS_BYTES:
            choose(f"the type of {name}", dtype, floats.value_types if name == "values" else floats.scale_types)
            arrays[name] = array.view(framework_of(array, name).module.uint8)
    described = {name: framework.describe(array, name) for name, array in arrays.items()}
    (values_shape, values_dtype), (scales_shape, scale_dtype) = described["values"], described["scales"]
    if len(values_shape) not in (2, 3) or len(scales_shape) != len(values_shape) or 0 in values_shape:
        raise InvalidArgumentError(
            f"values has the shape {values_shape} and scales has {scales_shape}: "
            "both must be matrices that are not empty, or have one for each group"
        )
    if k is not None and k < 1:
        raise InvalidArgumentError(f"k is {k}: it must be the number of steps that values holds")
    layout_number = choose("layout", layout, _LAYOUTS)
    value_types = floats.value_types if floats else _PLAIN_VALUES if layout == "plain" else {"int32": _U4}
    value_type = choose("the type of values", values_dtype, value_types)
    n, k, groups = _sizes(layout, values_shape[-2:], values_dtype, scales_shape[-2:], k)
    for name, (shape, dtype) in _expected(layout, n, k, groups, values_dtype, scale_dtype).items():
        expected = (values_shape[:-2] + shape, dtype)
        if described.get(name, expected) != expected:
            raise InvalidArgumentError(
                f"{name} is {described[name][1]} of the shape {described[name][0]}. In the {layout} layout, with "
                f"n = {n}, k = {k} and {groups} scales for each channel, it must be {dtype} of {expected[0]}"
            )

    scale_type = choose("the type of scales", scale_dtype, floats.scale_types if floats else _FLOATS)
    if a_dtype is None and scale_dtype not in _FLOATS:
        raise InvalidArgumentError(f"{format} needs a_dtype: float16 or bfloat16, as the `a` that it will multiply")
    a_type = choose(
        "a_dtype", scale_dtype if a_dtype is None else name_of_dtype(a_dtype), {"float16": 3, "bfloat16": 4}
    )
    arrays = {name: framework.handler_of(array).adopt(array) for name, array in arrays.items()}
    if layout == "plain" and zero_points is not None and (largest := int(arrays["zero_points"].max())) > _LARGEST_U4:
        raise InvalidArgumentError(f"zero_points has {largest}: each must be from 0 to {_LARGEST_U4}")
    if format and floats:
        grouping = grouping_of_floats(format, k, groups, group_size, floats.group_size)
    elif group_index is not None:
        grouping = grouping_by_index(k, groups, group_size, arrays["group_index"].reshape(-1, k).tolist())
    else:
        group_size = group_size_of(k, groups, all_full=layout == "awq") if group_size is None else group_size
        grouping = grouping_in_order(k, groups, group_size)
    arrays = _regrouped(framework, arrays, grouping, groups, layout)
    if channel_scales is not None:
        arrays["channel_scales"] = _for_each_channel(framework, channel_scales, values, values_shape[:-1])
    description = (n, k, layout_number, value_type, a_type, scale_type, grouping.size, len(grouping.sources), format)
    size = _native.packed_size(description, zero_points is not None, grouping.indices is not None)
    memory = framework.empty(values, (*values_shape[:-2], size), "uint8")
    for group in range(values_shape[0]) if len(values_shape) == 3 else (...,):
        parts = {name: arrays[name][group] if name in arrays else None for name in (*given, "channel_scales")}
        packing = _pack_with_copies(framework, description, memory[group], parts)
    named = (int.from_bytes(format.encode(), "little"),) if format else ()
    return PackedWeights(memory, (n, k, value_type, size, *packing, *named))


def _check_options(format: str | None, layout: Layout, given: dict[str, Array], channel_scales: Array) -> None:
    if channel_scales is not None and not format:
        raise InvalidArgumentError("channel_scales is only for the float formats: multiply the scales by it instead")
    if format and layout != "plain":
        raise InvalidArgumentError(f"layout is {layout!r}, but {format} comes only in the plain one")
    for name in ("zero_points", "group_index"):
        if format and given[name] is not None:
            raise InvalidArgumentError(f"{name} is given, but {format} has none")


def _for_each_channel(framework: Framework, scales: Array | float, like: Array, shape: Shape) -> Array:
    if not isinstance(scales, float | int):
        scales = admit({"channel_scales": scales}, loses_gradients=False)["channel_scales"]
        given, dtype = framework.describe(scales, "channel_scales")
        choose("the type of channel_scales", dtype, {**_FLOATS, "float64": 1})
        # With groups, a vector of their number would pass for one of channels wherever the two are equal.
        if given not in ((), (1,), shape, (*shape[:-1], 1)):
            each = "one value" if len(shape) == 1 else f"one value, of the shape {(shape[0], 1)},"
            raise InvalidArgumentError(f"channel_scales has the shape {given}: it must be {each} or of {shape}")
        scales = framework.adopt(framework.handler_of(scales).copy(scales))
    spread = framework.empty(like, shape, "float32")
    spread[...] = scales
    return spread


def _regrouped(
    framework: Framework, arrays: dict[str, Array], grouping: Grouping, groups: int, layout: Layout
) -> dict[str, Array]:
    """With a scale and a zero point for each of the library's groups."""
    regrouped = {name: array for name, array in arrays.items() if name != "group_index"}
    for name in {"scales", "zero_points"} & arrays.keys() if grouping.sources != [*range(groups)] else ():
        array = arrays[name]
        regrouped[name] = array[..., grouping.sources] if layout == "plain" else array[..., grouping.sources, :]
    if grouping.indices:
        handler = framework.handler_of(arrays["group_index"])
        regrouped["group_index"] = indices = handler.copy(arrays["group_index"])
        indices[...] = handler.module.asarray(grouping.indices).reshape(indices.shape)
    return regrouped


def _pack_with_copies(
    framework: Framework, description: Any, memory: Array, parts: dict[str, Array]
) -> tuple[int, int]:
    """Only an array that is not dense is copied, so that packing holds little beyond its result."""
    copied: set[str] = set()
    while True:
        try:
            return _native.pack(description, framework.stream(memory), memory, *parts.values())
        except NeedsCopy as refused:
            name = refused.args[0]
        replace_by_copy(framework, parts, name, copied)


def _sizes(layout: Layout, values: Shape, dtype: str, scales: Shape, k: int | None) -> tuple[int, int, int]:
    """n, k and the scales of each channel."""
    if layout == "plain":
        return values[0], k or values[1] * (2 if dtype == "uint8" else 1), scales[1]
    if layout == "awq":
        return values[1] * 8, k or values[0], scales[0]
    return values[1], k or values[0] * 8, scales[0]


def _expected(
    layout: Layout, n: int, k: int, groups: int, values_dtype: str, scale_dtype: str
) -> dict[str, tuple[Shape, str]]:
    if layout == "plain":
        values = (n, (k + 1) // 2 if values_dtype == "uint8" else k)
        scales, zero_points = (n, groups), ((n, groups), "uint8")
    else:
        values = (k, n // 8) if layout == "awq" else (k // 8, n)
        scales, zero_points = (groups, n), ((groups, n // 8), "int32")
    return {
        "values": (values, values_dtype),
        "scales": (scales, scale_dtype),
        "zero_points": zero_points,
        "group_index": ((k,), "int32"),
    }
