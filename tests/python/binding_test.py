"""The binding's one list of keywords is GJ_PY_FIELDS, and its type stub must say the same."""

import ast
import re
from pathlib import Path

import pytest
import torch

import gemm_jit
from gemm_jit import _native
from gemm_jit._offers import Layout, offer, query

PYTHON = Path(__file__).parents[2] / "python"


def test_the_stub_has_the_keywords_that_multiply_reads():
    read = re.findall(r"X\((\w+)\)", (PYTHON / "native/fields.h").read_text())
    stub = ast.parse((PYTHON / "gemm_jit/_native.pyi").read_text())
    multiply = next(node for node in stub.body if getattr(node, "name", None) == "multiply")
    assert "out" in read
    assert sorted(argument.arg for argument in multiply.args.kwonlyargs) == sorted(read)


def layouts(m, n, k):
    def dense(*shape):
        return Layout(shape, (shape[1], 1), "float32", (1, 0))

    return {"a": dense(m, k), "b": dense(n, k), "out": dense(m, n), "b_by_channels": True}


def test_layouts_name_the_problem_that_arrays_do():
    assert query(**layouts(4, 48, 80)) is None
    gemm_jit.matmul(torch.ones(4, 80), torch.ones(48, 80).t())
    assert query(**layouts(4, 48, 80)) is not None
    assert offer(**layouts(4, 48, 80), batch_invariant=True) is not None


def test_nothing_is_multiplied_at_the_address_in_a_layout():
    with pytest.raises(TypeError, match="a must be an array"):
        _native.multiply(**layouts(4, 48, 80))


def test_a_device_that_cannot_be_used_is_declined_with_one_warning(predicting):
    absent = Layout((1, 1), (1, 1), "float32", (2 if torch.version.hip else 10, 0))  # of the other vendor
    predicting()
    with pytest.warns(gemm_jit.LibraryWarning) as issued:
        assert [offer(a=absent, b=absent, out=absent) for _ in range(2)] == [None, None]
    assert len(issued) == 1


@pytest.mark.parametrize("sizes", [(5,), (3, 1, 4), (2, 0, 3)])
def test_the_binding_makes_tensors_as_new_empty_does(device, sizes):
    """It goes through private functions, which save up to a microsecond."""
    guards = torch._C._dynamo.guards
    assert all(map(callable, (guards._empty_strided_cpu, guards._empty_strided_cuda, torch._C._cuda_getDevice)))
    like = torch.nn.Parameter(torch.ones(2, 2, device=device, dtype=torch.bfloat16))
    for mode in (torch.enable_grad, torch.inference_mode):
        with mode():
            pair = _native.new_empty(like, *sizes), like.new_empty(sizes)
        ours, theirs = (
            (type(x), x.shape, x.stride(), x.dtype, x.device, x.is_inference(), x.requires_grad) for x in pair
        )
        assert ours == theirs


def test_next_weights_are_a_hint_that_changes_no_result():
    a, b = torch.ones(4, 80), torch.ones(48, 80).t()
    packed = gemm_jit.pack(torch.zeros(64, 64, dtype=torch.uint8), torch.ones(64, 1, dtype=torch.float16))
    for hint in (b, torch.ones(3, 5, 7)[:, ::2], torch.ones(0), packed):
        assert torch.equal(gemm_jit.matmul(a, b, next_weights=hint), a @ b)
    with pytest.raises(TypeError, match="next_weights"):
        gemm_jit.matmul(a, b, next_weights="the next")
