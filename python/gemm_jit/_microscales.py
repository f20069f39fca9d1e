"""The arrays of a microscaled product, as the binding takes them: FP4 and E8M0 are bytes there."""

from typing import Any

from gemm_jit._errors import InvalidArgumentError, choose
from gemm_jit._frameworks import Array, Framework, Shape, framework_of, name_of_dtype

_E4M3, _E8M0 = 5, 12
_BLOCKS = {_E8M0: 32, _E4M3: 16}
_TYPES_OF_MICROSCALES = {"float8_e8m0fnu": (_E8M0,), "float8_e4m3fn": (_E4M3,), "uint8": (_E8M0, _E4M3)}


def view_as_bytes(framework: Framework, arrays: dict[str, Array]) -> dict[str, str]:
    """Returns the type that each input and its microscales came in."""
    given = {}
    for name in {"a", "b", "a_microscales", "b_microscales"} & arrays.keys():
        given[name] = name_of_dtype(getattr(arrays[name], "dtype", None))
        if given[name] == ("float8_e8m0fnu" if name.endswith("microscales") else "float4_e2m1fn_x2"):
            arrays[name] = arrays[name].view(framework_of(arrays[name], name).module.uint8)
        else:
            given[name] = framework.describe(arrays[name], name)[1]
    return given


def _with_depth(name: str, shape: Shape, times: int, over: int = 1) -> Shape:
    axis = len(shape) - (2 if name == "b" and len(shape) > 1 else 1)
    return tuple(size * times // over if place == axis else size for place, size in enumerate(shape))


def count_steps(shapes: dict[str, Shape], types: dict[str, str]) -> None:
    """Gives an input of FP4 the shape of its values, which are two to a byte."""
    for name in "ab":
        if types.get(name) in ("uint8", "float4_e2m1fn_x2"):
            shapes[name] = _with_depth(name, shapes[name], 2)


def _type_of_microscales(name: str, shapes: dict[str, Shape], types: dict[str, str]) -> int | None:
    """Of that input's, as a gemm_jit_dtype. The shape of plain bytes tells it."""
    own = f"{name}_microscales"
    if own not in shapes:
        return None
    dtypes = choose(f"the type of {own}", types[own], _TYPES_OF_MICROSCALES)
    needed = {_with_depth(name, shapes[name], 1, _BLOCKS[dtype]): dtype for dtype in dtypes}
    if shapes[own] not in needed:
        raise InvalidArgumentError(
            f"{own} has the shape {shapes[own]}, but {name} has {shapes[name]} values, "
            f"and so needs {' or '.join(map(str, needed))}"
        )
    return needed[shapes[own]]


def fields_for_binding(
    framework: Framework, arrays: dict[str, Array], shapes: dict[str, Shape], types: dict[str, str]
) -> dict[str, Any]:
    """b goes as n x k, so that a dense copy of it or of its microscales lies as the library needs it."""
    fields: dict[str, Any] = {f"{name}_microscales_dtype": _type_of_microscales(name, shapes, types) for name in "ab"}
    for name in {"b", "b_microscales", "b_scale"} & arrays.keys():
        if name != "b_scale" or len(shapes[name]) > 1:
            fields[name] = framework.handler_of(arrays[name]).adopt(arrays[name]).swapaxes(-1, -2)
    return fields | {"b_by_channels": True}
