"""transformers' experts after `patch`."""

import copy
import pickle
from unittest.mock import Mock

import pytest
import torch
from expert_models import (
    EXPERTS,
    FAMILIES,
    HIDDEN,
    TOKENS,
    WIDTH,
    experts_of,
    model_of,
    result_and_gradients,
    routed_tokens,
)
from references import assert_near
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedConfig
from transformers.integrations.moe import use_experts_implementation

import gemm_jit
from gemm_jit.torch import patch, report, unpatch, warm_up

F32, BF16 = torch.float32, torch.bfloat16


class Readers(TorchDispatchMode):
    """The operators that are given these weights, and are not views."""

    def __init__(self, *weights):
        super().__init__()
        self.addresses, self.names = {each.untyped_storage().data_ptr() for each in weights}, set()

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        given = {each.untyped_storage().data_ptr() for each in arguments if isinstance(each, torch.Tensor)}
        if given & self.addresses and not operator.is_view:
            self.names.add(operator.name())
        return operator(*arguments, **(keywords or {}))


@pytest.fixture
def fresh(predicting):
    yield lambda mode: gemm_jit.configure(mode=mode, database=":memory:")
    predicting()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_keeps_its_logits_and_gradients(family, device):
    theirs, tokens = model_of(family, F32).to(device), TOKENS.to(device)
    ours = patch(copy.deepcopy(theirs), always=True)
    theirs.double().set_experts_implementation("eager")
    with torch.no_grad():
        assert_near(ours(tokens).logits, theirs(tokens).logits, roundings=30)
    with Readers(experts_of(ours).gate_up_proj, experts_of(ours).down_proj) as readers:
        ours(tokens, labels=tokens).loss.backward()
    assert readers.names == {"gemm_jit::routed"}
    theirs(tokens, labels=tokens).loss.backward()
    for found, wanted in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert_near(found.grad, wanted.grad, roundings=100)


def router_of(model):
    block = model.model.layers[0].mlp
    return block.router if hasattr(block, "router") else block.gate


@pytest.mark.parametrize("family", ["deepseek_v3", "gpt_oss"])
@pytest.mark.parametrize("option", ["always", "batch_invariant"])
def test_a_router_is_ours_only_where_nothing_declines(family, option, fresh):
    model, x = model_of(family), torch.randn(8, HIDDEN, dtype=BF16)
    router = router_of(model)
    their_class, (wanted, *_) = type(router), router(x)
    patch(model, **{option: True})
    fresh("predict")
    with torch.no_grad():
        warm_up(router, 8, progress=False)
        before = gemm_jit.stats()
        assert_near(pickle.loads(pickle.dumps(router))(x)[0], wanted)
    assert gemm_jit.stats().compiles == before.compiles
    with Readers(x := x.to(wanted.dtype)) as readers:
        router(x)
    assert readers.names == {"gemm_jit::linear"}
    assert [getattr(torch, row.dtype) for row in report(router) if row.is_ours] == [wanted.dtype]
    assert type(router_of(patch(model))) is their_class
    assert type(router_of(unpatch(patch(model, always=True)))) is their_class


def test_a_router_compiles_into_one_graph():
    router, x = router_of(patch(model_of("qwen3_moe", F32), always=True)), torch.randn(8, HIDDEN)
    explained = torch._dynamo.explain(router)(x)
    assert [graph.code.count("gemm_jit.linear") for graph in explained.graphs] == [1]


@pytest.mark.parametrize("is_declined", [False, True])
@pytest.mark.parametrize("family", ["qwen3_moe", "gpt_oss"])
def test_ids_out_of_range_add_nothing_whoever_multiplies(family, is_declined, device, fresh):
    ours, (x, ids, weights) = experts_of(model_of(family)).to(device), routed_tokens(BF16, device)
    exact = copy.deepcopy(ours).float()
    exact.limit = ours.limit = 100.0  # or a rounding might cross it, and change a gradient altogether
    is_used = torch.rand(ids.shape, device=device) > 0.3
    wanted = result_and_gradients(exact, x.float(), ids, weights.float(), lambda x, ids, w: exact(x, ids, w * is_used))
    if is_declined:
        fresh("background")
    found = result_and_gradients(patch(ours), x, ids.where(is_used, 7 * ids - 30 + 40 * (ids % 2)), weights)
    for pair in zip(found, wanted, strict=True):
        assert_near(*pair, roundings=3)
    assert not is_declined or gemm_jit.stats().declined == 6


