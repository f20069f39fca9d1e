"""What ran before patch or quantize runs after: every kind of tensor, of derivative and of tracer."""

import copy
import pickle

import peft
import pytest
import torch
import torch.nn.functional as F
from exporting import through_a_file, torchscript
from references import assert_near
from torch import nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.flop_counter import FlopCounterMode
from transformers.pytorch_utils import Conv1D

import gemm_jit
from gemm_jit.torch import Linear, linear, patch, quantize

M, WIDTH = 4, 32


class Tagged(torch.Tensor):
    pass


def jagged(model, x):
    nested = torch.nested.nested_tensor([x[:1], x[1:]], layout=torch.jagged, requires_grad=True)
    result = model(nested) + nested  # which needs the same offsets
    return result.values(), torch.autograd.grad(result.values().sum(), nested)[0].values()


def dual(model, x):
    with forward_ad.dual_level():
        return (*forward_ad.unpack_dual(model(forward_ad.make_dual(x, x.flip(0)))), model(x))


def double_backward(model, x):
    (gradient,) = torch.autograd.grad(model(x.requires_grad_()).square().sum(), x, create_graph=True)
    return gradient, torch.autograd.grad(gradient.square().sum(), x)[0]


def with_named_rows(x):
    if not hasattr(x, "refine_names"):
        pytest.skip("this PyTorch has no named tensors")
    return x.refine_names("rows", None)


def exported(model, x, **options):
    return torch.export.export(model, (x,), **options).module()


def under_autocast(convert):
    def use(model, x):
        converted = convert(model, x)
        with torch.autocast(x.device.type, torch.float16):
            return converted(x)

    return use


def compiled(function, x):
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager", fullgraph=True)(x)


def flops(model, x):
    with FlopCounterMode(display=False) as counter:
        model(x)
    return torch.tensor(float(counter.get_total_flops()))


def ensemble(model, x):
    parameters, buffers = torch.func.stack_module_state([model, copy.deepcopy(model)])
    return torch.vmap(lambda *state: torch.func.functional_call(model, state, x))(parameters, buffers)


def energy(model):
    return lambda x: model(x).square().sum()


USES = {
    "negative view": lambda model, x: model(torch._neg_view(x)),
    "zero tensor": lambda model, x: model(torch._efficientzerotensor(x.shape, dtype=x.dtype, device=x.device)),
    "sparse": lambda model, x: model(x.to_sparse()),
    "jagged": jagged,
    "nested": lambda model, x: model(torch.nested.nested_tensor([x[:1], x[1:]])).unbind(),
    "subclass": lambda model, x: model(x.as_subclass(Tagged)),
    "wrapper subclass": lambda model, x: model(TwoTensor(x, -x)).b,
    "named": lambda model, x: model(with_named_rows(x)).align_to("rows", ...).rename(None),
    "meta": lambda model, x: torch.tensor(model.to("meta")(x.to("meta")).shape).float(),
    "dual": dual,
    "double backward": double_backward,
    "batched backward": lambda model, x: torch.autograd.functional.jacobian(model, x, vectorize=True),
    "vmap": lambda model, x: torch.vmap(model, 1)(x.t()),
    "ensemble": ensemble,
    "jvp": lambda model, x: torch.func.jvp(model, (x,), (x.flip(0),)),
    "grad of each": lambda model, x: torch.vmap(torch.func.grad(energy(model)))(x),
    "hessian": lambda model, x: torch.func.hessian(energy(model))(x[0]),
    "forward over forward": lambda model, x: torch.func.jacfwd(torch.func.jacfwd(energy(model)))(x[0]),
    "functionalize": lambda model, x: torch.func.functionalize(model)(x),
    "make_fx": lambda model, x: make_fx(model)(x)(x.flip(0)),
    "fx": lambda model, x: torch.fx.symbolic_trace(model)(x),
    "script of fx": lambda model, x: torchscript().script(torch.fx.symbolic_trace(model))(x),
    "fx under autocast": under_autocast(lambda model, x: torch.fx.symbolic_trace(model)),
    "script": lambda model, x: through_a_file(torchscript().script(model), torch.jit)(x.flip(0)),
    "trace": lambda model, x: through_a_file(torchscript().trace(model, x), torch.jit)(x.flip(0)),
    "export": lambda model, x: through_a_file(torch.export.export(model, (x,)), torch.export).module()(x.flip(0)),
    "strict export": lambda model, x: exported(model, x, strict=True)(x.flip(0)),
    "export under autocast": under_autocast(exported),
    "jvp of an export": lambda model, x: torch.func.jvp(exported(model, x), (x,), (x.flip(0),)),
    "compiled backward": lambda model, x: torch.autograd.grad(compiled(energy(model), x.requires_grad_()), x),
    "compiled grad": lambda model, x: compiled(torch.func.grad(energy(model)), x),
    "copies": lambda model, x: pickle.loads(pickle.dumps(copy.deepcopy(model)))(x),
    "flops": flops,
}
CHANGES = {
    "patch": patch,
    "always": lambda model: patch(model, always=True),
    "batch-invariant": lambda model: patch(model, batch_invariant=True),
    "int4": lambda model: quantize(model, "int4"),
    "fp8": lambda model: quantize(model, "fp8"),
}


def exactly_quantisable(device):
    """Its weights are kept by both formats."""
    layer = nn.Linear(WIDTH, WIDTH, device=device, dtype=torch.bfloat16)
    layer.weight.data = torch.randint(-1, 2, (WIDTH, WIDTH), device=device).bfloat16() * 15 / 16
    layer.weight.data[:, :2] = torch.tensor([-15 / 16, 30 / 16])
    return nn.Sequential(layer).eval()


