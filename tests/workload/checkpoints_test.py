#!/usr/bin/env python3
"""Which layers of a checkpoint are quantised, and how. Usage: checkpoints_test.py GEMM_JIT"""

import json
import re
import tempfile
import unittest
from pathlib import Path

from shapes import entries, refusal, run

# No two of these layers have one shape, so none are merged.
LLAMA = {
    "model_type": "llama",
    "hidden_size": 512,
    "intermediate_size": 1280,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 12,
    "vocab_size": 3072,
}
MIXTRAL = {**LLAMA, "model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 2}
DEEPSEEK = {
    **LLAMA,
    "model_type": "deepseek_v3",
    "q_lora_rank": 384,
    "kv_lora_rank": 256,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 192,
    "first_k_dense_replace": 2,
    "n_shared_experts": 1,
    "n_routed_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 896,
}

FP8, AWQ, GPTQ = {"quant_method": "fp8"}, {"quant_method": "awq"}, {"quant_method": "gptq", "bits": 4}
MODELOPT = {"quant_method": "modelopt", "quant_algo": "FP8"}
BLOCKS = {**FP8, "weight_block_size": [128, 128]}
INT4 = {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 32}
TENSOR_SCALES = "e4m3 e4m3 --scale-a tensor --scale-b tensor"


def eight(kind, strategy, **more):
    return {"num_bits": 8, "type": kind, "strategy": strategy, **more}


def group(weights, inputs=None, targets=("Linear",)):
    return {"weights": weights, "input_activations": inputs, "targets": targets}


def compressed(*groups, ignore=("lm_head",), **more):
    named = {f"group_{i}": each for i, each in enumerate(groups)}
    return {"quant_method": "compressed-tensors", "config_groups": named, "ignore": ignore, **more}


def checkpoint(settings, model=LLAMA):
    return {**model, "quantization_config": settings}


def formats(source, *flags):
    """Each product's name and count, with its inputs' types and scales."""
    found = []
    for each in entries(source, "--tokens", "1", *flags):
        a, b, rest = re.search(r"--a (\S+) --b (\S+) .*--layout nt(.*) --constant b", each["problem"]).groups()
        found.append((each["name"], each["count"], f"{a} {b}{rest}"))
    return found


def unquantised(source, *flags):
    return {name: count for name, count, types in formats(source, *flags) if types.startswith("bf16 bf16")}


def down(source, *flags):
    (types,) = (types for name, _, types in formats(source, *flags) if name == "down")
    return types


class SkippedLayers(unittest.TestCase):
    def test_each_method_has_its_own_way_to_skip_attention(self):
        modules = [f"model.layers.{block}.self_attn.{name}_proj" for block in range(12) for name in "qkvo"]
        for settings in [
            compressed(group(INT4), ignore=["lm_head", "re:.*self_attn.*"]),
            compressed(group(INT4), ignore=["lm_head", *modules]),
            compressed(group(INT4), ignore=["lm_head", r"re:^model\.layers\.\d+?\.\w+\.(?:[qkv]|o)_proj$"]),
            compressed(group(INT4, targets=["re:.*mlp.*"]), ignore=[]),
            {**FP8, "ignored_layers": modules},
            {**FP8, "ignored_layers": ["qkv_proj", "o_proj"]},
            {**FP8, "modules_to_not_convert": ["model.layers.*.self_attn"]},
            {**FP8, "modules_to_not_convert": [r"model\.layers\.[0-9]{1,2}\.self_attn"]},
            {"quant_method": "fbgemm_fp8", "modules_to_not_convert": ["lm_head", *modules]},
            {**AWQ, "modules_to_not_convert": ["attn"]},
            {**GPTQ, "dynamic": {r"-:.*\.self_attn\..*": {}}},
            {**GPTQ, "modules_in_block_to_quantize": [["mlp.up_proj", "mlp.gate_proj"], ["mlp.down_proj"]]},
            {**MODELOPT, "ignore": ["lm_head", "*self_attn*"]},
            {"quantization": {"quant_algo": "FP8", "exclude_modules": ["lm_head", "*.self_attn"]}},
        ]:
            self.assertEqual(unquantised(checkpoint(settings)), {"qkv": 12, "o": 12, "head": 1}, settings)

    def test_a_name_picks_no_more_than_its_method_would(self):
        one_block = {"qkv": 1, "o": 1, "gate-up": 1, "down": 1}
        for settings, expected in [
            ({**FP8, "modules_to_not_convert": ["model.layers.1"]}, one_block),
            ({**FP8, "modules_to_not_convert": ["model.layers.1.*"]}, one_block),
            ({**AWQ, "modules_to_not_convert": ["model.layers.1."]}, one_block),
            ({**FP8, "modules_to_not_convert": ["mlp.gate", "visual"]}, {}),
            (compressed(group(INT4), ignore=["lm_head", "re:mlp.*", "down_proj"]), {}),
            (compressed(group(INT4), ignore=["lm_head", r"re:model\.layers\.1.*down"]), {"down": 3}),
        ]:
            self.assertEqual(unquantised(checkpoint(settings)), {**expected, "head": 1}, settings)

    def test_regular_expressions_match_as_in_python(self):
        names = [f"model.layers.{block}.mlp.down_proj" for block in range(12)]
        for pattern in [
            r".*s\.11?\.mlp.down",
            r".*rs\.10*\.mlp\.downx{0,2}_",
            r"visual|.*\.[2-4]\..*down",
            r".*\.(visual|[^\d.]?7)\.mlp\.down_proj\Z",
            r".*\.\d{2}\b.+?n_proj$",
            r"model\.layers[\.\]]1+\W\S*down",
            r"layers.*down",
        ]:
            found = unquantised(checkpoint(compressed(group(INT4), ignore=["re:" + pattern])))
            self.assertEqual(found.get("down", 0), sum(bool(re.match(pattern, name)) for name in names), pattern)

    def test_blocks_may_differ(self):
        dynamic = {r"+:.*\.(0|1|2)\..*down": {"bits": 8, "group_size": 64}, r"-:model\.layers\.0\.": {}}
        found = [each[1:] for each in formats(checkpoint({**GPTQ, "dynamic": dynamic})) if each[0] == "down"]
        self.assertEqual(found, [(1, "bf16 bf16"), (2, "bf16 i8 --scale-b group64"), (9, "bf16 u4 --scale-b group128")])

    def test_a_name_counts_for_more_than_a_class(self):
        fp8 = group(eight("float", "tensor"), eight("float", "tensor"), ["re:.*down_proj"])
        mixed = {f"model.layers.{block}.mlp.down_proj": {"quant_algo": "FP8"} for block in range(12)}
        for settings, others in [
            (compressed(group(INT4), fp8), "bf16 u4 --scale-b group32"),
            ({**MODELOPT, "quant_algo": "MIXED_PRECISION", "quantized_layers": mixed}, "bf16 bf16"),
        ]:
            found = [types for _, _, types in formats(checkpoint(settings))]
            self.assertEqual(found, [others] * 3 + [TENSOR_SCALES, "bf16 bf16"])

    def test_the_head(self):
        tied = {**LLAMA, "tie_word_embeddings": True}
        for config, is_quantised in [
            (checkpoint({**GPTQ, "lm_head": True}), True),
            (checkpoint({**GPTQ, "lm_head": False, "dynamic": {".*": {"bits": 8}}}), False),
            (checkpoint({**AWQ, "lm_head": True}), True),
            (checkpoint(compressed(group(INT4), ignore=[])), True),
            (checkpoint(compressed(group(INT4), ignore=[]), tied), False),
            (checkpoint(compressed(group(INT4, targets=["Linear", "lm_head"]), ignore=[]), tied), True),
            (checkpoint({**MODELOPT, "ignore": ["model.embed_tokens"]}), True),
            (checkpoint({**MODELOPT, "ignore": []}), False),
        ]:
            self.assertEqual(unquantised(config), {} if is_quantised else {"head": 1}, config)

    def test_parts_that_differ_are_not_fused(self):
        config = checkpoint({**AWQ, "modules_to_not_convert": ["self_attn.kv_a_proj_with_mqa"]}, DEEPSEEK)
        found = [(each["name"], *each["problem"].split()[0:5:4]) for each in entries(config, "--tokens", "1")]
        self.assertEqual(found[:2], [("q-a", "1x384x512", "u4"), ("kv-a", "1x320x512", "bf16")])
        up = compressed(group(INT4), ignore=["lm_head", "re:.*up_proj"])
        self.assertEqual(unquantised(checkpoint(up)), {"up": 12, "head": 1})
        phi = {**LLAMA, "model_type": "phi3"}
        self.assertEqual(unquantised(checkpoint(up, phi)), {"gate-up": 12, "head": 1})

    def test_experts(self):
        wide = {"router": 10, "head": 1}
        for names, expected in [
            (["mlp.shared_experts"], {"shared-gate-up": 10, "shared-down": 10}),
            (
                ["model.layers.1.mlp", "model.layers.2.mlp.experts"],
                {"gate-up": 1, "down": 1, "experts-gate-up": 1, "experts-down": 1},
            ),
        ]:
            self.assertEqual(unquantised(checkpoint({**FP8, "ignored_layers": names}, DEEPSEEK)), {**wide, **expected})
        w2 = compressed(group(INT4), ignore=["lm_head", r"re:.*block_sparse_moe\.experts\.\d\.w2"])
        self.assertEqual(unquantised(checkpoint(w2, MIXTRAL)), {"router": 12, "experts-down": 12, "head": 1})
        one = checkpoint({**FP8, "ignored_layers": ["model.layers.5.mlp.experts.2.up_proj"]}, DEEPSEEK)
        self.assertIn("model.layers.5.mlp.experts.2.up_proj is not quantised as the experts before", refusal(one))

    def test_a_language_model_within_another(self):
        for prefix in ("model", "language_model.model", "model.language_model"):
            settings = {**FP8, "ignored_layers": [f"{prefix}.layers.3.mlp.down_proj", "vision_tower"]}
            for config in (
                checkpoint(settings, {"model_type": "llava", "text_config": LLAMA}),
                {"model_type": "llava", "text_config": checkpoint(settings)},
            ):
                self.assertEqual(unquantised(config), {"down": 1, "head": 1})
        self.assertIn(b"only its language model", run(config).stderr)

    def test_scales_from_flags_go_only_to_quantised_layers(self):
        config = checkpoint({**FP8, "ignored_layers": ["self_attn"]})
        self.assertEqual(formats(config, "--scaling", "row")[0], ("qkv", 12, "bf16 bf16"))
        self.assertEqual(down(config, "--scaling", "row"), "e4m3 e4m3 --scale-a row --scale-b row")
        self.assertEqual(down(config, "--scaling", "dynamic"), "bf16 e4m3 --scale-a dynamic --scale-b row")
        self.assertEqual(down(checkpoint(AWQ), "--scaling", "group32"), "bf16 u4 --scale-b group32 --zero-points yes")


class OtherFiles(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def save(self, name, value):
        (self.folder / name).write_text(json.dumps(value))
        return self.folder / name

    def test_settings_beside_the_configuration(self):
        for stem, name, settings, expected in [
            ("", "hf_quant_config.json", {"quantization": {"quant_algo": "FP8"}}, TENSOR_SCALES),
            ("kv_", "hf_quant_config.json", {"quantization": {"quant_algo": None}}, "bf16 bf16"),
            ("gptq_", "quantize_config.json", {"bits": 8, "group_size": -1}, "bf16 i8 --scale-b row"),
            (
                "awq_",
                "quant_config.json",
                {"w_bit": 4, "q_group_size": 64},
                "bf16 u4 --scale-b group64 --zero-points yes",
            ),
        ]:
            self.save(stem + name, settings)
            self.assertEqual(down(self.save(stem + "config.json", LLAMA)), expected)
        self.assertEqual(down(self.save("plain_config.json", LLAMA)), "bf16 bf16")
        self.assertEqual(down(self.save("config.json", checkpoint(GPTQ))), "bf16 u4 --scale-b group128")

    def test_a_bad_one_is_named(self):
        config = self.save("config.json", LLAMA)
        sibling = self.save("hf_quant_config.json", {"quantization": {"quant_algo": "NVFP4_AWQ"}})
        self.assertIn("hf_quant_config.json: the quant_algo 'NVFP4_AWQ' is not understood", refusal(config))
        sibling.write_text("{\n,")
        self.assertIn("hf_quant_config.json, line 2: it is not valid JSON", refusal(config))
        self.assertEqual(down(config, "--b", "bf16"), "bf16 bf16")

    def test_an_older_name_for_the_settings(self):
        self.assertEqual(down({**LLAMA, "compression_config": compressed(group(INT4))}), "bf16 u4 --scale-b group32")


class Schemes(unittest.TestCase):
    BLOCK = eight("float", "block", block_structure=[128, 128])

    def test_each_is_read_as_itself(self):
        sorted_int4 = "bf16 u4 --scale-b group32 --act-order yes"
        for weights, inputs, expected in [
            (self.BLOCK, None, "bf16 e4m3 --scale-b group128"),
            (
                self.BLOCK,
                eight("float", "group", group_size=128),
                "e4m3 e4m3 --scale-a 1x128 --scale-b 128x128 --scale-a-layout t",
            ),
            (eight("int", "channel"), eight("int", "tensor"), "i8 i8 --scale-a tensor --scale-b row"),
            (eight("float", "tensor"), eight("float", "token"), "e4m3 e4m3 --scale-a row --scale-b tensor"),
            ({"type": "float"}, {"type": "float"}, TENSOR_SCALES),
            ({"num_bits": 4, "group_size": 64}, None, "bf16 u4 --scale-b group64"),
            ({**INT4, "actorder": "dynamic"}, None, sorted_int4),
            ({**INT4, "actorder": "group"}, None, sorted_int4),
            ({**INT4, "actorder": "static"}, None, "bf16 u4 --scale-b group32"),
            (None, eight("float", "tensor"), "bf16 bf16"),
        ]:
            self.assertEqual(down(checkpoint(compressed(group(weights, inputs)))), expected)
        for settings, expected in [
            ({**GPTQ, "desc_act": True, "static_groups": True}, "bf16 u4 --scale-b group128"),
            ({**GPTQ, "group_size": 64.0}, "bf16 u4 --scale-b group64"),
            ({**MODELOPT, "quant_algo": "FP8_PER_CHANNEL_PER_TOKEN"}, "e4m3 e4m3 --scale-a row --scale-b row"),
            ({**MODELOPT, "quant_algo": "W4A16_AWQ", "group_size": 64}, "bf16 u4 --scale-b group64"),
        ]:
            self.assertEqual(down(checkpoint(settings)), expected)

    def test_none_is_taken_for_a_near_one(self):
        mxfp8, token = eight("float", "group", group_size=32), eight("int", "token")
        for settings, words in [
            (compressed(group(mxfp8, mxfp8)), "weights have a scale for each group of 1 by 32"),
            (compressed(group(eight("int", "group", group_size=128), token)), "each group of 1 by 128"),
            (compressed(group(eight("float", "channel"), mxfp8)), "inputs have a scale for each group"),
            (compressed(group(eight("float", "channel"), token)), "of the type float, and its inputs of int"),
            (compressed(group(eight("int", "channel"), {**token, "symmetric": False})), "inputs are not symmetric"),
            (compressed(group(INT4, token)), "only 8 bits on both sides"),
            (compressed(group({**INT4, "type": "float", "group_size": 64})), "groups of 16 or 32"),
            (compressed(group({**INT4, "strategy": "attn_head"})), "the strategy 'attn_head'"),
            (compressed(group(INT4), sparsity_config={"format": "sparse-24-bitmask"}), "sparse"),
            (compressed(group(INT4), group(eight("int", "channel"))), "an earlier group"),
            (compressed(group(INT4), ignore=["re:(?!.*mlp)"]), "'(?!' is not understood"),
            (compressed(group(INT4), ignore=["re:(a{99}){99}"]), "longer than the limit"),
            (compressed(group(INT4), ignore=["re:(mlp"]), "the regular expression '(mlp'"),
            ({**FP8, "weight_block_size": [1, 32]}, "not 128 by 128"),
            ({**FP8, "expert_dtype": "fp4"}, "expert_dtype is 'fp4'"),
            ({**FP8, "ignored_layers": [0]}, "ignored_layers: it must be a list of names"),
            ({**GPTQ, "desc_act": "true"}, "desc_act must be true or false"),
            ({**GPTQ, "dynamic": {".*down": {"bits": 2}}}, "2 bits"),
        ]:
            self.assertIn(words, refusal(checkpoint(settings)))


class Shards(unittest.TestCase):
    def test_none_cuts_a_block_of_scales(self):
        for settings, model, shards, words in [
            (BLOCKS, LLAMA, 4, "gate has 320 channels"),
            (BLOCKS, {**LLAMA, "head_dim": 64}, 2, "k has 64 channels"),
            (BLOCKS, DEEPSEEK, 2, "shared-gate has 448 channels"),
            (AWQ, LLAMA, 4, "down has 320 steps of k, and each 128"),
            (GPTQ, MIXTRAL, 4, "experts-down has 320 steps of k"),
        ]:
            message = refusal(checkpoint(settings, model), "--tp", str(shards))
            self.assertIn(f"--tp {shards} cuts a block of scales: a shard of {words}", message)

    def test_other_cuts_are_taken(self):
        self.assertIn("128x128", down(checkpoint(BLOCKS), "--tp", "2"))
        self.assertIn("group64", down(checkpoint({**AWQ, "group_size": 64}), "--tp", "4"))
        self.assertIn("act-order", down(checkpoint({**GPTQ, "desc_act": True}), "--tp", "4"))
        self.assertIn("--scale-b group128", down(checkpoint({**AWQ, "group_size": -1}), "--tp", "4"))
        self.assertEqual(down(checkpoint({**BLOCKS, "ignored_layers": ["mlp"]}), "--tp", "4"), "bf16 bf16")

    def test_parts_that_would_share_a_block_are_not_fused(self):
        config = checkpoint(BLOCKS, {**LLAMA, "num_key_value_heads": 1, "head_dim": 64})
        found = [(each["count"], each["problem"].split()[0]) for each in entries(config, "--tokens", "1")]
        self.assertEqual(found[:2], [(12, "1x256x512"), (24, "1x64x512")])


if __name__ == "__main__":
    unittest.main()
