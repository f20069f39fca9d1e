"""`gemm_jit.moe`, against a loop over the slots in float64."""

import numpy as np
import pytest
import torch
from references import Int4Weights, assert_near

import gemm_jit
from gemm_jit import Experts, InvalidArgumentError, moe

TOKENS, EXPERTS, TOP_K, HIDDEN, WIDTH = 9, 5, 3, 128, 64
SWIGLU = {"activation": "silu", "gated": "halves"}


def swiglu(x):
    gate, up = x.chunk(2, -1)
    return torch.nn.functional.silu(gate) * up


def expected(x, ids, weights, up, down, gate=swiglu, up_bias=None):
    x, ids, weights, up, down = (each.cpu() for each in (x, ids, weights, up, down))
    total = torch.zeros(len(x), down.shape[2], dtype=torch.float64)
    for token, choice in np.ndindex(*ids.shape):
        if 0 <= (expert := int(ids[token, choice])) < len(up):
            sums = x[token].double() @ up[expert].double() + (0 if up_bias is None else up_bias[expert].cpu())
            total[token] += weights[token, choice].double() * (gate(sums) @ down[expert].double())
    return total


def operands(device="cpu", dtype=torch.float32):
    shapes = (TOKENS, HIDDEN), (EXPERTS, 2 * WIDTH, HIDDEN), (EXPERTS, HIDDEN, WIDTH)
    x, up, down = ((torch.randn(shape) / 4).to(device, dtype) for shape in shapes)
    ids = torch.randint(EXPERTS, (TOKENS, TOP_K), device=device)
    return x, ids, torch.rand(TOKENS, TOP_K, device=device), up.mT, down.mT


@pytest.mark.parametrize("routing", ["random", "one expert", "out of range"])
def test_any_routing(device, routing):
    x, ids, weights, up, down = operands(device, torch.bfloat16)
    if routing == "one expert":
        ids.fill_(3)
    elif routing == "out of range":
        ids[0], ids[1, 0], ids[2, 1], weights[0] = EXPERTS, -1, 1 << 32, torch.nan
    assert_near(moe(x, ids, weights, up, down, **SWIGLU), expected(x, ids, weights, up, down), roundings=2)


def test_more_choices_than_the_kernels_take_at_once(device):
    x, _, _, up, down = operands(device, torch.bfloat16)
    ids, weights = torch.randint(-1, EXPERTS, (TOKENS, 11), device=device), torch.rand(TOKENS, 11, device=device)
    assert_near(moe(x, ids, weights, up, down, **SWIGLU), expected(x, ids, weights, up, down), roundings=2)


def test_numpy_with_leading_dimensions_strided_ids_and_the_input_as_out():
    x, ids, weights, up, down = given = operands()
    wanted, input = expected(*given), x.numpy().reshape(3, 3, HIDDEN)
    strided = np.asfortranarray(ids.numpy().reshape(3, 3, TOP_K))
    assert (
        moe(input, strided, weights.numpy().reshape(3, 3, -1), up.numpy(), down.numpy(), out=input, **SWIGLU) is input
    )
    assert_near(x, wanted)


def test_no_tokens():
    x, ids, weights, up, down = operands()
    assert moe(x[:0], ids[:0], weights[:0], up, down, **SWIGLU).shape == (0, HIDDEN)


def test_a_program_as_the_gate_and_no_weights(device):
    x, ids, weights, up, down = operands(device)
    bias = torch.randn(EXPERTS, 2 * WIDTH, device=device)
    program = "x = acc + bias; d = min(even(x), 1) * odd(x)"
    found = moe(x, ids.int(), None, up, down, epilogue=program, operands={"bias": bias[:, None]})
    wanted = expected(x, ids, torch.ones_like(weights), up, down, lambda x: x[::2].clamp(max=1) * x[1::2], bias)
    assert_near(found, wanted)


def test_packed_experts_with_a_bias(device):
    x, ids, weights, _, down = operands(device, torch.float16)
    each, bias = [Int4Weights(2 * WIDTH, HIDDEN, 128) for _ in range(EXPERTS)], torch.randn(EXPERTS, 2 * WIDTH)
    arrays = (torch.stack([one.awq()[name] for one in each]).to(device) for name in ("qweight", "scales", "qzeros"))
    up = Experts(gemm_jit.pack(*arrays, layout="awq"), bias.to(device))
    wanted = expected(x, ids, weights, torch.stack([one.matrix for one in each]), down, up_bias=bias)
    assert_near(moe(x, ids, weights, up, down, **SWIGLU), wanted, roundings=3)


def test_matmul_gates_in_halves(device):
    x, _, _, up, _ = operands(device)
    assert_near(gemm_jit.matmul(x, up[0], **SWIGLU), swiglu(x.double() @ up[0].double()))


def test_a_declined_call_writes_nothing(predicting):
    given, out = operands(dtype=torch.bfloat16), torch.ones(TOKENS, HIDDEN, dtype=torch.bfloat16)
    gemm_jit.configure(mode="background", database=":memory:")
    try:
        assert moe(*given, out=out, only_if_faster=True, **SWIGLU) is None
    finally:
        predicting()
    assert (out == 1).all()


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        (0, lambda x: x[:, :-1], "up has k = 128"),
        (1, lambda ids: ids[:-1], "ids has the shape"),
        (1, lambda ids: ids.float(), "int32 or int64"),
        (2, lambda weights: weights.T, "weights has the shape"),
        (2, lambda weights: weights.double(), "F32, F16 or BF16"),
        (3, lambda up: up[0], "experts x k x n"),
        (3, lambda up: Experts(up, b_scale=torch.ones(EXPERTS)), "3 dimensions"),
        (4, lambda down: down[:-1], "there are 5 experts"),
        (4, lambda down: down.mT, "the gate gives 64 columns"),
    ],
)
def test_a_wrong_argument_is_named(place, change, message):
    given = list(operands())
    given[place] = change(given[place])
    with pytest.raises(InvalidArgumentError, match=message):
        moe(*given, **SWIGLU)


@pytest.mark.gpu
@pytest.mark.parametrize("tokens", [1, TOKENS])
def test_a_captured_graph_follows_the_routing_with_the_same_bits(tokens):
    x, ids, weights, up, down = operands("cuda", torch.bfloat16)
    given = x[:tokens], ids[:tokens], weights[:tokens], up, down
    moe(*given, **SWIGLU)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = moe(*given, **SWIGLU)
    for _ in range(3):
        ids.random_(-1, EXPERTS)
        graph.replay()
        assert torch.equal(out, moe(*given, **SWIGLU))
        assert_near(out, expected(*given), roundings=2)