def own_experts(has_gate, has_norm):
    """Of a model that gemm-jit has never met."""

    @use_experts_implementation(has_gate=has_gate, is_transposed=True, has_post_expert_norm=has_norm)
    class Experts(nn.Module):
        def __init__(self, config):
            super().__init__()
            up = nn.Parameter(torch.randn(EXPERTS, HIDDEN, WIDTH * (1 + has_gate)) / 10)
            self.register_parameter("gate_up_proj" if has_gate else "up_proj", up)
            self.down_proj = nn.Parameter(torch.randn(EXPERTS, WIDTH, HIDDEN) / 10)
            self.act_fn, self.num_experts = nn.PReLU() if has_gate else nn.ReLU(), EXPERTS

        def _apply_gate(self, x):
            return self.act_fn(x[:, WIDTH:]) * x[:, :WIDTH].tanh()

        def _apply_post_expert_norm(self, x, ids):
            return nn.functional.rms_norm(x, (HIDDEN,)) * (1 + ids[:, None])

        def forward(self, hidden, indices, scores):
            raise NotImplementedError

    return Experts(PreTrainedConfig(experts_implementation="batched_mm"))


@pytest.mark.parametrize(("has_gate", "has_norm"), [(True, False), (False, True)])
def test_an_unknown_gate_or_norm_runs_as_it_is_written(has_gate, has_norm):
    theirs, (x, ids, weights) = own_experts(has_gate, has_norm), routed_tokens(F32)
    ours = patch(copy.deepcopy(theirs), always=True)
    for pair in zip(*(result_and_gradients(each, x, ids, weights) for each in (ours, theirs)), strict=True):
        assert_near(*pair, roundings=10)
    with torch.no_grad(), Readers(ours.down_proj) as readers:
        assert_near(ours(x, scores=weights, indices=ids), theirs(x, ids, weights))
    assert readers.names == {"gemm_jit::routed"}


def test_a_gate_that_has_been_changed_is_not_fused():
    theirs, given = experts_of(model_of("mixtral", F32)), routed_tokens(F32)
    theirs.act_fn.register_forward_hook(lambda _, inputs, result: result + 1)
    with torch.no_grad():
        assert_near(patch(copy.deepcopy(theirs), always=True)(*given), theirs(*given))


def test_second_derivatives():
    theirs, (x, ids, weights) = experts_of(model_of("qwen3_moe", F32)), routed_tokens(F32)
    theirs.config._experts_implementation = "eager"

    def curvature(experts):
        leaves = x.clone().requires_grad_(), weights.clone().requires_grad_(), *experts.parameters()
        slopes = torch.autograd.grad(experts(leaves[0], ids, leaves[1]).square().sum(), leaves, create_graph=True)
        return torch.autograd.grad(sum(each.square().sum() for each in slopes), leaves)

    for pair in zip(curvature(patch(copy.deepcopy(theirs), always=True)), curvature(theirs), strict=True):
        assert_near(*pair, roundings=10)


def test_no_tokens_give_gradients_of_zero():
    experts = patch(experts_of(model_of("gpt_oss", F32)), always=True)
    result, *gradients = result_and_gradients(experts, *routed_tokens(F32, tokens=0))
    assert result.shape == (0, HIDDEN)
    assert not any(each.any() for each in gradients)


def test_a_declined_call_without_gradients_is_transformers_own(fresh):
    theirs, given = experts_of(model_of("qwen3_moe")), routed_tokens(BF16)
    ours = patch(copy.deepcopy(theirs))
    fresh("background")
    with torch.no_grad():
        assert torch.equal(ours(*given), theirs(*given))
    assert [(row.product, row.is_ours) for row in report(ours.eval())] == [("up", False), ("down", False)]


