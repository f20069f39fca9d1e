"""One projection of all the experts of a layer, quantised. It takes the place of their parameter."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from gemm_jit._errors import InvalidArgumentError, UnsupportedError
from gemm_jit._weights import format_of, is_act_order
from gemm_jit.torch._dequantize import SCALE_BLOCK, dense_experts
from gemm_jit.torch._layers import keeping_dtype
from gemm_jit.torch._quantized import PackedLinear
from gemm_jit.torch._quantized._layer import HALVES
from gemm_jit.torch._quantized._scaled import PickledAsBytes


class ExpertStack(nn.Module):
    """Each entry of its state dict is that of a quantised linear layer, with a first dimension for the experts."""

    _is_hf_initialized = True
    label: tuple[int, ...] | None = None

    weight: Tensor
    weight_scale: Tensor | None

    def __init__(self, weight: Tensor, weight_scale: Tensor | None, n: int, k: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.out_features, self.in_features, self.input_dtype = n, k, dtype
        self.register_buffer("weight", weight.flatten(1))
        self.register_buffer("weight_scale", weight_scale)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        return nn.Module._apply(self, keeping_dtype(fn), recurse)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        """PyTorch would cast the entries that it finds and leave the others, whatever they then mean together."""
        theirs = {key.removeprefix(prefix): each for key, each in state_dict.items() if key.startswith(prefix)}
        ours = self.state_dict()
        is_alike = theirs.keys() == ours.keys() and all(
            (each.dtype, each.shape) == (theirs[name].dtype, theirs[name].shape) for name, each in ours.items()
        )
        if theirs and not (is_alike and (not self.label or ours["_extra_state"].equal(theirs["_extra_state"].cpu()))):
            raise InvalidArgumentError(f"{prefix}weight has been cast or cut, or was quantised otherwise")
        super()._load_from_state_dict(state_dict, prefix, *others)

    def operands(self, dtype: torch.dtype) -> dict[str, Any]:
        """Fields of a `Routed` whose input has that type."""
        weight = self.weight.view(-1, self.out_features, self.in_features)
        return {"weight": weight, "weight_scale": self.weight_scale}


class ScaledExperts(PickledAsBytes, ExpertStack):
    """FP8 or int8. Each row of the input finds its own scale, since a product cannot have one for each expert."""

    def extra_repr(self) -> str:
        return f"{len(self.weight)} x {self.out_features} x {self.in_features}, dtype={self.weight.dtype}"


class PackedExperts(ExpertStack):
    label: tuple[int, ...]

    def __init__(self, memory: Tensor, label: tuple[int, ...], dtype: torch.dtype) -> None:
        super().__init__(memory, None, label[0], label[1], dtype)
        self.label = label

    def operands(self, dtype: torch.dtype) -> dict[str, Any]:
        if dtype == self.input_dtype and not is_act_order(self.label):
            return {"weight": self.weight, "packed": self.label}
        return {"weight": dense_experts(self.weight, self.label, None, self.input_dtype).to(dtype)}

    def get_extra_state(self) -> Tensor:
        return torch.tensor([[*self.label, HALVES.index(self.input_dtype)]] * len(self.weight), device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        """It has been found equal to our own."""

    def extra_repr(self) -> str:
        return f"{len(self.weight)} x {self.out_features} x {self.in_features}, format={format_of(self.label)}"


def _likeness(layer: Any) -> tuple[Any, ...]:
    is_packed = isinstance(layer, PackedLinear)
    return layer.weight.dtype, layer.input_dtype, layer.label if is_packed else layer.weight_scale.shape


@torch.no_grad()
def stacked(layers: Iterable[Any], count: int, name: str) -> ExpertStack:
    """Of a quantised linear layer for each expert, which are made and given up one at a time."""
    for place, layer in enumerate(layers):
        if not place:
            first, weight, scales = layer, layer.weight.new_empty(count, layer.weight.numel()), []
        if _likeness(layer) != _likeness(first):
            raise UnsupportedError(f"{name}: expert {place} is quantised otherwise than expert 0")
        weight[place] = layer.weight.flatten()
        if not isinstance(layer, PackedLinear):
            scales.append(layer.weight_scale if layer.weight_scale.ndim == 2 else layer.weight_scale.reshape(-1, 1))
    if isinstance(first, PackedLinear):
        return PackedExperts(weight, first.label, first.input_dtype)
    return ScaledExperts(weight, torch.stack(scales), first.out_features, first.in_features, first.input_dtype)


def joined(gate: ExpertStack, up: ExpertStack) -> ExpertStack | None:
    """All the gates and then all the ups, for one product. None if their bytes or scales cannot be joined."""
    n, k, of_gate, of_up = gate.out_features, gate.in_features, gate.weight_scale, up.weight_scale
    if of_gate is None or of_up is None or (gate.weight.dtype, of_gate.shape) != (up.weight.dtype, of_up.shape):
        return None
    scales, (rows, blocks) = [of_gate, of_up], of_gate.shape[1:]
    if rows == blocks == 1:
        scales = [each.expand(-1, n, 1) for each in scales]
    elif rows != n and n % SCALE_BLOCK:
        return None
    return ScaledExperts(torch.cat([gate.weight, up.weight], 1), torch.cat(scales, 1), 2 * n, k, gate.input_dtype)
