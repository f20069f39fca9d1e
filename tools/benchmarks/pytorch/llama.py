"""transformers' Llama and its like with random weights, and ways to run them that a CUDA graph can capture."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import peft
import torch
from sizes import FULL
from timing import twin
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM

RANK = 16


class FixedCache:
    """Keys and values of one length, whose last place each step overwrites, so that a graph can replay it."""

    def __init__(self, model: Any, batch: int, context: int) -> None:
        config = model.config
        shape = (batch, config.num_key_value_heads, context, config.head_dim)
        self.context = context
        self.layers = [
            [torch.randn(shape, device=model.device, dtype=model.dtype) for _ in range(2)]
            for _ in range(config.num_hidden_layers)
        ]

    def update(self, key: Tensor, value: Tensor, layer: int, *_: object, **__: object) -> tuple[Tensor, Tensor]:
        keys, values = self.layers[layer]
        keys[:, :, -1:], values[:, :, -1:] = key, value
        return keys.to(key.dtype), values.to(key.dtype)


def llama(
    layers: int,
    shapes: Mapping[str, Any] = FULL.llama,
    device: str = "cuda",
    dtype: torch.dtype | None = None,
    model_type: str = "llama",
) -> Any:
    config = AutoConfig.for_model(model_type, num_hidden_layers=layers, **shapes)
    dtype = dtype or (torch.float32 if device == "cpu" else torch.bfloat16)
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def adapted(model: Any) -> Any:
    """This leaves the adapters in bf16, which is quicker in PEFT than the f32 of `get_peft_model`."""
    config = peft.LoraConfig(r=RANK, target_modules="all-linear", init_lora_weights=False)
    return peft.inject_adapter_in_model(config, twin(model)).eval()


def logits_of(model: Any, tokens: Tensor, positions: Tensor, cache: FixedCache | None = None) -> Tensor:
    """The model's own forward also builds a mask, and may wait for the device to do so."""
    hidden = model.model.embed_tokens(tokens)
    rotation = model.model.rotary_emb(hidden, positions)
    for layer in model.model.layers:
        hidden = layer(hidden, position_embeddings=rotation, past_key_values=cache)
    logits: Tensor = model.lm_head(model.model.norm(hidden))
    return logits


def decoding(model: Any, tokens: Tensor, cache: FixedCache) -> Callable[[], Tensor]:
    positions = torch.full_like(tokens, cache.context - 1)
    return lambda: logits_of(model, tokens, positions, cache)


@torch.no_grad()
def serve(model: Any, prompt: Tensor, new_tokens: int) -> list[float]:
    """The milliseconds until each token is on the host."""
    waits, tokens, cache, start = [], prompt, None, time.perf_counter()
    for _ in range(new_tokens):
        output = model(tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
        tokens, cache = output.logits.argmax(-1), output.past_key_values
        tokens.item()
        waits.append((time.perf_counter() - start) * 1000)
    return waits
