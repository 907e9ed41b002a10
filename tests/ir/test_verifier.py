from itertools import pairwise

import pytest
import torch
from ir.texts import parse

import rushlight
from rushlight.ir import Builder, Call, Function, Global, Program, TensorType, Var

aten = torch.ops.aten
VECTOR = TensorType(torch.float32, (3,))


def test_use_before_definition():
    x, body = Var(VECTOR, "x"), Builder()
    first = body.call(aten.neg.default, x)
    first.name = "first"
    second = body.call(aten.relu.default, first)
    with pytest.raises(rushlight.Error, match="%first is used before its definition"):
        Program.of(Function([x], [second, first], second))


def test_free_variable_in_a_method():
    x, body = Var(VECTOR, "x"), Builder()
    method = Function([], [], x, {"module": "child"})
    entry = Function([x], body.body, body.call(Global(method.type, "child.forward")))
    with pytest.raises(rushlight.Error, match=r"in @child.forward: %x is a free variable"):
        Program.of(entry, {"child.forward": method})


def test_a_literals_values_end_with_it():
    x, inner, outer = Var(VECTOR, "x"), Builder(), Builder()
    hidden = inner.call(aten.neg.default, x)
    outer.call(Function([], inner.body, None))
    with pytest.raises(rushlight.Error, match="free variable"):
        Program.of(Function([x], outer.body, hidden))


@pytest.mark.parametrize(
    ("arguments", "result", "message"),
    [
        (lambda x, y: (), VECTOR, r"takes 1 argument\(s\), not 0"),
        (lambda x, y: (y,), VECTOR, r"argument 1 must be f32\[3\], not i64\[3\]"),
        (lambda x, y: (x,), TensorType(torch.float32, (4,)), r"the result is f32\[3\], not f32\[4\]"),
    ],
)
def test_call_must_fit_its_callee(arguments, result, message):
    a, x, y = Var(VECTOR, "a"), Var(VECTOR, "x"), Var(TensorType(torch.int64, (3,)), "y")
    call = Call(result, "bad", Function([a], [], a), arguments(x, y))
    with pytest.raises(rushlight.Error, match=f"at %bad: .*{message}"):
        Program.of(Function([x, y], [call], call))


def chain(length, last, calls_each=1):
    """@forward calls @f0, which calls @f1, and so on."""
    names = ["forward", *(f"f{number}" for number in range(length)), last]
    functions = []
    for name, callee in pairwise(names):
        calls = [f"%y{n}: f32[3] = {callee if '.' in callee else '@' + callee}(%x)" for n in range(calls_each)]
        result, type = ("(%y0,)", "(f32[3],)") if name == "forward" else ("%y0", "f32[3]")
        functions.append(f"fn @{name}(%x: f32[3]) -> {type} {{ {' '.join(calls)} return {result} }}")
    return "\n".join(functions)


def test_calls_may_nest_to_the_limit_and_no_further():
    x = torch.ones(3)
    assert rushlight.build(parse(chain(63, "aten.neg")), x)(x).tolist() == [-1, -1, -1]
    with pytest.raises(rushlight.Error, match="nest more than 64 deep"):
        parse(chain(3000, "aten.neg"))


def test_programs_that_would_never_finish_are_refused():
    with pytest.raises(rushlight.Error, match="calls itself"):
        parse(chain(2, "f0"))
    with pytest.raises(rushlight.Error, match="more than 2,000,000 calls"):
        parse(chain(40, "aten.neg", calls_each=2))


def test_literals_nested_far_past_the_limit_are_refused():
    x = Var(VECTOR, "x")
    function = Function([], [], x)
    for _ in range(3000):
        body = Builder()
        function = Function([], body.body, body.call(function))
    with pytest.raises(rushlight.Error, match="nest more than 64 deep"):
        Program.of(Function([x], function.body, function.result))
