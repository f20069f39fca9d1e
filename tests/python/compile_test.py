"""Patched models under Inductor. In background mode an empty database declines all, and predict mode accepts all."""

import copy
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn
from torch._dynamo.utils import counters
from torch._inductor import config, custom_graph_pass
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.fx_passes import pad_mm
from torch._inductor.utils import run_and_get_code
from torch.utils.checkpoint import checkpoint

import gemm_jit
from gemm_jit import _native
from gemm_jit.torch import _compile_offers, linear, patch, report

M, K, HIDDEN, N = 24, 32, 48, 16

pytestmark = pytest.mark.usefixtures("fresh_inductor")


def decline_all():
    gemm_jit.configure(mode="background", database=":memory:")


def two_layers(device):
    """It needs no kernel but products, so nothing is compiled as C++. A step has two addmm or mm, and four mm."""
    model = nn.Sequential(nn.Linear(K, HIDDEN), nn.Linear(HIDDEN, N, bias=False)).to(device)
    model[0].bias.requires_grad_(False)
    return model


def step(function, model, x):
    result = function(x)
    trained = [x, *(parameter for parameter in model.parameters() if parameter.requires_grad)]
    gradient = torch.linspace(-1, 1, result.numel(), device=x.device).view_as(result)
    return [result.clone(), *(each.clone() for each in torch.autograd.grad(result, trained, gradient))]


def calls_in(code):
    return re.findall(r"^ +extern_kernels\.(\w+)\(", code, re.MULTILINE)


def compiled_step(model, *, function=None, x=None, **options):
    """Checks the result and the gradients, and gives the generated code."""
    device = next(model.parameters()).device
    x = torch.randn(M, K, device=device, requires_grad=True) if x is None else x
    function = function or model
    found, codes = run_and_get_code(step, torch.compile(function, fullgraph=True, **options), model, x)
    with torch.overrides.BaseTorchFunctionMode():  # under which a declining layer is PyTorch's
        expected = step(function, model, x)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    return "\n".join(codes)


def without_comments(code):
    return re.sub(r" *#.*", "", code)


def offered():
    return [product.fields() for product in _compile_offers.offered_in_this_process]


def cache_hits():
    return counters["aot_autograd"]["autograd_cache_hit"]


OURS = ["gemm_jit_mm_bias"] + ["gemm_jit_mm"] * 5
THEIRS = ["addmm"] + ["mm"] * 5


def test_declined_products_leave_the_code_as_it_is(device):
    decline_all()
    model = two_layers(device)
    theirs = compiled_step(model)
    ours = compiled_step(patch(copy.deepcopy(model)))
    assert calls_in(theirs) == THEIRS
    assert without_comments(ours) == without_comments(theirs)
    assert cache_hits() == 0
    assert len(offered()) == 6


def test_accepted_products_change_only_the_name_that_is_called(device):
    model = two_layers(device)
    theirs = compiled_step(model)
    ours = compiled_step(patch(copy.deepcopy(model)))
    assert calls_in(ours) == OURS
    assert without_comments(ours).replace("gemm_jit_mm_bias", "addmm").replace("gemm_jit_", "") == without_comments(
        theirs
    )


@pytest.mark.parametrize("always", [False, True])
def test_a_compiled_call_reaches_the_library_with_no_python_frame(device, always):
    model, x = patch(two_layers(device), always=always), torch.randn(M, K, device=device, requires_grad=True)
    compiled = torch.compile(model, fullgraph=True)
    step(compiled, model, x)
    files, before = set(), gemm_jit.stats()
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        step(compiled, model, x)
    finally:
        sys.setprofile(None)
    assert gemm_jit.stats().cache_hits == before.cache_hits + 6
    assert files and not any(file.is_relative_to(Path(gemm_jit.__file__).parent) for file in files)


def test_only_patched_layers_are_offered(device):
    model = two_layers(device)
    patch(model[1])
    assert calls_in(compiled_step(model)) == ["addmm", "gemm_jit_mm", "gemm_jit_mm", "gemm_jit_mm", "mm", "mm"]


def test_the_same_shapes_patched_elsewhere_are_another_graph(device):
    for place in (0, 1):
        model = nn.Sequential(nn.Linear(K, K, bias=False), nn.Linear(K, K, bias=False)).to(device)
        patch(model[place])
        assert calls_in(compiled_step(model))[:2].index("gemm_jit_mm") == place


def test_an_unpatched_model_keeps_its_cached_graph(device):
    model = two_layers(device)
    compiled_step(model)
    compiled_step(patch(copy.deepcopy(model)))
    assert calls_in(compiled_step(model)) == THEIRS
    assert cache_hits() == 1


