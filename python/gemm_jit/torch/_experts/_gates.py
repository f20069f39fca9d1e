"""The gates that a product's epilogue can apply. A gate is known by its very code, never by its name alone."""

import inspect
from math import isfinite
from typing import Any, NamedTuple

from torch import nn

from gemm_jit._matmul import GATINGS
from gemm_jit.torch._hooks import has_hooks

_THEIR_ACTIVATIONS = {
    "SiLUActivation": "silu",
    "GELUActivation": "gelu",
    "GELUTanh": "gelu_tanh",
    "NewGELUActivation": "gelu_tanh",
}
_USUAL_GATE = "transformers.integrations.moe._default_apply_gate"
_CLAMPED_GATE = "transformers.models.gpt_oss.modeling_gpt_oss.GptOssExperts._apply_gate"
_CLAMPED = (
    "x = acc + bias; gate = min(even(x), {limit!r}); "
    "d = (clamp(odd(x), -{limit!r}, {limit!r}) + 1) * gate * sigmoid({alpha!r} * gate)"
)


class Gate(NamedTuple):
    """Fields of a `Routed`."""

    activation: str | None = None
    gating: int = 0
    epilogue: str | None = None


def _activation_of(function: Any) -> str | None:
    kind = type(function)
    if not isinstance(function, nn.Module) or has_hooks(function):
        return None
    if kind is nn.GELU:
        return "gelu" if function.approximate == "none" else "gelu_tanh"
    if kind.__module__ == "transformers.activations":
        return _THEIR_ACTIVATIONS.get(kind.__name__)
    return "silu" if kind is nn.SiLU else "relu" if kind is nn.ReLU else None


def origin_of(function: Any) -> str:
    """A wrapper may take a function's name and module, but not its globals."""
    return f"{function.__globals__['__name__']}.{function.__qualname__}" if inspect.isfunction(function) else ""


def gate_of(experts: Any) -> Gate | None:
    """None for one that must run as the model wrote it."""
    activation = _activation_of(getattr(experts, "act_fn", None))
    if not experts.has_gate:
        return Gate(activation) if activation else None
    function, origin = experts.their_gate
    if "_apply_gate" in experts.__dict__ or type(experts)._apply_gate is not function:
        return None
    if origin == _USUAL_GATE and activation:
        return Gate(activation, GATINGS["halves"])
    if origin == _CLAMPED_GATE and experts.has_bias:
        alpha, limit = experts.alpha, experts.limit
        if all(isinstance(each, int | float) and isfinite(each) and each > 0 for each in (alpha, limit)):
            return Gate(epilogue=_CLAMPED.format(alpha=float(alpha), limit=float(limit)))
    return None
