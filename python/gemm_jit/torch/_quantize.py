"""Chooses the layers of a model that can be quantised, and replaces them."""

import sys
import warnings
from collections.abc import Collection, Iterator
from typing import Any, Literal, TypeAlias, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from gemm_jit._errors import InvalidArgumentError, choose
from gemm_jit.torch._checkpoints._saving import mark_as_quantized
from gemm_jit.torch._experts._forward import names_of_projections
from gemm_jit.torch._experts._layer import set_stacks
from gemm_jit.torch._experts._stacks import stacked
from gemm_jit.torch._hooks import move_hooks, refresh_weight, weight_hooks
from gemm_jit.torch._layers import Linear, PlainLayer
from gemm_jit.torch._patch import change_classes, has_plain_experts, our_classes
from gemm_jit.torch._quantized import Fp8Linear, Int4Linear, Int8Linear, PackedLinear, QuantizedLayer
from gemm_jit.torch._quantized._rounding import GROUP_SIZES, PackedFormat, checked_group_size
from gemm_jit.torch._tensors import is_plain_weight
from gemm_jit.torch._weight_readers import names_read_by

_Model = TypeVar("_Model", bound=nn.Module)
_Format: TypeAlias = PackedFormat | Literal["fp8", "int8"]

_HEAD = "lm_head"
_ENCODERS = (nn.TransformerEncoder, nn.TransformerEncoderLayer)


def _our_class(module: nn.Module) -> type[PlainLayer] | None:
    kind = parametrize.type_before_parametrizations(module)
    for theirs, ours in our_classes().items():
        if kind in (theirs, ours) and issubclass(ours, PlainLayer):
            return ours
    return None


def _is_only_a_product(layer: nn.Module) -> bool:
    """Of a weight that can be known without calling it."""
    if "forward" in layer.__dict__ and ("_hf_hook" not in layer.__dict__ or any(p.is_meta for p in layer.parameters())):
        return False  # it is someone else's, or Accelerate fetches the weight for each call
    if parametrize.is_parametrized(layer, "weight"):
        return True
    if "weight" not in layer._parameters and len(layer._forward_pre_hooks) > len(weight_hooks(layer)):
        return False  # a hook that we do not know may compute it
    return is_plain_weight(layer.weight)


def _is_named(name: str, pattern: str) -> bool:
    return f".{pattern}." in f".{name}."


def _skipped(modules: dict[str, nn.Module], skip: Collection[str] | None) -> Iterator[nn.Module]:
    patterns = [_HEAD] if skip is None else [skip] if isinstance(skip, str) else list(skip)
    for pattern in patterns:
        named = [module for name, module in modules.items() if name and _is_named(name, pattern)]
        if not named and pattern != _HEAD:
            raise InvalidArgumentError(
                f"skip has {pattern!r}, which names no module: it takes whole parts of the names in named_modules(), "
                "as in 'down_proj' or 'layers.0'"
            )
        yield from named
    if skip is None:  # a head of any other name
        embeddings = [module for module in modules.values() if isinstance(module, nn.Embedding)]
        tables = {parameter for module in embeddings for parameter in module.parameters()}
        yield from (module for module in modules.values() if module._parameters.get("weight") in tables)


def _is_plain_lora(module: Any) -> bool:
    """PEFT's other layers, and one that has been merged, work on their base layer's weight."""
    is_lora = isinstance(module, getattr(sys.modules.get("peft.tuners.lora"), "Linear", ()))
    return is_lora and not (module.merged or any(module.use_dora.values()) or getattr(module, "lora_variant", None))


def _needed_in_16_bits(module: Any) -> Iterator[nn.Module]:
    """The layers below this module that it trains as adapters, or whose weights it reads."""
    for name in getattr(type(module), "adapter_layer_names", ()):
        if name in module._modules:
            yield from module._modules[name].modules()
    if "base_layer" in module._modules and hasattr(module, "merged_adapters") and not _is_plain_lora(module):
        yield module.base_layer
    if type(module) not in _ENCODERS and (read := names_read_by(type(module))):
        for name, below in module.named_modules(remove_duplicate=False):
            if name.rpartition(".")[2] in read:
                yield from below.modules()


def _kept(model: nn.Module, skip: Collection[str] | None) -> set[nn.Module]:
    """The modules that stay in 16 bits."""
    kept = {*_skipped(dict(model.named_modules(remove_duplicate=False)), skip)}
    for module in model.modules():
        kept.update(_needed_in_16_bits(module))
        if isinstance(module, parametrize.ParametrizationList):
            kept.update(module.modules())
    return kept


