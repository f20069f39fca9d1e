"""A chain of Llama-3-8B's products in decoding, with an ordinary kernel after each, with and without `next_weights`."""

import math
from functools import partial
from typing import Any

import torch
from four_bits import random_weights
from timing import captured, describe_machine, race
from torch import Tensor

import gemm_jit

SHAPES = ((6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336))  # n and k
LAYERS = 4  # whose weights are far more than L2 holds


def weights_of(dtype: torch.dtype, n: int, k: int) -> Any:
    if dtype is torch.float16:
        return random_weights("u4", n, k)
    return torch.randn(n, k, device="cuda", dtype=dtype).div_(k**0.5).t()


def chain(x: Tensor, weights: list[Any], gives_hint: bool) -> None:
    for own, following in zip(weights, weights[1:] + weights[:1], strict=True):
        y = gemm_jit.matmul(x, own, constant=True, next_weights=following if gives_hint else None)
        x = torch.tanh(y[:, : following.shape[0]])


def main() -> None:
    gemm_jit.configure(mode="tune", total_budget=math.inf)
    print(f"{describe_machine()}; microseconds for a layer")
    for name, dtype in (("bf16", torch.bfloat16), ("int4", torch.float16)):
        weights = [weights_of(dtype, n, k) for n, k in SHAPES * LAYERS]
        for m in (1, 16):
            x = torch.randn(m, SHAPES[0][1], device="cuda", dtype=dtype)
            ways = {"without": False, "control": False, "with": True}
            times = race({way: captured(partial(chain, x, weights, hint)) for way, hint in ways.items()})
            figures = (f"{way} {time / LAYERS:.1f}" for way, time in times.items())
            print(f"{name}, {m} rows:", *figures, f"gain {times['without'] / times['with']:.3f}", sep="  ")


if __name__ == "__main__":
    main()
