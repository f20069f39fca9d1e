"""Times unchanged programs under `gemm-jit exec`. A speed is a plain process's time over theirs.

Each workload runs in two plain processes, of which one is a control, and in one under `exec` from an empty database.
After `sweep --misses` another takes the place of that one, and is settled.
"""

import argparse
import json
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


def run_cold(name: str, sides: dict[str, Side], seconds: float) -> int:
    """Runs ours for so long, and prints how much longer than a plain process it has ever waited. Returns its steps."""
    times = {label: [side.ask("time", 0)] for label, side in sides.items()}
    step, end = 1, time.perf_counter() + seconds
    while step < FIRST_STEPS or time.perf_counter() < end:
        for label in sides if step < FIRST_STEPS else ("theirs", "ours") if name in VARYING else ("ours",):
            times[label].append(sides[label].ask("time", step))
        step += 1
    times["theirs"] += [statistics.median(times["theirs"])] * (step - len(times["theirs"]))
    first, *later = (own - other for own, other in zip(times["ours"], times["theirs"], strict=True))
    speed = sum(times["theirs"][-step // 4 :]) / sum(times["ours"][-step // 4 :])
    print(
        f"{name}, cold: the first step takes {first:+.1f} ms beside {times['theirs'][0]:.1f}, and the worst of "
        f"{len(later)} others {max(later):+.1f}; speed {speed:.3f} in the last quarter"
    )
    return step


def compare(name: str, sides: dict[str, Side], first_step: int, turns: int) -> None:
    def timer(side: Side) -> Any:
        steps = count(first_step)
        return lambda: side.ask("time", next(steps))

    times = take_turns({label: timer(side) for label, side in sides.items()}, turns)
    ours, control = ([a / b for a, b in zip(times["theirs"], times[side], strict=True)] for side in ("ours", "control"))
    low, middle, high = statistics.quantiles(control)
    print(
        f"{name}, settled: speed {statistics.median(ours):.3f} (plain {statistics.median(times['theirs']):.2f} ms); "
        f"control {middle:.3f}, quartiles {low:.3f} to {high:.3f}"
    )


def compare_losses(sides: dict[str, Side]) -> None:
    losses = {label: side.ask("learn", LEARNING_STEPS) for label, side in sides.items()}
    print(
        f"nanogpt: in {LEARNING_STEPS} steps the loss goes from {losses['theirs'][0]:.3f} to {losses['theirs'][-1]:.3f}"
    )
    for side in ("ours", "control"):
        worst = max(abs(own - other) for own, other in zip(losses[side], losses["theirs"], strict=True))
        print(f"nanogpt, {side}: it ends at {losses[side][-1]:.3f}, and differs by {worst:.1e} at most")


def start(name: str, database: Path, is_tiny: bool) -> dict[str, Side]:
    """The control comes first, so that it alone waits for libraries to be read from the disk."""
    plain = [sys.executable, str(Path(__file__).with_name("cublas_user.py")), name, *["--tiny"] * is_tiny]
    ours = ["gemm-jit", "exec", "--", *plain]
    commands = {"control": plain, "theirs": plain, "ours": ours, "settled": ours}
    return {label: Side(command, database) for label, command in commands.items()}


def run(name: str, sides: dict[str, Side], database: Path, options: argparse.Namespace) -> None:
    ask_all(sides.values(), "load")
    settled = sides.pop("settled")
    if name.endswith("-compiled"):
        ask_all(sides.values(), "time", 0)
    steps = run_cold(name, sides, options.seconds)
    sides["ours"].process.communicate()
    if not options.tiny:
        subprocess.run(["gemm-jit", "sweep", "--misses", "--db", database], stdout=DEVNULL, check=True)
    sides["ours"] = settled
    compare(name, sides, steps, options.turns)
    if name == "nanogpt":
        compare_losses(sides)
    for side in sides.values():
        side.process.communicate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="default: all")
    add("--seconds", type=float, default=30, help="for which each runs cold; default: %(default)s")
    add("--turns", type=int, default=31, help="of which a speed is the median; default: %(default)s")
    add("--tiny", action="store_true", help="on the CPU, with sizes that only show that it runs")
    options = parser.parse_args()
    print(describe_machine("cpu" if options.tiny else "cuda"))
    with tempfile.TemporaryDirectory() as folder:
        databases = {name: Path(folder, f"{name}.db") for name in options.workloads}
        started = {name: start(name, database, options.tiny) for name, database in databases.items()}
        for side in (side for sides in started.values() for side in sides.values()):
            side.receive()  # so that none imports while another is timed
        for name, sides in started.items():
            run(name, sides, databases[name], options)


if __name__ == "__main__":
    main()
