"""From a model's folder, or from `problems`, to a table that serves the model with no compiler."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from checkpoint_models import llama, store
from expert_models import TOKENS, model_of
from quantized_experts_test import store_by_experts, store_gpt_oss

import gemm_jit
from gemm_jit.torch import from_pretrained, patch, problems, quantize

pytestmark = pytest.mark.filterwarnings("ignore:.*left to PyTorch")

BF16 = torch.bfloat16
SIZES = {"hidden_size": 128, "intermediate_size": 128, "num_attention_heads": 2, "num_hidden_layers": 1}
COMMAND = Path(gemm_jit.__file__).with_name("gemm-jit")

# It has no compiler, an empty database and the table. Anything but a winner of the table's counts as a miss.
SERVER = """
import sys, torch, gemm_jit, gemm_jit.torch
tokens = torch.arange(3, 11)[None]
for folder in sys.argv[2:]:
    model = gemm_jit.torch.from_pretrained(folder)
    pictures = {"pixel_values": torch.ones(1, 3, 8, 8, dtype=model.dtype)} if folder.endswith("llava") else {}
    if sys.argv[1] == "train":
        with torch.autocast("cpu", torch.bfloat16, enabled=model.dtype is torch.float32):
            loss = model.train()(tokens, labels=tokens).loss
        loss.backward()
    else:
        with torch.no_grad():
            assert model(tokens, **pictures).logits.isfinite().all()
