#!/usr/bin/env python3
"""The machine code of each GPU target's first choice for a large bf16 product. Each check is also given a real kernel
that must fail it. Usage: first_choice_code_test.py GEMM_JIT CLANG_HIPRTC"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from functools import cache
from pathlib import Path
from typing import NamedTuple

GEMM_JIT, CLANG_HIPRTC = sys.argv[1:3]
TEMPLATES = Path(__file__).resolve().parents[2] / "templates"
LARGE, ODD_ROWS = "4096x4096x4096", "4096x4095x4096"
NVIDIA = ["sm_80", "sm_86", "sm_87", "sm_89", "sm_90a", "sm_100", "sm_103", "sm_120", "sm_121"]
AMD = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"]
SMALL_TILE = "tiled,tile=32x32x64,scheduler=data-parallel"
EPILOGUES = [
    "--c bf16",
    "--bias bf16 --activation gelu",
    "--epilogue 'r: bf16; gain: bf16[n]; h: bf16; h = acc + r; d = h * gain; squares = row_sum(h * h)'",
    "--epilogue 'saved: bf16; d = acc * gelu_derivative(saved); for_bias = column_sum(d)'",
    "--epilogue 'at: i32[m]; f: [n/2]; t = at * f; d = interleave(even(acc) * cos(t), odd(acc) * sin(t))'",
    "--epilogue 'label: i32[m]; total = row_logsumexp(acc); own = row_sum(where(column == label, acc, 0))'",
]


class Kernel(NamedTuple):
    variant: str
    spill_bytes: int
    code: str


def run(*words, **variables):
    return subprocess.run(words, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=True).stdout


def tools_of(target):
    """The compiler's name, the variables that choose it, and the disassembler's command."""
    if target in NVIDIA:
        return "nvrtc", {}, [os.environ.get("GEMM_JIT_TEST_NVDISASM", "nvdisasm"), "--print-code", "--no-dataflow"]
    if target == "gfx950":
        return "hiprtc", {"GEMM_JIT_HIPRTC": CLANG_HIPRTC}, ["llvm-objdump-22", "--disassemble"]
    return "hiprtc", {}, [os.environ.get("GEMM_JIT_TEST_OBJDUMP", "llvm-objdump-19"), "--disassemble"]


@cache
def has_tools(target):
    compiler, variables, disassemble = tools_of(target)
    info = json.loads(run(GEMM_JIT, "info", "--db", ":memory:", "--json", **variables))
    return "unavailable" not in info[compiler] and shutil.which(disassemble[0])


@cache
def compile_kernel(target, problem=LARGE, variant=None, **variables):
    if not has_tools(target) and not os.environ.get("GEMM_JIT_TEST_STRICT"):
        raise unittest.SkipTest(f"the compiler or the disassembler for {target} is missing")
    _, choosing, disassemble = tools_of(target)
    with tempfile.TemporaryDirectory() as folder:
        words = [*shlex.split(problem), "--target", target, "--json", "-o", f"{folder}/binary"]
        words += ["--variant", variant] if variant else []
        report = json.loads(run(GEMM_JIT, "compile", *words, **choosing, **variables))
        return Kernel(report["variant"], report["spill_bytes"], run(*disassemble, f"{folder}/binary"))


def instructions_per_mma(kernel):
    """In the main loop: of the innermost loops that multiply, the one that multiplies most."""
    instructions, labels, loops = [], {}, []
    for line in kernel.code.splitlines():
        if label := re.fullmatch(r"(\.L\w+):", line):
            labels[label[1]] = len(instructions)
        elif re.match(r"\s*/\*[0-9a-f]+\*/", line):
            instructions.append(line)
            if (branch := re.search(r"\bBRA\b.*`\((\.L\w+)\)", line)) and branch[1] in labels:
                loops.append(range(labels[branch[1]], len(instructions)))
    mmas = {loop: count for loop in loops if (count := sum("HMMA." in instructions[i] for i in loop))}
    innermost = [loop for loop in mmas if not any(set(other) < set(loop) for other in mmas)]
    main_loop = max(innermost, key=mmas.get)
    return len(main_loop) / mmas[main_loop]


def store_widths(kernel):
    """The bytes of each instruction that stores to global memory."""
    widths = []
    for suffixes in re.findall(r"\bSTG?(\.\S+)", kernel.code):
        bits = re.search(r"\.[US]?(8|16|64|128)\b", suffixes)
        widths.append(int(bits[1]) // 8 if bits else 4)
    named = {"byte": 1, "short": 2, "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
    for size in re.findall(r"\b(?:global|buffer|flat)_store_(?:d16_hi_)?([a-z0-9]+)", kernel.code):
        widths.append(named.get(size) or int(size.removeprefix("b")) // 8)
    return widths


def stores_16_bytes(kernel):
    """But for the one store that resets a reduction's counter."""
    widths = store_widths(kernel)
    narrow = [width for width in widths if width != 16]
    return (16 in widths or "UTMASTG" in kernel.code) and narrow in ([], [4] * ("reduce=last" in kernel.variant))


