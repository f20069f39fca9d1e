"""`torch.ops.gemm_jit.linear`, of which every function and layer is a case."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_type_hints

import torch
from torch import Tensor
from torch.utils.flop_counter import register_flop_formula

from gemm_jit._errors import InvalidArgumentError

if not hasattr(Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"gemm_jit.torch needs PyTorch 2.11 or later, and this is {torch.__version__}")


class Product(NamedTuple):
    """The operator's arguments, in order. Exported programs hold them, so new ones go at the end."""

    input: Tensor
    weight: Tensor  # n x k, or packed
    bias: Tensor | None = None
    down: Tensor | None = None
    up: Tensor | None = None
    ids: Tensor | None = None
    ranks: Tensor | None = None
    scales: Tensor | None = None
    input_scale: Tensor | None = None
    weight_scale: Tensor | None = None
    out_scale: Tensor | None = None
    lora_scale: float = 1.0
    packed: Sequence[int] | None = None
    segment_ends: Sequence[int] | None = None
    out_dtype: torch.dtype | None = None
    dynamic: bool = False
    fast_fp8: bool = False
    batch_invariant: bool = False
    constant: bool = False
    packed_for: torch.dtype | None = None  # the type of input that the kernels of a packed weight take

    @property
    def tensors(self) -> tuple[Any, ...]:
        return self[:TENSORS]

    @property
    def is_quantized(self) -> bool:
        return self.packed is not None or self.weight_scale is not None

    @property
    def sizes(self) -> tuple[int, int]:
        """n and k."""
        if self.packed:
            return self.packed[0], self.packed[1]
        if self.weight.ndim != 2:
            raise InvalidArgumentError(f"weight has the shape {tuple(self.weight.shape)}: it must be a matrix")
        return self.weight.shape[0], self.weight.shape[1]

    @property
    def has_many_adapters(self) -> bool:
        """In slots or in segments."""
        if self.down is None or self.up is None:
            return False
        return self.ids is not None or self.down.ndim != 2 or self.down.shape[0] != self.up.shape[-1]


TENSORS = Product._fields.index("lora_scale")  # the fields before it
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)

_SCHEMA_TYPES: dict[object, str] = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    float: "float",
    bool: "bool",
    int: "int",
    str | None: "str?",
    Sequence[int] | None: "int[]?",
    torch.dtype | None: "ScalarType?",
}


def schema_of(fields: Any) -> str:
    """Of an operator whose arguments are those of a NamedTuple."""
    defaults = fields._field_defaults
    arguments = (
        f"{_SCHEMA_TYPES[kind]} {name}" + (f"={defaults[name]}" if name in defaults else "")
        for name, kind in get_type_hints(fields).items()
    )
    return f"({', '.join(arguments)}) -> Tensor"


torch.library.define("gemm_jit::linear", schema_of(Product), tags=torch.Tag.pt2_compliant_tag)


def empty_result(product: Product) -> Tensor:
    input = product.input
    shape = (*input.shape[:-1], product.sizes[0])
    return input.new_empty(*shape) if product.out_dtype is None else input.new_empty(*shape, dtype=product.out_dtype)


def _fake(*arguments: Any) -> Tensor:
    """One tensor on the meta device brings a call here, where a real input would get a result that nothing wrote."""
    product = Product(*arguments)
    for name, tensor in zip(Product._fields, product, strict=True):
        if isinstance(tensor, Tensor) and tensor.is_meta and not product.input.is_meta:
            raise InvalidArgumentError(f"{name} is on the meta device, but input is on {product.input.device}")
    return empty_result(product)


def _flops(*arguments: Any, out_val: Tensor) -> int:
    product = Product(*arguments)
    n, k = product.sizes
    adapter = 0 if product.down is None or product.up is None else product.down.shape[-2] * k + n * product.up.shape[-1]
    return 2 * out_val.shape[:-1].numel() * (n * k + adapter)


torch.library.register_fake("gemm_jit::linear", _fake)
register_flop_formula(torch.ops.gemm_jit.linear, get_raw=True)(_flops)