stats = gemm_jit.stats()
assert stats.database_hits >= 3 and stats.misses == stats.compiles == 0, stats
"""


def run(*arguments, **settings):
    environment = {**os.environ, "GEMM_JIT_BACKEND": "cpu", **settings}
    done = subprocess.run([*map(str, arguments)], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return done


def serve(folder, workloads, work, models, *options):
    database, table = folder / "swept.db", folder / "table.db"
    run(COMMAND, "sweep", *workloads, *options, "--budget", "0.001", "--db", database)
    run(COMMAND, "export", "--db", database, "-o", table)
    run(COMMAND, "check", table, *workloads, *options)
    frozen = {"GEMM_JIT_MODE": "frozen", "GEMM_JIT_TABLES": str(table), "GEMM_JIT_DB": str(folder / "empty.db")}
    run(sys.executable, "-c", SERVER, work, *models, PATH="", GEMM_JIT_LOG="info", **frozen)


def built(kind, config, dtype=BF16):
    return kind(config).to(dtype).eval()


def gpt2(dtype=BF16):
    config = transformers.GPT2Config(n_embd=128, n_inner=128, n_layer=1, n_head=2, vocab_size=128)
    return built(transformers.GPT2LMHeadModel, config, dtype)


def bert():
    return built(transformers.BertForMaskedLM, transformers.BertConfig(**SIZES, vocab_size=128))


def llava():
    """Its one picture has one patch, which takes the place of token 3."""
    text = transformers.LlamaConfig(**SIZES, vocab_size=128)
    vision = transformers.SiglipVisionConfig(**SIZES, image_size=8, patch_size=8, vision_use_head=False)
    options = {"image_token_index": 3, "vision_feature_select_strategy": "full", "vision_feature_layer": -1}
    config = transformers.LlavaConfig(text_config=text, vision_config=vision, **options)
    return built(transformers.LlavaForConditionalGeneration, config)


SAVERS = {
    "llama": lambda folder: llama(vocab_size=128, tie_word_embeddings=True).save_pretrained(
        folder, max_shard_size=70000
    ),
    "mixtral": lambda folder: model_of("mixtral").save_pretrained(folder),
    "bert": lambda folder: bert().save_pretrained(folder),
    "gpt2": lambda folder: gpt2().save_pretrained(folder),
    "awq": lambda folder: store("awq", llama(vocab_size=128), folder),
    "gpt-oss": store_gpt_oss,
    "llava": lambda folder: llava().save_pretrained(folder),
}


def test_folders_are_swept_exported_and_served_with_no_miss(tmp_path):
    for name, save in SAVERS.items():
        save(tmp_path / name)
    folders = [tmp_path / name for name in SAVERS]
    serve(tmp_path, folders, "infer", folders, "--tokens", "1,8")


def test_a_training_step_is_served_with_no_miss(tmp_path):
    models = {"qwen": (model_of("qwen3_moe"), None), "gpt2": (gpt2(torch.float32), BF16)}
    for name, (model, autocast) in models.items():
        model.save_pretrained(tmp_path / name)
        problems(model.to("meta"), TOKENS.numel(), training=True, autocast=autocast).save(tmp_path / f"{name}.csv")
    serve(tmp_path, [tmp_path / f"{name}.csv" for name in models], "train", [tmp_path / name for name in models])


def listed(*arguments):
    rows = json.loads(run(COMMAND, "shapes", "--json", *arguments).stdout)
    return {row["problem"] for row in rows if row["name"] != "gate"}


def saved_quantized(format):
    return lambda folder: quantize(model_of("mixtral"), format, skip=["self_attn", "lm_head"]).save_pretrained(folder)


def stored(kind, dtype=BF16):
    return pytest.param(lambda folder: store(kind, llama(dtype, attention_bias=True), folder), id=f"{kind}-{dtype}")


@pytest.mark.parametrize(
    "save",
    [
        *map(stored, ("gptq", "gptq-side-file", "fp8-rows", "fp8-blocks", "autofp8", "w4a16-asymmetric", "w8a16")),
        *map(stored, ("w8a8", "mxfp4", "nvfp4", "nf4", "quark-int4", "quark-fp8", "mixed")),
        stored("awq", torch.float32),
        stored("fbgemm", torch.float32),
        pytest.param(lambda folder: store_by_experts("fp8-blocks", "qwen3_moe", folder), id="fp8 experts"),
        pytest.param(lambda folder: store_by_experts("gptq-v2", "mixtral", folder), id="gptq experts"),
        pytest.param(saved_quantized("nf4"), id="saved nf4"),
        pytest.param(saved_quantized("fp8"), id="saved fp8"),
    ],
)
def test_a_quantised_folder_gives_what_its_model_calls(save, tmp_path):
    save(tmp_path)
    problems(from_pretrained(tmp_path), 5).save(tmp_path / "called.csv")
    assert listed(tmp_path, "--tokens", "5") == listed(tmp_path / "called.csv")


def test_a_range_of_tokens_means_the_same_to_both_and_the_model_stays_as_it_is(tmp_path):
    model = llama()
    model.save_pretrained(tmp_path)
    assert {row.problem for row in problems(model, range(3, 301))} == listed(tmp_path, "--tokens", "3-300")
    assert (type(model.lm_head), problems(model.train(), 1)[0].product, model.training) == (
        torch.nn.Linear,
        "forward",
        True,
    )


def test_what_is_not_served_is_named():
    model = torch.nn.ModuleDict({"attention": torch.nn.MultiheadAttention(16, 2), "cell": torch.nn.GRUCell(16, 16)})
    with pytest.warns(UserWarning, match="2 modules"):
        workload = problems(patch(model), 4)
    assert not workload
    assert list(workload.unserved) == ["attention", "cell"]


def test_frozen_mode_declines_what_only_a_borrowed_kernel_would_serve(tmp_path, predicting):
    (tmp_path / "workload").write_text("4x32x32 --a f32 --layout nn")
    run(COMMAND, "precompile", tmp_path / "workload", "--db", tmp_path / "ahead.db")
    run(COMMAND, "export", "--db", tmp_path / "ahead.db", "-o", tmp_path / "table.db")
    try:
        gemm_jit.configure(mode="frozen", database=":memory:", tables=[tmp_path / "table.db"])
        for m, n in ((4, 32), (100, 32), (4, 33)):
            a, b = torch.ones(m, 32), torch.ones(32, n)
            assert (gemm_jit.matmul(a, b) == 32).all()
            assert (gemm_jit.matmul(a, b, only_if_faster=True) is None) == ((m, n) != (4, 32))
        gemm_jit.configure(mode="background", database=":memory:", tables=[tmp_path / "table.db"])
        assert (gemm_jit.matmul(a, b) == 32).all()
        assert (gemm_jit.stats().compiles, gemm_jit.stats().stand_ins) == (0, 1)
    finally:
        predicting()
