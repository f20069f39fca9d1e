#!/usr/bin/env python3
"""Models' folders, whose headers are written here. Usage: folders_test.py GEMM_JIT"""

import json
import os
import tempfile
import unittest
from math import prod
from pathlib import Path

from shapes import entries, problem, problems, refusal, run

CONFIG = {"architectures": ["NovelForCausalLM"], "model_type": "novel", "dtype": "bfloat16"}
TENSORS = {
    "model.embed_tokens.weight": [96, 32],
    "model.layers.0.mix.weight": [48, 32],
    "model.layers.0.mix.bias": [48],
    "model.layers.1.mix.weight": [48, 32],
    "model.layers.1.mix.bias": [48],
    "model.norm.weight": [32],
}
EXPECTED = [problem("4x48x32", more="--bias bf16", count=2), problem("4x96x32")]


def safetensors(shapes, **more):
    """With no data, which `Folders.save` leaves as a hole."""
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [end, end := end + 2 * prod(shape)], **more}
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text, end


class Folders(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.configure()

    def configure(self, **more):
        (self.folder / "config.json").write_text(json.dumps({**CONFIG, **more}))

    def save(self, shapes, name="model.safetensors", **more):
        header, size = safetensors(shapes, **more)
        (path := self.folder / name).write_bytes(header)
        os.truncate(path, len(header) + size)
        return path

    def shard(self, shapes):
        files = {name: f"part-{place % 2}.safetensors" for place, name in enumerate(shapes)}
        for file in set(files.values()):
            self.save({name: shape for name, shape in shapes.items() if files[name] == file}, file)
        (self.folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))

    def read(self, *flags):
        return problems(self.folder, "--tokens", "4", *flags)

    def test_any_architecture_with_a_tied_head(self):
        self.save(TENSORS)
        self.assertEqual(self.read(), EXPECTED)
        self.assertEqual(run(self.folder).stderr, b"")
        self.assertEqual(self.read("--a", "f16")[1], problem("4x96x32", "f16"))
        self.configure(architectures=["NovelModel"])
        self.assertEqual(self.read(), EXPECTED[:1])

    def test_shards_give_the_same(self):
        self.shard(TENSORS)
        self.assertEqual(self.read(), EXPECTED)

    def test_conv1d_is_told_by_its_bias(self):
        layers = {"h.0.c_attn.weight": [32, 96], "h.0.c_attn.bias": [96]}
        self.save({**layers, "h.0.c_proj.weight": [32, 32], "h.0.c_proj.bias": [32]})
        biased = {"layout": "nn", "more": "--bias bf16"}
        self.assertEqual(self.read(), [problem("4x96x32", **biased), problem("4x32x32", **biased)])

    def test_experts_apart_or_together_and_many_of_them(self):
        self.configure(num_experts_per_tok=2)
        routed = "--groups 512 --route {} --top-k 2 --id-bits 64"
        up = problem("4x32x64", more=f"--activation silu {routed.format('dispatch')} --gating halves", count=64)
        down = problem("4x64x16", more=f"{routed.format('combine')} --route-weights f32", count=64)
        apart = {"w1": [16, 64], "w3": [16, 64], "w2": [64, 16]}
        names = [f"layers.{layer}.moe.experts" for layer in range(64)]
        self.shard({f"{name}.{i}.{w}.weight": apart[w] for name in names for i in range(512) for w in apart})
        self.assertEqual(self.read(), [up, down])
        for gate_up, second in ([512, 32, 64], [512, 64, 16]), ([512, 64, 32], [512, 16, 64]):
            self.save(
                {
                    f"{name}.{key}": shape
                    for name in names
                    for key, shape in (("gate_up_proj", gate_up), ("down_proj", second))
                }
            )
            self.assertEqual(self.read(), [up, down])

    def test_what_is_unclear_is_listed_once(self):
        unclear = {"model.layers.0.bank": [3, 8, 8], "model.layers.1.bank": [3, 8, 8], "role_emb.weight": [5, 32]}
        self.save({**TENSORS, **unclear})
        warnings = run(self.folder).stderr.decode().splitlines()
        self.assertEqual(len(warnings), 2)
        self.assertIn("model.layers.*.bank was left out", warnings[0])
        self.assertIn("role_emb.weight was taken for a linear layer's", warnings[1])

    def test_fused_reads_the_configuration(self):
        sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 2, "vocab_size": 8}
        self.configure(architectures=["LlamaForCausalLM"], **sizes)
        self.assertEqual(
            entries(self.folder, "--fused", "--tp", "2"), entries(self.folder / "config.json", "--tp", "2")
        )
        self.assertIn("give --fused", refusal(self.folder))
        self.assertIn("Give --fused too", refusal(self.folder, "--tp", "2"))

    def test_a_faulty_file_is_named(self):
        header, _ = safetensors(TENSORS)
        for content, words in [
            (b"", "it is empty"),
            (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "only a Git LFS pointer"),
            ((1 << 60).to_bytes(8, "little") + header[8:], "its header claims 1152921504606846976 bytes"),
            (header[:-9], "its header claims"),
            ((20).to_bytes(8, "little") + header[8:], "not valid JSON"),
            (header, "cut short, in model.embed_tokens.weight"),
        ]:
            (self.folder / "model.safetensors").write_bytes(content)
            self.assertRegex(refusal(self.folder), f"model.safetensors: .*{words}")
        for change, words in ({"shape": [1 << 40, 1 << 40]}, "does not fit"), ({"shape": [-1]}, "must have a dtype"):
            self.save(TENSORS, **change)
            self.assertIn(words, refusal(self.folder))

    def test_a_faulty_shard_is_named(self):
        self.shard(TENSORS)
        self.save(TENSORS, "part-1.safetensors")
        self.assertRegex(refusal(self.folder), "is both in .*part-.*and in")
        (self.folder / "part-1.safetensors").unlink()
        self.assertIn("part-1.safetensors: it cannot be read", refusal(self.folder))
        os.mkfifo(self.folder / "part-1.safetensors")
        self.assertIn("no ordinary file", refusal(self.folder))


if __name__ == "__main__":
    unittest.main()
