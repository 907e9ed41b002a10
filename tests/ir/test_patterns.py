import pytest
import torch
import torch.nn.functional as F
from checks import assert_close
from ir.accelerator import with_statistics
from product.support import Apply
from torch import nn

import rushlight
from rushlight import Pattern
from rushlight.errors import Note
from rushlight.ir import Function, free_vars, group
from rushlight.ir.walk import all_calls

pytestmark = pytest.mark.filterwarnings("ignore:the pattern for found matches nothing")
IMAGE = torch.linspace(-9, 9, 72).sin().reshape(1, 2, 6, 6) * 9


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


def traced_convolution(after=torch.relu):
    one = torch.ones(1, 1, 1, 1)
    return rushlight.trace(lambda x, weight, bias: after(F.conv2d(x, weight, bias)), (one, one, torch.ones(1)))


@pytest.fixture(scope="module")
def conv_relu():
    return traced_convolution()


def occurrences(model, pattern, x=IMAGE):
    """The composite calls in all functions, once the interpreter shows that they keep the meaning."""
    program = group(rushlight.trace(model, x), pattern, "found")
    program.verify()
    assert_close(program(x), model(x))
    calls = [call for function in program.functions.values() for call in all_calls(function)]
    return [call for call in calls if isinstance(call.callee, Function)]


def values(call):
    return {name: value for name, _, value in call.callee.attrs["attributes"]}


def blocks():
    return nn.Sequential(
        nn.Sequential(nn.Conv2d(2, 2, 1), nn.ReLU()),
        nn.Sequential(nn.Sequential(nn.Conv2d(2, 2, 1, bias=False)), nn.BatchNorm2d(2)),
        nn.ReLU(),
        *(nn.Conv2d(2, 2, 1, stride=2), nn.ReLU()),
        *(nn.Conv2d(2, 2, 1, bias=False), nn.ReLU()),
        nn.Conv2d(2, 2, 1),
    )


def test_a_traced_pattern_crosses_modules_and_says_what_it_missed(conv_relu, capsys):
    found = occurrences(with_statistics(blocks()), conv_relu)
    assert sorted(call.span.module for call in found) == ["0.0", "1.0.0"]
    said = capsys.readouterr().err
    assert "the pattern for found matched 2 places, and missed 2:" in said
    assert "conv2d has stride=(2, 2), and the pattern (1, 1): 1 place, such as module '3'" in said
    assert "conv2d has no bias: 1 place, such as module '5'" in said


def test_open_attributes_inputs_and_operators(conv_relu):
    found = occurrences(with_statistics(blocks()), Pattern(conv_relu, open=["relu", "stride", "bias"]))
    assert {call.span.module: (*values(call).values(), call.args[2] is not None) for call in found} == {
        "0.0": (1, (1, 1), True),
        "1.0.0": (1, (1, 1), True),
        "3": (1, (2, 2), True),
        "5": (1, (1, 1), False),
        "7": (0, (1, 1), True),
    }


def test_an_open_number():
    pattern = Pattern(rushlight.trace(lambda x: (x * 2).sigmoid(), IMAGE), open="other")
    found = occurrences(lambda x: (x * 3).sigmoid() + (0.5 * x).sigmoid() + (x * x).sigmoid(), pattern)
    assert [values(call) for call in found] == [{"other": 3}, {"other": 0.5}]


def test_optional_padding_ahead_of_a_layer():
    traced = rushlight.trace(lambda x, w: F.conv2d(F.pad(x, (1, 1)), w), (IMAGE, torch.ones(1, 2, 1, 1)))
    model = nn.Sequential(nn.Conv2d(2, 2, 1, bias=False), Apply(lambda x: F.pad(x, (0, 1, 2, 0))))
    found = occurrences(model.append(nn.Conv2d(2, 2, 1, bias=False)), Pattern(traced, open=["pad"]))
    given = {tuple(value for *_, value in call.callee.attrs["attributes"]) for call in found}
    assert given == {(0, None), (1, (0, 1, 2, 0))}


def test_a_value_that_is_read_elsewhere_ends_the_occurrence(conv_relu):
    model = nn.Sequential(nn.Conv2d(2, 2, 1), Apply(lambda y: y.relu() - y))
    (call,) = occurrences(model, Pattern(conv_relu, open=["relu"]))
    assert values(call) == {"relu": 0}


def test_an_optional_residual_does_not_broadcast():
    pattern = rushlight.trace(lambda x, residual: x.exp() + residual, (IMAGE, IMAGE))
    found = occurrences(lambda x: (x.exp() + x, x[0].exp() + x, x.exp() + x[0]), Pattern(pattern, ["add", "residual"]))
    assert [values(call)["add"] for call in found] == [1, 0, 0]


