"""The sizes of the applications: those that are measured, and ones that a CPU runs in moments."""

import math
from collections.abc import Mapping
from random import Random
from typing import NamedTuple

PROMPT_SIGMA = 0.8  # of the logarithm of a prompt's length


class GptShapes(NamedTuple):
    layers: int
    width: int
    heads: int
    vocabulary: int
    batch: int
    length: int


class Sizes(NamedTuple):
    llama: Mapping[str, int]
    layers: int
    context: int  # tokens in a prefill, in the cache while decoding, and in a sequence of LoRA's training
    requests: int
    median_prompt: int
    new_tokens: int  # of a request
    lora_batch: int
    ragged_steps: int
    shortest_ragged: int
    gpt: GptShapes
    mixtures: Mapping[str, Mapping[str, int]]  # by transformers' model type

    def prompt_length(self, draw: Random) -> int:
        return math.ceil(draw.lognormvariate(math.log(self.median_prompt), PROMPT_SIGMA))


def _llama(hidden: int, intermediate: int, heads: int, key_value_heads: int, vocabulary: int) -> dict[str, int]:
    return {
        "hidden_size": hidden,
        "intermediate_size": intermediate,
        "num_attention_heads": heads,
        "num_key_value_heads": key_value_heads,
        "vocab_size": vocabulary,
    }


def _mixture(llama: Mapping[str, int], experts: int, top_k: int, head_width: int) -> dict[str, int]:
    return {
        **llama,
        "moe_intermediate_size": llama["intermediate_size"],
        "num_local_experts": experts,
        "num_experts_per_tok": top_k,
        "head_dim": head_width,
    }


FULL = Sizes(
    llama=_llama(4096, 14336, 32, 8, 128256),  # Llama-3-8B's
    layers=4,
    context=512,
    requests=200,
    median_prompt=300,
    new_tokens=4,
    lora_batch=4,
    ragged_steps=60,
    shortest_ragged=100,
    gpt=GptShapes(layers=4, width=768, heads=12, vocabulary=50257, batch=8, length=1024),
    mixtures={
        "qwen3_moe": _mixture(_llama(2048, 768, 32, 4, 151936), 128, 8, 128),  # Qwen3-30B-A3B's
        "mixtral": _mixture(_llama(4096, 14336, 32, 8, 32000), 8, 2, 128),  # Mixtral-8x7B's
        "gpt_oss": _mixture(_llama(2880, 2880, 64, 8, 201088), 32, 4, 64),  # gpt-oss-20b's
    },
)
TINY = Sizes(
    llama=_llama(32, 32, 2, 2, 32),
    layers=1,
    context=16,
    requests=6,
    median_prompt=8,
    new_tokens=2,
    lora_batch=2,
    ragged_steps=3,
    shortest_ragged=9,
    gpt=GptShapes(layers=1, width=16, heads=2, vocabulary=49, batch=2, length=8),
    mixtures=dict.fromkeys(FULL.mixtures, _mixture(_llama(32, 32, 2, 2, 32), 4, 2, 16)),
)
