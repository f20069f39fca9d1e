"""A quantised layer of any format is stored, traced, warmed up and reported alike."""

import copy
import pickle

import pytest
import torch
from exporting import through_a_file, torchscript
from float_weights import FORMATS, FloatWeights
from references import assert_near, lora_term, small_integers
from safetensors.torch import load, save
from torch import nn

import gemm_jit
from gemm_jit.torch import Fp8Linear, Int4Linear, Int8Linear, LoraLinear, PackedLinear, quantize, report, warm_up

M, N, K = 6, 64, 128
BF16 = torch.bfloat16
each_format = pytest.mark.parametrize("format", [*FORMATS, "int8"])


def quantised(format, device="cpu"):
    return quantize(nn.Sequential(nn.Linear(K, N, dtype=BF16, device=device)).eval(), format)


def rows(device="cpu"):
    return torch.randn(M, K, device=device).to(BF16)


@pytest.mark.parametrize("format", FORMATS)
def test_a_packed_layer_with_its_gradient_and_an_adapter(device, format):
    weights, bias = FloatWeights.random(format, N, K), torch.randn(N).to(BF16)
    layer = PackedLinear(gemm_jit.pack(**weights.arguments(BF16)), bias, BF16).to(device, torch.float32)
    x, gradient, down, up = (torch.randn(shape).to(BF16) / 4 for shape in ((M, K), (M, N), (8, K), (N, 8)))
    expected = x.double() @ weights.matrix.t() + bias
    with torch.no_grad():
        adapted = LoraLinear(layer, down, up, 2).to(device)(x.to(device))
    assert_near(adapted, expected + lora_term(x, down, up, 2), 2)
    result = layer(x := x.to(device).requires_grad_())
    assert_near(result, expected, 2)
    assert_near(torch.autograd.grad(result, x, gradient.to(device))[0], gradient.double() @ weights.matrix, 2)
    assert f"format={format}" in repr(layer)


def test_a_packed_layer_takes_weights_of_8_bits(device):
    values, scales, x = torch.randint(-128, 128, (N, K)).char(), torch.rand(N, 1), rows()
    layer = PackedLinear(gemm_jit.pack(values.to(device), scales.to(device), a_dtype=BF16), None, BF16)
    assert_near(layer(x.to(device)), x.double() @ (values * scales.double()).t())
    assert "format=int8" in repr(layer)


