"""Offers a compiled graph's products to the library, and keys Inductor's caches by the answers."""

import hashlib
import json
from collections.abc import Hashable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch._guards import TracingContext
from torch._inductor.codecache import write_atomic
from torch._inductor.custom_graph_pass import get_hash_for_files
from torch._inductor.runtime.cache_dir_utils import cache_dir
from torch.fx import Graph, Node

from gemm_jit._epilogue import Per, create, label
from gemm_jit._matmul import MATH_MODES
from gemm_jit._offers import Layout, offer
from gemm_jit.torch._kernels import allows_tf32, is_choice_fixed
from gemm_jit.torch._offers import layout, stream_of
from gemm_jit.torch._operator import FLOATS

MARK = "gemm_jit"

# What our call costs the host beyond torch.mm (tools/benchmarks/pytorch/compiled_call.py). On a GPU it costs less.
_EXTRA_MICROSECONDS_ON_CPU = 1
_SOURCES = tuple(sorted(map(str, Path(__file__).parent.glob("_compile*.py"))))


def is_marked(node: Node) -> bool:
    return MARK in node.meta.get("custom", ())


def is_of_a_layer(node: Any) -> bool:
    """An addmm that Inductor has made of a product and a sum has no mark, but its weight has."""
    return is_marked(node) or (node.target is torch.ops.aten.addmm.default and is_marked(node.args[2]))


