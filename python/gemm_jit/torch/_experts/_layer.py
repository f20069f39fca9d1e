"""A mixin for any module of transformers that has its interface for experts.

Registering with that interface would not do: a declined call must reach the implementation that the model has chosen.
"""

import inspect
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch._C import _is_any_autocast_enabled, _is_torch_function_mode_enabled
from torch.compiler import is_dynamo_compiling

from gemm_jit._errors import UnsupportedError
from gemm_jit.torch._autocast import autocast_dtype
from gemm_jit.torch._experts import _declined
from gemm_jit.torch._experts._forward import Plan, forward, names_of_projections, projection
from gemm_jit.torch._experts._gates import gate_of, origin_of
from gemm_jit.torch._experts._offers import ExpertsOutline, is_accepted, stays_declined
from gemm_jit.torch._experts._stacks import ExpertStack, joined
from gemm_jit.torch._hooks import change_class
from gemm_jit.torch._tensors import (
    SERVED_DEVICES,
    has_only_default_device_mode,
    is_dense,
    is_recorded_for_another_runtime,
    is_transformed,
    is_watched,
)

_INTERFACE = "transformers.integrations.moe"
_PLAIN_IMPLEMENTATIONS = (None, "eager", "auto", "batched_mm", "grouped_mm")
_NAMES_OF_TOP_K = ("num_experts_per_tok", "num_experts_per_token", "moe_topk", "moe_top_k", "moe_k", "top_k_experts")
_FLOATS = (torch.float16, torch.bfloat16, torch.float32)


@dataclass
class Notes:
    """What a layer remembers of its calls."""

    top_k: int | None = None
    reasons: dict[str, None] = field(default_factory=dict)  # why some were not offered
    answers: dict[Hashable, tuple[int, bool]] = field(default_factory=dict)  # settled ones, with their epochs


