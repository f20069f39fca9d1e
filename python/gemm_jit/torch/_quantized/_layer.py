"""What every quantised layer shares: weights that no cast, tie or other layer's state dict can change."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from gemm_jit._errors import InvalidArgumentError
from gemm_jit.torch._adaptable import AdaptableLinear
from gemm_jit.torch._autocast import under_autocast
from gemm_jit.torch._dispatch import call
from gemm_jit.torch._layers import keeping_dtype

_Self = TypeVar("_Self", bound="QuantizedLayer")

HALVES = (torch.float16, torch.bfloat16)


def input_dtype(given: torch.dtype | None, like: Tensor) -> torch.dtype:
    return given or (like.dtype if like.dtype in HALVES else torch.float16)


class QuantizedLayer(AdaptableLinear):
    """`constant` is the user's promise that no unfinished work writes the weight, which may then be loaded early."""

    weight: Tensor
    bias: Tensor | None  # type: ignore[assignment]
    constant = False
    model_dtype: torch.dtype | None = None  # of the inputs that a warm-up expects, where it is known

    def _apply(self: _Self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> _Self:
        """`model.half()` and the like would round the scales and widen FP8, so only the device changes."""

        if self.model_dtype:
            self.model_dtype = fn(self.weight.new_empty(0, dtype=self.model_dtype)).dtype
        nn.Module._apply(self, keeping_dtype(fn), recurse)
        return self

    def _register_bias(self, bias: Tensor | None) -> None:
        if bias is not None and bias.shape != (self.out_features,):
            raise InvalidArgumentError(f"bias has the shape {tuple(bias.shape)}: it must be ({self.out_features},)")
        self.register_buffer("bias", None if bias is None else bias.detach())

    def _forward(self, input: Tensor) -> Tensor:
        if isinstance(input, Tensor) and input.itemsize == 1:
            raise InvalidArgumentError(
                f"the input is {input.dtype}, and must have 16 bits or more. If the model casts it to the type of the "
                "layer's weight, name that layer in quantize's `skip`"
            )
        return call(under_autocast(self.product(input)))

    def register_parameter(self, name: str, param: nn.Parameter | None) -> None:
        if name == "weight":
            raise InvalidArgumentError(
                "a quantised layer's weight cannot be replaced by a parameter, or tied to one: "
                "name that layer in quantize's `skip`"
            )
        super().register_parameter(name, param)

    def _weights_state(self) -> dict[str, Tensor]:
        """The entries of the state dict that mean nothing without one another."""
        raise NotImplementedError

    def _check_state(self, state_dict: dict[str, Any], prefix: str) -> None:
        """PyTorch would cast the entries that it finds and leave the others, whatever they then mean together."""
        given = [key for key in state_dict if key.startswith(prefix) and key != f"{prefix}bias"]
        for name, ours in self._weights_state().items() if given else ():
            theirs = state_dict.get(prefix + name)
            if theirs is None:
                raise InvalidArgumentError(
                    f"the state dict has {given[0]} but no {prefix}{name}, so it is not of this {type(self).__name__}: "
                    "load 16-bit weights before you quantise them"
                )
            is_cast = theirs.dtype != ours.dtype and not name.endswith("_scale")  # which checkpoints keep in any type
            if is_cast or theirs.numel() != ours.numel():
                raise InvalidArgumentError(
                    f"{prefix}{name} is {theirs.dtype} of {tuple(theirs.shape)}, but the layer's is {ours.dtype} of "
                    f"{tuple(ours.shape)}: has it been cast or cut, or quantised otherwise?"
                )

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, out_features={self.out_features}, bias={self.bias is not None}"

    def sample_input(self) -> Tensor:
        return self.weight.new_empty((1, self.in_features), dtype=self.model_dtype or self.input_dtype)
