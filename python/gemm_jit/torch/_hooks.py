"""What a module runs beside its `forward`."""

from collections import OrderedDict
from types import MethodType
from typing import Any

from torch import nn
from torch.nn.modules.module import _has_any_global_hook
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

_WEIGHT_HOOKS = (BasePruningMethod, SpectralNorm, WeightNorm)
_CALL_HOOKS = (
    "_forward_hooks",
    "_forward_hooks_always_called",
    "_forward_hooks_with_kwargs",
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_backward_hooks",
    "_backward_pre_hooks",
    "_is_full_backward_hook",
)


def has_hooks(*modules: nn.Module) -> bool:
    for each in modules:
        if each._forward_hooks or each._forward_pre_hooks or each._backward_hooks or each._backward_pre_hooks:
            return True
        if "forward" in each.__dict__:
            return True
    return bool(_has_any_global_hook())


def weight_hooks(module: nn.Module) -> list[Any]:
    """PyTorch's hooks that compute a weight or a bias before each call. Between calls it may be stale."""
    return [hook for hook in module._forward_pre_hooks.values() if isinstance(hook, _WEIGHT_HOOKS)]


def refresh_weight(module: nn.Module) -> None:
    for hook in weight_hooks(module):
        hook(module, ())


def change_class(module: Any, new: type[Any]) -> None:
    module.__class__ = new
    if "_old_forward" in module.__dict__:  # Accelerate's hooks hold the method that they found
        module._old_forward = MethodType(new.forward, module)


def move_hooks(old: nn.Module, new: nn.Module) -> None:
    """All but those that compute a weight. The tables are shared where they can be, so that handles still work."""
    for name in _CALL_HOOKS:
        setattr(new, name, getattr(old, name))
    if weight_hooks(old):
        hooks = old._forward_pre_hooks.items()
        new._forward_pre_hooks = OrderedDict((key, hook) for key, hook in hooks if not isinstance(hook, _WEIGHT_HOOKS))
    if "_hf_hook" in old.__dict__:  # Accelerate's, which brings inputs to the layer's device
        from accelerate.hooks import add_hook_to_module

        add_hook_to_module(new, old._hf_hook)
