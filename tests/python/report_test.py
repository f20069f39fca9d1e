"""report's rows and its table."""

from pathlib import Path

import pytest
import torch
from torch import nn

import gemm_jit
from gemm_jit.torch import Report, ReportRow, _report, patch, quantize, report

WIDTH = 32
BF16 = torch.bfloat16


@pytest.fixture(autouse=True)
def fresh(predicting):
    gemm_jit.configure(mode="predict", database=":memory:")
    yield
    predicting()


def layer(**options):
    return nn.Linear(WIDTH, 2 * WIDTH, dtype=BF16, **options)


def test_a_row_for_each_product_of_each_kind_of_call():
    model = patch(nn.ModuleDict({"used": layer(), "unused": layer()}))
    model.used(torch.ones(2, 3, WIDTH, dtype=BF16, requires_grad=True))
    with torch.no_grad():
        model.used(torch.ones(1, WIDTH, dtype=BF16))
    before = gemm_jit.stats()
    *used, unused = report(model)
    assert [(row.product, row.sizes) for row in used] == [
        ("forward", (1, 64, 32)),
        ("forward", (6, 64, 32)),
        ("input gradient", (6, 32, 64)),
        ("weight gradient", (64, 32, 6)),
    ]
    assert {(row.layer, row.dtype, row.tier, row.is_ours) for row in used} == {("used", "bfloat16", "predicted", True)}
    assert (unused.layer, unused.product, unused.is_ours) == ("unused", None, False)
    assert "has not run" in unused.reason
    assert "sweep" not in repr(report(model))
    assert gemm_jit.stats() == before


@torch.no_grad()
def test_it_says_where_a_sweep_would_help():
    gemm_jit.configure(mode="predict", database=":memory:", templates=Path(__file__).parents[1] / "fixtures/unproven")
    model = patch(nn.Linear(WIDTH, WIDTH, bias=False), always=True)
    model(torch.ones(4, WIDTH))
    assert [row.sweep_would_help for row in report(model)] == [True]
    assert "A sweep would help 1 of them" in repr(report(model))


@torch.no_grad()
def test_a_declined_product_has_the_librarys_reason_and_the_notes_stay_few(device):
    gemm_jit.configure(mode="background", database=":memory:")
    model = patch(layer(device=device))
    for m in range(1, 257):
        model(torch.ones(m, WIDTH, dtype=BF16, device=device))
    assert [row.sizes[0] for row in report(model)] == [1, 2, 4, 8, 16, 32, 64, 128, 256]
    assert all(row.reason and row.tier is None for row in report(model)[:3])


def test_a_saving_that_does_not_repay_the_call(monkeypatch):
    model = patch(layer())
    model(torch.ones(6, WIDTH, dtype=BF16))
    monkeypatch.setattr(_report, "offer", lambda **fields: 1.0)
    assert ["the saving is less" in row.reason for row in report(model)] == [True] * 2


class Doubling(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def test_what_is_not_taken_says_why():
    model = nn.ModuleDict({name: layer() for name in ("sparse", "strided", "nested")})
    model.update({"subclass": Doubling(4, 4), "attention": nn.MultiheadAttention(WIDTH, 2)})
    model.sparse.weight = nn.Parameter(model.sparse.weight.to_sparse())
    patch(model).update({"late": layer()})
    x = torch.ones(4, 2 * WIDTH, dtype=BF16)
    model.strided(x[:, ::2])
    model.nested(torch.nested.nested_tensor([x[:, :WIDTH]]))
    words = ["not a dense", "copied", "nested", "a subclass", "without calling a layer", "not been patched"]
    rows = report(model)
    assert [row.layer for row in rows] == list(model)
    assert [word in row.reason for word, row in zip(words, rows, strict=True)] == [True] * len(words)


@torch.no_grad()
def test_layers_that_never_decline(device):
    model = quantize(nn.Sequential(layer(device=device), layer(device=device)), "fp8", skip="1")
    patch(model, always=True)
    assert [row.product for row in report(model)] == [None, None]
    for each in model:
        each(torch.ones(100, WIDTH, dtype=BF16, device=device))
    assert [(row.layer, row.sizes, row.tier, row.is_ours) for row in report(model)] == [
        (name, (112, 64, 32), "predicted", True) for name in "01"
    ]


def test_the_table_joins_layers_that_are_alike():
    def row(layer, gain, reason=None):
        return ReportRow(layer, "forward", (1, 8, 16), "float16", "tuned", gain, True, reason)

    rows = [row("h.0.fc1", 1.25), row("h.1.fc1", 1.25), row("h.2.fc1", 0.9, "slower")]
    table = Report([*rows, ReportRow("attn", None, None, None, None, None, False, "no layer")])
    assert str(table).splitlines() == [
        "layer        product  m x n x k   type     runs on   tier   gain  why not ours",
        "h.*.fc1 (2)  forward  1 x 8 x 16  float16  gemm-jit  tuned  1.25",
        "h.2.fc1      forward  1 x 8 x 16  float16  PyTorch   tuned  0.90  slower",
        "attn                                                              no layer",
        "Products on gemm-jit: 2 of 3. Further calls may change 0.",
    ]
    assert repr(report(nn.ReLU())) == "The model has no linear layers."