class ExpertsLayer(nn.Module):
    declines = False
    batch_invariant = False
    their_class: type[nn.Module]
    their_gate: tuple[Any, str]  # its function, and where that is from
    argument_names: tuple[str, ...]  # of their `forward`
    _notes: Notes

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """Pickle could not find this class by its name."""
        return _new_layer, (self.their_class,), nn.Module.__getstate__(self)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        self._notes.answers.clear()
        return nn.Module._apply(self, fn, recurse)

    @property
    def is_quantized(self) -> bool:
        return isinstance(self._modules.get("down_proj"), ExpertStack)

    def working_dtype(self, input: Tensor) -> torch.dtype:
        down: Any = self.down_proj
        if not isinstance(down, ExpertStack):
            return cast(torch.dtype, autocast_dtype(input) or down.dtype)
        return input.dtype if input.dtype is down.input_dtype else torch.bfloat16  # which has the range of any input

    def plan(self, dtype: torch.dtype, is_recorded: bool, only_if_faster: bool) -> Plan:
        own: Any = self
        *ups, down = (projection(self, name, dtype) for name in names_of_projections(self))
        return Plan(
            ups,
            down,
            None if is_recorded else gate_of(self),
            own._apply_gate if own.has_gate else own.act_fn,
            own._apply_post_expert_norm if getattr(self, "has_post_expert_norm", False) else None,
            is_recorded,
            only_if_faster,
            self.batch_invariant,
        )

    def why_not_offered(self, input: Tensor, devices: Collection[str] = SERVED_DEVICES) -> str | None:
        """Of a layer that is not quantised."""
        own: Any = self
        weights = [getattr(self, name) for name in names_of_projections(self)]
        if not all(is_dense(each) and each.dtype in _FLOATS for each in (input, *weights)):
            return "a tensor is of a subclass, or of a type that is not served"
        if input.device.type not in devices or is_transformed() or is_recorded_for_another_runtime():
            return "its device is not served, or a tracer or a transform is active"
        if not self.declines:
            return None
        if own.config._experts_implementation not in _PLAIN_IMPLEMENTATIONS:
            return "the model has an experts_implementation that we have not been timed against"
        if autocast_dtype(input) not in (None, weights[0].dtype):
            return "under autocast, transformers multiplies in the weights' own type"
        if is_dynamo_compiling():
            return None
        if is_watched() or (_is_torch_function_mode_enabled() and not has_only_default_device_mode()):
            return "a tracer or a mode is active"
        if torch.is_grad_enabled() and not all(map(_declined.takes, weights)):
            return "its weights are not aligned as PyTorch's grouped product needs"
        return None

    def sample_input(self) -> Tensor:
        down: Any = self.down_proj
        weight, dtype = (down.weight, down.input_dtype) if self.is_quantized else (down, down.dtype)
        return torch.empty(0, dtype=dtype, device=weight.device)

    def outline(self, trains: bool, devices: Collection[str]) -> ExpertsOutline | None:
        """None if its calls would not be offered, or if neither a call nor the configuration has told top_k."""
        sample, stated = self.sample_input(), (getattr(self.config, name, None) for name in _NAMES_OF_TOP_K)
        top_k = self._notes.top_k or next((each for each in stated if isinstance(each, int)), None)
        with torch.set_grad_enabled(trains):
            if (
                not top_k
                or sample.device.type not in devices
                or (not self.is_quantized and self.why_not_offered(sample, devices))
            ):
                return None
            dtype = self.working_dtype(sample)
            return ExpertsOutline.of(self.plan(dtype, trains, self.declines and not self.is_quantized), top_k, dtype)

    def _ours(self, input: Tensor, ids: Tensor, weights: Tensor) -> Tensor | None:
        is_compiling = is_dynamo_compiling()
        is_plain = not (is_compiling or torch.is_grad_enabled() or _is_any_autocast_enabled())
        if self.declines and is_plain and stays_declined(self, input, ids):
            return None
        if not self.is_quantized and (reason := self.why_not_offered(input)):
            if not is_compiling:
                self._notes.reasons[reason] = None
            return None
        tensors = (input, weights, *self.parameters())
        is_recorded = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
        dtype, (tokens, top_k) = self.working_dtype(input), ids.shape
        if not is_compiling:
            self._notes.top_k = top_k
        declines = self.declines and not self.is_quantized
        if declines and not (is_compiling or is_recorded or is_accepted(self, tokens, top_k, dtype)):
            return None
        plan = self.plan(dtype, is_recorded, only_if_faster=declines and is_recorded and not is_compiling)
        if declines and is_compiling:
            from gemm_jit.torch._experts._compile import is_accepted_for_graph  # which imports Dynamo

            if not is_accepted_for_graph(plan, tokens, top_k, dtype):
                return None
        if is_transformed():
            raise UnsupportedError("quantised experts have no forward-mode derivative, and none for torch.func")
        # One type for the ids and one for the weights, so that a warm-up need not guess the router's.
        routing = ids.long().contiguous(), weights.float().contiguous()
        return forward(plan, input.to(dtype).contiguous(), *routing).to(input.dtype)

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        given = (*arguments, *(keywords[name] for name in self.argument_names[len(arguments) :] if name in keywords))
        is_usual = len(given) == len(arguments) + len(keywords) == 3 and all(isinstance(x, Tensor) for x in given)
        if is_usual and given[0].ndim == given[1].ndim == 2 and given[1].shape == given[2].shape:
            if (result := self._ours(*given)) is not None:
                return result
        elif self.is_quantized:
            raise UnsupportedError("quantised experts take a matrix of tokens, and their ids and weights")
        return self.their_class.forward(self, *arguments, **keywords)


def has_interface(module: nn.Module) -> bool:
    """A subclass with a `forward` of its own may compute anything."""
    code = getattr(type(module).forward, "__globals__", {})
    return code.get("__name__") == _INTERFACE and hasattr(module, "has_gate")


@cache
def class_over(theirs: Any) -> type[ExpertsLayer]:
    """With their name, by which transformers and Accelerate know it."""
    names = tuple(inspect.signature(theirs.forward).parameters)[1:]
    members = {
        "their_class": theirs,
        "their_gate": (theirs._apply_gate, origin_of(theirs._apply_gate)),
        "argument_names": names,
        "__module__": theirs.__module__,
    }
    return type(theirs.__name__, (ExpertsLayer, theirs), members)


def take(module: Any) -> None:
    """Changes its class, unless that is ours already."""
    if not isinstance(module, ExpertsLayer):
        change_class(module, class_over(module.__class__))
        module._notes, module.declines = Notes(), True


def set_stacks(module: Any, stacks: dict[str, ExpertStack]) -> None:
    """In the place of its weights. Gates and ups may come apart, and are then joined if they can be."""
    for name in names_of_projections(module):
        delattr(module, name)
    if "gate_proj" in stacks and (both := joined(stacks["gate_proj"], stacks["up_proj"])):
        stacks = {"gate_up_proj": both, "down_proj": stacks["down_proj"]}
    for name, stack in stacks.items():
        module.add_module(name, stack.train(module.training))
    module._is_hf_initialized = True  # or transformers would draw new weights
    take(module)


def _new_layer(theirs: Any) -> ExpertsLayer:
    return object.__new__(class_over(theirs))
