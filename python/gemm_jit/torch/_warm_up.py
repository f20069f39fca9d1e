"""Tunes a model's products before its first real input."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from torch import nn
from tqdm.auto import tqdm

from gemm_jit import _native
from gemm_jit._errors import InvalidArgumentError
from gemm_jit._frameworks import PYTORCH
from gemm_jit._offers import query
from gemm_jit._settings import current_mode, stats
from gemm_jit._unpack import unpacked
from gemm_jit.torch._experts._stacks import PackedExperts
from gemm_jit.torch._offers import Problem
from gemm_jit.torch._problems import COMPILED, AnyOutline, Offered, compiled_products, is_in_training, outlines_of
from gemm_jit.torch._quantized import PackedLinear


class _Span(NamedTuple):
    fewest: int
    most: int
    has_weight_gradients: bool


def _spans(tokens: int | Iterable[int]) -> list[_Span]:
    """A range is cut at the powers of two, so that the progress bar moves.

    A weight's gradient is another problem for each number of tokens, so a range has only that of a full batch.
    """
    if not isinstance(tokens, range) or tokens.step != 1:
        counts = sorted(set(tokens) if isinstance(tokens, Iterable) else {tokens})
        return [_Span(int(count), int(count), True) for count in counts if count]
    tops = [1 << power for power in range(tokens.stop.bit_length() + 1)]
    spans = [(max(top // 2 + 1, tokens.start), min(top, tokens.stop - 1)) for top in tops]
    return [_Span(fewest, most, most == tokens[-1]) for fewest, most in spans if fewest <= most]


def _steps(outline: AnyOutline, span: _Span) -> Iterator[tuple[Problem, tuple[int, int]]]:
    """Each problem with its own numbers of rows. One token more shows which of its sizes the tokens are, if any."""
    for problem, larger in zip(outline.problems(span.most), outline.problems(span.most + 1), strict=True):
        m, _, k = problem.sizes
        if m != larger.sizes[0]:
            yield problem, (span.fewest, span.most)
        elif k == larger.sizes[2] or span.has_weight_gradients:
            yield problem, (m, m)


def _warm_up_unpacking(model: nn.Module) -> None:
    """A backward pass unpacks the weights, with a kernel of its own."""
    layers = (each for each in model.modules() if isinstance(each, PackedLinear | PackedExperts))
    for layer in {(each.label, each.weight.device): each for each in layers}.values():
        unpacked(PYTORCH, layer.weight.view(-1, layer.label[3])[0], layer.label, layer.input_dtype)


def warm_up(model: nn.Module, tokens: int | Iterable[int] = range(1, 65), *, progress: bool = True) -> None:
    """Makes kernels ready for the products of the model's gemm-jit layers, with these numbers of rows.

    The model is not run. Call it in the mode, and under the autocast, that the model will run in: in training it also
    covers the backward products. It covers those of the graphs that torch.compile has made of the model, too.
    """
    spans, trains = _spans(tokens), is_in_training(model)
    if spans and spans[0].fewest < 0:
        raise InvalidArgumentError(f"tokens has {spans[0].fewest}: a number of rows cannot be negative")
    outlines: dict[Any, AnyOutline] = {}
    for outline in outlines_of(model, trains):
        outlines.setdefault(outline.likeness, outline)
        if isinstance(outline, Offered):
            for span in spans:
                outline.note(span.most, span.has_weight_gradients)
    if not outlines:
        warnings.warn("the model has no layers of gemm-jit to warm up: patch it first", stacklevel=2)
    steps = [(*step, span.most) for span in spans for each in outlines.values() for step in _steps(each, span)]
    compiled = [Problem(COMPILED, product.fields()) for product in compiled_products(model)]
    steps += [(problem, (m, m), m) for problem in compiled for m in problem.sizes[:1]]
    if trains:
        _warm_up_unpacking(model)
    before = stats()
    with tqdm(steps, desc="gemm-jit warm-up", unit="shape", disable=not progress) as bar:
        for problem, rows, count in bar:
            bar.set_postfix(tokens=count, tuned=stats().tunings - before.tunings)
            _native.multiply(**problem.fields, warm_up=rows)
    tiers = [standing.tier for problem, _, _ in steps if (standing := query(**problem.fields))]
    if (untuned := tiers.count("predicted") + tiers.count("stand-in")) and current_mode() in ("background", "tune"):
        warnings.warn(
            f"the time for tuning ran out, and {untuned} of {len(steps)} shapes have predicted kernels: "
            "raise total_budget in gemm_jit.configure()",
            stacklevel=2,
        )
