"""MXFP4, NVFP4 and NF4 against u4, on the suite's int4 shapes."""

import math
import statistics
from dataclasses import replace
from functools import partial

import torch
from products import cold_copies, race_products, suite_rows
from timing import describe_machine

import gemm_jit

GROUP_SIZES = {"u4": 128, "mxfp4": 32, "nvfp4": 16, "nf4": 64}


def random_weights(format: str, n: int, k: int) -> gemm_jit.PackedWeights:
    values = torch.randint(256, (n, k // 2), dtype=torch.uint8, device="cuda")
    scales = torch.rand(n, k // GROUP_SIZES[format], device="cuda") / 32 + 1 / 32
    if format == "u4":
        return gemm_jit.pack(values, scales.half())
    if format == "mxfp4":
        scales = (scales.log2().round() + 127).byte()
    elif format == "nvfp4":
        scales = scales.to(torch.float8_e4m3fn)
    return gemm_jit.pack(values, scales, format=format, a_dtype=torch.float16)  # type: ignore[arg-type]


def microseconds(m: int, n: int, k: int) -> dict[str, float]:
    a = torch.randn(m, k, device="cuda", dtype=torch.float16)
    d, sides = a.new_empty(m, n), {}
    for format in GROUP_SIZES:
        b = random_weights(format, n, k)
        copies = [replace(b, memory=b.memory.clone()) for _ in range(cold_copies(b.memory.nbytes))]
        sides[format] = [partial(gemm_jit.matmul, a, each, out=d, constant=True) for each in copies]
    return race_products(sides, m * n * k)


def main() -> None:
    gemm_jit.configure(mode="tune", total_budget=math.inf)
    print(f"{describe_machine()}; microseconds")
    rows = []
    for row in suite_rows("int4-decode", "int4-prefill"):
        m, n, k = (int(row[size]) for size in "mnk")
        rows.append(microseconds(m, n, k))
        print(f"{m}x{n}x{k}".ljust(16), *(f"{name} {time:7.2f} " for name, time in rows[-1].items()), flush=True)
    for name in rows[0]:
        ratios = [each[name] / each["u4"] for each in rows]
        print(f"{name}: {statistics.geometric_mean(ratios):.3f} of u4's time, {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    main()
