"""Tunes a model's products before its first real input."""

import warnings
from collections.abc import Iterable
from typing import Any

from torch import nn
from tqdm.auto import tqdm

from gemm_jit import _native
from gemm_jit._frameworks import PYTORCH
from gemm_jit._offers import query
from gemm_jit._settings import current_mode, stats
from gemm_jit._unpack import unpacked
from gemm_jit.torch._experts._stacks import PackedExperts
from gemm_jit.torch._offers import Problem
from gemm_jit.torch._problems import COMPILED, AnyOutline, Offered, compiled_products, is_in_training, outlines_of
from gemm_jit.torch._quantized import PackedLinear
from gemm_jit.torch._spans import spans_of, steps_of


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
    spans, trains = spans_of(tokens), is_in_training(model)
    outlines: dict[Any, AnyOutline] = {}
    for outline in outlines_of(model, trains):
        outlines.setdefault(outline.likeness, outline)
        if isinstance(outline, Offered):
            for span in spans:
                outline.note(span.most, span.has_weight_gradients)
    if not outlines:
        warnings.warn("the model has no layers of gemm-jit to warm up: patch it first", stacklevel=2)
    steps = [
        (problem, (fewest, most), span.most)
        for span in spans
        for each in outlines.values()
        for problem, _, fewest, most in steps_of(each, span)
    ]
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
