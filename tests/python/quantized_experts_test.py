"""Quantised experts, from checkpoints and from `quantize`."""

import copy
import os
import pickle
from functools import partial

import pytest
import torch
from checkpoint_models import edit_tensors
from checkpoint_writers import WRITERS, edit_config, fp8_tensors
from expert_models import EXPERTS, HIDDEN, TOKENS, WIDTH, experts_of, model_of, result_and_gradients, routed_tokens
from references import assert_near
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from gemm_jit import InvalidArgumentError, UnsupportedError
from gemm_jit.torch import from_pretrained, quantize, report, unpatch

BF16 = torch.bfloat16
BY_EXPERTS = "model.layers.0.mlp.experts"
FP8_ROUNDINGS = 14  # of bf16, for inputs that are rounded to 3 bits in each of two products


@torch.no_grad()
def store_by_experts(kind, family, folder):
    """As checkpoints have them, a linear layer at a time. Returns the model that this stands for."""
    model = model_of(family)
    model.save_pretrained(folder)
    experts, names = (
        experts_of(model),
        ("w1", "w3", "w2") if family == "mixtral" else ("gate_proj", "up_proj", "down_proj"),
    )
    parent = BY_EXPERTS.replace("mlp", "block_sparse_moe") if family == "mixtral" else BY_EXPERTS
    writer = WRITERS[kind]
    if kind == "nvfp4" and not os.environ.get("GEMM_JIT_TEST_STRICT"):
        pytest.importorskip("modelopt")

    def encode(tensors):
        for expert in range(EXPERTS):
            for name, matrix in zip(
                names, (*experts.gate_up_proj[expert].chunk(2), experts.down_proj[expert]), strict=True
            ):
                stem, (parts, decoded) = f"{parent}.{expert}.{name}", writer.encode(matrix)
                del tensors[f"{stem}.weight"]
                tensors.update({f"{stem}.{suffix}": each.contiguous() for suffix, each in parts.items()})
                if writer.is_static:
                    tensors[f"{stem}.input_scale"] = torch.tensor(0.1)
                matrix.copy_(decoded.weight)

    edit_tensors(folder, encode)
    edit_config(folder, lambda config: config.update(quantization_config=writer.settings))
    return model


