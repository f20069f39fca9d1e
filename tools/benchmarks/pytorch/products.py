"""Single products, timed as `gemm-jit bench` times them: many launches in a graph, on weights that are not in L2."""

import csv
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from timing import captured, race

BENCHMARKS = Path(__file__).resolve().parents[1]
COLD_BYTES = 200 << 20

Calls = Sequence[Callable[[], object]]  # one for each copy of the weights


def suite_rows(*classes: str) -> list[dict[str, str]]:
    with (BENCHMARKS / "suite.csv").open() as suite:
        return [row for row in csv.DictReader(suite) if row["class"] in classes]


def cold_copies(bytes_each: int) -> int:
    return min(max(math.ceil(COLD_BYTES / bytes_each), 2), 128)


def least_launches(multiply_adds: int) -> int:
    """In a graph that is timed, so that its start and end count for little."""
    return 4 if multiply_adds > 2**35 else 32


def _rotation(calls: Calls, multiply_adds: int) -> tuple[torch.cuda.CUDAGraph, int]:
    """A graph that makes the calls in turn, and the number of its launches."""
    rounds = math.ceil(least_launches(multiply_adds) / len(calls))
    return captured(lambda: [call() for _ in range(rounds) for call in calls]), rounds * len(calls)


def race_products(sides: Mapping[str, Calls], multiply_adds: int) -> dict[str, float]:
    """The median microseconds of a call on each side."""
    graphs, launches = {}, {}
    for name, calls in sides.items():
        graphs[name], launches[name] = _rotation(calls, multiply_adds)
    return {name: time / launches[name] for name, time in race(graphs).items()}