@pytest.mark.parametrize("has_autograd_cache", [True, False])
def test_the_caches_follow_the_answers(device, predicting, has_autograd_cache):
    """It starts with accepted products, which the first key cannot know of."""
    model, hits = patch(two_layers(device)), []
    for configure, expected in 2 * [(predicting, OURS)] + 2 * [(decline_all, THEIRS)] + [(predicting, OURS)]:
        configure()
        counters.clear()
        with torch._functorch.config.patch(enable_autograd_cache=has_autograd_cache):
            assert calls_in(compiled_step(model)) == expected
        hits.append(counters["inductor"]["fxgraph_cache_hit"])
    assert hits == [0, 0, 0, 2, 2]


def test_a_report_has_the_compiled_products_of_its_model_alone(device):
    model, other = patch(two_layers(device)), patch(nn.Linear(K + 1, N, device=device))
    compiled_step(model)
    rows = [row for row in report(model) if row.product == "compiled"]
    assert len(rows) == 6 and (HIDDEN, K, M) in [row.sizes for row in rows] and all(row.is_ours for row in rows)
    assert not [row for row in report(other) if row.product == "compiled"]


def test_a_cached_graph_still_offers_its_products(device):
    decline_all()
    model = patch(two_layers(device))
    compiled_step(model)
    decline_all()
    compiled_step(model)
    assert cache_hits() == 1
    assert gemm_jit.stats().misses == 6


def test_a_product_that_is_declined_later_goes_to_pytorch(device):
    model, x = patch(two_layers(device)), torch.randn(M, K, device=device, requires_grad=True)
    compiled = torch.compile(model, fullgraph=True)
    expected = step(compiled, model, x)
    decline_all()
    torch.testing.assert_close(step(compiled, model, x), expected, atol=1e-4, rtol=1e-4)
    assert gemm_jit.stats().declined == 6


@pytest.mark.parametrize(("saving", "expected"), [(0.5, THEIRS), (2, OURS)])
def test_a_saving_must_repay_the_call(monkeypatch, saving, expected):
    monkeypatch.setattr(_compile_offers, "offer", lambda **_: saving)
    assert calls_in(compiled_step(patch(two_layers("cpu")))) == expected


def test_dynamic_shapes_are_left_to_pytorch(device):
    model = patch(two_layers(device))
    assert calls_in(compiled_step(model, dynamic=True)) == THEIRS


def test_checkpointed_layers_are_offered(device):
    model = patch(two_layers(device))
    code = compiled_step(model, function=lambda x: checkpoint(model, x, use_reentrant=False))
    assert sorted(calls_in(code)) == sorted([*OURS, "gemm_jit_mm_bias"])


def test_a_residual_that_inductor_adds_in_the_product_is_offered(device):
    model = patch(nn.Linear(K, K, bias=False, device=device))
    residual = torch.randn(M, K, device=device)
    assert calls_in(compiled_step(model, function=lambda x: model(x) + residual))[0] == "gemm_jit_mm_c"


def test_an_adapters_products_are_offered_one_by_one(device):
    peft = pytest.importorskip("peft")
    adapters = peft.LoraConfig(r=4, target_modules=["0"], init_lora_weights=False)
    model = patch(peft.inject_adapter_in_model(adapters, nn.Sequential(nn.Linear(K, N, bias=False)).to(device)))
    calls = calls_in(compiled_step(model))
    assert len(calls) == 8 and all(call.startswith("gemm_jit_") for call in calls)


def test_products_are_offered_with_the_strides_that_inductor_pads(device):
    """Inductor's FX graph has 1025 for them."""
    model = patch(nn.Sequential(nn.Linear(K, 1025, bias=False), nn.ReLU(), nn.Linear(1025, N, bias=False)).to(device))
    x = torch.randn(M, K, device=device)
    with torch.no_grad(), config.patch(disable_padding_cpu=False, shape_padding=False):
        found, (code,) = run_and_get_code(torch.compile(model, fullgraph=True), x)
        torch.testing.assert_close(found, model(x), atol=1e-4, rtol=1e-4)
    assert calls_in(code) == ["gemm_jit_mm"] * 2
    assert {fields["a"].strides for fields in offered()} == {(K, 1), (1056, 1)}


