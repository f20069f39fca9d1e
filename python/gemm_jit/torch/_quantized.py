"""Layers with weights of 4 and 8 bits. They take a checkpoint's tensors under the checkpoint's own names."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import torch
from torch import Tensor, nn

from gemm_jit._errors import InvalidArgumentError, choose
from gemm_jit._weights import PackedWeights, group_size_of, pack
from gemm_jit.torch._functional import autocast_dtype
from gemm_jit.torch._layers import Layer
from gemm_jit.torch._operator import Product

_Self = TypeVar("_Self", bound="QuantizedLayer")

_HALVES = (torch.float16, torch.bfloat16)
_SIGN_OF_EACH_NIBBLE = 0x88888888 - (1 << 32)
_SCALE_BLOCK = 128
_PACKED_ALIGNMENT = 16


class QuantizedLayer(Layer):
    weight: Tensor
    bias: Tensor | None

    def _apply(self: _Self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> _Self:
        """`model.half()` and the like would round the scales and widen FP8, so only the device changes."""

        def keeping_dtype(tensor: Tensor) -> Tensor:
            changed = fn(tensor)
            return changed if changed.dtype == tensor.dtype else tensor.to(changed.device)

        nn.Module._apply(self, keeping_dtype, recurse)
        return self

    def _register_bias(self, bias: Tensor | None) -> None:
        if bias is not None and bias.shape != (self.out_features,):
            raise InvalidArgumentError(f"bias has the shape {tuple(bias.shape)}: it must be ({self.out_features},)")
        self.register_buffer("bias", None if bias is None else bias.detach())

    def _check_input(self, input: Tensor) -> None:
        """Autocast would widen it again, and hide that its values are lost."""
        if input.itemsize == 1:
            raise InvalidArgumentError(
                f"the input is {input.dtype}, and must have 16 bits. If the model casts it to the type of the layer's "
                "weight, as T5 does for `wo`, name that layer in quantize's `skip`"
            )

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}, bias={self.bias is not None}"


class Int4Linear(QuantizedLayer):
    """Packed weights, for inputs of the one 16-bit type that they were packed for."""

    def __init__(self, weights: PackedWeights, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        if len(weights.shape) != 2:
            raise InvalidArgumentError(f"the weights have the shape {weights.shape}: a layer takes one matrix")
        self.in_features, self.out_features = weights.shape
        self.label = weights.label
        self.input_dtype = dtype
        self.register_buffer("weight", weights.memory)
        self._register_bias(bias)

    @classmethod
    def from_gptq(
        cls,
        qweight: Tensor,
        qzeros: Tensor,
        scales: Tensor,
        g_idx: Tensor | None = None,
        bias: Tensor | None = None,
        *,
        checkpoint_format: Literal["gptq", "gptq_v2"] = "gptq",
        group_size: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> "Int4Linear":
        """`checkpoint_format` is as in the checkpoint's configuration; `dtype` is that of the inputs."""
        choose("checkpoint_format", checkpoint_format, {"gptq": 1, "gptq_v2": 2})
        dtype = _input_dtype(dtype, scales)
        if g_idx is not None and _can_be_read(g_idx, qweight, scales):  # or pack names the fault
            g_idx = None if _is_in_order(g_idx, len(scales), group_size) else g_idx.to(torch.int32)
        weights = pack(qweight, scales, qzeros, g_idx, layout=checkpoint_format, group_size=group_size, a_dtype=dtype)
        return cls(weights, bias, dtype)

    @classmethod
    def from_awq(
        cls,
        qweight: Tensor,
        qzeros: Tensor,
        scales: Tensor,
        bias: Tensor | None = None,
        *,
        dtype: torch.dtype | None = None,
    ) -> "Int4Linear":
        """Of AutoAWQ's GEMM version."""
        dtype = _input_dtype(dtype, scales)
        return cls(pack(qweight, scales, qzeros, layout="awq", a_dtype=dtype), bias, dtype)

    @classmethod
    def from_quark(
        cls,
        weight: Tensor,
        weight_scale: Tensor,
        weight_zero_point: Tensor,
        bias: Tensor | None = None,
        *,
        signed: bool,
        dtype: torch.dtype | None = None,
    ) -> "Int4Linear":
        """Weights per group, with the pack method `reorder`. `signed` tells Quark's int4 from its uint4."""
        # Adding 8 to a value and to its zero point leaves their difference. Packing refuses any other type.
        if signed and weight.dtype == weight_zero_point.dtype == torch.int32:
            weight, weight_zero_point = weight ^ _SIGN_OF_EACH_NIBBLE, weight_zero_point ^ _SIGN_OF_EACH_NIBBLE
        return cls.from_awq(weight, weight_zero_point, weight_scale, bias, dtype=dtype)

    @classmethod
    @torch.no_grad()
    def from_float(
        cls, weight: Tensor, bias: Tensor | None = None, *, group_size: int = 128, dtype: torch.dtype | None = None
    ) -> "Int4Linear":
        """Rounds each weight to the nearest of 16 steps between its group's least and greatest."""
        dtype, (n, k) = _input_dtype(dtype, weight), weight.shape
        if group_size not in (32, 64, 128):
            raise InvalidArgumentError(f"group_size is {group_size}: it must be 32, 64 or 128")
        groups = nn.functional.pad(weight.float(), (0, -k % group_size)).reshape(n, -1, group_size)
        least, greatest = groups.amin(-1, keepdim=True).clamp(max=0), groups.amax(-1, keepdim=True).clamp(min=0)
        scales = ((greatest - least) / 15).to(dtype)
        steps = scales.float().where(scales > 0, 1.0)
        zero_points = (-least / steps).round().clamp(0, 15)
        values = ((groups / steps).round() + zero_points).clamp(0, 15).to(torch.uint8).view(n, -1)
        pairs = (values[:, 0::2] | values[:, 1::2] << 4)[:, : (k + 1) // 2]
        weights = pack(pairs, scales[..., 0], zero_points[..., 0].to(torch.uint8), group_size=group_size, k=k)
        return cls(weights, bias, dtype)

    def product(self, input: Tensor) -> Product:
        self._check_input(input)
        out_dtype = autocast_dtype(input)
        if out_dtype is not None:
            input = input.to(self.input_dtype)
        return Product(
            input,
            self.weight,
            self.bias,
            packed=self.label,
            out_dtype=out_dtype,
            batch_invariant=self.batch_invariant,
            constant=True,
        )

    def sample_input(self) -> Tensor:
        return self.weight.new_empty((1, self.in_features), dtype=self.input_dtype)

    def get_extra_state(self) -> Tensor:
        return torch.tensor([*self.label, _HALVES.index(self.input_dtype)], device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        if state.dtype != torch.int64 or state.shape != (len(self.label) + 1,) or int(state[-1]) not in (0, 1):
            raise InvalidArgumentError(f"_extra_state is {state}, which no Int4Linear saved: has it been cast or cut?")
        *label, half = state.tolist()
        if label[:2] != [self.out_features, self.in_features]:  # other sizes may take as many bytes
            raise InvalidArgumentError(
                f"the saved weights are {label[0]} x {label[1]}, "
                f"but the layer's are {self.out_features} x {self.in_features}"
            )
        self.label, self.input_dtype = tuple(label), _HALVES[half]
        if self.weight.data_ptr() % _PACKED_ALIGNMENT:  # assigned from a mapped file, and every call would copy it
            self.weight = self.weight.clone()


def _input_dtype(given: torch.dtype | None, like: Tensor) -> torch.dtype:
    return given or (like.dtype if like.dtype in _HALVES else torch.float16)


def _can_be_read(g_idx: Tensor, qweight: Tensor, scales: Tensor) -> bool:
    fits = qweight.ndim == scales.ndim == 2 and qweight.numel() > 0 and g_idx.shape == (8 * len(qweight),)
    return fits and not g_idx.is_floating_point() and not g_idx.is_meta


def _is_in_order(g_idx: Tensor, groups: int, group_size: int | None) -> bool:
    """Every GPTQ checkpoint has a g_idx, but only act-order needs the slower kernels that follow one."""
    k = len(g_idx)
    size = k if groups == 1 else group_size or group_size_of(k, groups)
    return groups == -(-k // size) and torch.equal(g_idx.long(), torch.arange(k, device=g_idx.device) // size)


class Fp8Linear(QuantizedLayer):
    """An FP8 weight, n x k, as AutoFP8, Quark and DeepSeek store it. Inputs have 16 bits, and are rounded to FP8.

    `weight_scale` is one value, one for each channel, one for each 128 x 128 block (`weight_scale_inv`), or one for
    each part of a fused weight that ends at `segment_ends`. With no `input_scale`, each row of the input finds its own.
    `dtype` is the inputs' type, which only a warm-up needs to know.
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
        if weight.ndim != 2 or weight.itemsize != 1 or not weight.is_floating_point():
            raise InvalidArgumentError(f"weight is {weight.dtype} of {tuple(weight.shape)}: it must be a matrix of FP8")
        self.out_features, self.in_features = weight.shape
        self.segment_ends = tuple(segment_ends) if segment_ends else None
        self._check_scales(weight_scale, input_scale)
        self.input_dtype = dtype
        self.register_buffer("weight", weight.detach())
        self.register_buffer("weight_scale", weight_scale.detach().float())
        self.register_buffer("input_scale", None if input_scale is None else input_scale.detach().float())
        self._register_bias(bias)

    def _check_scales(self, weight_scale: Tensor, input_scale: Tensor | None) -> None:
        """The product tells a scale's kind by its shape, so a wrong one might pass for another kind."""
        if input_scale is not None and input_scale.numel() != 1:
            raise InvalidArgumentError(f"input_scale has the shape {tuple(input_scale.shape)}: it must be one value")
        n, blocks_of_k = self.out_features, -(-self.in_features // _SCALE_BLOCK)
        shapes = [(n,), (n, 1), (n, blocks_of_k)]
        shapes.append((len(self.segment_ends),) if self.segment_ends else (-(-n // _SCALE_BLOCK), blocks_of_k))
        if weight_scale.numel() != 1 and weight_scale.shape not in shapes:
            raise InvalidArgumentError(
                f"weight_scale has the shape {tuple(weight_scale.shape)}: it must be one value, or one of {shapes}"
            )

    @classmethod
    @torch.no_grad()
    def from_float(cls, weight: Tensor, bias: Tensor | None = None) -> "Fp8Linear":
        """Rounds to E4M3, with a scale for each channel."""
        scales = weight.abs().amax(1, keepdim=True).float() / torch.finfo(torch.float8_e4m3fn).max
        values = (weight / scales.where(scales > 0, 1.0)).to(torch.float8_e4m3fn).contiguous()
        return cls(values, scales, None, bias, dtype=_input_dtype(None, weight))

    def product(self, input: Tensor) -> Product:
        self._check_input(input)
        dtype = autocast_dtype(input)
        return Product(
            input if dtype is None else input.to(dtype),
            self.weight,
            self.bias,
            input_scale=self.input_scale,
            weight_scale=self.weight_scale,
            segment_ends=self.segment_ends,
            dynamic=self.input_scale is None,
            batch_invariant=self.batch_invariant,
        )

    def sample_input(self) -> Tensor:
        return self.weight.new_empty((1, self.in_features), dtype=self.input_dtype)
