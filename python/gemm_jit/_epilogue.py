"""The operands of an epilogue program: which shape each has, by NumPy's rules of broadcasting."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from gemm_jit import _native
from gemm_jit._errors import InvalidArgumentError
from gemm_jit._frameworks import Array, Framework, Shape, broadcasts

create = lru_cache(maxsize=1024)(_native.epilogue)


class Per(IntEnum):
    """As gemm_jit_shape."""

    MATRIX = 1
    ROW = 2
    COLUMN = 3
    SCALAR = 4
    MATRIX_OF_PAIRS = 5
    PAIR = 6


@dataclass(frozen=True)
class Program:
    """An epilogue and the arrays of one call."""

    native: object
    d_shape: Shape | None
    arrays: dict[str, Array]  # under their labels
    outputs: tuple[str, ...]


def label(name: str) -> str:
    return f"operands['{name}']"


def _shape_of_input(shape: Shape, sums: Shape, planes: Shape) -> tuple[Per, Shape] | None:
    """With what it must be broadcast to. `planes` are the dimensions along which b differs."""
    *leading, rows, columns = (1, 1, *shape)
    n = sums[-1]
    if columns not in (1, n) and 2 * columns != n:
        return None
    matrix, vector = (Per.MATRIX, Per.COLUMN) if columns == n else (Per.MATRIX_OF_PAIRS, Per.PAIR)
    # With one row either would do, and taking it for the row keeps the program the same for every m.
    has_rows = len(shape) > 1 and rows == sums[-2] and (rows > 1 or len(shape) == len(sums))
    if not has_rows and rows == 1 and (set(leading) <= {1} or shape[:-2] == planes):
        return Per.SCALAR if columns == 1 else vector, shape
    needed = (*sums[:-1], columns)
    return (Per.ROW if columns == 1 else matrix, needed) if broadcasts(shape, needed) else None


def _shapes_of_output(per: Per, sums: Shape, batch: Shape) -> tuple[Shape, ...]:
    """A reduction may keep the dimensions that it reduces, or not. With one b, all of a's rows are those of one matrix."""
    n = sums[-1] // 2 if per in (Per.MATRIX_OF_PAIRS, Per.PAIR) else sums[-1]
    kept = (*batch, *(1,) * (len(sums) - len(batch) - 1))
    if per == Per.ROW:
        return sums[:-1], (*sums[:-1], 1)
    if per == Per.SCALAR:
        return batch, (*kept, 1), batch or (1,)
    return ((*batch, n), (*kept, n)) if per in (Per.COLUMN, Per.PAIR) else ((*sums[:-1], n),)


def prepare(
    text: str, operands: Mapping[str, Array], framework: Framework, sums: Shape, b_planes: Shape, is_grouped: bool
) -> Program:
    """`sums` is the shape of `a @ b`, and `b_planes` that of b's batch or groups."""
    if not isinstance(text, str):
        raise InvalidArgumentError(f'epilogue must be a text, such as "d = relu(acc)", not {type(text)}')
    described = {name: framework.describe(array, label(name)) for name, array in operands.items()}
    as_inputs = {name: _shape_of_input(tuple(shape), sums, b_planes) for name, (shape, _) in described.items()}
    declarations = tuple(
        (name, described[name][1], int(found[0] if found else Per.SCALAR)) for name, found in as_inputs.items()
    )
    native, d_per, output_pers = create(text, declarations)

    batch = sums[:-2] if set(b_planes) - {1} and not is_grouped else ()
    arrays, outputs = {}, []
    for (name, array), per in zip(operands.items(), output_pers, strict=True):
        shape, found = tuple(described[name][0]), as_inputs[name]
        arrays[label(name)] = array
        if per:
            allowed = _shapes_of_output(Per(per), sums, batch)
            if shape not in allowed:
                raise InvalidArgumentError(f"{label(name)} has the shape {shape}, but its value has {allowed[0]}")
            outputs.append(name)
        elif found is None:
            raise InvalidArgumentError(
                f"{label(name)} has the shape {shape}, which does not broadcast to that of a @ b, {sums}; "
                "a value for each row needs a last dimension of 1"
            )
        elif found[1] != shape:
            handler = framework.handler_of(array)
            arrays[label(name)] = handler.module.broadcast_to(handler.adopt(array), found[1])
    d_shape = _shapes_of_output(Per(d_per), sums, batch)[0] if d_per else None
    return Program(native, d_shape, arrays, tuple(outputs))
