"""What `report` returns."""

import re
from collections import defaultdict
from typing import NamedTuple

_HEADINGS = ("layer", "product", "m x n x k", "type", "runs on", "tier", "gain", "why not ours")
_ADVICE = "A sweep would help {} of them: only `gemm-jit sweep` tries this device's newest main loop."


class ReportRow(NamedTuple):
    layer: str  # as in `named_modules`
    product: str | None  # as "forward", "fused" or a gradient. With None, its calls never reached the library.
    sizes: tuple[int, int, int] | None  # m, n and k
    dtype: str | None
    tier: str | None  # "stand-in", "predicted" or "tuned", if there is a kernel
    gain: float | None  # the vendor library's time over our kernel's, if they have been compared
    is_settled: bool  # further calls will change none of this
    reason: str | None  # why it is not ours
    sweep_would_help: bool = False  # only a sweep may try the device's newest main loop for it

    @property
    def is_ours(self) -> bool:
        return self.reason is None


def _cells(row: ReportRow) -> tuple[str, ...]:
    if row.product is None or row.sizes is None:
        return "", "", "", "", "", "", row.reason or ""
    sizes, gain = " x ".join(map(str, row.sizes)), f"{row.gain:.2f}" if row.gain else ""
    owner = "gemm-jit" if row.is_ours else "PyTorch"
    return row.product, sizes, row.dtype or "", owner, row.tier or "", gain, row.reason or ""


class Report(list[ReportRow]):
    """A list of rows that prints as a table, in which numbered layers with the same answers share their lines."""

    def _lines(self) -> list[tuple[str, ...]]:
        by_layer = defaultdict(list)
        for row in self:
            by_layer[row.layer].append(_cells(row))
        alike = defaultdict(list)
        for name, cells in by_layer.items():
            alike[re.sub(r"(?<![^.])\d+(?![^.])", "*", name), tuple(cells)].append(name)
        lines = []
        for (pattern, shared), names in alike.items():
            title = f"{pattern} ({len(names)})" if len(names) > 1 else names[0] or "(the model)"
            lines += [("" if place else title, *line) for place, line in enumerate(shared)]
        return lines

    def __repr__(self) -> str:
        if not self:
            return "The model has no linear layers."
        lines = [_HEADINGS, *self._lines()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        products = [row for row in self if row.product]
        ours, unsettled = sum(row.is_ours for row in products), sum(not row.is_settled for row in products)
        summary = f"Products on gemm-jit: {ours} of {len(products)}. Further calls may change {unsettled}."
        unswept = sum(row.sweep_would_help for row in products)
        return "\n".join([*table, summary, *([_ADVICE.format(unswept)] if unswept else [])])
