#!/usr/bin/env python3
"""Hugging Face configurations. Usage: models_test.py GEMM_JIT"""

import json
import unittest

from shapes import FIXTURES, entries, refusal

EXPERTS = json.loads((FIXTURES / "experts.json").read_text())
DENSE = {**EXPERTS, "architectures": ["LlamaForCausalLM"]}


def layers(config, *flags):
    return {each["name"]: each["problem"] for each in entries(config, "--tokens", "5", *flags)}


def shapes(config, *flags):
    return {name: problem.split()[0] for name, problem in layers(config, *flags).items()}


def quantised(**settings):
    return {**DENSE, "quantization_config": settings}


class Models(unittest.TestCase):
    def test_layers_are_fused_and_sharded(self):
        whole = {
            "qkv": "5x384x256",
            "o": "5x256x256",
            "gate-up": "5x1024x256",
            "down": "5x256x512",
            "head": "5x1000x256",
        }
        self.assertEqual(shapes(DENSE), whole)
        # Each of four shards has two query heads, and a copy of one of the two key-value heads.
        parts = {"qkv": "5x192x256", "o": "5x256x96", "gate-up": "5x256x256", "down": "5x256x128", "head": "5x250x256"}
        self.assertEqual(shapes({**DENSE, "head_dim": 48}, "--tp", "4"), parts)

    def test_experts_are_grouped_and_take_a_row_for_each_choice(self):
        found = layers(EXPERTS, "--rank", "16")
        self.assertRegex(found["experts-gate-up"], "^10x1024x256 --a f16 .*nt --groups 8 --constant b$")
        self.assertRegex(found["router"], "^5x8x256 .*nt --constant b$")
        self.assertEqual([name for name, problem in found.items() if "--rank 16" in problem], ["qkv", "o"])

    def test_a_range_of_tokens_gives_each_range_of_m(self):
        found = entries(DENSE, "--tokens", "3-40,100,128..129")
        heads = [int(each["problem"].split("x")[0]) for each in found if each["name"] == "head"]
        self.assertEqual(heads, [4, 8, 16, 24, 32, 40, 100, 128, 129])
        self.assertEqual({each["count"] for each in found}, {3, 1})

    def test_a_language_model_within_another(self):
        text = {key: value for key, value in DENSE.items() if key not in ("num_hidden_layers", "architectures")}
        outer = {"architectures": ["LlavaForConditionalGeneration"], "torch_dtype": "bfloat16"}
        found = entries({**outer, "text_config": {**text, "model_type": "llama"}}, "--tokens", "5")
        self.assertEqual((found[0]["problem"][:18], found[0]["count"]), ("5x384x256 --a bf16", 32))
        self.assertIn("'mamba' is not understood", refusal({**outer, "text_config": {"model_type": "mamba"}}))

    def test_what_transformers_leaves_out_takes_its_default(self):
        config = {key: value for key, value in DENSE.items() if key != "num_key_value_heads"}
        self.assertEqual(shapes(config)["qkv"], "5x768x256")
        self.assertEqual(shapes({**config, "architectures": ["Gemma2ForCausalLM"]})["qkv"], "5x4096x256")

    def test_numbers_that_only_python_writes(self):
        odd = {"limits": [float("inf"), float("-inf"), float("nan")], "longest": 10**30, "note": 'a "NaN"'}
        self.assertEqual(layers({**DENSE, **odd}), layers(DENSE))
        self.assertIn("head_dim must be", refusal({**DENSE, "head_dim": float("inf")}))

    def test_biases(self):
        found = layers({**DENSE, "architectures": ["Qwen2ForCausalLM"]})
        self.assertEqual([name for name, problem in found.items() if "--bias f16" in problem], ["qkv"])

    def test_quantisation_sets_the_types(self):
        def tensors(weights, inputs=None):
            group = {"weights": weights, "input_activations": inputs}
            return quantised(quant_method="compressed-tensors", config_groups={"group_0": group})

        eight = {"num_bits": 8, "type": "int", "strategy": "channel"}
        for config, words in [
            (
                quantised(quant_method="gptq", bits=4, group_size=64),
                "--b u4 --d f16 --layout nt --scale-b group64 --con",
            ),
            (quantised(quant_method="gptq", bits=4, group_size=-1), "--scale-b row --con"),
            (quantised(quant_method="awq", bits=4, group_size=128), "--scale-b group128 --zero-points yes"),
            (quantised(quant_method="fp8"), "--a e4m3 --b e4m3 --d f16 --layout nt --scale-a tensor --scale-b tensor"),
            (quantised(quant_method="fp8", weight_block_size=[128, 128]), "--scale-a 1x128 --scale-b 128x128"),
            (tensors(eight, {**eight, "strategy": "token"}), "--a i8 --b i8 --d f16 --layout nt --scale-a row"),
            (tensors({"num_bits": 4, "strategy": "group", "group_size": 32}), "--a f16 --b u4 .*group32"),
        ]:
            self.assertRegex(layers(config)["down"], words)
            self.assertIn("--a f16 --b f16 --d f16", layers(config)["head"])

    def test_a_shard_of_sorted_weights_is_as_packing_makes_it(self):
        found = layers(quantised(quant_method="gptq", bits=4, group_size=128, desc_act=True), "--tp", "2")
        self.assertIn("group128 --act-order yes --constant", found["gate-up"])
        self.assertIn("group32 --act-order yes --k-padding 96", found["down"])

    def test_flags_replace_the_types(self):
        found = layers(
            quantised(quant_method="bitsandbytes"), "--b", "u4", "--scaling", "group32", "--constant", "none"
        )
        self.assertTrue(found["qkv"].endswith("--a f16 --b u4 --d f16 --layout nt --scale-b group32"))

    def test_nothing_is_guessed(self):
        for config, flags, words in [
            ({**DENSE, "architectures": ["MambaForCausalLM"]}, [], "'MambaForCausalLM' is not understood"),
            ({"hidden_size": 8}, [], "not a Hugging Face config.json"),
            ({**DENSE, "hidden_size": None}, [], "hidden_size must be"),
            ({**DENSE, "num_attention_heads": 0}, [], "num_attention_heads must be"),
            ({"model_type": "llama"}, [], "hidden_size is missing"),
            (quantised(quant_method="hqq"), [], "'hqq' is not understood"),
            (quantised(quant_method="bitsandbytes", load_in_8bit=True), [], "only nf4 is understood"),
            (quantised(quant_method="gptq", bits=3), [], "3 bits"),
            (quantised(quant_method="awq", group_size=48), [], "group_size is 48"),
            (DENSE, ["--tp", "3"], "--tp 3 does not divide num_attention_heads"),
            (DENSE, ["--tokens", "8-4"], "--tokens is '8-4'"),
        ]:
            self.assertIn(words, refusal(config, *flags))


if __name__ == "__main__":
    unittest.main()