def _chosen(model: nn.Module, skip: Collection[str] | None) -> tuple[dict[nn.Module, list[str]], dict[str, Any]]:
    """The linear layers, with every name that each has, and the experts by name."""
    kept = _kept(model, skip)
    layers: dict[nn.Module, list[str]] = {}
    for name, module in model.named_modules(remove_duplicate=False):
        if module not in kept and _our_class(module) and _is_only_a_product(module):
            layers.setdefault(module, []).append(name)
    return layers, {name: each for name, each in model.named_modules() if has_plain_experts(each) and each not in kept}


def _weight_of(layer: Any) -> Tensor:
    """n x k, as the layer's next call would find it."""
    refresh_weight(layer)
    weight: Tensor = layer.weight
    return weight if _our_class(layer) is Linear else weight.t()


def _check(name: str, weight: Tensor, format: str) -> None:
    if weight.itemsize != 2:
        raise InvalidArgumentError(f"{name} is {weight.dtype}: convert the model to bfloat16 or float16 first")
    if not weight.numel() or (weight.is_meta and format in GROUP_SIZES):
        raise InvalidArgumentError(f"{name}'s weight is empty or on the meta device: load it first, or skip it")


def _rounded(weight: Tensor, bias: Any, format: _Format, group_size: int | None) -> QuantizedLayer:
    if format != "fp8" and format != "int8":
        kind = Int4Linear if format == "int4" else PackedLinear
        return kind.from_float(weight, bias, format=format, group_size=group_size)
    rounded = (Fp8Linear if format == "fp8" else Int8Linear).from_float(weight, bias)
    rounded.weight = rounded.weight.flatten()  # so that no code can take it for the weight that it replaces
    return rounded


def _round_experts(experts: Any, format: _Format, group_size: int | None) -> None:
    stacks = {}
    for name in names_of_projections(experts):
        weights = getattr(experts, name).mT if experts.is_transposed else getattr(experts, name)
        stacks[name] = stacked((_rounded(each, None, format, group_size) for each in weights), len(weights), name)
    set_stacks(experts, stacks)


def _leave_fused_paths(model: nn.Module) -> None:
    """PyTorch's encoder layer multiplies by its layers' weights in one operator, unless it has another activation."""
    for module in model.modules():
        if isinstance(module, nn.TransformerEncoderLayer):
            if isinstance(module.linear1, QuantizedLayer) or isinstance(module.linear2, QuantizedLayer):
                module.activation_relu_or_gelu = 0


def quantize(
    model: _Model,
    format: _Format,
    *,
    group_size: int | None = None,
    skip: Collection[str] | None = None,
    constant: bool = False,
) -> _Model:
    """Replaces the linear layers and experts of a 16-bit model with ones of rounded weights, and patches the rest.

    `skip` names modules that stay in 16 bits, by one or more whole parts of their names. The default is the head.
    PEFT's adapters stay too, and layers whose weight the model reads for itself.
    `group_size` is 128 for int4 and 64 for nf4 unless it is given, and the other formats have no choice.
    `constant` promises that no unfinished work writes the new weights, which may then be loaded early.
    """
    choose("format", format, dict.fromkeys([*GROUP_SIZES, "fp8", "int8"]))
    if format in GROUP_SIZES:
        checked_group_size(format, group_size)
    elif group_size is not None:
        warnings.warn(f"group_size is for 4 bits: {format} weights have one scale for each channel", stacklevel=2)
    if _our_class(model):
        raise InvalidArgumentError("a lone layer cannot be replaced in place: use a quantised layer's from_float")
    with torch.no_grad():
        chosen, experts = _chosen(model, skip)
        for layer, names in chosen.items():
            _check(names[0], _weight_of(layer), format)
        for name, each in experts.items():
            _check(name, each.down_proj, format)
        if not chosen and not experts:
            warnings.warn("quantize found no layer that it may replace", stacklevel=2)
        for each in experts.values():
            _round_experts(each, format, group_size)
        while chosen:
            layer, names = chosen.popitem()  # which frees each weight as it goes
            rounded = _rounded(_weight_of(layer), layer.bias, format, group_size).train(layer.training)
            rounded.batch_invariant, rounded.constant = getattr(layer, "batch_invariant", False), constant
            rounded.model_dtype = rounded.input_dtype
            move_hooks(layer, rounded)
            for name in names:
                model.set_submodule(name, rounded)
    _leave_fused_paths(model)
    change_classes(model)
    mark_as_quantized(model)
    return model
