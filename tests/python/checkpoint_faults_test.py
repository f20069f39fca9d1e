"""What from_pretrained does not know, or finds damaged, it refuses by name."""

import json
import re
import shutil
from functools import cache, reduce

import pytest
import torch
import transformers
from checkpoint_models import TOKENS, edit_tensors, llama, store
from checkpoint_writers import NINE, edit_config
from safetensors.torch import load_file

from gemm_jit import InvalidArgumentError, UnsupportedError
from gemm_jit.torch import from_pretrained, quantize

UP = "model.layers.0.mlp.up_proj"
GROUP = "config_groups.group_0"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    @cache
    def write(kind):
        folder = tmp_path_factory.mktemp(kind)
        if kind == "16-bit":
            llama().save_pretrained(folder)
        elif kind.startswith("saved-"):
            quantize(llama(), kind.removeprefix("saved-")).save_pretrained(folder)
        else:
            store(kind, llama(), folder)
        return folder

    return write


@pytest.fixture
def copy_of(written, tmp_path):
    return lambda kind: shutil.copytree(written(kind), tmp_path, dirs_exist_ok=True)


def set_entry(folder, path, value):
    *parents, key = path.split(".")
    edit_config(folder, lambda config: reduce(dict.get, parents, config["quantization_config"]).update({key: value}))


@pytest.mark.parametrize(
    ("kind", "path", "value"),
    [
        ("gptq", "quant_method", "hqq"),
        ("gptq", "bits", 8),
        ("gptq", "bits", 3),
        ("gptq", "checkpoint_format", "marlin"),
        ("gptq", "is_marlin_format", True),
        ("gptq", "pack_dtype", "int16"),
        ("gptq", "dynamic", {"+:.*down": {"bits": 2}}),
        ("awq", "version", "gemv"),
        ("awq", "zero_point", False),
        ("awq", "backend", "llm-awq"),
        ("fp8-blocks", "weight_block_size", [64, 64]),
        ("fp8-blocks", "fmt", "e5m2"),
        ("autofp8", "kv_cache_scheme", "static"),
        ("w4a16", f"{GROUP}.weights.num_bits", 2),
        ("w4a16", f"{GROUP}.format", "marlin-24"),
        ("w4a16", f"{GROUP}.input_activations", {"num_bits": 8}),
        ("w4a16", f"{GROUP}.output_activations", {"num_bits": 8}),
        ("w4a16", "sparsity_config.format", "sparse-24-bitmask"),
        ("w4a16", "transform_config", {"config_groups": {"u": {"type": "hadamard"}}}),
        ("w4a16", "kv_cache_scheme", {"num_bits": 8}),
        ("w8a16", f"{GROUP}.weights.symmetric", False),
        ("w8a8", f"{GROUP}.input_activations.symmetric", False),
        ("w8a8", f"{GROUP}.input_activations.num_bits", 4),
        ("mxfp4", f"{GROUP}.format", "mxfp8-quantized"),
        ("mxfp4", f"{GROUP}.weights.group_size", 16),
        ("modelopt-fp8", "quant_algo", "NVFP4_AWQ"),
        ("modelopt-fp8", "kv_cache_quant_algo", "FP8"),
        ("quark-int4", "export.pack_method", "order"),
        ("quark-int4", "export.weight_format", "fake_quantized"),
        ("quark-fp8", "global_quant_config.weight.dtype", "fp6_e2m3"),
        ("quark-fp8", "export.kv_cache_group", ["*k_proj"]),
        ("nf4", "bnb_4bit_quant_type", "fp4"),
        ("nf4", "load_in_8bit", True),
        ("saved-int4", "format_version", 2),
    ],
)
def test_an_unknown_scheme_is_refused_before_any_weight_is_sought(kind, path, value, copy_of):
    folder = copy_of(kind)
    set_entry(folder, path, value)
    (folder / "model.safetensors").unlink()
    with pytest.raises(UnsupportedError, match=re.escape(f"quantization_config.{path}")):
        from_pretrained(folder)


