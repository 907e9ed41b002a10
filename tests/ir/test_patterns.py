import pytest
import torch
from checks import assert_close

import rushlight
from rushlight.ir import Function, free_vars, group


def grouped(function, pattern, inputs=2, pattern_inputs=2):
    """The composite calls that grouping makes, once it is shown to keep the meaning."""
    tensors = [torch.randn(2, 3) for _ in range(inputs)]
    wanted = rushlight.trace(pattern, [torch.randn(5) for _ in range(pattern_inputs)])
    program = group(rushlight.trace(function, tensors), wanted, "found")
    program.verify()
    assert str(rushlight.parse(str(program))) == str(program)
    assert_close(program(*tensors), function(*tensors))
    assert_close(rushlight.build(program)(*tensors), function(*tensors))
    return [call for call in program.entry.body if isinstance(call.callee, Function)]


def gate(a, b):
    return a * b.sigmoid()


def test_each_occurrence_becomes_a_closed_composite():
    first, second = grouped(lambda x, y: gate(gate(y, x), y), gate)
    assert first.callee.attrs == {"composite": "found"}
    assert free_vars(first.callee) == []
    assert [arg.name for arg in first.args] == ["y", "x"]
    assert second.args[0] is first


@pytest.mark.parametrize(
    ("function", "count"),
    [
        (lambda x, y: y.sigmoid() * x, 1),
        (lambda x, y: x * x.sigmoid(), 1),
        (lambda x, y: x * y.tanh(), 0),
        (lambda x, y: x * (s := y.sigmoid()) + s, 0),
        (lambda x, y: (x * (s := y.sigmoid()), s), 0),
        (lambda x, y: (s := y.sigmoid()) * s, 0),
    ],
    ids=["commuted", "one input twice", "other operator", "inner read", "inner returned", "inner as input"],
)
def test_what_matches(function, count):
    assert len(grouped(function, gate)) == count


def test_numbers_and_attributes_must_agree():
    def function(x, y):
        return torch.add(x * 2, y, alpha=3) + torch.add(x * 2, y) + torch.add(x * 4, y, alpha=3)

    assert len(grouped(function, lambda a, b: torch.add(a * 2, b, alpha=3))) == 1


def test_several_outputs_move_their_earlier_readers():
    def function(x, y):
        early = x.exp().neg()
        return early + (x + y.abs())

    (call,) = grouped(function, lambda a, b: (a.exp(), a + b))
    assert len(call.type.items) == 2


def test_declines_where_a_cycle_would_form():
    assert grouped(lambda x: x + x.exp().neg(), lambda a, b: (a.exp(), a + b), inputs=1) == []


def test_declines_a_cycle_through_an_earlier_group():
    def function(x, y):
        return x + y.exp(), y + x.exp()

    assert len(grouped(function, lambda a, b: (a.exp(), a + b))) == 1


def test_a_pattern_with_weights_is_refused():
    program = rushlight.trace(torch.nn.Linear(2, 2), torch.ones(2))
    with pytest.raises(rushlight.Error, match="takes its weights as inputs"):
        group(program, program, "linear")
