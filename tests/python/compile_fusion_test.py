"""Pointwise steps that join a patched layer's product under Inductor. Predict mode accepts all."""

import json
import re

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo.utils import counters
from torch._inductor import config
from torch._inductor.utils import get_code, run_and_get_code
from transformers import DistilBertConfig, DistilBertModel

import gemm_jit
from gemm_jit.torch import _compile_offers, linear, patch, report, warm_up

pytestmark = pytest.mark.usefixtures("fresh_inductor")

ROWS, WIDTH = (2, 7), 32


@pytest.fixture(autouse=True)
def unpadded():
    """On a GPU, Inductor would decide by a timing whether to pad the rows, and padding keeps the steps apart."""
    with config.patch(shape_padding=False):
        yield


class Layers(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.biased = nn.Linear(WIDTH, WIDTH)
        self.gate, self.up = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(2))
        self.gain = nn.Parameter(torch.randn(WIDTH))

    def forward(self, x):
        return self.function(self, x)


def programs_in(codes):
    products = re.findall(r"extern_kernels\.gemm_jit_fused\('(.*?)'\)", "\n".join(codes))
    return [json.loads(product)[-1][0] for product in products]


def arranged(function, device="cpu"):
    return patch(Layers(function).to(device)), torch.randn(*ROWS, WIDTH, device=device)


def fusions_offered():
    return [product for product in _compile_offers.offered_in_this_process if product.fusion]


def llama_mlp(own, x):
    return x + own.biased(F.silu(own.gate(x)) * own.up(x))


def gpt2_gelu(own, x):
    y = own.up(x)
    return 0.5 * y * (1.0 + torch.tanh(0.79788 * (y + 0.044715 * torch.pow(y, 3.0))))


WHOLLY_FUSED = {
    "gelu": (lambda own, x: F.gelu(own.biased(x)), ["gelu("]),
    "gate and residual": (llama_mlp, ["silu(", "x1"]),  # the bias and the residual
    "written out": (gpt2_gelu, ["tanh("]),
    "all else": (lambda own, x: (1 - own.up(x).relu().erf() / 3).clamp(-0.5, 0.9) * own.gain - x.sigmoid(), ["erf("]),
}


@pytest.mark.parametrize("name", WHOLLY_FUSED)
@torch.no_grad()
def test_steps_join_their_product_and_leave_no_kernel_of_inductors(device, name):
    function, parts = WHOLLY_FUSED[name]
    model, x = arranged(function, device)
    found, codes = run_and_get_code(torch.compile(model, fullgraph=True), x)
    with torch.overrides.BaseTorchFunctionMode():  # under which a declining layer is PyTorch's
        torch.testing.assert_close(found, model(x), atol=1e-5, rtol=1e-4)
    assert all(part in program for part, program in zip(parts, programs_in(codes), strict=True))
    assert not re.search(r"(cpp|triton)\w*_fused_", codes[0])


def test_a_transformer_trains_with_its_biases_moved_out_as_on_a_gpu(monkeypatch):
    """Inductor then works out a fusion's shape again, since its inputs have changed."""
    monkeypatch.setattr("torch._inductor.fx_passes.post_grad.is_gpu", lambda _: True)
    sizes = DistilBertConfig(vocab_size=16, dim=WIDTH, hidden_dim=2 * WIDTH, n_heads=2, n_layers=1, dropout=0)
    model, ids, gradient = DistilBertModel(sizes), torch.randint(16, ROWS), torch.randn(*ROWS, WIDTH)

    def step(function):
        torch.manual_seed(0)
        return (result := function(ids)[0]), *torch.autograd.grad(result, [*model.parameters()], gradient)

    expected = step(model)
    with config.patch(fallback_random=True):  # so that dropout draws the same
        found, codes = run_and_get_code(step, torch.compile(patch(model), fullgraph=True))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert programs_in(codes)


def test_a_residual_joins_in_training_and_the_gradients_are_right(device):
    model, x = arranged(lambda own, x: own.gate(x + own.up(x)), device)
    trained = (x.requires_grad_(), model.gate.weight, model.up.weight)

    def step(function):
        return (result := function(x)), *torch.autograd.grad(result, trained, x.detach())

    found, codes = run_and_get_code(step, torch.compile(model, fullgraph=True))
    with torch.overrides.BaseTorchFunctionMode():
        torch.testing.assert_close(found, step(model), atol=1e-4, rtol=1e-4)
    assert len(programs_in(codes[:1])) == len(programs_in(codes[1:])) == 1


@torch.no_grad()
def test_a_wider_residual_makes_a_wider_result(device):
    model, x = arranged(lambda own, x: x.float() + own.up(x), device)
    model, x = model.bfloat16(), x.bfloat16()
    found, codes = run_and_get_code(torch.compile(model, fullgraph=True), x)
    torch.testing.assert_close(found, x.float() + x.float() @ model.up.weight.float().t())
    assert len(programs_in(codes)) == 1


