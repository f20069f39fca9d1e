"""Times whole applications with random weights, patched and not. A speed is PyTorch's time over the patched model's.

Cold, each with an empty database and the default settings:
  requests  how much longer each request to a Llama waits
  ragged    LoRA's training on batches of ever new lengths
  gains     eager nanoGPT's speed as it trains, and then at the start of a second process
Settled, after warm_up, in each of --forms:
  decode, prefill, nanogpt, lora
  qwen3_moe (decode), mixtral and gpt_oss (prefill), which are mixtures of experts
  qlora     a step of LoRA over each of --formats, as a multiple of PyTorch's over 16-bit weights
"""

import argparse
import statistics
import sys
import tempfile
import traceback
from argparse import Namespace
from pathlib import Path
from typing import Any

from processes import Processes
from sizes import FULL, TINY

SETTLED = ("decode", "prefill", "nanogpt", "lora", "qwen3_moe", "mixtral", "gpt_oss", "qlora")
WORKLOADS = ("requests", "ragged", "gains", *SETTLED)
FORMS = ("eager", "graph", "compiled", "reduce-overhead")
FORMATS = ("nf4", "int4", "mxfp4", "nvfp4", "fp8", "int8")
STALL_MILLISECONDS = 50


def _sides(options: Namespace) -> dict[str, bool]:
    """Whether each side that is compared with PyTorch is patched."""
    return {"patched": True, "control": False} if options.control else {"patched": True}


def _print_requests(side: str, theirs: list[list[float]], ours: list[list[float]]) -> None:
    for token, place in (("first", 0), ("last", -1)):
        extra = [own[place] - other[place] for own, other in zip(ours, theirs, strict=True)]
        print(
            f"requests, {side}, {token} token: {sum(each > STALL_MILLISECONDS for each in extra)} of {len(extra)} "
            f"wait over {STALL_MILLISECONDS} ms longer; the worst {max(extra):+.1f} ms "
            f"(request {extra.index(max(extra)) + 1}), the first {extra[0]:+.1f}, "
            f"the median {statistics.median(extra):+.1f}; "
            f"PyTorch's median is {statistics.median(each[place] for each in theirs):.1f} ms",
            flush=True,
        )


def _print_ragged(side: str, theirs: list[float], ours: list[float]) -> None:
    print(
        f"ragged, {side}: {len(ours)} steps take {sum(ours) / sum(theirs):.3f} times PyTorch's total "
        f"({sum(ours) / 1000:.2f} s for {sum(theirs) / 1000:.2f}; the longest {max(ours):.1f} ms for {max(theirs):.1f})",
        flush=True,
    )


def _process_count(name: str, options: Namespace) -> int:
    return 1 if name in SETTLED else 2 if name == "gains" else 1 + len(_sides(options))


def _run(name: str, options: Namespace, processes: Processes, folder: Path) -> None:
    if name in SETTLED:
        settings = {"GEMM_JIT_DB": options.database or str(folder / "settled.db"), "GEMM_JIT_TOTAL_BUDGET": "3600"}
        job, *arguments = ("qlora.compare",) if name == "qlora" else ("settled.compare", name)
        processes.run(job, {**settings, "GEMM_JIT_BUDGET": str(options.budget)}, options, *arguments)
        return
    empty = {"GEMM_JIT_DB": str(folder / f"{name}.db")}
    if name == "gains":
        processes.run("cold.gains", empty, options, "gains, first process", options.seconds)
        processes.run("cold.gains", empty, options, "gains, second process", 0)
        return
    show: Any = _print_requests if name == "requests" else _print_ragged
    theirs = processes.run(f"cold.{name}", empty, options, False)
    for side, is_patched in _sides(options).items():
        show(side, theirs, processes.run(f"cold.{name}", empty, options, is_patched))


def _options() -> Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    add("--tiny", action="store_true", help="sizes that only show that it runs")
    add("--device", choices=("cuda", "cpu"), help="default: cuda, and cpu with --tiny")
    add("--layers", type=int, help=f"of a language model; default: {FULL.layers}")
    add("--turns", type=int, default=31, help="of which a time is the median; default: %(default)s")
    add("--control", action="store_true", help="requests, ragged: also compare two unpatched processes")
    add("--seconds", type=float, default=120, help="gains: stop after so long; default: %(default)s")
    add("--goal", type=float, default=1.5, help="gains: or at this speed; default: %(default)s")
    add("--forms", nargs="+", choices=FORMS, help="settled: default: eager, compiled and, on a GPU, graph")
    add("--always", action="store_true", help="settled: never decline, and print our share of GEMM time")
    add("--budget", type=float, default=3, help="settled: seconds of tuning for a problem; default: %(default)s")
    add("--database", help="settled: a database to keep between runs; default: an empty one")
    add("--batch", type=int, default=1, help="decode, qwen3_moe: default: %(default)s")
    add("--experts", help="mixtures: transformers' implementation of them; default: that of a model's forward")
    add("--formats", nargs="+", choices=FORMATS, default=FORMATS[:1], help="qlora: default: nf4")
    options = parser.parse_args()
    options.workloads = list(dict.fromkeys(options.workloads or WORKLOADS))
    options.sizes = TINY if options.tiny else FULL
    options.device = options.device or ("cpu" if options.tiny else "cuda")
    options.forms = options.forms or (["eager", "compiled"] if options.device == "cpu" else FORMS[:3])
    if unknown := [name for name in options.workloads if name not in WORKLOADS]:
        parser.error(f"there is no workload {unknown[0]}: choose from {', '.join(WORKLOADS)}")
    if options.device == "cpu" and "graph" in options.forms:
        parser.error("the form graph needs a GPU")
    if options.turns < 2:
        parser.error("--turns must be 2 or more")
    return options


def main() -> None:
    options = _options()
    processes = Processes(sum(_process_count(name, options) for name in options.workloads))
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.workloads:
            try:
                _run(name, options, processes, Path(folder))
            except Exception:  # the other workloads can still be measured
                traceback.print_exc()
                failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
