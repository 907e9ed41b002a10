"""A name in keep_float covers every layer that computes with its weights."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import rushlight
from rushlight.ops import convolution


class Model(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step, self.other, self.table = step, nn.Linear(8, 8), nn.Embedding(8, 8)
        self.conv, self.norm, self.lstm = nn.Conv1d(8, 8, 1), nn.BatchNorm1d(8), nn.LSTM(8, 8)
        self.plain, self.reader = torch.randn(8, 8), Reader()
        self.register_buffer("filters", torch.randn(8, 8))

    def forward(self, x):
        return self.other(self.step(self, x).tanh())


class Reader(nn.Module):
    def forward(self, x, weight):
        return F.linear(x, weight)


STEPS = [
    ("filters", lambda self, x: x @ self.filters),
    ("filters", lambda self, x: torch.einsum("ri,oi->ro", x, self.filters.softmax(0))),
    ("plain", lambda self, x: F.linear(x, torch.cat([self.plain[4:], self.filters[:4]]).T)),
    ("table", lambda self, x: x @ self.table.weight.T),
    ("table.weight", lambda self, x: self.reader(x, self.table.weight)),
    ("conv.weight", lambda self, x: self.norm(self.conv(x.T[None]))[0].T),
    ("norm", lambda self, x: self.norm(self.conv(x.T[None]))[0].T),
    ("lstm.weight_*", lambda self, x: self.lstm(x)[0]),
]


@pytest.mark.parametrize(("name", "step"), STEPS)
@pytest.mark.long(keep=4)
def test_only_the_other_layer_is_quantized(name, step):
    report = rushlight.build(Model(step).eval(), torch.randn(3, 8), quantize="int8", keep_float=[name]).quantization
    assert [each["module"] for each in report["layers"]] == ["other"]


@pytest.mark.parametrize(("name", "quantized"), [("0", ["1"]), ("1.weight", ["0"])])
def test_each_layer_goes_by_its_own_name_for_a_tied_weight(name, quantized):
    model = nn.Sequential(nn.Embedding(8, 8), nn.Linear(8, 8))
    model[1].weight = model[0].weight
    report = rushlight.build(model, torch.arange(3), quantize="int8", keep_float=name).quantization
    assert [each["module"] for each in report["layers"]] == quantized


def test_the_check_gives_a_float_layer_the_same_layout(monkeypatch):
    """Another kernel would round a few values the other way, and a deep model would then be refused."""
    seen, choose = [], convolution.prefers_planes
    monkeypatch.setattr(
        convolution, "prefers_planes", lambda plan, *rest: seen.append(plan.nears_output) or choose(plan, *rest)
    )
    model, x = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 16, 1)), torch.randn(1, 3, 9, 9)
    rushlight.build(model, x, quantize="int8", calibration=[x], keep_float=["0"])
    assert seen == [False, False]
