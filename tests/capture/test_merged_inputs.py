"""A graph that was exported with one tensor for two inputs reads only one of them."""

import pytest
import torch
from checks import assert_close
from torch import nn

import rushlight


class Difference(nn.Module):
    def forward(self, a, b, unused=None, spare=None):
        return a - 2 * b


@pytest.fixture(params=["exported", "archive"])
def export(request, tmp_path):
    def run(*arguments, **options):
        exported = torch.export.export(Difference(), *arguments, **options)
        if request.param == "exported":
            return exported
        torch.export.save(exported, tmp_path / "model.pt2")
        return tmp_path / "model.pt2"

    return run


def test_an_ignored_input_is_refused(export):
    x, sizes = torch.ones(3), {0: torch.export.Dim("n", max=4)}
    for args, kwargs, shapes in (((x, x), {}, None), ((x,), {"b": x}, None), ((x, x), {}, [sizes, sizes])):
        model = export(args, kwargs, dynamic_shapes=shapes)
        for inputs in (None, {"a": torch.randn(3), "b": torch.randn(3)}):
            with pytest.raises(rushlight.Error, match=r"one tensor for the inputs a, b.*x\.clone\(\)"):
                rushlight.trace(model, inputs)


def test_inputs_that_share_only_memory_or_are_both_unread_are_accepted(export):
    x, unused = torch.ones(3), torch.ones(3)
    inputs = torch.randn(4, 3).unbind()
    assert_close(rushlight.trace(export((x, x[:], unused, unused)))(*inputs), Difference()(*inputs))
