"""Times unchanged programs under `gemm-jit exec`. A speed is a plain process's time over theirs.

Each workload first runs under `exec` from an empty database, beside a plain process. After `sweep --misses` it is
settled. Processes of one program differ by several percent, so each side then has several, with the same past steps.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from timing import describe_machine, take_turns

VARYING = ("requests", "ragged", "lu")  # each of whose steps has other sizes
WORKLOADS = ("nanogpt", *VARYING, "nanogpt-compiled", "lora-compiled", "qwen3_moe", "mixtral", "gpt_oss")
FIRST_STEPS, LEARNING_STEPS = 10, 100


class Side:
    def __init__(self, command: Sequence[str | Path], database: Path) -> None:
        environment = os.environ | {"GEMM_JIT_DB": str(database)}
        self.process: Any = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=environment)

    def send(self, *call: object) -> None:
        print(json.dumps(call), file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        return json.loads(self.process.stdout.readline())

    def ask(self, *call: object) -> Any:
        self.send(*call)
        return self.receive()


def ask_all(sides: Collection[Side], *call: object) -> None:
    for side in sides:
        side.send(*call)
    for side in sides:
        side.receive()


def run_cold(name: str, ours: Side, theirs: Side, seconds: float) -> int:
    """Runs ours for so long, and prints how much longer than theirs it has ever waited. Returns their steps."""
    own: list[float] = []
    other: list[float] = []
    end = math.inf
    while len(own) < FIRST_STEPS or time.perf_counter() < end:
        if len(own) < FIRST_STEPS or name in VARYING:
            other.append(theirs.ask("time", len(own)))
        own.append(ours.ask("time", len(own)))
        end = min(end, time.perf_counter() + seconds)
    steps, quarter = len(other), len(own) // 4
    other += [statistics.median(other)] * (len(own) - steps)
    first, *later = (a - b for a, b in zip(own, other, strict=True))
    print(
        f"{name}, cold: the first step takes {first:+.1f} ms beside {other[0]:.1f}, and the worst of {len(later)} "
        f"others {max(later):+.1f}; speed {sum(other[-quarter:]) / sum(own[-quarter:]):.3f} in the last quarter"
    )
    return steps


def compare(name: str, plain: Sequence[Side], settled: Sequence[Side], first_step: int, turns: int) -> None:
    def timer(side: Side) -> Any:
        steps = count(first_step)
        return lambda: side.ask("time", next(steps))

    times = take_turns({side: timer(side) for side in (*plain, *settled)}, turns)

    def mean_times(sides: Sequence[Side]) -> list[float]:
        return [statistics.mean(turn) for turn in zip(*(times[side] for side in sides), strict=True)]

    def speed(*sides: Side) -> str:
        return f"{statistics.median(a / b for a, b in zip(mean_times(plain), mean_times(sides), strict=True)):.3f}"

    print(
        f"{name}, settled: speed {speed(*settled)} (plain {statistics.median(mean_times(plain)):.2f} ms); one by one "
        f"{', '.join(map(speed, settled))}, and the plain ones {', '.join(map(speed, plain))}"
    )


def compare_losses(theirs: Side, others: dict[str, Side]) -> None:
    plain = theirs.ask("learn", LEARNING_STEPS)
    print(f"nanogpt: in {LEARNING_STEPS} steps the loss goes from {plain[0]:.3f} to {plain[-1]:.3f}")
    for label, side in others.items():
        losses = side.ask("learn", LEARNING_STEPS)
        worst = max(abs(own - other) for own, other in zip(losses, plain, strict=True))
        print(f"nanogpt, {label}: it ends at {losses[-1]:.3f}, and differs by {worst:.1e} at most")


def start(name: str, database: Path, options: argparse.Namespace) -> list[Side]:
    """The plain processes, then as many to be settled, and the one that starts from an empty database."""
    plain = [sys.executable, str(Path(__file__).with_name("cublas_user.py")), name, *["--tiny"] * options.tiny]
    ours = ["gemm-jit", "exec", "--", *plain]
    return [Side(command, database) for command in [plain] * options.processes + [ours] * (options.processes + 1)]


def run(name: str, sides: list[Side], database: Path, options: argparse.Namespace) -> None:
    (first, *controls), settled, cold = sides[: options.processes], sides[options.processes : -1], sides[-1]
    ask_all(sides, "load")
    # The controls go ahead, so that they alone wait for libraries to be read from the disk.
    ask_all([*controls, first, cold] if name.endswith("-compiled") else controls, "time", 0)
    steps = run_cold(name, cold, first, options.seconds)
    cold.process.communicate()
    if not options.tiny:
        subprocess.run(["gemm-jit", "sweep", "--misses", "--db", database], stdout=DEVNULL, check=True)
    for step in range(steps):
        ask_all([*controls, *settled], "time", step)
    compare(name, [first, *controls], settled, steps, options.turns)
    if name == "nanogpt":
        compare_losses(first, {"ours": settled[0], "control": controls[0]})
    for side in sides[:-1]:
        side.process.stdin.close()
    for side in sides[:-1]:
        side.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="default: all")
    add("--seconds", type=float, default=30, help="for which each runs cold; default: %(default)s")
    add("--turns", type=int, default=31, help="of which a speed is the median; default: %(default)s")
    add("--processes", type=int, choices=range(2, 9), default=2, help="on each side; default: %(default)s")
    add("--tiny", action="store_true", help="on the CPU, with sizes that only show that it runs")
    options = parser.parse_args()
    print(describe_machine("cpu" if options.tiny else "cuda"))
    with tempfile.TemporaryDirectory() as folder:
        databases = {name: Path(folder, f"{name}.db") for name in options.workloads}
        started = {name: start(name, database, options) for name, database in databases.items()}
        for side in (side for sides in started.values() for side in sides):
            side.receive()  # so that none imports while another is timed
        for name, sides in started.items():
            run(name, sides, databases[name], options)


if __name__ == "__main__":
    main()