@pytest.mark.parametrize(
    ("kind", "path", "value", "message"),
    [
        ("gptq", "group_size", "64", "group_size"),
        ("gptq", "group_size", 32, "qzeros has the shape"),
        ("gptq", "format", "gptq_v2", "differ"),
        ("gptq", "dynamic", {"+:(": {}}, "pattern"),
        ("w4a16", f"{GROUP}.targets", ["re:.*down"], "_proj: .* no target"),
        ("w4a16-asymmetric", f"{GROUP}.weights.symmetric", True, "weight_zero_point is not zero"),
        ("w4a16", f"{GROUP}.weights.actorder", "group", "has no .*weight_g_idx"),
    ],
)
def test_settings_that_are_malformed_or_belie_the_tensors(kind, path, value, message, copy_of):
    folder = copy_of(kind)
    set_entry(folder, path, value)
    with pytest.raises(InvalidArgumentError, match=message):
        from_pretrained(folder)


@pytest.mark.parametrize("kind", [*NINE, "autofp8", "quark-int4", "compressed-nvfp4", "saved-nf4", "saved-fp8"])
def test_each_tensor_of_a_layer_is_named_when_missing_or_misshapen(kind, copy_of):
    keys = [key for key in load_file(copy_of(kind) / "model.safetensors") if key.startswith(f"{UP}.")]
    assert len(keys) >= 2
    for key in keys:
        if "fp4" in kind and ".input_" in key:
            continue  # it is not used
        for change in (lambda t, key=key: t.pop(key), lambda t, key=key: t.update({key: t[key].flatten().repeat(2)})):
            folder = copy_of(kind)
            edit_tensors(folder, change)
            with pytest.raises(InvalidArgumentError, match=re.escape(UP)) as refused:
                from_pretrained(folder)
            assert key.removeprefix(f"{UP}.") in str(refused.value)


@pytest.mark.parametrize("kind", ["awq", "16-bit"])
@pytest.mark.parametrize("start", ["model.norm", "lm_head", UP])
def test_a_module_with_no_tensors_is_not_drawn_at_random(kind, start, copy_of):
    folder = copy_of(kind)
    edit_tensors(folder, lambda tensors: [tensors.pop(key) for key in list(tensors) if key.startswith(start)])
    with pytest.raises(InvalidArgumentError, match=f"has no {start}.weight"):
        from_pretrained(folder)


@pytest.mark.parametrize("kind", ["awq", "16-bit"])
def test_a_misshapen_tensor_of_another_module(kind, copy_of):
    folder = copy_of(kind)
    edit_tensors(folder, lambda tensors: tensors.update({"model.norm.weight": torch.ones(1)}))
    with pytest.raises(InvalidArgumentError, match=r"model.norm.weight has the shape \(1,\)"):
        from_pretrained(folder)


@pytest.mark.parametrize("kind", ["awq", "16-bit"])
@pytest.mark.parametrize(("kept", "message"), [(-1, "is cut short, in model[.]"), (100, "has no whole .* header")])
def test_a_truncated_file(kind, kept, message, copy_of):
    file = copy_of(kind) / "model.safetensors"
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(InvalidArgumentError, match=f"model.safetensors {message}"):
        from_pretrained(file.parent)


@pytest.mark.parametrize(
    ("kind", "key", "tensor"),
    [
        ("nf4", f"{UP}.weight.quant_map", torch.linspace(-1, 1, 16)),
        ("nvfp4", f"{UP}.pre_quant_scale", torch.ones(128)),
        ("fp8-rows", f"{UP}.input_scale", torch.ones(1)),
        ("awq", "model.layers.0.mlp.act_fn.scales", torch.ones(128)),
        ("autofp8", "model.layers.0.self_attn.k_scale", torch.ones(())),
        ("autofp8", "model.layers.0.self_attn.k_proj.output_scale", torch.ones(())),
    ],
)
def test_a_tensor_that_would_change_the_results_is_not_passed_over(kind, key, tensor, copy_of):
    folder = copy_of(kind)
    edit_tensors(folder, lambda tensors: tensors.update({key: tensor}))
    with pytest.raises(UnsupportedError, match=key):
        from_pretrained(folder)


