"""A program that knows nothing of gemm-jit, whose steps drop_in.py times. Usage: cublas_user.py WORKLOAD [--tiny]

It prints a line when it is ready. Each line of its input is then a method of `Program` and its arguments, in JSON.
"""

import json
import random
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module

import torch
import workloads
from llama import adapted, serve
from sizes import FULL, TINY
from timing import wall_milliseconds

LU_ORDER, LU_BLOCK = 6000, 256

Step = Callable[[int], object]  # of that number, which is the same work in every process


def requests(options: Namespace) -> Step:
    model, sizes = workloads.llama_of(options), options.sizes

    def step(number: int) -> object:
        length = sizes.prompt_length(random.Random(number))
        return serve(model, workloads.random_tokens(model, 1, length), 1)

    return step


def ragged(options: Namespace) -> Step:
    model, sizes = adapted(workloads.llama_of(options)).train(), options.sizes
    optimizer = workloads.optimizer_of(model, options.device)

    def step(number: int) -> None:
        length = random.Random(number).randint(sizes.shortest_ragged, sizes.context)
        workloads.train_on(model, optimizer, workloads.random_tokens(model, sizes.lora_batch, length))

    return step


def lu(_: Namespace) -> Step:
    """By blocks, of a matrix that needs no pivoting. Each has another order, and each of its updates another shape."""
    cupy = import_module("cupy")

    def step(number: int) -> None:
        order = LU_ORDER + number
        matrix = cupy.random.random((order, order)) + order * cupy.eye(order)
        for end in range(LU_BLOCK, order, LU_BLOCK):
            block = slice(end - LU_BLOCK, end)
            matrix[end:, block] = matrix[end:, block] @ cupy.linalg.inv(matrix[block, block])
            matrix[end:, end:] -= matrix[end:, block] @ matrix[block, end:]

    return step


OWN_WORKLOADS = {each.__name__: each for each in (requests, ragged, lu)}


class Program:
    def __init__(self, name: str, options: Namespace) -> None:
        self.name, self.options = name, options

    def load(self) -> None:
        torch.manual_seed(0)
        if self.name in OWN_WORKLOADS:
            self.step: Step = OWN_WORKLOADS[self.name](self.options)
            return
        name, _, compiled = self.name.partition("-")
        self.workload = workload = getattr(workloads, name)(self.options)
        forward = torch.compile(workload.forward, dynamic=False) if compiled else workload.forward
        self.step = lambda _: workload.step(workload.model, forward)

    def time(self, number: int) -> float:
        return wall_milliseconds(partial(self.step, number), self.options.device)

    def learn(self, steps: int) -> list[float]:
        """The losses. Until now its rate of learning has been 0."""
        self.workload.optimizer.state.clear()
        self.workload.optimizer.param_groups[0]["lr"] = 3e-4
        return [float(torch.as_tensor(self.step(number))) for number in range(steps)]


if __name__ == "__main__":
    sizes, device = (TINY, "cpu") if "--tiny" in sys.argv else (FULL, "cuda")
    program = Program(sys.argv[1], Namespace(sizes=sizes, device=device, layers=None, batch=1, experts=None))
    print("null", flush=True)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(program, method)(*arguments)), flush=True)
