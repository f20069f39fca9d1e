#!/usr/bin/env python3
"""Real files, from $GEMM_JIT_TEST_DATA/workloads, against a second reading here. Usage: samples_test.py GEMM_JIT"""

import csv
import os
import sys
import unittest
from collections import Counter
from pathlib import Path

from shapes import entries, problem, problems

FOLDER = Path(os.environ.get("GEMM_JIT_TEST_DATA", "absent")) / "workloads"


def rows(name):
    with open(FOLDER / name, newline="") as file:
        return list(csv.DictReader(file))


class Samples(unittest.TestCase):
    def assert_reads(self, name, expected):
        self.assertEqual(problems(FOLDER / name), list(Counter(text for text, _ in expected).items()))

    def assert_layers(self, name, flags, expected):
        found = entries(FOLDER / name, "--tokens", "16", *flags)
        self.assertEqual([f"{each['count']} {each['problem'].split()[0]}" for each in found], expected.split(", "))
        return {each["name"]: each["problem"] for each in found}

    def test_aiter(self):
        for name in ("aiter_llama70B_tuned_bf16.csv", "aiter_llama70B_untuned_bf16.csv"):
            biases = {"True": "--bias bf16", "False": ""}
            self.assert_reads(
                name, [problem("{M}x{N}x{K}".format(**row), more=biases[row["bias"]]) for row in rows(name)]
            )

    def test_deepbench(self):
        name, letter = "deepbench_gemm_shapes.csv", {"true": "t", "false": "n"}
        expected = [
            problem("{n}x{m}x{k}".format(**row), layout=letter[row["b_t"]] + letter[row["a_t"]]) for row in rows(name)
        ]
        self.assert_reads(name, expected)

    def test_hipblaslt(self):
        name, expected = "hipblaslt_bench_qwen3_32b.log", []
        for line in (FOLDER / name).read_text().splitlines():
            words = line.split()
            flags = {flag.strip("-"): value for flag, value in zip(words[1::2], words[2::2], strict=False)}
            expected.append(problem("{n}x{m}x{k}".format(**flags), layout=(flags["transB"] + flags["transA"]).lower()))
        self.assert_reads(name, expected)

    def test_llama(self):
        name = "hf_llama3.1_8b_config.json"
        self.assert_layers(
            name, [], "32 16x6144x4096, 32 16x4096x4096, 32 16x28672x4096, 32 16x4096x14336, 1 16x128256x4096"
        )
        self.assert_layers(
            name, ["--tp", "16"], "32 16x512x4096, 32 16x4096x256, 32 16x1792x4096, 32 16x4096x896, 1 16x8016x4096"
        )
        self.assertEqual(len(entries(FOLDER / name)), 5 * 37)

    def test_mixtral(self):
        expected = "32 16x6144x4096, 32 16x4096x4096, 32 16x8x4096, 32 32x28672x4096, 32 32x4096x14336, 1 16x32000x4096"
        self.assertIn("--groups 8", self.assert_layers("hf_mixtral_8x7b_config.json", [], expected)["experts-down"])

    def test_deepseek(self):
        expected = (
            "61 16x2112x7168, 61 16x3072x1536, 61 16x4096x512, 61 16x7168x2048, 3 16x4608x7168, 3 16x7168x2304, "
            "58 16x512x7168, 58 16x7168x256, 58 16x256x7168, 58 128x512x7168, 58 128x7168x256, 1 16x16160x7168"
        )
        found = self.assert_layers("hf_deepseek_v3_config.json", ["--tp", "8"], expected)
        self.assertEqual([name for name, text in found.items() if "128x128" not in text], ["router", "head"])

    def test_gpt_oss_has_biases_and_only_its_experts_in_mxfp4(self):
        expected = "24 16x5120x2880, 24 16x2880x4096, 24 16x32x2880, 24 64x5760x2880, 24 64x2880x2880, 1 16x201088x2880"
        found = self.assert_layers("hf_gpt_oss_20b_config.json", [], expected)
        self.assertEqual([name for name, text in found.items() if "mxfp4" in text], ["experts-gate-up", "experts-down"])
        self.assertEqual([name for name, text in found.items() if "--bias" not in text], ["head"])

    def test_llama4(self):
        expected = (
            "48 16x7168x5120, 48 16x5120x5120, 48 16x16384x5120, 48 16x5120x8192, 48 16x16x5120, 48 16x16384x5120, "
            "48 16x5120x8192, 1 16x202048x5120"
        )
        self.assertIn("--groups 16", self.assert_layers("hf_llama4_scout_config.json", [], expected)["experts-down"])

    def test_qwen3_vl(self):
        expected = "36 16x6144x4096, 36 16x4096x4096, 36 16x24576x4096, 36 16x4096x12288, 1 16x151936x4096"
        self.assert_layers("hf_qwen3_vl_8b_config.json", [], expected)

    def test_kimi_quantises_only_its_routed_experts(self):
        found = entries(FOLDER / "hf_kimi_k2.5_config.json", "--tokens", "16")
        packed = [(each["name"], each["count"]) for each in found if "--b u4" in each["problem"]]
        self.assertEqual(packed, [("experts-gate-up", 60), ("experts-down", 60)])


if __name__ == "__main__":
    if not FOLDER.is_dir():
        sys.exit(77)
    unittest.main()
