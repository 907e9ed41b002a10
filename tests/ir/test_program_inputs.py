"""A Program takes the inputs that its library takes, and owns what it holds."""

import copy

import pytest
import torch
from checks import assert_close, check_on
from torch import nn
from torch.export import Dim

import rushlight
from rushlight.errors import Note


def mixed(x, y, small, mask):
    return x + y, small + 0, mask * 2


@pytest.fixture(scope="module")
def runners():
    rows = {0: Dim("rows", max=8)}
    inputs = (torch.ones(4), torch.ones(4), torch.ones(1, dtype=torch.int8), torch.tensor([True]))
    program = rushlight.trace(mixed, inputs, [rows, rows, None, None])
    return program, rushlight.build(program)


GOOD = {"x": torch.randn(8), "y": torch.randn(8), "small": torch.tensor([-3]), "mask": torch.tensor([True])}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"small": torch.tensor([300])}, "do not fit in int8"),
        ({"mask": torch.tensor([5])}, "must hold bool"),
        ({"x": torch.ones(9), "y": torch.ones(9)}, r"\(1 to 8,\), not \(9,\)"),
        ({"y": torch.ones(1)}, "must agree between inputs"),
        ({"x": torch.tensor(1.0)}, r"not \(\)"),
    ],
)
def test_the_interpreter_refuses_what_the_library_does(runners, change, message):
    for runner in runners:
        assert_close(runner(**GOOD), mixed(**GOOD | {"small": GOOD["small"].to(torch.int8)}))
        with pytest.raises(rushlight.Error, match=message):
            runner(**GOOD | change)


def test_a_size_may_be_the_sum_of_later_ones():
    def model(mask, past, new):
        return torch.cat([past, new]) * mask

    calls = [(torch.randn(m + n), torch.randn(m), torch.randn(n)) for m, n in ((3, 4), (2, 8), (8, 2))]
    shapes = [{0: Dim.DYNAMIC(min=4, max=16)}, *[{0: Dim.DYNAMIC(min=2, max=8)}] * 2]
    program = rushlight.trace(model, calls[0], shapes)
    assert_close(program(*calls[1]), model(*calls[1]))
    check_on(model, calls, program)


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))
        self.register_buffer("table", torch.ones(3))

    def forward(self, x):
        return self.total.add_(x) * 1, self.table


@pytest.mark.parametrize(
    "make",
    [
        lambda model, x: rushlight.trace(torch.export.export(model, (x,))),
        lambda model, x: rushlight.parse(str(rushlight.trace(model, x)), model.state_dict()),
    ],
    ids=["exported", "parsed"],
)
def test_a_program_and_its_model_do_not_change_each_other(make):
    model, x = Total(), torch.randn(3)
    program, expected = make(model, x), Total()(x)
    model(x)
    outputs = program(x)
    assert_close(outputs, expected)
    outputs[1].zero_()
    assert_close(model.table, torch.ones(3))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_parse_widens_a_narrow_state_dict(dtype):
    model, x = nn.Linear(3, 3).to(dtype), torch.randn(3)
    wide = copy.deepcopy(model).float()
    with pytest.warns(Note, match="float32"):
        program = rushlight.parse(str(rushlight.trace(wide, x)), model.state_dict())
    assert_close(program(x), wide(x))