def test_an_input_that_a_module_hands_on():
    class Swish(nn.Module):
        def __init__(self):
            super().__init__()
            self.same = nn.Identity()

        def forward(self, x):
            return x * self.same(x).sigmoid()

    assert len(occurrences(Swish(), rushlight.trace(lambda x: x * x.sigmoid(), IMAGE))) == 1


def test_inside_a_branch_and_a_wrapped_function():
    def function(x):
        return rushlight.wrap(gate)(x, x) + torch.cond(x.sum() > 0, gate, torch.sub, (x, x + 1))

    assert len(occurrences(function, rushlight.trace(gate, (IMAGE, IMAGE)))) == 2


BY_CHANNEL = torch.tensor([0.5, -2, 3, 4]).reshape(4, 1, 1)


@pytest.mark.parametrize(
    ("layer", "after", "left"),
    [
        (nn.ConvTranspose2d(2, 4, 2, groups=2), nn.BatchNorm2d(4, affine=False), 0),
        (nn.Conv2d(2, 4, 2, bias=False), Apply(lambda y: (2 * (y - BY_CHANNEL) + 1) / BY_CHANNEL), 0),
        (nn.Conv2d(2, 4, 3), Apply(lambda y: y * BY_CHANNEL.flatten()), 1),
        (nn.Conv2d(2, 4, 3), Apply(lambda y: torch.div(BY_CHANNEL, y + 50)), 1),
        (nn.Linear(6, 2), nn.BatchNorm2d(2), 1),
        (nn.Linear(6, 4), Apply(lambda y: y * BY_CHANNEL.flatten()), 0),
    ],
    ids=["transposed", "arithmetic", "by column", "as divisor", "other axis", "linear"],
)
def test_what_is_folded(layer, after, left):
    function = {nn.Conv2d: F.conv2d, nn.ConvTranspose2d: F.conv_transpose2d, nn.Linear: F.linear}[type(layer)]
    weight = torch.ones(6, 6) if function is F.linear else torch.ones(2, 2, 1, 1)
    traced = rushlight.trace(lambda x, w, b: function(x, w, b), (IMAGE, weight, torch.ones(len(weight))))
    model = with_statistics(nn.Sequential(layer, after))
    pattern = Pattern(traced, open=["bias"] if function is F.linear else ["bias", "groups"])
    program = group(rushlight.trace(model, IMAGE), pattern, "found")
    assert_close(program(IMAGE), model(IMAGE))
    assert isinstance(program.flatten(leaves=[]).outputs[0].callee, Function) == (not left)


@pytest.mark.parametrize(
    ("model", "why"),
    [
        (nn.ReLU(), "never calls aten.conv2d"),
        (nn.Sequential(nn.Conv2d(2, 2, 1, 2), nn.ReLU()), r"(?s)stride=\(2, 2\).*module '0'.*open=\['stride'\]"),
        (nn.Sequential(nn.Conv2d(2, 2, 1), nn.Tanh(), nn.ReLU()), "module '2'.*relu reads the result of tanh"),
    ],
)
def test_no_match_says_why(conv_relu, model, why):
    program = rushlight.trace(model, IMAGE)
    with pytest.raises(rushlight.Error, match=why):
        group(program, Pattern(conv_relu), "layer")
    with pytest.raises(rushlight.Error, match=why):
        rushlight.bind(program, conv_relu, "layer")
    with pytest.warns(Note, match=why):
        assert group(program, conv_relu, "layer") is program


def test_no_match_for_the_dtype_or_a_second_time(conv_relu):
    model = nn.Sequential(nn.Conv2d(2, 2, 1), nn.ReLU())
    with pytest.raises(rushlight.Error, match="grouped or bound already"):
        rushlight.bind(rushlight.bind(rushlight.trace(model, IMAGE), conv_relu, "first"), conv_relu, "second")
    with pytest.raises(rushlight.Error, match=r"reads torch\.float64"):
        group(rushlight.trace(model.double(), IMAGE.double()), Pattern(conv_relu), "layer")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["strides"], "no 'strides'.*inputs are x, weight, bias; its attributes are stride,.*operators are conv2d"),
        (["weight"], "conv2d cannot do without the pattern's input 'weight'"),
        (["conv2d"], "can be absent only if"),
        (True, "lists names"),
    ],
)
def test_what_cannot_be_open(conv_relu, names, message):
    with pytest.raises(rushlight.Error, match=message):
        Pattern(conv_relu, open=names)
