"""A trace that holds for only some of a dynamic size's range is refused."""

import pytest
import torch
from checks import assert_close
from product.support import Apply
from torch import nn
from torch.export import Dim

import rushlight

SHAPES = [{"rows": {0: Dim.DYNAMIC(min=2, max=20)}}]


class Branching(nn.Module):
    def __init__(self, condition, otherwise):
        super().__init__()
        self.condition, self.otherwise = condition, otherwise

    def forward(self, batch):
        x = batch["rows"]
        return x * 2 if self.condition(x.shape[0]) else self.otherwise(x)


def as_module(model, inputs, folder):
    return rushlight.trace(model, inputs, SHAPES)


def as_exported(model, inputs, folder):
    return rushlight.trace(torch.export.export(model, inputs, dynamic_shapes=SHAPES))


def as_archive(model, inputs, folder):
    torch.export.save(torch.export.export(model, inputs, dynamic_shapes=SHAPES), folder / "model.pt2")
    return rushlight.trace(folder / "model.pt2")


@pytest.mark.parametrize("trace", [as_module, as_exported, as_archive])
@pytest.mark.parametrize(("condition", "size"), [(lambda n: n != 7, 7), (lambda n: n % 3 == 1, 2)])
def test_a_branch_not_taken_is_refused(trace, condition, size, tmp_path):
    with pytest.raises(rushlight.Error, match=rf"does not hold where n0 \(axis 0 of batch_rows\) is {size}"):
        trace(Branching(condition, torch.neg), ({"rows": torch.randn(4)},), tmp_path)


@pytest.mark.parametrize("trace", [as_module, as_exported, as_archive])
def test_a_condition_that_always_holds_is_accepted(trace, tmp_path):
    program = trace(Branching(lambda n: n * n % 4 < 2, torch.neg), ({"rows": torch.randn(4)},), tmp_path)
    assert_close(program({"rows": torch.ones(7)}), torch.full((7,), 2.0))


def test_a_branch_that_changes_nothing_is_accepted():
    program = as_module(Branching(lambda n: n != 7, lambda x: x + x), ({"rows": torch.randn(4)},), None)
    assert_close(program({"rows": torch.ones(7)}), torch.full((7,), 2.0))


def test_a_shape_that_is_wrong_only_inside_the_range_is_refused():
    """Export's formula leaves out the rule that a last window may not start in the padding."""
    with pytest.raises(rushlight.Error, match=r"does not hold where n0 .* is 5"):
        sizes = [{2: Dim.DYNAMIC(min=4, max=8)}]
        rushlight.trace(nn.MaxPool1d(2, 2, 1, ceil_mode=True), (torch.randn(1, 2, 6),), sizes)


@pytest.mark.parametrize("otherwise", [lambda x: x.relu() * 2, lambda x: x[-3:].amax() + x])
def test_a_branch_that_agrees_only_on_the_examples_is_refused(otherwise):
    with pytest.raises(rushlight.Error, match="does not hold where"):
        as_module(Branching(lambda n: n != 7, otherwise), ({"rows": torch.ones(4)},), None)


class Appends(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(64, 4))
        self.register_buffer("length", torch.tensor(0))

    def forward(self, x):
        self.rows[self.length + torch.arange(x.shape[1])] = x[0]
        self.length += x.shape[1]
        return self.rows.sum(0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
        lambda: Apply(lambda x: x[0][x[0, :, 0] > 0]),
        Appends,
    ],
    ids=["transformer", "masked rows", "cache"],
)
def test_an_archive_whose_guards_fail_only_at_one_is_right_there(make, tmp_path):
    model = make().eval()
    exported = torch.export.export(model, (torch.randn(1, 5, 4),), dynamic_shapes=[{1: Dim("n", max=20)}])
    torch.export.save(exported, tmp_path / "model.pt2")
    library = rushlight.build(tmp_path / "model.pt2")
    for x in (torch.randn(1, n, 4) for n in (1, 2, 20, 1)):
        assert_close(library(x), model(x))
