"""From the folder of a model with Llama-3-8B's shapes to a tuned table, and then that model frozen on the table."""

import argparse
import json
import struct
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from llama import FixedCache, decoding, llama, serve
from settled import timer
from sizes import FULL, TINY
from timing import describe_machine, medians, twin
from workloads import random_tokens

import gemm_jit
from gemm_jit.torch import patch, warm_up

DTYPES = {torch.bfloat16: "BF16", torch.float32: "F32"}


def save_headers(model: Any, folder: Path) -> None:
    """A sweep reads no weight, so they are a hole in the file."""
    model.config.save_pretrained(folder)
    entries, end = {}, 0
    for name, tensor in model.state_dict().items():
        start, end = end, end + tensor.nbytes
        entries[name] = {"dtype": DTYPES[tensor.dtype], "shape": tensor.shape, "data_offsets": (start, end)}
    header = json.dumps(entries).encode()
    with open(folder / "model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.truncate(file.tell() + end)


def make_table(folder: Path, tokens: str, backend: str) -> Path:
    command, database, table = "gemm-jit", folder / "tuned.db", folder / "table.db"
    start = time.perf_counter()
    subprocess.run([command, "sweep", folder, "--tokens", tokens, "--backend", backend, "--db", database], check=True)
    subprocess.run([command, "export", "--db", database, "-o", table], check=True)
    print(f"from folder to table: {time.perf_counter() - start:.0f} s, {table.stat().st_size / 1e6:.1f} MB")
    return table


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", default="1-2048", help="to sweep; default: %(default)s")
    parser.add_argument("--tiny", action="store_true", help="on the CPU, with sizes that only show that it runs")
    options = parser.parse_args()
    sizes, layers, device, form = (TINY, 1, "cpu", "eager") if options.tiny else (FULL, 32, "cuda", "graph")
    model = llama(layers, sizes.llama, device)
    prompt, token = random_tokens(model, 1, sizes.median_prompt), random_tokens(model, 1, 1)
    cache = FixedCache(model, 1, sizes.context)
    print(describe_machine(device))

    def decode_time(own: Any) -> Any:
        return timer(decoding(own, token, cache), form, device)

    with tempfile.TemporaryDirectory() as folder:
        save_headers(model, Path(folder))
        gemm_jit.configure(mode="frozen", database=":memory:", tables=make_table(Path(folder), options.tokens, device))
        frozen = patch(twin(model))
        # The unpatched model runs first, so that PyTorch's own start counts on neither side.
        _, theirs, ours = (serve(each, prompt, 1)[0] for each in (model, model, frozen))
        print(f"first token: {ours:.1f} ms from the table, and {theirs:.1f} unpatched")
        timers = {"unpatched": decode_time(model), "from the table": decode_time(frozen)}
        print(gemm_jit.stats())

    gemm_jit.configure(mode="tune", database=":memory:", total_budget=600)
    warm_up(warmed := patch(twin(model)), 1, progress=False)
    times = medians(timers | {"after warm_up": decode_time(warmed)})
    print(f"a step of decoding, {form}:", ", ".join(f"{each:.3f} ms {name}" for name, each in times.items()))


if __name__ == "__main__":
    main()