INT8_SCALES = {
    "static": lambda: (torch.tensor(0.25).half(), torch.tensor([0.5]).half(), None),
    "dynamic, per channel": lambda: (torch.rand(N, 1).to(BF16), None, None),
    "fused": lambda: (torch.tensor([0.25, 3.0]), torch.tensor(0.5), (N // 2, N)),
}


@pytest.mark.parametrize("kind", INT8_SCALES)
def test_int8_checkpoints(device, kind):
    weight_scale, input_scale, ends = INT8_SCALES[kind]()
    weight, x, bias = torch.randint(-128, 128, (N, K)).char(), rows(), torch.randn(N).to(BF16)
    x[:, 0] = 127 / 16  # so that a row's own scale is exact
    layer = Int8Linear(weight, weight_scale, input_scale, bias, segment_ends=ends).to(device, torch.float16)
    step = 1 / 16 if input_scale is None else 0.5
    matrix = weight * weight_scale.double().reshape(-1, 1).repeat_interleave(N // weight_scale.numel(), 0)
    result = layer(given := x.to(device).requires_grad_())
    assert_near(result, (x.detach().double() / step).round() * step @ matrix.t() + bias)
    gradient = small_integers(M, N, dtype=BF16)
    assert_near(torch.autograd.grad(result, given, gradient.to(device))[0], gradient.double() @ matrix, 2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Int8Linear(torch.ones(N, K).byte(), torch.ones(())), "weight is torch.uint8"),
        (lambda: Int8Linear(torch.ones(N, 2 * K).char(), torch.ones(N, 2)), "weight_scale has the shape"),
        (lambda: Int8Linear(torch.ones(N, K).char(), torch.ones(N), torch.ones(K)), "input_scale has the shape"),
        (lambda: Fp8Linear(torch.ones(N, K).char(), torch.ones(())), "matrix of FP8"),
        (lambda: PackedLinear.from_float(torch.ones(N, K), dtype=torch.float32, format="nf4"), "dtype is 'float32'"),
        (
            lambda: PackedLinear(gemm_jit.pack(**FloatWeights.random("nf4", N, K).arguments()), None, torch.float32),
            "dtype is torch.float32",
        ),
    ],
)
def test_bad_tensors_are_refused_at_once(make, message):
    with pytest.raises(gemm_jit.InvalidArgumentError, match=message):
        make()


def loaded_from_safetensors(model, format, x):
    other = quantised(format, x.device)
    other.load_state_dict(load(save(model.state_dict())))
    return other


def compiled(model, format, x):
    torch.compiler.reset()
    return torch.compile(model, backend="aot_eager", fullgraph=True)


FORMS = {
    "state dict": loaded_from_safetensors,
    "pickle": lambda model, format, x: pickle.loads(pickle.dumps(copy.deepcopy(model))),
    "script": lambda model, format, x: through_a_file(torchscript().script(model), torch.jit),
    "trace": lambda model, format, x: through_a_file(torchscript().trace(model, x), torch.jit),
    "fx": lambda model, format, x: torch.fx.symbolic_trace(model),
    "export": lambda model, format, x: through_a_file(torch.export.export(model, (x,)), torch.export).module(),
    "compile": compiled,
}


@each_format
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_layer_gives_its_bits(device, format, form):
    model, x = quantised(format, device), rows(device)
    assert torch.equal(FORMS[form](model, format, rows(device))(x), model(x))


@pytest.mark.parametrize(("format", "kind"), [("int4", Int4Linear), ("fp8", Fp8Linear)])
def test_a_pickle_may_name_the_module_that_first_had_a_layer(format, kind):
    model, x = quantised(format), rows()
    pickled = pickle.dumps(model, protocol=2)
    earlier = pickled.replace(f"{kind.__module__}\n".encode(), b"gemm_jit.torch._quantized\n")
    assert earlier != pickled
    assert torch.equal(pickle.loads(earlier)(x), model(x))


@each_format
def test_after_a_warm_up_nothing_is_compiled_and_the_report_has_the_product(device, format, predicting):
    model = quantised(format, device)
    gemm_jit.configure(mode="predict", database=":memory:")
    try:
        assert [row.product for row in report(model)] == [None]
        warm_up(model, M, progress=False)
        warm = gemm_jit.stats()
        model(rows(device))
        assert warm.compiles > 0
        assert gemm_jit.stats() == warm._replace(cache_hits=warm.cache_hits + 1)
        assert [(row.product, row.sizes[1:], row.is_ours) for row in report(model)] == [("forward", (N, K), True)]
    finally:
        predicting()


def test_a_warm_up_in_training_covers_the_unpacking(device, predicting):
    down, up = (nn.Parameter(torch.ones(shape, dtype=BF16, device=device)) for shape in ((8, K), (N, 8)))
    layer = LoraLinear(quantised("nf4", device)[0], down, up)
    gemm_jit.configure(mode="predict", database=":memory:")
    try:
        warm_up(layer, M, progress=False)
        compiles = gemm_jit.stats().compiles
        layer(rows(device).requires_grad_()).backward(torch.ones(M, N, dtype=BF16, device=device))
        assert gemm_jit.stats().compiles == compiles
    finally:
        predicting()


def test_the_report_says_that_a_layer_is_on_no_device_of_ours():
    assert [row.reason for row in report(quantised("nf4").to("meta"))] == ["its weight is on meta"]
