"""Layers that round their input to the 8-bit type of their weights."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch._jit_internal import is_scripting

from gemm_jit._errors import InvalidArgumentError
from gemm_jit.torch._dequantize import SCALE_BLOCK
from gemm_jit.torch._operator import Product
from gemm_jit.torch._quantized._layer import QuantizedLayer, input_dtype


class ScaledLinear(QuantizedLayer):
    """`weight_scale` is one value, one for each channel, or one for each part of a fused weight that ends at
    `segment_ends`. With no `input_scale`, each row of the input finds its own. `dtype` is the inputs' type, which only a
    warm-up needs to know.

    In a state dict the weight is flat, so that a 16-bit layer cannot load it without its scales.
    """

    weight_scale: Tensor
    input_scale: Tensor | None

    def __init__(
        self,
        weight: Tensor,
        weight_scale: Tensor,
        input_scale: Tensor | None = None,
        bias: Tensor | None = None,
        *,
        segment_ends: Sequence[int] | None = None,
        dtype: torch.dtype = torch.bfloat16,
    ) -> None:
        super().__init__()
        self._check_weight(weight)
        self.out_features, self.in_features = weight.shape
        self.segment_ends = tuple(segment_ends) if segment_ends else None
        self._check_scales(weight_scale, input_scale)
        self.input_dtype = dtype
        self.register_buffer("weight", weight.detach())
        self.register_buffer("weight_scale", weight_scale.detach().float())
        self.register_buffer("input_scale", None if input_scale is None else input_scale.detach().float())
        self._register_bias(bias)

    def _check_weight(self, weight: Tensor) -> None:
        raise NotImplementedError

    def _scale_shapes(self) -> list[tuple[int, ...]]:
        of_segments = [(len(self.segment_ends),)] if self.segment_ends else []
        return [(self.out_features,), (self.out_features, 1), *of_segments]

    def _check_scales(self, weight_scale: Tensor, input_scale: Tensor | None) -> None:
        """The product tells a scale's kind by its shape, so a wrong one might pass for another kind."""
        if input_scale is not None and input_scale.numel() != 1:
            raise InvalidArgumentError(f"input_scale has the shape {tuple(input_scale.shape)}: it must be one value")
        shapes = self._scale_shapes()
        if weight_scale.numel() != 1 and weight_scale.shape not in shapes:
            raise InvalidArgumentError(
                f"weight_scale has the shape {tuple(weight_scale.shape)}: it must be one value, or one of {shapes}"
            )

    def product(self, input: Tensor) -> Product:
        input_scale = self.input_scale
        return Product(
            input,
            self._matrix(),
            self.bias,
            input_scale=input_scale,
            weight_scale=self.weight_scale,
            segment_ends=self.segment_ends,
            dynamic=input_scale is None,
            batch_invariant=self.batch_invariant,
            constant=self.constant,
        )

    def forward(self, input: Tensor) -> Tensor:
        if not is_scripting():
            return self._forward(input)
        result: Tensor = torch.ops.gemm_jit.linear(
            input,
            self._matrix(),
            self.bias,
            input_scale=self.input_scale,
            weight_scale=self.weight_scale,
            segment_ends=None if self.segment_ends is None else list(self.segment_ends),
            dynamic=self.input_scale is None,
            batch_invariant=self.batch_invariant,
            constant=self.constant,
        )
        return result

    def _matrix(self) -> Tensor:
        weight = self.weight
        return weight if weight.ndim == 2 else weight.view(self.out_features, self.in_features)

    def _weights_state(self) -> dict[str, Tensor]:
        scales = {} if self.input_scale is None else {"input_scale": self.input_scale}
        return {"weight_scale": self.weight_scale, **scales, "weight": self.weight}

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if not keep_vars:  # by which tracers ask for the layer's very tensors
            destination[f"{prefix}weight"] = self.weight.flatten()

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        self._check_state(state_dict, prefix)
        if (weight := state_dict.get(f"{prefix}weight")) is not None:
            if weight.ndim > 1 and weight.shape != (self.out_features, self.in_features):
                raise InvalidArgumentError(
                    f"{prefix}weight has the shape {tuple(weight.shape)}, "
                    f"but the layer's is {self.out_features} x {self.in_features}"
                )
            for name, ours in self._weights_state().items():
                state_dict[prefix + name] = state_dict[prefix + name].reshape(ours.shape).to(ours.dtype)
        super()._load_from_state_dict(state_dict, prefix, *others)


class PickledAsBytes(nn.Module):
    """`pickle.loads` cannot rebuild a tensor of FP8, so the weight goes as bytes."""

    weight: Tensor

    def __getstate__(self) -> dict[str, Any]:
        buffers = {**self._buffers, "weight": self.weight.view(torch.uint8)}
        return {**nn.Module.__getstate__(self), "_buffers": buffers, "weight_dtype": self.weight.dtype}

    def __setstate__(self, state: dict[str, Any]) -> None:
        nn.Module.__setstate__(self, state)
        self.weight = self.weight.view(self.__dict__.pop("weight_dtype", self.weight.dtype))


class Fp8Linear(PickledAsBytes, ScaledLinear):
    """An FP8 weight, n x k, as AutoFP8, Quark and DeepSeek store it. Inputs are rounded to FP8.

    `weight_scale` may also have a value for each 128 x 128 block, as `weight_scale_inv` does.
    """

    def _check_weight(self, weight: Tensor) -> None:
        if weight.ndim != 2 or weight.itemsize != 1 or not weight.is_floating_point():
            raise InvalidArgumentError(f"weight is {weight.dtype} of {tuple(weight.shape)}: it must be a matrix of FP8")

    def _scale_shapes(self) -> list[tuple[int, ...]]:
        n, blocks_of_k = self.out_features, -(-self.in_features // SCALE_BLOCK)
        of_blocks = [] if self.segment_ends else [(-(-n // SCALE_BLOCK), blocks_of_k)]
        return [*super()._scale_shapes(), (n, blocks_of_k), *of_blocks]

    @classmethod
    @torch.no_grad()
    def from_float(cls, weight: Tensor, bias: Tensor | None = None) -> "Fp8Linear":
        """Rounds to E4M3, with a scale for each channel."""
        scales = weight.abs().amax(1, keepdim=True).float() / torch.finfo(torch.float8_e4m3fn).max
        values = (weight / scales.where(scales > 0, 1.0)).to(torch.float8_e4m3fn).contiguous()
        return cls(values, scales, None, bias, dtype=input_dtype(None, weight))


class Int8Linear(ScaledLinear):
    """W8A8: an int8 weight, n x k, with no zero points. Inputs are rounded to int8."""

    def _check_weight(self, weight: Tensor) -> None:
        if weight.ndim != 2 or weight.dtype != torch.int8:
            raise InvalidArgumentError(f"weight is {weight.dtype} of {tuple(weight.shape)}: it must be an int8 matrix")

    @classmethod
    @torch.no_grad()
    def from_float(cls, weight: Tensor, bias: Tensor | None = None) -> "Int8Linear":
        """Rounds to -127 to 127, with a scale for each channel."""
        scales = weight.abs().amax(1, keepdim=True).float() / torch.iinfo(torch.int8).max
        values = (weight / scales.where(scales > 0, 1.0)).round_().to(torch.int8).contiguous()
        return cls(values, scales, None, bias, dtype=input_dtype(None, weight))
