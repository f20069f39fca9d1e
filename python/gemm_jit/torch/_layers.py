"""Layers that make one product, and the adapters that any of them takes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gemm_jit._errors import InvalidArgumentError
from gemm_jit.torch._dispatch import call
from gemm_jit.torch._functional import linear, plain_product
from gemm_jit.torch._operator import Product


class Layer(nn.Module):
    """It tells its product apart from running it, so that an adapter can join it, and a warm-up can ask for it."""

    in_features: int
    out_features: int
    batch_invariant = False

    def product(self, input: Tensor) -> Product:
        raise NotImplementedError

    def sample_input(self) -> Tensor:
        """One row, of the type and on the device that the layer expects."""
        raise NotImplementedError

    def forward(self, input: Tensor) -> Tensor:
        return call(self.product(input))


class PlainLayer(Layer):
    weight: Any  # the class that it is mixed with has these two
    bias: Any

    def weight_by_channels(self) -> Tensor:
        weight: Tensor = self.weight
        return weight

    def product(self, input: Tensor) -> Product:
        return plain_product(input, self.weight_by_channels(), self.bias, False, self.batch_invariant)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight_by_channels(), self.bias, batch_invariant=self.batch_invariant)

    def sample_input(self) -> Tensor:
        weight = self.weight_by_channels()
        return weight.new_empty(1, weight.shape[1])


class Linear(PlainLayer, nn.Linear):
    """`nn.Linear`, with the same parameters."""


def with_adapter(product: Product, down: Tensor, up: Tensor, scale: float) -> Product:
    """Adapters are multiplied in the input's type."""
    dtype = product.input.dtype
    if down.dtype != dtype or up.dtype != dtype:
        down, up = down.to(dtype), up.to(dtype)
    return product._replace(down=down, up=up, lora_scale=float(scale))


class LoraLinear(Layer):
    """A layer of gemm-jit, or an `nn.Linear`, with adapters in the same product.

    `lora_A` is rank x k and `lora_B` is n x rank. With a first dimension of slots they hold many adapters, of which
    `ranks` and `scales` may give each its own; `forward` then takes a slot for each row, or -1 for none. The parts of a
    fused weight that end at `segment_ends` have their `lora_A` one below another.
    """

    base_layer: Layer
    ranks: Tensor | None
    scales: Tensor | None

    def __init__(
        self,
        base_layer: Layer | nn.Linear,
        lora_A: Tensor,
        lora_B: Tensor,
        scale: float = 1.0,
        *,
        ranks: Tensor | None = None,
        scales: Tensor | None = None,
        segment_ends: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        if isinstance(base_layer, LoraLinear) or not (type(base_layer) is nn.Linear or isinstance(base_layer, Layer)):
            raise TypeError(f"base_layer must be an nn.Linear or a layer of gemm_jit.torch, not {type(base_layer)}")
        self.base_layer = base_layer if isinstance(base_layer, Layer) else _sharing_parameters(base_layer)
        if isinstance(base_layer, PlainLayer):  # a Conv1D has other names for its sizes
            self.out_features, self.in_features = base_layer.weight_by_channels().shape
        else:
            self.out_features, self.in_features = base_layer.out_features, base_layer.in_features
        self.segment_ends = tuple(segment_ends) if segment_ends else None
        of_scales = getattr(base_layer, "segment_ends", None)
        if self.segment_ends and of_scales and self.segment_ends != of_scales:
            raise InvalidArgumentError(f"segment_ends is {self.segment_ends}, but base_layer's is {of_scales}")
        if lora_B.ndim not in (2, 3):
            raise InvalidArgumentError(f"lora_B has the shape {tuple(lora_B.shape)}: it must be [slots x] n x rank")
        if lora_B.ndim == 2 and (ranks is not None or scales is not None):
            raise InvalidArgumentError("ranks and scales are for adapters in slots: one adapter takes `scale`")
        rank = lora_B.shape[-1]
        rows = rank * len(self.segment_ends or (self.out_features,))
        if lora_A.shape != (*lora_B.shape[:-2], rows, self.in_features) or lora_B.shape[-2] != self.out_features:
            raise InvalidArgumentError(
                f"lora_A has the shape {tuple(lora_A.shape)} and lora_B has {tuple(lora_B.shape)}: at rank {rank} "
                f"they must be {rows} x {self.in_features} and {self.out_features} x {rank}, with equal slots"
            )
        self.lora_A, self.lora_B = _parameter(lora_A), _parameter(lora_B)
        self.scale = scale
        self.register_buffer("ranks", None if ranks is None else ranks.to(torch.int32))
        self.register_buffer("scales", None if scales is None else scales.float())

    def product(self, input: Tensor, ids: Tensor | None = None) -> Product:
        product = with_adapter(self.base_layer.product(input), self.lora_A, self.lora_B, self.scale)
        if self.segment_ends:
            product = product._replace(segment_ends=self.segment_ends)
        if ids is None:
            return product
        scales = None if self.scales is None else self.scales.float()
        return product._replace(ids=ids.to(torch.int32), ranks=self.ranks, scales=scales)

    def sample_input(self) -> Tensor:
        return self.base_layer.sample_input()

    def forward(self, input: Tensor, ids: Tensor | None = None) -> Tensor:
        return call(self.product(input, ids))

    def extra_repr(self) -> str:
        slots = f", slots={self.lora_B.shape[0]}" if self.lora_B.ndim > 2 else ""
        return f"rank={self.lora_B.shape[-1]}, scale={self.scale}{slots}"


def _parameter(tensor: Any) -> nn.Parameter:
    return tensor if isinstance(tensor, nn.Parameter) else nn.Parameter(tensor, tensor.requires_grad)


def _sharing_parameters(layer: nn.Linear) -> Linear:
    ours = Linear(layer.in_features, layer.out_features, device="meta")
    ours.weight, ours.bias = layer.weight, layer.bias
    return ours.train(layer.training)
