"""The applications' steps, each of which a model or its patched twin can take."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from gpt import Gpt
from llama import FixedCache, adapted, decoding, llama, logits_of
from torch import Tensor

Forward = Callable[[Any], Tensor]


@dataclass
class Workload:
    label: str
    model: Any
    forward: Forward  # gives the logits, or in training the loss
    tokens: int
    device: str
    optimizer: torch.optim.Optimizer | None = None
    has_autocast: bool = False

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device, torch.bfloat16, enabled=self.has_autocast)

    def step(self, model: Any, forward: Forward) -> Tensor:
        with torch.set_grad_enabled(self.optimizer is not None), self.autocast():
            result = forward(model)
        if self.optimizer:
            result.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
        return result.detach()


def optimizer_of(model: Any, device: str) -> torch.optim.Optimizer:
    """It does all its work but learns nothing, so that every turn has the same numbers."""
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return torch.optim.AdamW(trained, lr=0, fused=True, capturable=device != "cpu")


def llama_of(options: Namespace, dtype: torch.dtype | None = None) -> Any:
    return llama(options.layers or options.sizes.layers, options.sizes.llama, options.device, dtype)


def random_tokens(model: Any, *shape: int) -> Tensor:
    return torch.randint(model.config.vocab_size, shape, device=model.device)


def train_on(model: Any, optimizer: torch.optim.Optimizer, tokens: Tensor) -> None:
    model(tokens, labels=tokens, use_cache=False).loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten())


def _mixture_of(options: Namespace, model_type: str) -> Any:
    shapes = options.sizes.mixtures[model_type]
    model = llama(options.layers or options.sizes.layers, shapes, options.device, model_type=model_type)
    if options.experts:
        model.set_experts_implementation(options.experts)
    return model


def _decode(options: Namespace, name: str, model: Any) -> Workload:
    batch = options.batch
    tokens, cache = random_tokens(model, batch, 1), FixedCache(model, batch, options.sizes.context)
    return Workload(f"{name} {batch}", model, lambda own: decoding(own, tokens, cache)(), batch, options.device)


def _prefill(options: Namespace, name: str, model: Any) -> Workload:
    length = options.sizes.context
    tokens, positions = random_tokens(model, 1, length), torch.arange(length, device=options.device)[None]
    return Workload(f"{name} {length}", model, lambda own: logits_of(own, tokens, positions), length, options.device)


def decode(options: Namespace) -> Workload:
    return _decode(options, "decode", llama_of(options))


def prefill(options: Namespace) -> Workload:
    return _prefill(options, "prefill", llama_of(options))


def qwen3_moe(options: Namespace) -> Workload:
    return _decode(options, "qwen3_moe", _mixture_of(options, "qwen3_moe"))


def mixtral(options: Namespace) -> Workload:
    return _prefill(options, "mixtral", _mixture_of(options, "mixtral"))


def gpt_oss(options: Namespace) -> Workload:
    return _prefill(options, "gpt_oss", _mixture_of(options, "gpt_oss"))


def lora(options: Namespace, dtype: torch.dtype | None = None) -> Workload:
    model, batch, length = adapted(llama_of(options, dtype)).train(), options.sizes.lora_batch, options.sizes.context
    tokens, targets = random_tokens(model, batch, length), random_tokens(model, batch, length)
    positions = torch.arange(length, device=options.device)[None]

    def forward(own: Any) -> Tensor:
        return _loss(logits_of(own, tokens, positions), targets)

    optimizer = optimizer_of(model, options.device)
    return Workload(f"lora {batch}x{length}", model, forward, batch * length, options.device, optimizer)


def nanogpt(options: Namespace) -> Workload:
    shapes, device = options.sizes.gpt, options.device
    with torch.device(device):
        model = Gpt(shapes)
        tokens, targets = (torch.randint(shapes.vocabulary, (shapes.batch, shapes.length)) for _ in range(2))
    return Workload(
        f"nanogpt {shapes.batch}x{shapes.length}",
        model,
        lambda own: _loss(own(tokens), targets),
        tokens.numel(),
        device,
        optimizer_of(model, device),
        has_autocast=device != "cpu",
    )