@torch.no_grad()
def test_a_settled_refusal_spares_later_calls_until_the_settings_change(fresh, monkeypatch):
    experts, given = patch(experts_of(model_of("qwen3_moe"))), routed_tokens(BF16)
    fresh("background")
    monkeypatch.setattr("gemm_jit.torch._experts._offers.query", lambda **_: Mock(is_settled=True))
    monkeypatch.setattr(experts, "why_not_offered", checks := Mock(return_value=None))
    for _ in range(3):
        experts(*given)
    assert (checks.call_count, gemm_jit.stats().declined) == (1, 2)
    fresh("predict")
    experts(*given)
    assert gemm_jit.stats().misses == 2 and gemm_jit.stats().declined == 0


def test_a_checkpoint_is_recomputed_by_other_kernels_than_at_first(fresh, predicting):
    experts, (x, ids, weights) = patch(experts_of(model_of("qwen3_moe"))), routed_tokens(BF16)
    wanted = result_and_gradients(experts, x, ids, weights)

    def declined_and_then_ours(*given):
        fresh("background")
        result = checkpoint(experts, *given, use_reentrant=False)
        assert gemm_jit.stats().declined == 2
        predicting()
        return result

    for pair in zip(result_and_gradients(experts, x, ids, weights, declined_and_then_ours), wanted, strict=True):
        assert_near(*pair, roundings=3)


def test_no_more_is_saved_for_the_backward_pass():
    def saved_bytes(experts):
        sizes, (x, ids, weights) = {}, routed_tokens(BF16)

        def note(tensor):
            sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            experts(x.requires_grad_(), ids, weights.requires_grad_())
        return sum(sizes.values())

    experts = experts_of(model_of("qwen3_moe"))
    experts.config._experts_implementation = "grouped_mm"
    assert saved_bytes(patch(copy.deepcopy(experts), always=True)) < saved_bytes(experts)


@pytest.mark.parametrize(("always", "mode"), [(True, "predict"), (False, "predict"), (False, "background")])
def test_it_compiles_into_one_graph_that_has_our_products_unless_they_are_declined(always, mode, fresh):
    theirs, given, graphs = experts_of(model_of("gpt_oss")), routed_tokens(BF16), []
    ours = patch(copy.deepcopy(theirs), always=always)

    def backend(graph, inputs):
        graphs.append(graph.code)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    if mode == "background":
        fresh(mode)
    torch.compiler.reset()
    compiled, eager = torch.compile(ours, backend=backend, fullgraph=True), ours if mode == "predict" else theirs
    with torch.no_grad():
        assert_near(compiled(*given), eager(*given))
    for pair in zip(result_and_gradients(ours, *given, compiled), result_and_gradients(eager, *given), strict=True):
        assert_near(*pair)
    assert [code.count("gemm_jit.routed") for code in graphs] == [2 * (mode == "predict")] * 2


def test_what_is_exported_runs_without_gemm_jit():
    experts = patch(experts_of(model_of("mixtral")))
    assert "gemm_jit" not in torch.export.export(experts, routed_tokens(BF16), strict=True).graph_module.code


@pytest.mark.parametrize("trains", [False, True])
def test_warm_up_leaves_nothing_to_compile(trains, fresh):
    experts = patch(experts_of(model_of("qwen3_moe", F32)), always=True).train(trains)
    fresh("predict")
    with torch.set_grad_enabled(trains):
        warm_up(experts, 8, progress=False)
        before = gemm_jit.stats().compiles
        result_and_gradients(experts, *routed_tokens(F32)) if trains else experts(*routed_tokens(F32))
        assert gemm_jit.stats().compiles == before
        assert len({row.product for row in report(experts) if row.is_ours}) == (6 if trains else 2)


def test_it_is_pickled_and_unpatched():
    experts, given = experts_of(model_of("qwen3_moe", F32)), routed_tokens(F32)
    their_class = type(experts)
    loaded = pickle.loads(pickle.dumps(patch(experts, always=True)))
    assert type(loaded) is type(experts)
    assert isinstance(loaded, their_class)
    assert torch.equal(loaded(*given), experts(*given))
    assert type(unpatch(loaded)) is their_class
