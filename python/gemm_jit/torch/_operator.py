"""`torch.ops.gemm_jit.linear`, of which every function and layer is a case."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gemm_jit._errors import InvalidArgumentError
from gemm_jit._frameworks import PYTORCH, multiply_with_copies
from gemm_jit._matmul import MATH_MODES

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


torch.library.define(
    "gemm_jit::linear",
    "(Tensor input, Tensor weight, Tensor? bias=None, Tensor? down=None, Tensor? up=None, Tensor? ids=None, "
    "Tensor? ranks=None, Tensor? scales=None, Tensor? input_scale=None, Tensor? weight_scale=None, "
    "Tensor? out_scale=None, float lora_scale=1.0, int[]? packed=None, int[]? segment_ends=None, "
    "ScalarType? out_dtype=None, bool dynamic=False, bool fast_fp8=False, bool batch_invariant=False, "
    "bool constant=False) -> Tensor",
    tags=torch.Tag.pt2_compliant_tag,
)


def _empty_result(product: Product) -> Tensor:
    input, weight = product.input, product.weight
    if not product.packed and weight.ndim != 2:
        raise InvalidArgumentError(f"weight has the shape {tuple(weight.shape)}: it must be a matrix")
    shape = (*input.shape[:-1], product.packed[0] if product.packed else weight.shape[0])
    return input.new_empty(*shape) if product.out_dtype is None else input.new_empty(*shape, dtype=product.out_dtype)


def allows_tf32(input: Tensor) -> bool:
    return input.is_cuda and torch.backends.cuda.matmul.fp32_precision == "tf32"


def _math(product: Product) -> int | None:
    if product.input.dtype is torch.float32 and allows_tf32(product.input):
        return MATH_MODES["tf32"]
    return MATH_MODES["fast-fp8"] if product.fast_fp8 else None


def run(product: Product, warm_up: tuple[int, int] | None = None) -> Tensor:
    """Calls the library, unseen by PyTorch."""
    fields: dict[str, Any] = {
        "a": product.input,
        "b": product.weight,
        "out": _empty_result(product),
        "bias": product.bias,
        "b_by_channels": True,
        "constant": product.constant,
        "allocate": PYTORCH.workspace,
        "math": _math(product),
        "batch_invariant": product.batch_invariant,
        "warm_up": warm_up,
    }
    if product.packed:
        fields["packed"] = tuple(product.packed)
    if product.down is not None or product.up is not None:
        fields.update(down=product.down, up=product.up, lora_scale=product.lora_scale)
        fields.update(ids=product.ids, ranks=product.ranks, scales=product.scales)
    if product.weight_scale is not None or product.input_scale is not None or product.out_scale is not None:
        fields.update(a_scale=product.input_scale, b_scale=product.weight_scale, out_scale=product.out_scale)
    if product.dynamic or product.segment_ends:
        fields.update(dynamic=product.dynamic, segment_ends=product.segment_ends)
    multiply_with_copies(PYTORCH, fields)
    out: Tensor = fields["out"]
    return out


def _fake(*arguments: Any) -> Tensor:
    """One tensor on the meta device brings a call here, where a real input would get a result that nothing wrote."""
    product = Product(*arguments)
    for name, tensor in zip(Product._fields, product, strict=True):
        if isinstance(tensor, Tensor) and tensor.is_meta and not product.input.is_meta:
            raise InvalidArgumentError(f"{name} is on the meta device, but input is on {product.input.device}")
    return _empty_result(product)


torch.library.impl("gemm_jit::linear", ("cpu", "cuda"), lambda *arguments: run(Product(*arguments)))
torch.library.register_fake("gemm_jit::linear", _fake)
