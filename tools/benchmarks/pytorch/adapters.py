"""32 rows, each with a LoRA adapter of its own, on int4 weights in act-order."""

from dataclasses import replace
from functools import partial

import torch
from products import cold_copies, race_products
from timing import describe_machine

import gemm_jit

ROWS, WIDTH, GROUP_SIZE, RANK = 32, 4096, 128, 64


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.float16)


def random_weights() -> list[gemm_jit.PackedWeights]:
    values = torch.randint(256, (WIDTH, WIDTH // 2), dtype=torch.uint8, device="cuda")
    groups = torch.randperm(WIDTH, dtype=torch.int32, device="cuda") // GROUP_SIZE
    weights = gemm_jit.pack(values, random(WIDTH, WIDTH // GROUP_SIZE) / 64, group_index=groups)
    return [replace(weights, memory=weights.memory.clone()) for _ in range(cold_copies(weights.memory.nbytes))]


def main() -> None:
    gemm_jit.configure(mode="tune")
    a, d, copies = random(ROWS, WIDTH), random(ROWS, WIDTH), random_weights()
    ids = torch.randperm(ROWS, dtype=torch.int32, device="cuda")
    adapters = gemm_jit.Lora(random(ROWS, RANK, WIDTH) / 64, random(ROWS, WIDTH, RANK), ids=ids)
    sides = {
        name: [partial(gemm_jit.matmul, a, each, out=d, lora=lora, constant=True) for each in copies]
        for name, lora in (("alone", None), ("with the adapters", adapters))
    }
    times = race_products(sides, ROWS * WIDTH**2)
    print(describe_machine(), *(f"  {name} {time:.1f} us" for name, time in times.items()))


if __name__ == "__main__":
    main()
