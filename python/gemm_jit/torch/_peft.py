"""PEFT's LoRA layer. Imported only once PEFT is."""

from typing import Any

import torch
from peft.tuners import lora
from torch import Tensor, nn

from gemm_jit.torch._dispatch import call
from gemm_jit.torch._layers import Layer, with_adapter
from gemm_jit.torch._operator import Product

_MOST_RANK = 256


def _has_hooks(module: nn.Module) -> bool:
    own = module._forward_hooks or module._forward_pre_hooks or module._backward_hooks or module._backward_pre_hooks
    return bool(own) or "forward" in module.__dict__


def _drops(dropout: nn.Module) -> bool:
    return dropout.training and not isinstance(dropout, nn.Identity)


class Linear(lora.Linear):
    """One plain adapter joins its base layer's product. For anything else PEFT's own code calls the layers in turn."""

    def fused_product(self, input: Tensor) -> Product | None:
        base = self.base_layer
        if self.disable_adapters or self.merged or not isinstance(base, Layer):
            return None
        active = [name for name in self.active_adapters if name in self.lora_A]
        if len(active) != 1:
            return None
        name = active[0]
        down: Any = self.lora_A[name]
        up: Any = self.lora_B[name]
        is_plain = name not in self.lora_variant and up.bias is None and up.in_features <= _MOST_RANK
        if not is_plain or _drops(self.lora_dropout[name]) or _has_hooks(base) or _has_hooks(down) or _has_hooks(up):
            return None
        product = base.product(input)
        if product.input.dtype == torch.float64:
            return None
        return with_adapter(product, down.weight, up.weight, self.scaling[name])

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        product = None if args or kwargs else self.fused_product(x)
        return super().forward(x, *args, **kwargs) if product is None else call(product)