@torch.no_grad()
def store_gpt_oss(folder):
    model = model_of("gpt_oss")
    model.save_pretrained(folder)

    def encode(tensors):
        for name, n, k in (("gate_up_proj", 2 * WIDTH, HIDDEN), ("down_proj", HIDDEN, WIDTH)):
            blocks = torch.randint(256, (EXPERTS, n, k // 32, 16), dtype=torch.uint8)
            scales = torch.randint(120, 123, blocks.shape[:-1], dtype=torch.uint8)
            del tensors[f"{BY_EXPERTS}.{name}"]
            tensors.update({f"{BY_EXPERTS}.{name}_blocks": blocks, f"{BY_EXPERTS}.{name}_scales": scales})
            getattr(experts_of(model), name).copy_(convert_moe_packed_tensors(blocks, scales))

    edit_tensors(folder, encode)
    edit_config(folder, lambda config: config.update(quantization_config={"quant_method": "mxfp4"}))
    return model


def bytes_of(module):
    return sum(each.nbytes for each in module.state_dict().values())


@pytest.mark.parametrize(
    ("store", "roundings"),
    [
        pytest.param(store_gpt_oss, 3, id="gpt-oss"),
        pytest.param(partial(store_by_experts, "fp8-blocks", "qwen3_moe"), FP8_ROUNDINGS, id="fp8-blocks"),
        pytest.param(partial(store_by_experts, "autofp8", "mixtral"), FP8_ROUNDINGS, id="fp8-tensors"),
        pytest.param(partial(store_by_experts, "gptq-v2", "mixtral"), 3, id="gptq"),
        pytest.param(partial(store_by_experts, "nvfp4", "deepseek_v3"), 3, id="nvfp4"),
    ],
)
def test_a_checkpoint_stays_packed_passes_gradients_on_and_is_saved(store, roundings, device, tmp_path):
    exact = experts_of(store(tmp_path)).float().requires_grad_(False).to(device)
    model, found = from_pretrained(tmp_path, device_map=device, output_loading_info=True)
    assert not any(found.values())
    experts, (x, ids, weights) = experts_of(model).requires_grad_(False), routed_tokens(BF16, device)
    assert bytes_of(experts) < 0.3 * bytes_of(exact)
    with torch.no_grad():
        assert_near(experts(x, ids, weights), exact(x.float(), ids, weights.float()), roundings)
    limit = getattr(experts, "limit", None)
    exact.limit = experts.limit = 100.0  # or a rounding might cross it, and change a gradient altogether
    wanted = result_and_gradients(exact, x.float(), ids, weights.float())
    for pair in zip(result_and_gradients(experts, x, ids, weights), wanted, strict=True):
        assert_near(*pair, roundings)

    experts.limit = limit
    model.save_pretrained(tmp_path / "saved")
    with torch.no_grad():
        logits = model(TOKENS.to(device)).logits
        for again in from_pretrained(tmp_path / "saved", device_map=device), pickle.loads(pickle.dumps(model)):
            assert torch.equal(again(TOKENS.to(device)).logits, logits)


@torch.no_grad()
def test_act_order_experts_are_right_and_warn(tmp_path):
    exact, given = experts_of(store_by_experts("gptq", "qwen3_moe", tmp_path)), routed_tokens(BF16)
    with pytest.warns(UserWarning, match="act-order"):
        model = from_pretrained(tmp_path)
    assert_near(experts_of(model)(*given), exact(*given), roundings=4)


@torch.no_grad()
def test_fp8_experts_in_one_tensor(tmp_path):
    model, given = model_of("qwen3_moe"), routed_tokens(BF16)
    model.save_pretrained(tmp_path, save_original_format=False)

    def encode(tensors):
        for key in (f"{BY_EXPERTS}.gate_up_proj", f"{BY_EXPERTS}.down_proj"):
            parts = [fp8_tensors("scale", (128, 128), each)[0] for each in tensors[key]]
            for suffix, name in (("", "weight"), ("_scale_inv", "scale")):
                tensors[key + suffix] = torch.stack([each[name] for each in parts])

    edit_tensors(tmp_path, encode)
    edit_config(tmp_path, lambda config: config.update(quantization_config=WRITERS["fp8-blocks"].settings))
    assert_near(experts_of(from_pretrained(tmp_path))(*given), experts_of(model)(*given), 2 * FP8_ROUNDINGS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, stem: t.pop(f"{stem}.weight_scale_inv"), "no .*experts.1.up_proj.weight_scale_inv"),
        (lambda t, stem: [t.pop(key) for key in list(t) if stem in key], "up_proj of expert 1 is missing"),
        (
            lambda t, stem: t.update({f"{stem}.weight": t[f"{stem}.weight"][1:]}),
            "experts.1.up_proj.weight has the shape",
        ),
        (lambda t, stem: t.update({f"{stem}.bias": torch.ones(WIDTH)}), "has a bias"),
        (lambda t, stem: t.update({f"{stem.replace('.1.', '.4.')}.weight": t[f"{stem}.weight"].clone()}), "only 4"),
    ],
)
def test_a_faulty_expert_is_named(change, message, tmp_path):
    store_by_experts("fp8-blocks", "qwen3_moe", tmp_path)
    edit_tensors(tmp_path, lambda tensors: change(tensors, f"{BY_EXPERTS}.1.up_proj"))
    with pytest.raises((InvalidArgumentError, UnsupportedError), match=message):
        from_pretrained(tmp_path)


@torch.no_grad()
def test_quantize_rounds_experts_unless_they_are_skipped():
    original, given = model_of("gpt_oss"), routed_tokens(BF16)
    assert isinstance(experts_of(quantize(copy.deepcopy(original), "mxfp4", skip="experts")).down_proj, torch.Tensor)
    experts = experts_of(unpatch(quantize(copy.deepcopy(original), "mxfp4")))
    assert bytes_of(experts) < 0.6 * bytes_of(experts_of(original))
    wanted = experts_of(original)(*given).float()
    assert (experts(*given) - wanted).norm() < 0.25 * wanted.norm()
    assert torch.equal(experts.float()(given[0].float(), *given[1:]), experts(*given).float())
    assert {row.product for row in report(experts) if row.is_ours} == {"up", "down"}
    with pytest.raises(InvalidArgumentError, match="quantised otherwise"):
        experts.load_state_dict(experts_of(quantize(original, "int4")).state_dict())
