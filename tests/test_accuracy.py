"""No large value hides an error in the ordinary ones, and no right library is refused for its rounding."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from checks import assert_close
from product.support import refusal
from torch import nn

import rushlight
from rushlight import accuracy
from rushlight.ops.registry import POINTWISE

aten = torch.ops.aten
MASKS = [-1e4, -1e9, 1e9, torch.finfo().min]


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("hidden", [1, 50, 99])
@pytest.mark.parametrize("size", [0.05, 1, 300])
def test_a_mask_leaves_the_error_of_the_rest_as_it_is(mask, hidden, size):
    logits, ban = (1 + torch.rand(100)) * size, (torch.arange(100) < hidden) * mask
    found = logits + size * 1e-3
    assert accuracy.error(found + ban, logits + ban) == pytest.approx(
        accuracy.error(found[hidden:], logits[hidden:]), rel=1e-3
    )
    assert accuracy.error(found + ban, logits + ban) > accuracy.LIMIT


def test_outliers_are_judged_among_themselves():
    expected = np.array([1, -1e4, -1e9], np.float32)
    assert accuracy.error(expected * np.float32([1, 1.01, 1]), expected) == pytest.approx(0.01, rel=1e-3)
    assert accuracy.error(expected * np.float32(1 + 1e-6), expected) < 2e-6


def test_a_ladder_of_large_values_hides_little():
    expected = torch.cat([torch.ones(90), torch.logspace(1, 9, 9)])
    assert accuracy.error(expected + 0.5, expected) > accuracy.LIMIT


@pytest.mark.parametrize("size", [1, 1e3, 1e6, 1e30])
def test_results_of_one_size_have_one_scale(size):
    expected = torch.randn(10_000) * size
    assert accuracy.error(expected + size * 1e-4, expected) < accuracy.LIMIT


def test_what_is_not_finite_must_agree():
    expected = torch.tensor([1, math.inf, math.nan])
    assert accuracy.error(expected, expected) == 0
    assert accuracy.error(expected.flip(0), expected) == accuracy.error(expected * math.nan, expected) == math.inf


class Masked(nn.Module):
    def __init__(self, mask, hidden=1, counts=False):
        super().__init__()
        self.out, self.mask, self.counts, self.step = nn.Linear(8, 8), mask, counts, 1
        self.register_buffer("is_kept", (torch.arange(8) >= hidden).float())

    def forward(self, x):
        self.step += self.counts
        return (self.out(x) * self.step).sin() + (1 - self.is_kept) * self.mask


@pytest.mark.parametrize(("mask", "hidden"), [(-1e4, 1), (-1e9, 7), (torch.finfo().min, 4)])
def test_a_mask_does_not_blind_the_self_check(mask, hidden, monkeypatch):
    x = torch.randn(1, 8)
    assert "changes 'step'" in refusal(Masked(mask, hidden, counts=True), x)
    model = Masked(mask, hidden)
    assert_close(rushlight.build(model, x)(-x), model(-x))
    monkeypatch.setitem(POINTWISE, aten.sin.default, POINTWISE[aten.tanh.default])
    assert "does not match PyTorch" in refusal(model, x)


def test_a_mask_that_is_an_input_does_not_blind_it_either(monkeypatch):
    monkeypatch.setitem(POINTWISE, aten.sin.default, POINTWISE[aten.tanh.default])
    inputs = torch.randn(8), torch.tensor([1.0, 0] * 4)
    assert "does not match PyTorch" in refusal(lambda x, is_kept: x.sin() + (1 - is_kept) * -1e9, inputs)


@pytest.mark.parametrize("mode", ["int8", "int4"])
@pytest.mark.parametrize("hidden", [1, 7])
def test_a_mask_does_not_blind_the_report_of_quantization(mode, hidden):
    x, reports = torch.randn(16, 8), []
    for mask in (-1e9, -math.inf):
        torch.manual_seed(1)
        layer, ban = nn.Linear(8, 8), torch.zeros(8).masked_fill(torch.arange(8) < hidden, mask)
        reports.append(rushlight.build(lambda x, f=layer, ban=ban: f(x) + ban, x, quantize=mode).quantization)
    masked, plain = ([each["error"], 1 - each["cosine"]] for each in reports)
    assert masked == pytest.approx(plain, rel=1e-3)
    assert min(masked[0], reports[0]["layers"][0]["error"]) > 1e-3


TONE = 100 * torch.sin(torch.arange(600) * (2 * math.pi * 7 / 600))


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (lambda x: torch.fft.rfft(x).abs(), TONE),
        (lambda x: torch.fft.fft(x), torch.full((159,), 255.0)),
        (lambda x: x @ x.T, torch.linalg.qr(torch.randn(24, 24, generator=torch.Generator().manual_seed(0)))[0] * 99),
        (torch.linalg.svdvals, torch.arange(64.0).reshape(8, 8) * 50),
    ],
    ids=["tone", "constant", "orthogonal", "low rank"],
)
def test_the_rounding_of_large_results_is_no_error_in_small_ones(model, x):
    found, expected = rushlight.build(model, x)(x), model(x)
    assert (found - expected).abs().max() < 1e-5 * expected.abs().max()


@pytest.mark.parametrize(("mask", "kept"), [(-1e4, 1), (-1e9, 5)])
def test_a_logit_at_the_edge_of_a_mask_does_not_pass_for_rounding(mask, kept, monkeypatch):
    def top_logits(x):
        return (x := x.sin()).masked_fill(x < x.topk(kept).values[:, -1:], mask)

    sine = POINTWISE[aten.sin.default]
    monkeypatch.setitem(POINTWISE, aten.sin.default, replace(sine, formula=lambda x: sine.formula(x) + 0.01))
    assert "does not match PyTorch" in refusal(top_logits, torch.randn(4, 50))
