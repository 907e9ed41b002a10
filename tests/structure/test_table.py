"""Why a call shows as a function, a method or a module."""

import pytest
import torch
from checks import assert_close
from structure.models import Module, calls
from torch import nn

import rushlight
from rushlight import ir

X = torch.arange(4.0).reshape(2, 2)
FUNCTION, METHOD = ("call_function", "aten.add.Tensor"), ("call_method", "add")


def myadd(x, y):
    return x + y


class Adder(nn.Module):
    def forward(self, x, y):
        return x + y


class Sums(nn.Module):
    def __init__(self, myadd=myadd):
        super().__init__()
        self.adder, self.myadd = Adder(), myadd

    def forward(self, x, y):
        return x + y, self.myadd(x, y), torch.add(x, y), x.add(y), self.adder(x, y)


@pytest.fixture(scope="module")
def sums():
    return rushlight.trace(Sums(), (X, X))


def test_functions_and_modules_are_traced_through(sums):
    assert sums.flatten().table().splitlines() == [
        "opcode         name    target           args                                  kwargs",
        "-------------  ------  ---------------  ------------------------------------  ------",
        "placeholder    x       x                ()                                    {}",
        "placeholder    y       y                ()                                    {}",
        "call_function  add     aten.add.Tensor  (x, y)                                {}",
        "call_function  add_1   aten.add.Tensor  (x, y)                                {}",
        "call_function  add_2   aten.add.Tensor  (x, y)                                {}",
        "call_method    add_3   add              (x, y)                                {}",
        "call_function  add_4   aten.add.Tensor  (x, y)                                {}",
        "output         output  output           ((add, add_1, add_2, add_3, add_4),)  {}",
    ]


LEAVES = {
    "class": [Adder],
    "base class": nn.Module,
    "path": ["adder"],
    "predicate": lambda module: isinstance(module, Adder),
    "predicate with a path": lambda module, path: path == "adder",
    "predicate with a default": lambda module, cls=Adder: isinstance(module, cls),
}


@pytest.mark.parametrize("leaves", LEAVES.values(), ids=LEAVES)
def test_a_leaf_stays_a_module(sums, leaves):
    assert calls(sums.flatten(leaves=leaves)) == [FUNCTION] * 3 + [METHOD, ("call_module", "adder")]


def test_a_parsed_program_knows_classes_and_paths_only(sums):
    parsed = rushlight.parse(str(sums))
    assert calls(parsed.flatten(leaves=[Adder])) == calls(sums.flatten(leaves=[Adder]))
    with pytest.raises(rushlight.Error, match="give classes or paths"):
        parsed.flatten(leaves=lambda module: True)


def test_an_unknown_path_is_refused(sums):
    with pytest.raises(rushlight.Error, match="'addr' is neither a class nor the path of a module: 'adder'"):
        sums.flatten(leaves=["addr"])


def test_layers_are_leaves_by_default_and_containers_are_not():
    program = rushlight.trace(nn.Sequential(nn.Sequential(nn.Linear(2, 2)), nn.ReLU()), X)
    assert calls(program.flatten()) == [("call_module", "0.0"), ("call_module", "1")]
    assert "(_0_0,)" in program.flatten().table()
    assert "get_attr       _0_0_weight  0.0.weight" in program.flatten(leaves=[]).table()


def test_a_wrapped_function_stays_one_call():
    model = Sums(rushlight.wrap(myadd))
    program = rushlight.trace(model, (X, X)).flatten()
    assert calls(program) == [FUNCTION, ("call_function", "myadd"), FUNCTION, METHOD, FUNCTION]
    assert_close(program.to_fx()(X, X + 1), model(X, X + 1))


def test_methods_are_rewritten_as_functions(sums):
    rewritten = ir.methods_to_functions(sums)
    assert calls(rewritten.flatten()) == [FUNCTION] * 5
    assert [call.span.line for call in rewritten.entry.body] == [call.span.line for call in sums.entry.body]
    assert_close(rewritten(X, X + 1), sums(X, X + 1))


def chained(x):
    # fmt: off
    return (x
        .permute(*[1, 0])
        .sum(
            dim=x.ndim - 1,
        ))
    # fmt: on


SPELLINGS = {
    "written in Python": (lambda x: (x.split(1)[0], torch.split(x, 1)[0]), ["split"]),
    "returning a tuple": (lambda x: (x.max(1).values, x.unbind()[0]), ["max", "unbind"]),
    "conversion": (lambda x: x.double(), ["to"]),
    "built-ins of the same name": (lambda x: (abs(x).abs(), pow(x, 2), sum([x, x]).add(1)), ["abs", "add"]),
    "operator in the arguments": (lambda x: x.mul(x * 2), ["mul"]),
    "on several lines": (chained, ["permute", "sum"]),
    "in a hot loop": (lambda x: [x.neg() for _ in range(40)], ["neg"] * 40),
}


@pytest.mark.parametrize(("function", "methods"), SPELLINGS.values(), ids=SPELLINGS)
def test_only_what_is_spelled_as_a_method_shows_as_one(function, methods):
    program = rushlight.trace(function, X)
    assert [target for opcode, target in calls(program) if opcode == "call_method"] == methods
    assert_close(program.to_fx()(X), function(X))


def test_unpacking_a_modules_results_shows_as_getitem():
    model = Module(lambda self, x: self.lstm(x)[0], lstm=nn.LSTM(2, 2))
    assert calls(rushlight.trace(model, X)) == [("call_module", "lstm"), ("call_function", "getitem")]
