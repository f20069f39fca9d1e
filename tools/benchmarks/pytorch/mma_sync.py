"""The kernels that sm_80 gets, against a Triton matmul on the same `mma.sync`, in the suite's large and mid bf16."""

import math
import os
import statistics
from collections.abc import Callable
from functools import partial

import torch
from products import BENCHMARKS, cold_copies, race_products, suite_rows
from timing import describe_machine
from torch import Tensor
from triton_matmul import triton_matmul

import gemm_jit

Multiply = Callable[[Tensor, Tensor, Tensor], object]


def ours(a: Tensor, b: Tensor, d: Tensor) -> object:
    return gemm_jit.matmul(a, b, out=d, constant=True)


def random_matrix(batch: int, rows: int, columns: int, layout: str) -> Tensor:
    shape = (batch, columns, rows) if layout == "t" else (batch, rows, columns)
    stored = torch.randn(shape, device="cuda", dtype=torch.bfloat16)
    return stored.mT if layout == "t" else stored


def verify(multiply: Multiply, a: Tensor, b: Tensor, d: Tensor) -> None:
    multiply(a, b, d.fill_(math.nan))
    exact = a.float() @ b.float()
    error = float((d.float() - exact).norm() / exact.norm())
    if not error < 2**-8:
        raise SystemExit(f"{multiply.__name__} is wrong by {error:.3g} in the norm")


def microseconds(batch: int, m: int, n: int, k: int, layout: str) -> dict[str, float]:
    a = random_matrix(batch, m, k, layout[0])
    copies = [random_matrix(batch, k, n, layout[1]) for _ in range(cold_copies(2 * batch * n * k))]
    d = a.new_empty(batch, m, n)
    sides: dict[str, Multiply] = {"ours": ours, "triton": triton_matmul}
    for multiply in sides.values():
        verify(multiply, a, copies[0], d)
    calls = {name: [partial(multiply, a, b, d) for b in copies] for name, multiply in sides.items()}
    return race_products(calls, batch * m * n * k)


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("this needs an NVIDIA GPU")
    os.environ["DISABLE_MMA_V3"] = "1"  # which keeps Triton from wgmma
    gemm_jit.configure(mode="tune", database=":memory:", total_budget=math.inf, templates=BENCHMARKS / "as-sm_80")
    print(f"{describe_machine()}; microseconds")
    leads = []
    for row in (each for each in suite_rows("large", "mid") if each["a"] == "bf16"):
        batch, m, n, k = (int(row[size]) for size in ("batch", "m", "n", "k"))
        times = microseconds(batch, m, n, k, row["layout"])
        leads.append(times["triton"] / times["ours"])
        problem = f"{row['class']:6}{batch}x{m}x{n}x{k} {row['layout']}"
        print(
            f"{problem:32} ours {times['ours']:8.1f}  triton {times['triton']:8.1f}  lead {leads[-1]:.3f}", flush=True
        )
    print(f"geometric mean of {len(leads)} leads: {statistics.geometric_mean(leads):.3f}")


if __name__ == "__main__":
    main()
