"""The suite's `lora` and `grouped` problems, against PyTorch's three products and its grouped product."""

import math
import statistics
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from products import cold_copies, race_products, suite_rows
from timing import describe_machine
from torch import Tensor

import gemm_jit

DTYPES = {"bf16": torch.bfloat16, "f32": torch.float32}

Sides = dict[str, Callable[[Tensor], Tensor]]  # each multiplies the same A by a copy of B


def with_adapter(a: Tensor, n: int, rank: int) -> Sides:
    down, up = a.new_empty(rank, a.shape[1]).normal_(), a.new_empty(n, rank).normal_(std=rank**-0.5)
    return {
        "ours": partial(gemm_jit.matmul, a, lora=gemm_jit.Lora(down, up), constant=True),
        "PyTorch": lambda b: (a @ b).addmm_(a @ down.T, up.T),
    }


def in_groups(a: Tensor, groups: int) -> Sides:
    ends = torch.randint(groups, (len(a),), device=a.device).bincount(minlength=groups).cumsum(0).int()
    return {
        "ours": partial(gemm_jit.matmul, a, group_ends=ends, constant=True),
        "PyTorch": partial(F.grouped_mm, a, offs=ends),
    }


def microseconds(row: dict[str, str]) -> dict[str, float]:
    m, n, k, rank, groups = (int(row[size]) for size in ("m", "n", "k", "rank", "groups"))
    a = torch.randn(m, k, device="cuda", dtype=DTYPES[row["a"]])
    sides, shape = (in_groups(a, groups), (groups, n, k)) if groups else (with_adapter(a, n, rank), (n, k))
    copies = [a.new_empty(shape).normal_().mT for _ in range(cold_copies(math.prod(shape) * a.itemsize))]
    torch.cuda.synchronize()  # as `constant` promises
    ours, theirs = (multiply(copies[0]).float() for multiply in sides.values())
    if not (ours - theirs).norm() < theirs.norm() * 2**-7:
        raise SystemExit(f"the results of {m}x{n}x{k} differ")
    calls = {name: [partial(multiply, b) for b in copies] for name, multiply in sides.items()}
    return race_products(calls, m * n * k)


def main() -> None:
    gemm_jit.configure(mode="tune", total_budget=math.inf)
    print(f"{describe_machine()}; microseconds")
    for name, size in (("lora", "rank"), ("grouped", "groups")):
        leads = []
        for row in suite_rows(name):
            times = microseconds(row)
            leads.append(times["PyTorch"] / times["ours"])
            problem = "{m}x{n}x{k} {a}".format_map(row) + f", {size} {row[size]}"
            figures = (f"{side} {time:7.2f}" for side, time in times.items())
            print(problem.ljust(36), *figures, f"lead {leads[-1]:.3f}", sep="  ", flush=True)
        print(f"{name}: the geometric mean of the leads is {statistics.geometric_mean(leads):.3f}")


if __name__ == "__main__":
    main()