def test_products_are_offered_with_the_sizes_that_inductor_pads(device, monkeypatch):
    conditions = {"check_device", "has_triton", "has_triton_for_device", "_pad_pass_measured"}  # of various releases
    for condition in conditions & vars(pad_mm).keys():
        monkeypatch.setattr(pad_mm, condition, lambda *_: True)  # or it would pad only on a GPU
    with config.patch(force_shape_pad=True):
        code = compiled_step(patch(nn.Linear(K, 49, bias=False, device=device)))
    assert calls_in(code) == ["gemm_jit_mm"] * 3
    assert {(*fields["a"].shape, fields["b"].shape[1]) for fields in offered()} == {(M, K, 52), (M, 52, K), (52, M, K)}


@pytest.mark.gpu
@pytest.mark.parametrize("always", [False, True])
def test_reduce_overhead_replays_our_kernels(always):
    model = patch(two_layers("cuda"), always=always)
    compiled = torch.compile(model, fullgraph=True, mode="reduce-overhead")
    calls = []
    for _ in range(5):
        x = torch.randn(M, K, device="cuda", requires_grad=True)
        before = gemm_jit.stats().cache_hits
        found = step(compiled, model, x)
        calls.append(gemm_jit.stats().cache_hits - before)
        torch.testing.assert_close(found, step(model, model, x), atol=1e-4, rtol=1e-4)
    assert sum(calls) >= 6 and calls[-1] == 0


class Counting:
    def __init__(self, name):
        self.name, self.calls = name, 0

    def __call__(self, given):
        self.calls += 1
        return given

    def uuid(self):
        return self.name


class CountingPass(Counting, CustomGraphPass):
    pass


class CountingSchedulerPass(Counting, getattr(custom_graph_pass, "CustomSchedulerPass", CustomGraphPass)):
    pass


@pytest.mark.parametrize(
    ("option", "kind"),
    [("_pre_fusion_custom_pass", CountingSchedulerPass), ("post_grad_custom_post_pass", CountingPass)],
)
def test_a_users_pass_still_runs_and_keys_the_cache(option, kind):
    decline_all()
    model, passes = patch(two_layers("cpu")), [kind(name) for name in ("first", "second", "first")]
    for users in passes:
        with config.patch({option: users}):
            compiled_step(model)
    assert [users.calls for users in passes] == [2, 2, 0]


@pytest.mark.parametrize("is_function", [True, False])
def test_a_users_pass_with_no_key_still_turns_the_cache_off(is_function):
    model, users = patch(two_layers("cpu")), CountingPass(None)
    options = {"_pre_fusion_custom_pass": users.__call__} if is_function else {"post_grad_custom_post_pass": users}
    with config.patch(options):
        assert [calls_in(compiled_step(model)) for _ in range(3)] == [OURS] * 3
    assert users.calls == 6


@pytest.mark.skipif(torch.__version__ < "2.13", reason="Inductor takes only one pass")
def test_a_users_list_of_passes_still_runs_and_is_left_as_it_was():
    decline_all()
    model, passes = patch(nn.Linear(K, N)), [CountingPass("first"), CountingPass("second")]
    with torch.no_grad(), config.patch(post_grad_custom_post_pass=passes):
        for _ in range(2):
            run_and_get_code(torch.compile(lambda x: model(x).relu()), torch.randn(M, K))
    assert [users.calls for users in passes] == [1, 1]
    assert any("epilogue" in fields for fields in offered())


@pytest.mark.skipif(torch.__version__ < "2.12", reason="Inductor does not tell its passes")
def test_a_users_pass_is_still_told_whether_it_is_inference():
    told = []

    class Aware(Counting, custom_graph_pass.CustomInferenceAwareGraphPass):
        def __call__(self, graph, is_inference):
            told.append(is_inference)

    model = patch(two_layers("cpu"))
    with config.patch(post_grad_custom_post_pass=Aware("aware")):
        assert calls_in(compiled_step(model)) == OURS
        with torch.no_grad():
            torch.compile(model)(torch.randn(M, K))
    assert told == [False, False, True]


@pytest.mark.parametrize("dynamic", [False, True])
def test_always_is_called_directly(device, dynamic):
    decline_all()
    model = patch(two_layers(device), always=True)
    x = torch.randn(3, M, K, device=device, requires_grad=True)
    code = compiled_step(model, x=x, dynamic=dynamic)
    assert calls_in(code) == ["gemm_jit_linear_bias"] + ["gemm_jit_linear"] * 5
    assert gemm_jit.stats().declined == 0


def test_always_fixes_its_choice_when_pytorch_is_deterministic():
    model = patch(two_layers("cpu"), always=True)
    torch.use_deterministic_algorithms(True)
    try:
        assert calls_in(compiled_step(model))[:2] == ["gemm_jit_fixed_linear_bias", "gemm_jit_fixed_linear"]
    finally:
        torch.use_deterministic_algorithms(False)