class FirstChoice(unittest.TestCase):
    def test_none_spills(self):
        for target in NVIDIA + AMD:
            with self.subTest(target):
                kernel = compile_kernel(target)
                self.assertEqual(kernel.spill_bytes, 0, kernel.variant)

    def test_none_spills_with_an_epilogue(self):
        others = ["sm_80", "gfx942", "gfx1100", "gfx950", "sm_120", "gfx1201"]
        for epilogue, other in zip(EPILOGUES, others, strict=True):
            for target in ("sm_90a", other):
                with self.subTest(f"{target} {epilogue}"):
                    kernel = compile_kernel(target, f"16384x768x768 {epilogue}")
                    self.assertEqual(kernel.spill_bytes, 0, kernel.variant)

    def test_none_spills_with_unaligned_inputs_on_blackwell(self):
        for problem in ("777x333x5555 --layout tt", "300x50257x768 --layout nn"):
            with self.subTest(problem):
                kernel = compile_kernel("sm_120", problem)
                self.assertEqual(kernel.spill_bytes, 0, kernel.variant)

    def test_sm_80_has_at_most_two_instructions_for_each_mma(self):
        kernel = compile_kernel("sm_80")
        print(f"{kernel.variant}: {instructions_per_mma(kernel):.3f} instructions for each MMA")
        self.assertLessEqual(instructions_per_mma(kernel), 2)

    def test_d_is_stored_16_bytes_at_a_time(self):
        for target in NVIDIA + AMD:
            if target != "gfx1100":  # whose lanes hold no two neighbours in a row
                with self.subTest(target):
                    kernel = compile_kernel(target)
                    self.assertTrue(stores_16_bytes(kernel), f"{kernel.variant}: {store_widths(kernel)}")

    def test_cdna_has_no_two_byte_store(self):
        for target in ("gfx942", "gfx950"):
            with self.subTest(target):
                self.assertNotIn(2, store_widths(compile_kernel(target)))


class ChecksCanFail(unittest.TestCase):
    def test_each_compiler_reports_spills_when_registers_are_few(self):
        path = "gpu/unspecialised.cu"
        with tempfile.TemporaryDirectory() as overlay:
            source, edits = re.subn(r"(__launch_bounds__)\(.*?\)", r"\1(1024, 1)", (TEMPLATES / path).read_text())
            self.assertEqual(edits, 1)
            Path(overlay, path).parent.mkdir()
            Path(overlay, path).write_text(source)
            for target, tile in (("sm_80", "128x64x32"), ("gfx942", "256x128x32"), ("gfx950", "256x128x32")):
                with self.subTest(target):
                    variant = f"tiled,tile={tile},warps=2x2,scheduler=data-parallel"
                    self.assertGreater(
                        compile_kernel(target, LARGE, variant, GEMM_JIT_TEMPLATES=overlay).spill_bytes, 0
                    )

    def test_a_small_tile_has_many_instructions_for_each_mma(self):
        self.assertGreater(instructions_per_mma(compile_kernel("sm_80", ODD_ROWS, SMALL_TILE)), 2)

    def test_rows_that_are_not_aligned_have_two_byte_stores(self):
        for target in ("sm_80", "gfx942", "gfx950", "gfx1201"):
            with self.subTest(target):
                kernel = compile_kernel(target, ODD_ROWS, SMALL_TILE)
                self.assertIn(2, store_widths(kernel))
                self.assertFalse(stores_16_bytes(kernel))


if __name__ == "__main__":
    result = unittest.main(argv=sys.argv[:1], exit=False).result
    sys.exit(1 if not result.wasSuccessful() else 77 if result.skipped else 0)
