import math
import random

import pytest
import torch
from checks import assert_close
from ir.texts import parse, program_text
from torch import nn

import rushlight


class Awkward(nn.Module):
    """Has every kind of weight, literal and name that the text must carry."""

    def __init__(self):
        super().__init__()
        self.add_module("0 */ 'é\"\n", nn.Conv1d(2, 2, 1))
        self.norm = nn.BatchNorm1d(2)
        self.register_buffer("unsaved", torch.randn(2, 20), persistent=False)
        self.plain = torch.tensor([math.inf, -0.0])

    def forward(self, pair, scale, *, mask):
        x = self.norm(next(self.children())(pair["a b"])) + self.unsaved
        x = x.masked_fill(mask, -math.inf).clamp(min=-1e-7) + torch.tensor([1, 2]).view(2, 1).to(torch.float64)
        return {"y": [x * scale, None], "z": (x[:, torch.tensor([1])].contiguous(), self.plain + pair[7])}


@pytest.fixture(scope="module")
def awkward():
    model = Awkward().eval()
    args, kwargs = ({"a b": torch.randn(1, 2, 20), 7: torch.randn(2)}, 0.5), {"mask": torch.rand(20) > 0.5}
    return model, args, kwargs, str(rushlight.trace(torch.export.export(model, args, kwargs)))


def test_text_round_trips_and_runs(awkward):
    model, args, kwargs, text = awkward
    program = rushlight.parse(text, model.state_dict())
    assert str(program) == text
    torch.testing.assert_close(program(*args, **kwargs), model(*args, **kwargs))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  # a note\n\n"),
        lambda text: text.replace("\n  ", "\n\t").strip(),
    ],
)
def test_text_as_editors_save_it(awkward, resave):
    text = awkward[-1]
    assert str(rushlight.parse(resave(text))) == text


def test_weights_must_be_supplied_and_fit(awkward):
    model, args, kwargs, text = awkward
    with pytest.raises(rushlight.Error, match="pass a state dict"):
        rushlight.parse(text)(*args, **kwargs)
    with pytest.raises(rushlight.Error, match=r"norm.bias: the state dict has a f32\[3\], not a f32\[2\]"):
        rushlight.parse(text, model.state_dict() | {"norm.bias": torch.zeros(3)})
    with pytest.raises(rushlight.Error, match="no such weight"):
        rushlight.parse(text, {})


def test_dynamic_sizes_round_trip():
    def halves(x):
        return x.reshape(-1)[: x.shape[0] // 2 + 1] * x.shape[0]

    program = rushlight.trace(halves, torch.randn(6, 3), [{0: torch.export.Dim.AUTO}])
    parsed, x = rushlight.parse(str(program)), torch.randn(9, 3)
    assert str(parsed) == str(program)
    assert_close(parsed(x), halves(x))


def test_sizes_that_depend_on_data_round_trip():
    def positive(x):
        return x[x > 0].sum() * x.argmax().item()

    text, x = str(rushlight.trace(positive, torch.randn(6))), torch.randn(6)
    assert str(rushlight.parse(text)) == text
    assert_close(rushlight.parse(text)(x), positive(x))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("%y: f32[3] = aten.relu(%z)", "line 6, column 26: %z is not defined"),
        ("%y: f32[3] = aten.reloo(%x)", "line 6, column 16: there is no operator aten.reloo"),
        ("%y: f32[3] aten.relu(%x)", "line 6, column 14: expected '=', found 'aten.relu'"),
        ("%y: f31[3] = aten.relu(%x)", "line 6, column 7: expected a type"),
        ("%y: f32[3] = aten.relu(%x ?)", "line 6, column 29: expected ',' or"),
        ("%x: f32[3] = aten.relu(%x)", "line 6, column 3: %x is defined twice"),
        ("%y: f32[3] = aten.relu(%x, %x)", "line 6, column 3: .* takes 1 argument"),
        ("%y: f32[3] = aten.relu(%x, slope=1)", "line 6, column 3: .* has the attributes"),
        ("%y: f32[3] = aten.sum(%x)", r"line 6, column 3: .* the result is f32\[\], not f32\[3\]"),
        ("%y: f32[3] = aten.relu_(%x)", "writes in place"),
        ("%y: f32[3] = @missing(%x)", "line 6, column 16: @missing is not defined"),
        ("%y: f32[3] = %x(%x)", "cannot be called"),
        ("%y: f32[3] = aten.clamp(%x, min=__import__('os'))", "line 6, column 35: expected a value"),
    ],
)
def test_errors_give_line_and_column(statement, message):
    with pytest.raises(rushlight.Error, match=message):
        parse(f"fn @forward(%x: f32[3]) -> (f32[3],) {{\n  {statement}\n  return (%y,)\n}}")


def test_damaged_text_is_refused_or_read_never_crashes(awkward):
    text, chance = awkward[-1], random.Random(0)
    refused = 0
    for _ in range(400):
        start = chance.randrange(len(text))
        patch = chance.choice(["", "(", ")", "-", "0", "%x", "None", ",", "'", "fn", "[", "=", "*"])
        try:
            rushlight.parse(text[:start] + patch + text[start + chance.randrange(6) :])
        except rushlight.Error as error:
            assert str(error).startswith("line ")
            refused += 1
    assert refused > 200


@pytest.mark.parametrize("opener", ["(", "fn() -> None { return ", "complex("])
def test_deep_nesting_is_refused(opener):
    with pytest.raises(rushlight.Error, match="nest more than 64 deep"):
        parse(f"fn @forward(%x: f32[3]) -> (f32[3],) {{ return {opener * 5000}")


def test_a_later_version_is_refused():
    with pytest.raises(rushlight.Error, match="version 2"):
        rushlight.parse("rushlight 2\n")


@pytest.mark.long
def test_ten_thousand_calls_print_parse_and_compile():
    operators = ["aten.add.Tensor(%v{}, %v0)", "aten.tanh(%v{})", "aten.flip(%v{}, dims=(0,))", "aten.neg(%v{})"]
    calls = [f"  %v{n + 1}: f32[3] = {operators[n % 4].format(n)}" for n in range(10_000)]
    text = program_text("\n".join(["fn @forward(%v0: f32[3]) -> (f32[3],) {", *calls, "  return (%v10000,)\n}"]))
    program, x = rushlight.parse(text), torch.randn(3)
    assert str(program) == text
    assert_close(rushlight.build(program, x)(x), program(x))
