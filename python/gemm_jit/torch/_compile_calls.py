"""What Inductor's generated code calls. No Python frame lies between its line and the library."""

import itertools
import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._inductor import ir, lowering
from torch._inductor.select_algorithm import extern_kernels, realize_inputs
from torch._inductor.virtualized import V

from gemm_jit import _native
from gemm_jit._epilogue import label
from gemm_jit._frameworks import framework_of, multiply_with_copies
from gemm_jit._matmul import MATH_MODES
from gemm_jit.torch._compile_offers import Compilation, CompiledProduct
from gemm_jit.torch._kernels import allows_tf32, is_choice_fixed, run
from gemm_jit.torch._operator import FLOATS, Product

# It has no kernel: it stands in Inductor's graph only until that is lowered.
torch.library.define("gemm_jit::fused", "(str product, Tensor a, Tensor b, Tensor[] operands, int[] shape) -> Tensor")
FUSED = torch.ops.gemm_jit.fused.default
_operator = torch.ops.gemm_jit.linear.default
_workspace = partial(Tensor.new_empty, dtype=torch.uint8)


def has_python_wrapper() -> bool:
    """One in C++, as for AOTInductor, cannot call the binding."""
    return not (V.graph.cpp_wrapper or V.graph.fx_wrapper)


def _with_copies(*operands: Tensor, out: Tensor, **_: object) -> None:
    *bias, a, b = operands
    out.copy_(run(Product(a, b.t(), bias[0] if bias else None)))


class Kernel(NamedTuple):
    """It is called as torch.mm or torch.addmm is, and its name tells all else."""

    addend: str | None  # what `_native.multiply` calls it
    is_tf32: bool
    may_decline: bool
    is_fixed: bool = True

    @property
    def name(self) -> str:
        kind = "mm" if self.may_decline else "fixed_linear" if self.is_fixed else "linear"
        return "_".join(filter(None, ("gemm_jit", kind, self.addend, "tf32" if self.is_tf32 else None)))

    @property
    def call_name(self) -> str:
        return f"extern_kernels.{self.name}"

    def function(self) -> Callable[..., object]:
        """A product that was accepted when its graph was compiled may be declined under other settings."""
        options = {
            "allocate": _workspace,
            "math": MATH_MODES["tf32"] if self.is_tf32 else None,
            "only_if_faster": self.may_decline,
            "fixed_choice": self.is_fixed,
            "learns_order": True,
        }
        fallback: Any = (torch.addmm if self.addend else torch.mm) if self.may_decline else _with_copies
        names = (self.addend, "a", "b", "alpha", "beta", "out") if self.addend else ("a", "b", "out")
        return partial(_native.multiply_or, fallback, len(options), (*options, *names), *options.values())


def _fused_with_copies(fields: dict[str, Any], names: tuple[str, ...], *operands: Tensor, out: Tensor) -> None:
    multiply_with_copies(framework_of(out, "out"), fields | dict(zip(names, (*operands, out), strict=True)))


@cache
def fused_kernel(text: str) -> Callable[..., object]:
    """For a product with a fusion. It takes `a`, `b` and the operands, and has no line of PyTorch's to decline to."""
    product = CompiledProduct.from_text(text)
    assert product.fusion
    options = {
        "allocate": _workspace,
        "math": MATH_MODES["tf32"] if product.is_tf32 else None,
        "fixed_choice": True,
        "learns_order": True,
        "epilogue": product.fusion.native(),
    }
    names = ("a", "b", *(label(each.name) for each in product.fusion.operands), "out")
    fallback = partial(_fused_with_copies, options, names)
    return partial(_native.multiply_or, fallback, len(options), (*options, *names), *options.values())


def _fake_fused(text: str, a: Tensor, b: Tensor, operands: list[Tensor], shape: list[int]) -> Tensor:
    fusion = CompiledProduct.from_text(text).fusion
    assert fusion
    return a.new_empty(shape, dtype=getattr(torch, fusion.dtype))


def _lower_fused(text: str, a: Any, b: Any, operands: list[Any], shape: list[int]) -> Any:
    """Its operands get the strides with which the product was offered."""
    product = CompiledProduct.from_text(text)
    fusion, (*_, a_matrix, b_matrix, out) = product.fusion, product.matrices
    assert fusion
    strided = ir.ExternKernel.require_exact_strides
    inputs = [strided(a, a_matrix.strides), strided(b, b_matrix.strides)]
    for given, operand in zip(operands, fusion.operands, strict=True):
        first = 0 if operand.is_matrix else 1
        inputs.append(strided(lowering.view(given, out.shape[first:]), out.strides[first:]))
    call = ir.ExternKernelOut(
        ir.FixedLayout(a.get_device(), getattr(torch, fusion.dtype), list(out.shape)),
        realize_inputs(*inputs),
        python_kernel_name=f"extern_kernels.gemm_jit_fused({text!r})",
    )
    return lowering.view(ir.TensorBox.create(call), shape)


def _is_plain(product: Any) -> bool:
    input, weight, bias = product[:3]
    dtype = input.get_dtype()
    if product[3:] != Product(input, weight, out_dtype=product.out_dtype and dtype)[3:]:
        return False
    if dtype not in FLOATS or not input.get_size() or len(weight.get_size()) != 2:
        return False
    if not V.graph.sizevars.statically_known_equals(input.get_size()[-1], weight.get_size()[1]):
        return False
    if bias is not None and len(bias.get_size()) != 1:
        return False
    kinds = {(each.get_dtype(), each.get_device()) for each in (input, weight, bias) if each is not None}
    return len(kinds) == 1


def _lower_linear(*arguments: Any, **keywords: Any) -> Any:
    """Only a graph that traced a layer of ours is sure to find these kernels when it comes from a cache."""
    product: Any = Product(*arguments, **keywords)
    if Compilation.current() is None or not has_python_wrapper() or not _is_plain(product):
        return lowering.fallback_handler(_operator, add_to_fallback_set=False)(*arguments, **keywords)
    input, weight, bias = product[:3]
    (*leading, k), n, dtype, device = input.get_size(), weight.get_size()[0], input.get_dtype(), input.get_device()
    rows = math.prod(leading)
    matrices = realize_inputs(lowering.view(input, [rows, k]), lowering.permute(weight, [1, 0]))
    kernel = Kernel(
        None if bias is None else "bias", allows_tf32(dtype, device.type == "cuda"), False, is_choice_fixed()
    )
    call = ir.ExternKernelOut(
        ir.FixedLayout(device, dtype, [rows, n]),
        matrices if bias is None else [realize_inputs(bias), *matrices],
        kwargs={} if bias is None else {"alpha": 1, "beta": 1},
        python_kernel_name=kernel.call_name,
    )
    return lowering.view(ir.TensorBox.create(call), [*leading, n])


def _register() -> None:
    for addend, is_tf32 in itertools.product((None, "bias", "c"), (False, True)):
        for may_decline, is_fixed in ((True, True), (False, True), (False, False)):
            kernel = Kernel(addend, is_tf32, may_decline, is_fixed)
            setattr(extern_kernels, kernel.name, kernel.function())
    vars(extern_kernels)["gemm_jit_fused"] = fused_kernel
    lowering.register_lowering(_operator, type_promotion_kind=None)(_lower_linear)
    torch.library.register_fake(FUSED, _fake_fused)
    lowering.register_lowering(FUSED, type_promotion_kind=None)(_lower_fused)


_register()
