"""Single products, timed as `gemm-jit bench` times them: many launches in a graph, on weights that are not in L2."""

import csv
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from timing import captured

BENCHMARKS = Path(__file__).resolve().parents[1]
COLD_BYTES = 200 << 20


def suite_rows(*classes: str) -> list[dict[str, str]]:
    with (BENCHMARKS / "suite.csv").open() as suite:
        return [row for row in csv.DictReader(suite) if row["class"] in classes]


def cold_copies(bytes_each: int) -> int:
    return min(max(math.ceil(COLD_BYTES / bytes_each), 2), 128)


def least_launches(multiply_adds: int) -> int:
    """In a graph that is timed, so that its start and end count for little."""
    return 4 if multiply_adds > 2**35 else 32


def rotation(calls: Sequence[Callable[[], object]], multiply_adds: int) -> tuple[torch.cuda.CUDAGraph, int]:
    """A graph that makes the calls in turn, one for each copy of the weights, and the number of its launches."""
    rounds = math.ceil(least_launches(multiply_adds) / len(calls))
    return captured(lambda: [call() for _ in range(rounds) for call in calls]), rounds * len(calls)
