"""Under a tracer, matmul and pack are right or are refused."""

import numpy as np
import pytest
import torch
from exporting import torchscript
from torch.fx.experimental.proxy_tensor import make_fx

import gemm_jit

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

K = 32
X, W = torch.ones(4, K), torch.ones(K, 8)


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


TRACERS = {
    "jit.trace": lambda f: torchscript().trace(Calling(f), X),
    "make_fx": lambda f: make_fx(Calling(f))(X),
    "make_fx, before dispatch": lambda f: make_fx(Calling(f), pre_dispatch=True)(X),
    "make_fx, with fake tensors": lambda f: make_fx(Calling(f), tracing_mode="fake", _allow_non_fake_inputs=True)(X),
    "fx": lambda f: torch.fx.symbolic_trace(Calling(f)),
    "export": lambda f: torch.export.export(Calling(f), (X,), strict=False).module(),
    "vmap": lambda f: lambda x: torch.vmap(f)(x[None])[0],
    "functionalize": torch.func.functionalize,
}
CALLS = {
    "a": lambda x: gemm_jit.matmul(x, W),
    "b beside NumPy": lambda x: gemm_jit.matmul(np.ones((2, 4), np.float32), x),
    "bias": lambda x: gemm_jit.matmul(X, W, bias=x[0, :8]),
    "alpha": lambda x: gemm_jit.matmul(X, W, alpha=x[0, 0]),
    "pack": lambda x: gemm_jit.pack(x.to(torch.int8), x[:, :1].half()).memory,
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_tracer_is_refused(tracer, call):
    with pytest.raises(gemm_jit.UnsupportedError, match="would not see|stand-in"):
        TRACERS[tracer](CALLS[call])(X)


@torch.library.custom_op("gemm_jit_tests::product", mutates_args=())
def product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return gemm_jit.matmul(a, b)


product.register_fake(lambda a, b: a.new_empty(a.shape[0], b.shape[1]))


@pytest.mark.parametrize("tracer", TRACERS)
def test_an_operator_of_ones_own_is_traced(tracer):
    assert (TRACERS[tracer](lambda x: product(x, W))(100 * X) == 100 * K).all()


def test_compiled_code_runs_the_call_between_its_graphs():
    def function(x):
        out = x.new_ones(len(x), 8)
        gemm_jit.matmul(x * 2, W, out=out[:], c=out)
        return out + gemm_jit.matmul(x, W)

    torch.compiler.reset()
    compiled = torch.compile(function, backend="aot_eager")
    for rows in range(1, 5):
        assert (compiled(torch.full((rows, K), float(rows))) == 3 * rows * K + 1).all()
    with pytest.raises(gemm_jit.InvalidArgumentError, match="a requires a gradient"):
        compiled(X.clone().requires_grad_())


def test_a_default_device_is_no_tracer():
    with torch.device("cpu"):
        assert (gemm_jit.matmul(X, W) == K).all()