def assert_same_use(use, theirs, ours, device, roundings):
    x = torch.randint(-2, 3, (M, WIDTH), device=device).bfloat16()
    expected, found = (USES[use](model, x.clone()) for model in (theirs, ours))
    for mine, right in zip(*(each if isinstance(each, tuple) else (each,) for each in (found, expected)), strict=True):
        assert (type(mine), mine.dtype) == (type(right), right.dtype)
        assert_near(mine.bfloat16(), right, roundings)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("use", USES)
def test_what_ran_before_runs_after(device, use, change):
    if (use, change) == ("named", "batch-invariant"):
        pytest.skip("only PyTorch's operators take names, and they are not batch-invariant")
    if (use, device) == ("sparse", "cuda"):
        pytest.skip("PyTorch itself lacks it there in bf16")
    model = exactly_quantisable(device)
    assert_same_use(use, model, CHANGES[change](copy.deepcopy(model)), device, 2)


@pytest.mark.parametrize("change", ["patch", "always", "int4"])
@pytest.mark.parametrize(
    "use", ["negative view", "jagged", "subclass", "dual", "hessian", "export", "compiled backward"]
)
def test_so_does_a_peft_layer(device, use, change):
    config = peft.LoraConfig(r=8, target_modules=["0"], init_lora_weights=False)
    model = peft.inject_adapter_in_model(config, exactly_quantisable(device))
    assert_same_use(use, model, CHANGES[change](copy.deepcopy(model)), device, 3)


@pytest.mark.parametrize("use", ["script", "fx", "trace", "jvp"])
@pytest.mark.parametrize("always", [False, True])
def test_so_does_a_conv1d(use, always):
    model = nn.Sequential(Conv1D(WIDTH, WIDTH)).bfloat16()
    assert_same_use(use, model, patch(copy.deepcopy(model), always=always), "cpu", 2)
    assert patch(model, always=always)[0](x=torch.ones(M, WIDTH).bfloat16()).shape == (M, WIDTH)


@pytest.mark.parametrize("always", [False, True])
def test_torchscript_needs_no_operator_of_ours(always):
    model, x = patch(nn.Linear(WIDTH, WIDTH), always=always), torch.ones(M, WIDTH)
    for converted in (torchscript().script(model), torchscript().trace(model, x)):
        assert "gemm_jit::linear" not in str(converted.inlined_graph)


ARGUMENTS = {
    "negated weight": lambda x, w, b: (x, torch._neg_view(w), b),
    "negated bias": lambda x, w, b: (x, w, torch._neg_view(b)),
    "zero weight": lambda x, w, b: (x, torch._efficientzerotensor(w.shape), b),
    "conjugate": lambda x, w, b: (torch.complex(x, x).conj(), torch.complex(w, -w)),
    "integers": lambda x, w, b: (x.long(), w.long()),
    "sparse weight": lambda x, w, b: (x, w.to_sparse_csr(), b),
    "mkldnn": lambda x, w, b: (x.to_mkldnn(), w, b),
    "named": lambda x, w, b: (with_named_rows(x), w, b),
    "a vector of weights": lambda x, w, b: (x, w[0]),
    "one bias": lambda x, w, b: (x, w, b[0]),
    "a bias for each row": lambda x, w, b: (x, w, x),
}


@pytest.mark.parametrize("kind", ARGUMENTS)
def test_linear_takes_what_pytorchs_takes(kind):
    arguments = ARGUMENTS[kind](*(torch.randint(-2, 3, s).float() for s in ((M, WIDTH), (WIDTH, WIDTH), (WIDTH,))))
    found, expected = linear(*arguments), F.linear(*arguments)
    assert (getattr(found, "names", None), found.layout) == (getattr(expected, "names", None), expected.layout)
    assert found.to_dense().tolist() == expected.to_dense().tolist()


def test_a_layer_with_a_sparse_weight_is_left_alone():
    model = exactly_quantisable("cpu")
    model[0].weight = nn.Parameter(model[0].weight.to_sparse())
    with pytest.warns(UserWarning, match="no layer"):
        assert type(quantize(patch(model), "fp8")[0]) is nn.Linear


def test_batch_invariance_is_never_left_to_pytorch():
    layer, x = patch(nn.Linear(WIDTH, WIDTH), batch_invariant=True), torch.randn(M, WIDTH)
    assert torch.equal(torch.func.jvp(layer, (x,), (x,))[0], layer(x))
    with pytest.raises(gemm_jit.InvalidArgumentError, match="bias has the shape"):
        linear(x, layer.weight, x, batch_invariant=True)


@pytest.mark.parametrize("change", ["patch", "always", "int4", "fp8"])
@pytest.mark.parametrize("is_hooked", [False, True])
@torch.no_grad()
def test_pytorchs_encoder(change, is_hooked):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(WIDTH, 4, WIDTH, batch_first=True), 1).eval().bfloat16()
    if is_hooked:
        model.layers[0].linear1.register_forward_hook(lambda *_: None)
    x, padding = torch.randn(2, 3, WIDTH).bfloat16(), torch.tensor([[False, False, True], [False] * 3])
    expected = model(x), model(x, src_key_padding_mask=padding)
    assert isinstance(CHANGES[change](model).layers[0].linear2, Linear) == (change in ("patch", "always"))
    for found, right in zip((model(x), model(x, src_key_padding_mask=padding)), expected, strict=True):
        assert (found - right).norm() < 0.05 * right.norm()
