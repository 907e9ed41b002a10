"""A library that does not match PyTorch is not built, and the message says where it first goes wrong."""

import itertools

import pytest
import torch
from product.support import Apply, place, refusal
from torch import nn

from rushlight.ops.registry import POINTWISE

aten = torch.ops.aten
CALLS = itertools.count(1)


class CountsItsCalls(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        x = x.sin()
        x = x * self.calls  # Diverges.
        return x.cos()


class ReadsAGlobalCounter(nn.Module):
    def forward(self, x):
        return x * next(CALLS)  # Diverges.


class DoesMoreWhenExported(nn.Module):
    def forward(self, x):
        x = x.sin()
        if torch.compiler.is_exporting():
            x = x + 1  # Diverges.
        return x.cos()


class DoesNothingUnlessExported(nn.Module):
    def forward(self, x):
        return x + 1 if torch.compiler.is_exporting() else x  # Diverges.


class DoesNothingWhenExported(nn.Module):
    def forward(self, x):  # Diverges.
        return x if torch.compiler.is_exporting() else x + 1


class TakesASine(nn.Module):
    def forward(self, x):
        x = x.softmax(1)
        x = x.sin()  # Diverges.
        return x.softmax(0)


def around(culprit):
    return nn.Sequential(nn.Linear(4, 4), nn.Identity(), nn.Sequential(nn.Tanh(), culprit), nn.Linear(4, 4))


@pytest.mark.parametrize(
    "culprit",
    [CountsItsCalls, ReadsAGlobalCounter, DoesMoreWhenExported, DoesNothingUnlessExported, DoesNothingWhenExported],
)
def test_a_module_that_behaves_differently_under_export_is_named(culprit, tmp_path):
    message = refusal(around(culprit()), torch.randn(2, 4), tmp_path / "out")
    assert f"first diverges in module '2.1' ({place(culprit, '# Diverges')})" in message
    assert "did not do the same when traced" in message
    assert not (tmp_path / "out").exists()


def test_a_plain_function_gets_its_line_too():
    def function(x):
        x = x.sin()
        return x * next(CALLS)

    assert f"the top module ({place(function, 'next')})" in refusal(function, torch.randn(3))


@pytest.mark.parametrize("export", [False, True])
def test_wrong_compiled_code_is_named(monkeypatch, export):
    monkeypatch.setitem(POINTWISE, aten.sin.default, POINTWISE[aten.cos.default])
    model, inputs = around(TakesASine()), (torch.randn(2, 4),)
    message = refusal(torch.export.export(model, inputs) if export else model, inputs)
    assert f"first diverges in module '2.1' ({place(TakesASine, '# Diverges')})" in message
    assert "fault in rushlight" in message


def test_integers_must_match_exactly():
    model = Apply(lambda x: x + torch.compiler.is_exporting())
    assert "integers" in refusal(model, torch.tensor([10**9]))


def test_examples_that_the_model_itself_fails_on_are_refused():
    assert "the model itself fails on the example inputs" in refusal(nn.Embedding(3, 2), torch.tensor([3]))


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.yes = nn.Linear(4, 4)

    def forward(self, x):
        return torch.cond(x.abs().sum() > 0, lambda x: self.yes(x).sin(), lambda x: -x, (x,))


class Loops(nn.Module):
    def forward(self, x):
        return torch.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, x.cos()), (torch.tensor(0), x))[1]


@pytest.mark.parametrize("flow", [Branches, Loops])
def test_a_divergence_after_control_flow_is_named(flow):
    message = refusal(nn.Sequential(flow(), DoesMoreWhenExported(), nn.Tanh()), torch.randn(2, 4))
    assert f"first diverges in module '1' ({place(DoesMoreWhenExported, '# Diverges')})" in message


def test_wrong_code_inside_a_branch_is_put_down_to_the_branch(monkeypatch):
    monkeypatch.setitem(POINTWISE, aten.sin.default, POINTWISE[aten.cos.default])
    message = refusal(nn.Sequential(nn.Tanh(), Branches(), nn.Tanh()), torch.randn(2, 4))
    assert f"first diverges in module '1' ({place(Branches, 'torch.cond')})" in message