def reads_twice(own, x):
    y = own.up(x)
    return y.relu() + y.sum()


def very_long(own, x):
    y = own.up(x)
    for number in range(100):
        y = y * (number + 0.5)
    return y


LEFT_APART = {
    "the steps are beyond the language's limits": very_long,
    "the product is needed too": reads_twice,
    "an operand is transposed": lambda own, x: own.up(x) + x.mT.contiguous().mT,
    "an operand has a value for each row": lambda own, x: own.up(x) * x[..., :1],
    "an operand would need a kernel": lambda own, x: own.up(x) * x.cos(),
    "a sum has a factor": lambda own, x: torch.add(own.up(x), x, alpha=2),
    "a view changes the columns": lambda own, x: own.up(x).view(-1, WIDTH // 2).relu(),
    "a number is not finite": lambda own, x: own.up(x) * torch.inf,
    "the layer is not patched": lambda own, x: F.linear(x, own.up.weight).relu() + own.gate(x).sum(),
}


@pytest.mark.parametrize("name", LEFT_APART)
@torch.no_grad()
def test_what_a_program_cannot_say_stays_inductors(name):
    model, x = arranged(LEFT_APART[name])
    assert "gemm_jit_mm" in get_code(torch.compile(model, fullgraph=True), x)[0]
    assert not fusions_offered()


@torch.library.custom_op("fusion_test::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


opaque.register_fake(torch.empty_like)


def attends(own, y):
    heads = y.view(*ROWS, 2, WIDTH // 2).transpose(1, 2)
    return F.scaled_dot_product_attention(heads, heads, heads)


READERS = {
    "dropout": (lambda own, y: F.dropout(y), False),
    "a norm": (lambda own, y: F.layer_norm(y, (WIDTH,)), False),
    "a copy into another order": (lambda own, y: y.mT.contiguous(), False),
    "steps on its halves": (lambda own, y: torch.mul(*y.chunk(2, -1)), False),
    "a wider type": (lambda own, y: y.double(), False),
    "the caller": (lambda own, y: y.mT, True),
    "a product and a sum": (lambda own, y: own.gate(y).sum() + y.sum(), True),
    "a product": (lambda own, y: own.gate(y), True),
    "a product with a bias": (lambda own, y: own.biased(y), True),
    "a product of a half": (lambda own, y: y.chunk(2, -1)[1] @ own.gate.weight[: WIDTH // 2], True),
    "a layer that never declines": (lambda own, y: linear(y, own.gate.weight), True),
    "attention": (attends, True),
    "a user's operator": (lambda own, y: opaque(y), True),
}


@pytest.mark.parametrize("name", READERS)
@torch.no_grad()
def test_steps_join_only_if_inductor_would_store_their_result(name):
    reader, joins = READERS[name]
    model, x = arranged(lambda own, x: reader(own, own.up(x).relu()))
    get_code(torch.compile(model, fullgraph=True), x)
    assert ["relu(" in product.fusion.text for product in fusions_offered()] == [True] * joins


@torch.no_grad()
def test_a_residual_joins_before_a_norm_which_then_reads_one_matrix_less():
    model, x = arranged(lambda own, x: F.layer_norm(x + own.up(x), (WIDTH,)))
    assert len(programs_in(get_code(torch.compile(model, fullgraph=True), x))) == 1


@pytest.mark.parametrize(("fused", "alone", "joins"), [(None, 5, False), (4, 5, False), (6, 5, True), (2, None, True)])
@torch.no_grad()
def test_they_join_only_where_that_saves_most(monkeypatch, fused, alone, joins):
    monkeypatch.setattr(_compile_offers, "offer", lambda **fields: fused if "epilogue" in fields else alone)
    model, x = arranged(lambda own, x: own.up(x).relu())
    assert len(programs_in(get_code(torch.compile(model, fullgraph=True), x))) == joins


@torch.no_grad()
def test_exact_rounding_between_steps_keeps_them_apart():
    model, x = arranged(lambda own, x: own.up(x).relu())
    with config.patch(emulate_precision_casts=True):
        assert not programs_in(get_code(torch.compile(model, fullgraph=True), x))


@torch.no_grad()
def test_a_fusion_is_cached_warmed_up_and_reported():
    model, x = arranged(lambda own, x: own.up(x).relu())
    for _ in range(3):
        torch.compiler.reset()
        torch.testing.assert_close(torch.compile(model)(x), (x @ model.up.weight.t()).relu())
    assert counters["inductor"]["fxgraph_cache_hit"] == 1

    gemm_jit.configure(mode="background", database=":memory:", budget=0.05)
    warm_up(model, [], progress=False)
    assert [row.tier for row in report(model) if row.product == "fused"] == ["tuned"]
