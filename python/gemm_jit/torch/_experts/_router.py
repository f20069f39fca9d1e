"""A mixin for the routers beside transformers' experts, which are no linear layers but call `F.linear` themselves."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from gemm_jit.torch._experts._layer import ExpertsLayer
from gemm_jit.torch._functional import linear
from gemm_jit.torch._hooks import change_class
from gemm_jit.torch._layers import Layer
from gemm_jit.torch._operator import Product
from gemm_jit.torch._tensors import is_plain_weight


class _OurLinear(TorchFunctionMode):
    def __init__(self, batch_invariant: bool) -> None:
        super().__init__()
        self.batch_invariant = batch_invariant

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.linear:
            return linear(*args, **(kwargs or {}), batch_invariant=self.batch_invariant)
        return func(*args, **(kwargs or {}))


class _FirstLinear(TorchFunctionMode):
    """Ends the call at its first `F.linear`, and keeps that product."""

    product: Product | None = None

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.linear:
            self.product = Product(*args, **(kwargs or {}))
            raise StopIteration
        return func(*args, **(kwargs or {}))


def _sample_input(module: Any) -> Tensor:
    weight: Tensor = module.weight
    return weight.new_empty(1, weight.shape[1])


def _product_of(module: nn.Module, theirs: type[nn.Module], input: Tensor) -> Product | None:
    """Only its code says in which type it multiplies. None if it fails first, as it may for its other arguments."""
    others = [None] * (len(inspect.signature(theirs.forward).parameters) - 2)
    with suppress(Exception), (mode := _FirstLinear()):
        theirs.forward(module, input, *others)
    return mode.product


class Router(Layer):
    their_class: type[nn.Module]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """Pickle could not find this class by its name."""
        return _new_router, (self.their_class,), nn.Module.__getstate__(self)

    def sample_input(self) -> Tensor:
        return _sample_input(self)

    def product(self, input: Tensor) -> Product:
        product = _product_of(self, self.their_class, input)
        assert product
        return product._replace(batch_invariant=self.batch_invariant)

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        with _OurLinear(self.batch_invariant):
            return self.their_class.forward(self, *arguments, **keywords)


@cache
def _class_over(theirs: Any) -> type[Router]:
    """With their name, by which transformers and Accelerate know it."""
    return type(theirs.__name__, (Router, theirs), {"their_class": theirs, "__module__": theirs.__module__})


def _new_router(theirs: Any) -> Router:
    return object.__new__(_class_over(theirs))


def _is_router(module: nn.Module) -> bool:
    weight: Any = module._parameters.get("weight")
    if isinstance(module, Layer | nn.Linear) or module._modules or not is_plain_weight(weight) or weight.ndim != 2:
        return False
    names = getattr(getattr(type(module).forward, "__code__", None), "co_names", ())
    return "linear" in names and _product_of(module, type(module), _sample_input(module)) is not None


def set_routers(model: nn.Module, are_ours: bool) -> None:
    """They never decline: redirecting their code costs the host more than so small a product could save."""
    for block in model.modules():
        if isinstance(block, Router) and not are_ours:
            change_class(block, block.their_class)
        elif are_ours and any(isinstance(each, ExpertsLayer) for each in block.children()):
            routers: list[Any] = [*filter(_is_router, block.children())]
            for router in routers:
                change_class(router, _class_over(router.__class__))