def test_linear_copies_an_operand_that_the_library_cannot_read_in_place(device):
    x, weight, bias = (torch.randn(shape, device=device) for shape in ((M, K), (N, K), (N,)))
    windows = x.as_strided((M, K), (2, 1))
    found, (code,) = run_and_get_code(torch.compile(linear, fullgraph=True), windows, weight, bias)
    assert calls_in(code) == ["gemm_jit_linear_bias"]
    torch.testing.assert_close(found, windows @ weight.t() + bias, atol=1e-4, rtol=1e-4)


def test_other_products_stay_the_operator(device):
    code = compiled_step(patch(two_layers(device), batch_invariant=True))
    assert code.count("torch.ops.gemm_jit.linear.default(") >= 2


def test_a_wrapper_in_cpp_is_left_to_pytorch():
    """Building it would take a minute, so only its text is made."""
    model, written = patch(two_layers("cpu")), []

    def keep(graph):
        written.append(graph.codegen()[0].value)
        raise InterruptedError

    with pytest.MonkeyPatch.context() as patches, pytest.raises(Exception, match="InterruptedError"):
        patches.setattr("torch._inductor.graph.GraphLowering.compile_to_module", keep)
        torch.compile(model, options={"cpp_wrapper": True})(torch.randn(M, K))
    assert "aoti_torch_cpu_addmm_out" in written[0]
    assert not offered()


@pytest.mark.parametrize(
    ("options", "names", "keywords"),
    [(0, ("a", "out"), ["out"]), (0, ("a", "out", "b"), ["out"]), (3, ("a", "b", "out"), ["out"]), (0, ("a", "b"), [])],
)
def test_the_compiled_call_refuses_names_that_do_not_fit(options, names, keywords):
    x = torch.ones(2, 2)
    with pytest.raises(TypeError, match="a name for each value"):
        _native.multiply_or(torch.mm, options, names, x, x, **dict.fromkeys(keywords, torch.empty(2, 2)))


SLOW_RIVAL = """
#include <unistd.h>
void cblas_sgemm(int order, int a_flag, int b_flag, int m, int n, int k, float alpha, const float *a, int lda,
                 const float *b, int ldb, float beta, float *c, int ldc) {
    int by_rows = order == 101, a_by_rows = (a_flag == 111) == by_rows, b_by_rows = (b_flag == 111) == by_rows;
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0, *out = by_rows ? &c[i * ldc + j] : &c[j * ldc + i];
            for (int s = 0; s < k; s++)
                sum += a[a_by_rows ? i * lda + s : s * lda + i] * b[b_by_rows ? s * ldb + j : j * ldb + s];
            *out = alpha * sum + (beta ? beta * *out : 0);
        }
    usleep(1000);
}
"""

COMPILES = """
import json, sys, torch, gemm_jit
from torch._dynamo.utils import counters
from torch._inductor.utils import run_and_get_code
from gemm_jit.torch import patch, warm_up

torch.set_grad_enabled(False)
model, x = patch(torch.nn.Linear(32, 48, bias=False)), torch.randn(24, 32)
for action in sys.argv[1:]:
    if action == "warm_up":
        warm_up(model, [], progress=False)
        continue
    found, (code,) = run_and_get_code(torch.compile(model), x)
    torch.testing.assert_close(found, x @ model.weight.t())
    before = gemm_jit.stats().cache_hits
    torch.compile(model)(x)
    hits = counters["aot_autograd"]["autograd_cache_hit"]
    print(json.dumps(["gemm_jit_mm(" in code, gemm_jit.stats().cache_hits - before, hits]))
"""


def test_warming_up_settles_a_compiled_product_for_this_process_and_the_next(tmp_path):
    rival = tmp_path / "rival.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", rival], input=SLOW_RIVAL, text=True, check=True)
    settings = {"GEMM_JIT_RIVAL": str(rival), "GEMM_JIT_DB": str(tmp_path / "kernels.db"), "GEMM_JIT_BUDGET": "0.1"}

    def process(*actions):
        environment = os.environ | settings | {"GEMM_JIT_MODE": "background"}
        output = subprocess.check_output([sys.executable, "-c", COMPILES, *actions], env=environment)
        return [json.loads(line) for line in output.splitlines()]

    assert process("compile", "warm_up", "compile") == [[False, 0, 0], [True, 1, 0]]
    assert process("compile") == [[True, 1, 1]]
