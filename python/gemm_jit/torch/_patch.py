"""Changes which layers a model runs."""

import sys
from collections.abc import Collection
from types import MethodType
from typing import Any, Literal, TypeVar

from torch import Tensor, nn

from gemm_jit._errors import InvalidArgumentError, choose
from gemm_jit.torch._layers import Layer, Linear, LoraLinear, PlainLayer
from gemm_jit.torch._quantized import Fp8Linear, Int4Linear

_Model = TypeVar("_Model", bound=nn.Module)


def _our_classes() -> dict[type, type]:
    """Ours for each of theirs. A subclass of theirs may compute anything, and has none."""
    classes: list[type] = [Linear]
    if "transformers.pytorch_utils" in sys.modules:
        from gemm_jit.torch import _transformers

        classes.append(_transformers.Conv1D)
    if "peft.tuners.lora" in sys.modules:
        from gemm_jit.torch import _peft

        classes.append(_peft.Linear)
    return {ours.__bases__[-1]: ours for ours in classes}


def _change_class(module: Any, new: type[Any]) -> None:
    module.__class__ = new
    if "_old_forward" in module.__dict__:  # Accelerate's hooks hold the method that they found
        module._old_forward = MethodType(new.forward, module)


def _has_plain_weight(module: nn.Module) -> bool:
    """A subclass, such as a quantised or a distributed tensor, brings a product of its own."""
    weight = module._parameters.get("weight")
    return weight is None or (type(weight) in (nn.Parameter, Tensor) and weight.is_floating_point())


def _align_parameters(module: nn.Module) -> None:
    """One that lies in a mapped file may start between elements, and every call would have to copy it."""
    for parameter in module.parameters(recurse=False):
        if type(parameter) is nn.Parameter and parameter.data_ptr() % parameter.itemsize:
            parameter.data = parameter.data.clone()


def _change_classes(model: nn.Module) -> None:
    classes = _our_classes()
    for module in model.modules():
        if type(module) in classes and _has_plain_weight(module):
            _change_class(module, classes[type(module)])
        if isinstance(module, Layer):
            _align_parameters(module)


def patch(model: _Model, *, batch_invariant: bool = False) -> _Model:
    """Makes the model's linear layers run on gemm-jit, in place, and returns it.

    Only their classes change, so parameters, hooks and the state dict stay as they are.
    """
    _change_classes(model)
    for module in model.modules():
        if isinstance(module, Layer):
            module.batch_invariant = batch_invariant
    return model


def unpatch(model: _Model) -> _Model:
    """Gives the layers that `patch` changed their own classes back."""
    classes = {ours: theirs for theirs, ours in _our_classes().items()}
    needed = {module.base_layer for module in model.modules() if isinstance(module, LoraLinear)}
    for module in model.modules():
        if type(module) in classes and module not in needed:
            _change_class(module, classes[type(module)])
    return model


def quantize(
    model: _Model, format: Literal["int4", "fp8"], *, group_size: int = 128, skip: Collection[str] = ("lm_head",)
) -> _Model:
    """Replaces the linear layers of a 16-bit model with ones of rounded weights, and patches the rest.

    A layer is left in 16 bits if its name, or a part of it between dots, is in `skip`. So are PEFT's adapters.
    """
    choose("format", format, {"int4": 4, "fp8": 8})
    if isinstance(model, nn.Linear):
        raise InvalidArgumentError("a lone layer cannot be replaced in place: use Int4Linear or Fp8Linear.from_float")
    skipped = {*([skip] if isinstance(skip, str) else skip), "lora_A", "lora_B"}
    _change_classes(model)
    layers = {
        name: module
        for name, module in model.named_modules(remove_duplicate=False)
        if name and isinstance(module, PlainLayer) and not {name, *name.split(".")} & skipped
    }
    for name, layer in layers.items():
        if layer.weight.itemsize != 2:
            raise InvalidArgumentError(
                f"{name} is {layer.weight.dtype}: convert the model to bfloat16 or float16 first"
            )
    for name in list(layers):
        layer = layers.pop(name)  # which frees each weight as it goes
        weight, bias = layer.weight_by_channels(), layer.bias
        rounded: Layer
        if format == "int4":
            rounded = Int4Linear.from_float(weight, bias, group_size=group_size)
        else:
            rounded = Fp8Linear.from_float(weight, bias)
        rounded.batch_invariant = layer.batch_invariant
        model.set_submodule(name, rounded.train(layer.training))
    return model
