"""What fusion costs and saves: Llama-3-8B's block less attention, and a head's loss, each against its bare products."""

import runpy
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from gating import gate_halves
from products import least_launches
from timing import captured, describe_machine, medians, race, wall_milliseconds
from torch import Tensor

import gemm_jit
from gemm_jit.torch import linear_cross_entropy

HIDDEN, KEYS, HEAD, INTERMEDIATE = 4096, 1024, 128, 14336
TOKENS, CLASSES, FEATURES = 4096, 128256, 2048
EXAMPLE = runpy.run_path(str(Path(__file__).parents[3] / "examples/llama_block.py"))


def random(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def report(name: str, ways: Mapping[str, Callable[[], object]], repeats: int = 1) -> None:
    """Prints each way's time, and its ratio to that of "bare"."""

    def repeated(work: Callable[[], object]) -> torch.cuda.CUDAGraph:
        return captured(lambda: [work() for _ in range(repeats)])

    times = race({way: repeated(work) for way, work in ways.items()})
    print(
        name, *(f"{way} {time / repeats:.1f} us ({time / times['bare']:.3f})" for way, time in times.items()), sep="  "
    )


def linear(input: Tensor, weight: Tensor) -> Tensor:
    result: Tensor = gemm_jit.matmul(input, weight.T, constant=True)
    return result


@torch.compile(dynamic=False)
def rotated(qkv: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = qkv[:, :-KEYS].unflatten(1, (-1, HEAD)).chunk(2, dim=2)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], dim=2)


@torch.compile(dynamic=False)
def added_and_normed(residual: Tensor, update: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
    total = residual + update
    return total, F.rms_norm(total, (HIDDEN,), gain)


def unfused(block: Any, x: Tensor, cos: Tensor, sin: Tensor) -> object:
    """With a compiled kernel for each step between the products."""
    rotated(linear(x, block.qkv), cos, sin)
    residual, normed = added_and_normed(x, linear(x, block.out), block.mlp_gain)
    return added_and_normed(residual, linear(gate_halves(linear(normed, block.gate_up)), block.down), block.next_gain)


def time_block(rows: int) -> None:
    x, inner = random(rows, HIDDEN), random(rows, INTERMEDIATE)
    block = EXAMPLE["random_block"](HIDDEN, KEYS, HEAD, INTERMEDIATE, x)
    stream, positions = EXAMPLE["enter"](x, block.next_gain), torch.arange(rows, dtype=torch.int32, device="cuda")
    products = ((x, block.qkv), (x, block.out), (x, block.gate_up), (inner, block.down))
    ways: dict[str, Callable[[], object]] = {
        "fused": lambda: block(stream, positions, attend=lambda _: x),
        "unfused": partial(unfused, block, x, *random(2, rows, 1, HEAD // 2)),
        "bare": lambda: [linear(input, weight) for input, weight in products],
    }
    report(f"block, {rows} rows", ways, repeats=least_launches(rows * block.out.numel()) // len(products))


@torch.compile(dynamic=False)
def pytorchs_loss(input: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(F.linear(input, weight).float(), target)


def time_head() -> None:
    input, weight = random(TOKENS, FEATURES), random(CLASSES, FEATURES) / FEATURES**0.5
    target = torch.randint(CLASSES, (TOKENS,), device="cuda")
    fused, bare = partial(linear_cross_entropy, input, weight, target), partial(gemm_jit.matmul, input, weight.T)
    report("head's loss", {"fused": fused, "bare": bare})

    def step(loss: Callable[[Tensor, Tensor, Tensor], Tensor]) -> object:
        return torch.autograd.grad(loss(input.requires_grad_(), weight.requires_grad_(), target), (input, weight))

    steps = {"ours": partial(step, linear_cross_entropy), "compiled PyTorch": partial(step, pytorchs_loss)}
    times = medians({name: partial(wall_milliseconds, work, "cuda") for name, work in steps.items()})
    for name, work in steps.items():
        torch.cuda.reset_peak_memory_stats()
        work()
        beyond = torch.cuda.max_memory_allocated() - 2 * weight.nbytes
        print(
            f"forward and backward, {name}  {times[name]:.2f} ms  {beyond / 2**20:.0f} MiB beside weight and gradient"
        )


def main() -> None:
    gemm_jit.configure(mode="tune", total_budget=600)
    print(describe_machine())
    for rows in (16, 256, 4096):
        time_block(rows)
    time_head()


if __name__ == "__main__":
    main()
