"""Runs a product in the library, unseen by PyTorch. One of types that no kernel has is made from those that one has."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from gemm_jit._errors import InvalidArgumentError, NeedsCopy
from gemm_jit._frameworks import PYTORCH, multiply_with_copies
from gemm_jit._matmul import MATH_MODES
from gemm_jit._native import multiply
from gemm_jit.torch._operator import FLOATS, Product, empty_result

Multiply: TypeAlias = Callable[[Product], Tensor]

_NO_ADAPTER: dict[str, Any] = {"down": None, "up": None, "ids": None, "ranks": None, "scales": None, "lora_scale": 1.0}
_TOP_EXPONENT_OF_F16 = 15
_LEAST_EXPONENT_OF_F32 = -126
_FLOAT32 = torch.float32
_workspace = PYTORCH.workspace
is_choice_fixed = PYTORCH.fixes_choices


def allows_tf32(dtype: torch.dtype, is_on_gpu: bool) -> bool:
    return dtype is torch.float32 and is_on_gpu and torch.backends.cuda.matmul.fp32_precision == "tf32"


def _math(product: Product, is_on_gpu: bool) -> int | None:
    if allows_tf32(product.input.dtype, is_on_gpu):
        return MATH_MODES["tf32"]
    return MATH_MODES["fast-fp8"] if product.fast_fp8 else None


def fields_of(product: Product, is_on_gpu: bool) -> dict[str, Any]:
    """The binding's arguments, with a new result."""
    fields: dict[str, Any] = {
        "a": product.input,
        "b": product.weight,
        "out": empty_result(product),
        "bias": product.bias,
        "b_by_channels": True,
        "learns_order": True,
        "constant": product.constant,
        "allocate": _workspace,
        "math": _math(product, is_on_gpu),
        "batch_invariant": product.batch_invariant,
        "fixed_choice": is_choice_fixed(),
    }
    if product.packed:
        fields["packed"] = tuple(product.packed)
    if product.down is not None:
        fields.update(down=product.down, up=product.up, lora_scale=product.lora_scale)
        fields.update(ids=product.ids, ranks=product.ranks, scales=product.scales)
    if product.weight_scale is not None or product.input_scale is not None or product.out_scale is not None:
        fields.update(a_scale=product.input_scale, b_scale=product.weight_scale, out_scale=product.out_scale)
    if product.dynamic or product.segment_ends:
        fields.update(dynamic=product.dynamic, segment_ends=product.segment_ends)
    return fields


def _multiply(product: Product) -> Tensor:
    fields = fields_of(product, product.input.is_cuda)
    multiply_with_copies(PYTORCH, fields)
    out: Tensor = fields["out"]
    return out


def _kernels_dtype(product: Product) -> torch.dtype:
    """Of the input. Quantised weights need one of 16 bits."""
    dtype = product.input.dtype
    if product.packed_for is not None and dtype in FLOATS:
        return product.packed_for
    return torch.bfloat16 if dtype.itemsize > 2 and product.weight_scale is not None else dtype


def _with_input_converted(product: Product, dtype: torch.dtype, multiply: Multiply) -> Tensor:
    input, out_dtype = product.input, product.out_dtype or product.input.dtype
    if dtype is torch.bfloat16:
        written = torch.float32 if out_dtype is torch.float64 else out_dtype
        return multiply(product._replace(input=input.to(dtype), out_dtype=written)).to(out_dtype)
    # A power of two brings each row into f16's range, and is taken out of the result.
    exponents = input.abs().amax(-1, keepdim=True).float().frexp().exponent - _TOP_EXPONENT_OF_F16
    powers = exponents.clamp(min=_LEAST_EXPONENT_OF_F32).float().exp2()
    result = multiply(product._replace(input=(input / powers).to(dtype), bias=None, out_dtype=torch.float32)) * powers
    return (result if product.bias is None else result + product.bias).to(out_dtype)


def _adapters_term(product: Product, down: Tensor, up: Tensor, multiply: Multiply) -> Tensor:
    """In the adapter's own type."""
    input, invariant = product.input.to(down.dtype), product.batch_invariant
    if product.has_many_adapters:  # the kernels choose among adapters only beside a weight
        adapter = {name: getattr(product, name) for name in (*_NO_ADAPTER, "segment_ends")}
        return multiply(Product(input, input.new_zeros(product.sizes), batch_invariant=invariant, **adapter))
    shrunk = multiply(Product(input, down, batch_invariant=invariant))
    return multiply(Product(shrunk, up, batch_invariant=invariant)) * product.lora_scale


def _check_adapter(product: Product) -> None:
    has_slot_data = product.ranks is not None or product.scales is not None
    if product.down is None or product.up is None:
        if product.down is not product.up or product.ids is not None or has_slot_data or product.lora_scale != 1:
            raise InvalidArgumentError("a part of an adapter is given, but an adapter needs both down and up")
    elif has_slot_data and product.ids is None:
        raise InvalidArgumentError("ranks and scales are for adapters in slots, which need ids")


def run(product: Product, multiply: Multiply = _multiply) -> Tensor:
    _check_adapter(product)
    input, down, up, dtype = product.input, product.down, product.up, _kernels_dtype(product)
    if down is None or up is None or dtype not in FLOATS:
        return multiply(product) if input.dtype is dtype else _with_input_converted(product, dtype, multiply)
    if input.dtype is down.dtype is dtype and dtype is not torch.float64:
        return multiply(product)
    ends = None if product.weight_scale is None else product.segment_ends
    base = run(product._replace(**_NO_ADAPTER, segment_ends=ends), multiply)
    return (base + _adapters_term(product, down, up, multiply)).to(base.dtype)


def run_plain(input: Tensor, weight: Tensor, bias: Tensor | None, constant: bool, invariant: bool) -> Tensor:
    """The commonest call, in half the time that `run` takes."""
    if weight.ndim == 2 and not (input.dtype is _FLOAT32 and allows_tf32(_FLOAT32, input.is_cuda)):
        try:
            out: Tensor = multiply(
                a=input,
                b=weight,
                makes_out=True,
                bias=bias,
                b_by_channels=True,
                learns_order=True,
                constant=constant,
                allocate=_workspace,
                batch_invariant=invariant,
                fixed_choice=is_choice_fixed(),
            )
            return out
        except NeedsCopy:
            pass
    return run(Product(input, weight, bias, batch_invariant=invariant, constant=constant))


torch.library.impl("gemm_jit::linear", ("cpu", "cuda"), lambda *arguments: run(Product(*arguments)))
