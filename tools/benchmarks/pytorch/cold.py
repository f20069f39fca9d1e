"""One side of each workload that starts with no `warm_up`. Each function needs a process of its own.

The unpatched model runs first, so PyTorch's own start is left out of both sides, and all of gemm-jit's counts.
"""

import random
import statistics
import time
from argparse import Namespace
from functools import partial

from llama import adapted, serve
from timing import medians, wall_milliseconds
from workloads import llama_of, nanogpt, optimizer_of, random_tokens, train_on

import gemm_jit
from gemm_jit.torch import patch

FIRST_STEPS = 10
REPORTS = 24  # of the speed, at most


def requests(options: Namespace, is_patched: bool) -> list[list[float]]:
    sizes, model, draw = options.sizes, llama_of(options), random.Random(0)
    lengths = [sizes.prompt_length(draw) for _ in range(sizes.requests)]
    prompts = [random_tokens(model, 1, length) for length in lengths]
    serve(model, random_tokens(model, 1, sizes.median_prompt), sizes.new_tokens)
    if is_patched:
        patch(model)
    return [serve(model, prompt, sizes.new_tokens) for prompt in prompts]


def ragged(options: Namespace, is_patched: bool) -> list[float]:
    """The milliseconds of each step."""
    sizes, model, draw = options.sizes, adapted(llama_of(options)).train(), random.Random(0).randint
    optimizer = optimizer_of(model, options.device)
    lengths = [draw(sizes.shortest_ragged, sizes.context) for _ in range(sizes.ragged_steps)]
    batches = [random_tokens(model, sizes.lora_batch, length) for length in lengths]
    step = partial(train_on, model, optimizer)
    step(random_tokens(model, sizes.lora_batch, sizes.context))
    if is_patched:
        patch(model)
    return [wall_milliseconds(partial(step, tokens), options.device) for tokens in batches]


def gains(options: Namespace, label: str, seconds: float) -> None:
    """Prints eager nanoGPT's speed as it trains, until that reaches the goal or the time is up."""
    workload = nanogpt(options)
    timed_step = partial(wall_milliseconds, partial(workload.step, workload.model, workload.forward), options.device)
    theirs = medians({"theirs": timed_step}, options.turns)["theirs"]
    patch(workload.model)
    start = time.perf_counter()
    first, *times = (timed_step() for _ in range(1 + FIRST_STEPS))
    print(f"{label}: PyTorch's step takes {theirs:.2f} ms, and the first patched one {first:.2f}")
    while True:
        speed = theirs / statistics.mean(times)
        print(
            f"{label}: speed {speed:.3f} at {time.perf_counter() - start:.1f} s, over {len(times)} steps "
            f"(median {statistics.median(times):.2f} ms, longest {max(times):.2f})"
        )
        if speed >= options.goal or time.perf_counter() - start >= seconds:
            break
        times, end = [timed_step()], time.perf_counter() + seconds / REPORTS
        while time.perf_counter() < end:
            times.append(timed_step())
    print(f"{label}: {gemm_jit.stats()}")
