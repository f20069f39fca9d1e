"""Times work on the GPU, with the candidates taking turns so that drift falls on all alike."""

import copy
import random
import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import torch

TURNS = 31
DROPPED_TURNS = 4

Name = TypeVar("Name")


def twin(model: Any) -> Any:
    """Other modules, with the same parameters."""
    return copy.deepcopy(model, {id(parameter): parameter for parameter in model.parameters()})


def wall_milliseconds(work: Callable[[], object], device: str) -> float:
    """From an idle device until it is idle again, so the host's time counts."""
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    work()
    synchronize()
    return (time.perf_counter() - start) * 1000


def captured(work: Callable[[], object]) -> torch.cuda.CUDAGraph:
    work()  # which tunes and compiles
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph


def replay_microseconds(graph: torch.cuda.CUDAGraph) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    graph.replay()  # so that the timed one is queued before it starts
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000


def take_turns(candidates: Mapping[Name, Callable[[], float]], turns: int = TURNS) -> dict[Name, list[float]]:
    times: dict[Name, list[float]] = {name: [] for name in candidates}
    for _ in range(DROPPED_TURNS + turns):
        for name in random.sample(list(candidates), len(candidates)):
            times[name].append(candidates[name]())
    return {name: found[DROPPED_TURNS:] for name, found in times.items()}


def medians(candidates: Mapping[str, Callable[[], float]], turns: int = TURNS) -> dict[str, float]:
    return {name: statistics.median(found) for name, found in take_turns(candidates, turns).items()}


def race(graphs: Mapping[str, torch.cuda.CUDAGraph], turns: int = TURNS) -> dict[str, float]:
    """The median microseconds of a replay of each."""
    return medians({name: partial(replay_microseconds, graph) for name, graph in graphs.items()}, turns)


def describe_machine(device: str = "cuda") -> str:
    return f"{'CPU' if device == 'cpu' else torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
