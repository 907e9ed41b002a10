"""A call means what it means to the model, or is refused."""

import pytest
import torch
from checks import assert_close
from torch import nn

import rushlight

X, Y = torch.tensor([1.0, 2, 4]), torch.tensor([3.0, 5, 9])


class Optional(nn.Module):
    def forward(self, x, plus=None, minus=None, causal=False, axes=(0,), kind=torch.float32, *, scale=1.0, **more):
        x = x + (0 if plus is None else plus) - (0 if minus is None else minus) + more.get("shift", 0)
        return (x.cumsum(0) if causal else x).flip(axes).to(kind) * scale


def runners(inputs, folder):
    program = rushlight.trace(Optional(), inputs)
    parsed = rushlight.parse(str(program))
    assert str(parsed) == str(program)
    rushlight.build(parsed, inputs, folder)
    return program, parsed, rushlight.load(folder)


def check_calls(runner, accepted, refused):
    for args, kwargs in accepted:
        assert_close(runner(*args, **kwargs), Optional()(*args, **kwargs))
    for args, kwargs, message in refused:
        with pytest.raises(rushlight.Error, match=message):
            runner(*args, **kwargs)


def test_positions_and_untraced_defaults_are_the_models(tmp_path):
    accepted = [((X, None, Y), {}), ((X,), {"minus": Y, "plus": None, "scale": 1.0}), ((X, None, Y, False, (0,)), {})]
    refused = [
        ((X, Y), {}, "'plus' was left at its default"),
        ((X, None, Y, True), {}, "'causal' was left at its default"),
        ((X,), {"minus": Y, "kind": torch.int64}, "'kind' was left at its default"),
        ((X,), {"minus": Y, "shift": 1}, "'shift' is unknown"),
    ]
    for runner in runners({"minus": Y, "x": X}, tmp_path):
        check_calls(runner, accepted, refused)


def test_a_constant_is_left_out_only_if_it_is_the_default(tmp_path):
    accepted = [((X,), {"causal": True, "shift": 2}), ((X, None, None, True), {"scale": 1.0, "shift": 2})]
    refused = [((X,), {"shift": 2}, "'causal' is missing: pass True"), ((X,), {"causal": True}, "'shift' is missing")]
    for runner in runners({"x": X, "causal": True, "scale": 1.0, "shift": 2}, tmp_path):
        check_calls(runner, accepted, refused)


def test_an_exported_model_is_called_as_it_was_exported():
    library = rushlight.build(torch.export.export(Optional(), (X,), {"minus": Y, "causal": True}))
    refused = [((X, Y), {"causal": True}, "pass minus, causal by keyword"), ((X,), {"minus": Y}, "'causal' is missing")]
    check_calls(library, [((Y,), {"causal": True, "minus": X})], refused)