@torch.no_grad()
def test_kv_scales_are_ignored_on_request_and_modules_that_the_model_lacks_always(copy_of):
    folder = copy_of("autofp8")
    logits = from_pretrained(folder)(TOKENS).logits
    keys = ["model.layers.0.self_attn.k_scale", "model.layers.0.self_attn.v_proj.v_scale", "mtp.fc.weight_scale"]
    edit_tensors(folder, lambda tensors: tensors.update({key: torch.tensor(2.0) for key in keys}))
    set_entry(folder, "kv_cache_scheme", "static")
    assert torch.equal(from_pretrained(folder, ignore_kv_scales=True)(TOKENS).logits, logits)


def test_quantised_tensors_with_no_settings(copy_of):
    folder = copy_of("autofp8")
    edit_config(folder, lambda config: config.pop("quantization_config"))
    with pytest.raises(UnsupportedError, match="_scale: .*quantization_config"):
        from_pretrained(folder)


def test_a_quantised_embedding(copy_of):
    folder, name = copy_of("fbgemm"), "model.embed_tokens"
    edit_tensors(folder, lambda t: t.update({f"{name}.weight": t[f"{name}.weight"].to(torch.float8_e4m3fn)}))
    with pytest.raises(UnsupportedError, match=f"{name} is quantised"):
        from_pretrained(folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gguf_file": "model.gguf"}, "GGUF"),
        ({"use_safetensors": False}, "unpickled"),
        ({"quantization_config": {"quant_method": "fp8"}}, "call quantize"),
        ({"device_map": {"model": "cpu", "lm_head": "disk"}}, "offloaded"),
        ({"tp_plan": "auto"}, "sharded"),
    ],
)
def test_options_that_cannot_be_honoured(options, message, written):
    with pytest.raises(UnsupportedError, match=message):
        from_pretrained(written("awq"), **options)


@pytest.mark.parametrize("kind", ["awq", "16-bit"])
@pytest.mark.parametrize("has_index", [False, True])
def test_nothing_is_unpickled(kind, has_index, copy_of, monkeypatch):
    folder = copy_of(kind)
    tensors = load_file(folder / "model.safetensors")
    torch.save(tensors, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    if has_index:
        index = {"metadata": {}, "weight_map": dict.fromkeys(tensors, "pytorch_model.bin")}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    monkeypatch.setattr(torch, "load", lambda *args, **options: pytest.fail("it was unpickled"))
    with pytest.raises((OSError, UnsupportedError), match="safetensors"):
        from_pretrained(folder)


def test_an_adapters_folder_is_told_from_a_models(tmp_path):
    (tmp_path / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": "a/base"}))
    with pytest.raises(UnsupportedError, match="adapter: .* a/base"):
        from_pretrained(tmp_path)


def test_a_checkpoints_code_runs_only_on_request(copy_of, monkeypatch):
    folder = copy_of("awq")
    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(folder / "modules"))
    (folder / "own.py").write_text(
        f"import pathlib\nimport transformers\npathlib.Path({str(folder / 'ran')!r}).touch()\n"
        "class OwnConfig(transformers.LlamaConfig):\n    model_type = 'own'\n"
        "class OwnModel(transformers.LlamaForCausalLM):\n    config_class = OwnConfig\n"
    )
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    edit_config(folder, lambda config: config.update(model_type="own", architectures=["OwnModel"], auto_map=classes))
    with pytest.raises(ValueError, match="trust_remote_code"):
        from_pretrained(folder)
    assert not (folder / "ran").exists()
    model = from_pretrained(folder, trust_remote_code=True)
    assert (type(model).__name__, type(model.get_submodule(UP)).__name__) == ("OwnModel", "Int4Linear")
