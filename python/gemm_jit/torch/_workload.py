"""The problems that a model will call, as a workload for the command line."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

from gemm_jit import _native
from gemm_jit._errors import InvalidArgumentError
from gemm_jit.torch._patch import patched_twin
from gemm_jit.torch._problems import AnyOutline, outline_of
from gemm_jit.torch._report import why_not_taken
from gemm_jit.torch._spans import Span, spans_of, steps_of
from gemm_jit.torch._tensors import SERVED_DEVICES

_NO_PRODUCT = (nn.Embedding, nn.EmbeddingBag, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d)


class WorkloadRow(NamedTuple):
    layer: str  # as in `named_modules`
    product: str  # as in `report`
    sizes: tuple[int, int, int]  # m, n and k
    problem: str  # as the command line takes it


class Workload(list[WorkloadRow]):
    """A row for each layer's each problem. It prints as a table of shapes, in which equal problems are counted."""

    def __init__(self) -> None:
        super().__init__()
        self.unserved: dict[str, str] = {}  # the modules whose products are not listed, and why

    def __str__(self) -> str:
        names = {row.problem: re.sub(r"\W", "_", row.layer.rpartition(".")[2]) for row in reversed(self)}
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(("problem", "count", "name"))
        writer.writerows((each, count, names[each]) for each, count in Counter(row.problem for row in self).items())
        return text.getvalue()

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_text(str(self), encoding="utf-8")


@contextmanager
def _settings(training: bool, autocast: torch.dtype | None) -> Iterator[None]:
    """`torch.autocast` would switch itself off for a kind of device that this machine lacks."""
    before = {each: (torch.is_autocast_enabled(each), torch.get_autocast_dtype(each)) for each in SERVED_DEVICES}
    try:
        for device, (_, dtype) in before.items():
            torch.set_autocast_enabled(device, autocast is not None)
            torch.set_autocast_dtype(device, autocast or dtype)
        with torch.set_grad_enabled(training):
            yield
    finally:
        for device, (is_enabled, dtype) in before.items():
            torch.set_autocast_enabled(device, is_enabled)
            torch.set_autocast_dtype(device, dtype)


def _rows_of(outline: AnyOutline, span: Span) -> Iterator[WorkloadRow]:
    """A span stands for the last m of each range that has a winner of its own."""
    for last, place, fewest, most in steps_of(outline, span):
        while fewest <= most:
            problem = last
            if fewest < most:
                fewest = min(_native.problem(**[*outline.problems(fewest)][place].fields)[1], most)
                problem = [*outline.problems(fewest)][place]
            if text := _native.problem(**problem.fields)[0]:
                yield WorkloadRow("", problem.role, problem.sizes, text)
            fewest += 1


def _why_not_listed(module: nn.Module) -> str | None:
    if (reason := why_not_taken(module)) or isinstance(module, _NO_PRODUCT):
        return reason
    has_matrix = any(sum(size > 1 for size in each.shape) > 1 for each in module.parameters(recurse=False))
    return "it has a matrix of its own, which no layer multiplies by" if has_matrix else None


class _Lister:
    def __init__(self, spans: list[Span], training: bool) -> None:
        self.spans, self.training, self.workload = spans, training, Workload()
        self.known: dict[Hashable, list[WorkloadRow]] = {}  # layers that are alike get one answer

    def visit(self, module: nn.Module, name: str) -> None:
        if outline := outline_of(module, self.training, (*SERVED_DEVICES, "meta")):
            if (likeness := outline.likeness) not in self.known:
                self.known[likeness] = [row for span in self.spans for row in _rows_of(outline, span)]
            self.workload += [row._replace(layer=name) for row in self.known[likeness]]
            return
        if reason := _why_not_listed(module):
            self.workload.unserved[name] = reason
        for child_name, child in () if isinstance(module, nn.MultiheadAttention) else module.named_children():
            self.visit(child, f"{name}.{child_name}" if name else child_name)


def problems(
    model: nn.Module,
    tokens: int | Iterable[int] = range(1, 8193),
    *,
    training: bool = False,
    autocast: torch.dtype | None = None,
    always: bool | None = None,
) -> Workload:
    """What the model will call once it is patched, with these numbers of rows. It may be on the meta device.

    With `training` the backward products are there too. `always` is as for `patch`, and by default as the model was
    patched. The model is neither run nor changed.
    """
    if autocast not in (None, torch.float16, torch.bfloat16):
        raise InvalidArgumentError(f"autocast is {autocast!r}: it must be torch.float16, torch.bfloat16 or None")
    lister = _Lister(spans_of(tokens), training)
    with _settings(training, autocast):
        lister.visit(patched_twin(model, always).train(training), "")
    if unserved := lister.workload.unserved:
        name, reason = next(iter(unserved.items()))
        warnings.warn(
            f"{len(unserved)} modules are left to PyTorch, and the result's `unserved` lists them. "
            f"Of {name or 'the model'}: {reason}",
            stacklevel=2,
        )
    return lister.workload
