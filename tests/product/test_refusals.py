"""A model that cannot be compiled gets a message that says what to change."""

import re
import sys
from collections import OrderedDict

import pytest
import torch
from checks import check
from product.support import Apply, place, refusal
from torch import nn

X = torch.arange(8.0).reshape(2, 4)


@torch.library.custom_op("product::mystery", mutates_args=())
def mystery(x: torch.Tensor) -> torch.Tensor:
    return x + 1


mystery.register_fake(torch.empty_like)


def test_unsupported_operators_are_all_listed_with_module_and_line():
    culprits = {
        "mystery": lambda x: mystery(x),
        "poisson": lambda x: torch.poisson(x.abs()),
        "binomial": lambda x: torch.binomial(x.abs(), x.sigmoid()),
    }
    layers = OrderedDict((f"uses_{name}", Apply(function)) for name, function in culprits.items())
    message = refusal(nn.Sequential(nn.Sequential(layers)), X)
    for name, function in culprits.items():
        where = f"in module '0.uses_{name}' ({place(function, 'lambda')})"
        assert re.search(f"{name}: .*\n +{re.escape(where)}", message), message


@pytest.mark.parametrize(
    ("layer", "example"),
    [
        (nn.Dropout(), X),
        (nn.BatchNorm1d(4), X),
        (nn.BatchNorm1d(4), X[:1]),
        (nn.BatchNorm1d(4, momentum=None), X),
    ],
)
def test_training_mode_is_refused(layer, example):
    message = refusal(nn.Sequential(nn.ReLU(), layer), example)
    assert "training mode" in message
    assert "in '1'. Call model.eval()" in message


@pytest.mark.parametrize("layer", [nn.Dropout(), nn.BatchNorm1d(4)])
def test_a_model_that_was_exported_in_training_mode_is_refused(layer):
    assert "training mode" in refusal(torch.export.export(layer, (X,)))


def test_training_mode_is_fine_where_it_changes_nothing():
    check(nn.Sequential(nn.Linear(4, 4), nn.Dropout(0), nn.BatchNorm1d(4).eval()), X)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: x if x.sum() > 0 else -x, "torch.where"),
        (lambda x: torch.from_numpy(x.numpy() * 2), "only tensors and PyTorch operators"),
        (lambda x: x @ x, "example inputs fit the model"),
        (lambda x: sys.exit(0), "SystemExit"),
    ],
)
def test_a_model_that_cannot_be_exported_gets_its_line_and_advice(function, advice):
    message = refusal(Apply(function), X)
    assert "cannot be exported" in message
    assert place(function, "lambda") in message
    assert advice in message


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_is_recognized():
    assert "TorchScript" in refusal(torch.jit.trace(nn.Linear(4, 4), X), X)


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        (nn.Linear(4, 4).state_dict(), X, "load this state dict into its nn.Module"),
        (nn.ReLU, X, "is a class"),
        (nn.ReLU(), None, "example inputs are needed"),
        (nn.ReLU(), X.to("meta"), "dense tensors on the CPU"),
        (nn.ReLU(), X.to_sparse(), "dense tensors on the CPU"),
        (nn.ReLU(), (X, X), "too many positional arguments"),
    ],
)
def test_other_things_than_a_model_and_its_inputs_are_recognized(model, inputs, message):
    assert message in refusal(model, inputs)


@pytest.mark.parametrize("option", ["entries", "quantize", "calibration"])
def test_an_option_is_never_ignored(option):
    assert option in refusal(nn.ReLU(), X, **{option: "anything"})
