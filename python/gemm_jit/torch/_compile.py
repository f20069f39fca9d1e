"""Gives the products of patched layers to our kernels in torch.compile. Imported only while Dynamo traces one.

Fusions are offered on Inductor's FX graph, and the remaining products on its schedule. Only there are their strides
final, since Inductor pads its own buffers as it lowers them. That pass changes nothing but the name that a line calls.
"""

from contextlib import AbstractContextManager
from typing import Any

from torch._dynamo.comptime import ComptimeContext, comptime
from torch._inductor import ir
from torch._inductor.scheduler import BaseSchedulerNode
from torch.fx.traceback import annotate

from gemm_jit.torch._compile_calls import Kernel, has_python_wrapper
from gemm_jit.torch._compile_fusion import offer_fusions
from gemm_jit.torch._compile_offers import MARK, Compilation, CompiledProduct, Matrix, is_of_a_layer
from gemm_jit.torch._compile_passes import add_pass

_INDUCTORS_KERNELS = ("extern_kernels.mm", "extern_kernels.addmm")


def offered() -> AbstractContextManager[None]:
    """Marks the nodes that are traced inside it, and those of their gradients."""
    comptime(_note_layer)
    marking: AbstractContextManager[None] = annotate({MARK: True})
    return marking


def _note_layer(context: ComptimeContext) -> None:
    """Dynamo runs this as it traces, and leaves nothing of it in the graph or the guards."""
    Compilation.begin().note_graph(context.graph())
    add_pass("post_grad_custom_post_pass", offer_fusions)
    add_pass("_pre_fusion_custom_pass", _offer_products)


def _matrix(node: Any) -> Matrix | None:
    """None if any of it is dynamic."""
    layout = node.get_layout()
    if isinstance(layout, ir.NonOwningLayout):  # a part of what torch.cat makes
        layout = layout.view.get_layout()
    try:
        return Matrix(tuple(map(int, layout.size)), tuple(map(int, layout.stride)), int(layout.offset))
    except TypeError:
        return None


def _product(kernel: Any) -> CompiledProduct | None:
    if getattr(kernel, "python_kernel_name", None) not in _INDUCTORS_KERNELS:
        return None
    if not is_of_a_layer(kernel.fx_node) or any(factor != 1 for factor in kernel.kwargs.values()):
        return None
    matrices = [_matrix(node) for node in (*kernel.inputs, kernel.output_view or kernel)]
    if any(node.get_dtype() != kernel.get_dtype() for node in kernel.inputs):
        return None
    return None if None in matrices else CompiledProduct.of(matrices, kernel.get_dtype(), kernel.get_device())


def _offer_products(nodes: list[BaseSchedulerNode], compilation: Compilation) -> None:
    for node in nodes if has_python_wrapper() else ():
        kernel: Any = node.node
        product = _product(kernel)
        if product is not None and compilation.offer(product):
            kernel.python_kernel_name = Kernel(product.addend, product.is_tf32, may_decline=True).call_name