class Matrix(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int  # in elements, from the start of an allocation


class Operand(NamedTuple):
    name: str
    dtype: str
    is_matrix: bool  # a dense one, or else it has a value for each column


class Fusion(NamedTuple):
    """An epilogue program for a product's addend, which is its first operand, and for the steps that follow."""

    text: str
    operands: tuple[Operand, ...]
    dtype: str  # of its result

    def native(self) -> object:
        shapes = (
            (name, dtype, int(Per.MATRIX if is_matrix else Per.COLUMN)) for name, dtype, is_matrix in self.operands
        )
        return create(self.text, tuple(shapes))[0]

    def fields(self, m: int, n: int, device: torch.device) -> dict[str, Any]:
        def dense(dtype: str, is_matrix: bool) -> Layout:
            return layout((m, n) if is_matrix else (n,), (n, 1) if is_matrix else (1,), getattr(torch, dtype), device)

        operands = {label(name): dense(dtype, is_matrix) for name, dtype, is_matrix in self.operands}
        return operands | dict(epilogue=self.native(), out=dense(self.dtype, True), bias=None, c=None)


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class CompiledProduct(NamedTuple):
    """A call of torch.mm or torch.addmm in generated code, perhaps with what follows it."""

    matrices: tuple[Matrix, ...]  # its arguments, and then `out`
    dtype: str
    device: str
    is_tf32: bool
    fusion: Fusion | None = None

    @staticmethod
    def of(matrices: list[Any], dtype: torch.dtype, device: torch.device) -> "CompiledProduct | None":
        """None for one that the library does not take."""
        *addend, a, _, out = matrices
        if dtype not in FLOATS or device.type not in ("cpu", "cuda") or 0 in (*a.shape, *out.shape):
            return None
        if addend and addend[0].shape not in (out.shape, out.shape[1:]):
            return None
        is_tf32 = allows_tf32(dtype, device.type == "cuda")
        return CompiledProduct(tuple(matrices), name_of(dtype), str(device), is_tf32)

    @staticmethod
    def from_text(text: str) -> "CompiledProduct":
        matrices, dtype, device, is_tf32, fusion = json.loads(text)
        return CompiledProduct(
            tuple(Matrix(tuple(shape), tuple(strides), at) for shape, strides, at in matrices),
            dtype,
            device,
            is_tf32,
            fusion and Fusion(fusion[0], tuple(map(Operand._make, fusion[1])), fusion[2]),
        )

    @property
    def text(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    @property
    def addend(self) -> str | None:
        """What `_native.multiply` calls it."""
        if len(self.matrices) == 3:
            return None
        return "bias" if len(self.matrices[0].shape) == 1 else "c"

    def fields(self) -> dict[str, Any]:
        dtype, device = getattr(torch, self.dtype), torch.device(self.device)
        names = filter(None, (self.addend, "a", "b", "out"))
        fields: dict[str, Any] = {
            name: layout(matrix.shape, matrix.strides, dtype, device, matrix.offset * dtype.itemsize)
            for name, matrix in zip(names, self.matrices, strict=True)
        }
        if self.fusion:
            m, n = self.matrices[-1].shape
            fields |= self.fusion.fields(m, n, device)
        math = MATH_MODES["tf32"] if self.is_tf32 else None
        return fields | dict(beta=1, math=math, stream=stream_of(device), only_if_faster=True, fixed_choice=True)

    def is_worth_calling(self) -> bool:
        saving = offer(**self.fields())
        alone = offer(**self._replace(fusion=None).fields()) if self.fusion else None
        if saving is None or saving < (alone or 0):
            return False
        return saving == 0 or saving > (_EXTRA_MICROSECONDS_ON_CPU if self.device == "cpu" else 0)  # 0: not compared


# With the matrices that their graphs' layers took. A graph serves any model of its shapes, so only those tell whose it is.
offered_in_this_process: dict[CompiledProduct, set[str]] = {}


def _likeness(tensor: torch.Tensor) -> str:
    return f"{tensor.shape} {tensor.device}"


def products_offered_for(weights: Iterable[torch.Tensor]) -> list[CompiledProduct]:
    """Those of the graphs that this process has compiled, or found in a cache, with layers of such weights."""
    wanted = set(map(_likeness, weights))
    found = (product for product, matrices in offered_in_this_process.copy().items() if matrices & wanted)
    return sorted(found, key=lambda product: (product.matrices, product.text))


def _description(node: Node) -> object:
    value = node.meta.get("example_value")
    if not isinstance(value, torch.Tensor):
        return node.name
    return node.name, value.shape, value.dtype, value.device, value.requires_grad


class Compilation:
    """Of a frame that has layers of ours, from its tracing to the compiling of its backward graph.

    Inductor needs its cache key before it knows the products. So they are kept beside its cache, each in a file,
    and the next compilation of such layers offers them first. That also records misses when a graph is cached.
    """

    def __init__(self) -> None:
        self._graphs: list[Graph] = []
        self._matrices: set[str] = set()

    @staticmethod
    def begin() -> "Compilation":
        compilation: Compilation = vars(TracingContext.get()).setdefault(MARK, Compilation())
        return compilation

    @staticmethod
    def current() -> "Compilation | None":
        return getattr(TracingContext.try_get(), MARK, None)

    def note_graph(self, graph: Graph) -> None:
        """It need not be complete yet."""
        if graph not in self._graphs:
            self._graphs.append(graph)

    @cached_property
    def _layers(self) -> str:
        """Inductor's own keys leave out the marks, and so which layers are patched."""
        marked = [node for graph in self._graphs for node in graph.nodes if is_marked(node)]
        text = repr([_description(each) for node in marked for each in (node, *node.all_input_nodes)])
        values = [each.meta.get("example_value") for node in marked for each in node.all_input_nodes]
        self._matrices.update(_likeness(value) for value in values if isinstance(value, torch.Tensor))
        self._graphs.clear()
        return hashlib.sha256(get_hash_for_files(_SOURCES, text)).hexdigest()

    @property
    def _folder(self) -> Path:
        return Path(cache_dir(), "gemm_jit", self._layers)

    def _is_accepted(self, product: CompiledProduct) -> bool:
        offered_in_this_process.setdefault(product, set()).update(self._matrices)
        return product.is_worth_calling()

    def offer(self, product: CompiledProduct) -> bool:
        is_accepted, name = self._is_accepted(product), hashlib.sha256(product.text.encode()).hexdigest()
        path = self._folder / f"{name}.{'accepted' if is_accepted else 'declined'}"
        write_atomic(str(path), product.text, make_dirs=True)
        return is_accepted

    def cache_key(self) -> Hashable:
        """A product that was ever accepted stays in it, since the first graph's key could not tell of that."""
        answers = set()
        for path in (*self._folder.glob("*.accepted"), *self._folder.glob("*.declined")):
            is_accepted = self._is_accepted(CompiledProduct.from_text(path.read_text()))
            if is_accepted or path.suffix == ".accepted":
                answers.add((path.stem, is_accepted))
        return self._layers, is_choice_fixed(), tuple(sorted(answers))
