"""What each optimizing pass does, and where it declines. Every case also keeps its meaning."""

import pytest
import torch
from checks import assert_close
from torch import nn
from torch.nn import functional as F

import rushlight
from rushlight.ir import Function
from rushlight.passes.order import OPTIMIZE

WEIGHT, OTHER, BIAS = torch.linspace(-1, 1, 16).view(4, 4), torch.linspace(1, 2, 16).view(4, 4), torch.arange(4.0)
KERNEL = torch.linspace(-1, 1, 144).view(4, 4, 3, 3)


def operators(model, last, shape=(2, 4)):
    """The entry's operators after a pass, with each composite as a list of its own."""
    x = torch.randn(shape)
    program = rushlight.trace(model, x)
    for name, run in OPTIMIZE.items():
        program = run(program)
        program.verify()
        assert_close(program(x), model(x))
        if name == last:
            break

    def names(function):
        return [
            names(call.callee) if isinstance(call.callee, Function) else str(call.callee).split(".")[1]
            for call in function.body
        ]

    return names(program.entry)


def test_constants_fold_and_dead_code_goes():
    def model(x):
        x.sin()
        return x + (WEIGHT @ OTHER).softmax(1).sum(0)

    assert operators(model, "decompose") == ["add"]


def test_a_large_constant_is_computed_and_not_stored():
    def model(x):
        return torch.arange(300.0)[:, None] * torch.arange(300.0) + x.sum()

    assert operators(model, "decompose") == ["mul", "sum", "add"]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (lambda x: x.exp() + x.exp(), ["exp", "add"]),
        (lambda x: (x.int() * 2) + (x.int() * 2.0), ["_to_copy", "mul", "mul", "add"]),
        (lambda x: 1 / (x * 0.0) - 1 / (x * -0.0), ["mul", "reciprocal", "mul", "reciprocal", "sub"]),
    ],
)
def test_only_equal_calls_merge(model, expected):
    assert operators(model, "common-subexpressions") == expected


def test_reshapes_around_a_linear_layer_cancel():
    def model(x):
        return torch.addmm(BIAS, x.view(-1, 4), WEIGHT).view(2, 3, 4)

    assert operators(model, "merge-reshapes", (2, 3, 4)) == ["linear"]


def test_batch_norm_folds_into_a_convolution():
    model = nn.Sequential(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4))
    model(torch.randn(8, 4, 5, 5) * 3 + 1)
    assert operators(model.eval(), "fold-batch-norm", (1, 4, 5, 5)) == ["convolution"]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (lambda x: F.linear(x, WEIGHT) * BIAS + 1, ["linear"]),
        (lambda x: (y := F.linear(x, WEIGHT)) * 2 - y, ["linear", "mul", "sub"]),
        (lambda x: F.linear(x, WEIGHT) * BIAS[:2, None], ["linear", "mul"]),
        (lambda x: F.linear(x, WEIGHT) * torch.inf, ["linear", "mul"]),
        (lambda x: F.linear(x, WEIGHT) * 2 - F.linear(x.exp(), WEIGHT), ["linear", "exp", "linear", "sub"]),
    ],
    ids=["by channel", "second reader", "by row", "infinite", "shared weight"],
)
def test_scales_fold_only_by_channel(model, expected):
    assert operators(model, "fold-batch-norm") == expected


def test_a_layer_takes_its_padding_residual_and_activation():
    def model(x):
        return (F.conv2d(F.pad(x, (0, 2, 2, 0)), KERNEL) + x).relu()

    assert operators(model, "fuse-layers", (1, 4, 5, 5)) == [["constant_pad_nd", "convolution", "add", "clamp"]]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (lambda x: (y := F.linear(x, WEIGHT)) * y.sigmoid(), [["linear", "sigmoid", "mul"]]),
        (lambda x: ((y := F.linear(x, WEIGHT)).relu(), y), [["linear"], "clamp"]),
        (lambda x: F.linear(x, WEIGHT).relu() * x, [["linear", "clamp"], "mul"]),
        (lambda x: F.linear(x, WEIGHT) + x[0], [["linear"], "select", "add"]),
        (lambda x: F.linear(x, WEIGHT) + F.linear(x, OTHER), [["linear"], ["linear", "add"]]),
    ],
    ids=["spelled out", "second reader", "other operand", "broadcast", "two layers"],
)
def test_what_a_layer_fuses(model, expected):
    assert operators(model, "fuse-layers") == expected


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (lambda x: (x.exp() * x).sum(1), [["exp", "mul", "sum"]]),
        (lambda x: ((y := x.exp()) + 1, y), [["exp"], ["add"]]),
        (lambda x: x.sum(0).exp() * x, [["sum"], ["exp"], ["mul"]]),
    ],
    ids=["into a reduction", "second reader", "broadcast"],
)
def test_what_a_loop_fuses(model, expected):
    assert operators(model, "fuse-loops") == expected
