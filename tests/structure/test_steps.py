"""Each step from a scoped trace to methods, on the smallest model that needs it."""

import pytest
import torch
from checks import assert_close, check
from structure.models import Module, after, callees, scopes
from torch import nn

import rushlight
from rushlight import ir

X = torch.arange(4.0).reshape(2, 2)


def linear():
    return nn.Linear(2, 2, bias=False)


def reading_an_outer_weight():
    inner = Module(lambda self, x: x * model.scale)
    middle = Module(lambda self, x: self.inner(x), inner=inner)
    model = Module(lambda self, x: self.middle(x), middle=middle, scale=nn.Parameter(torch.randn(2)))
    return model


def keeping_a_value():
    def keep(self, x):
        self.kept = x.cos()
        return x.sin()

    middle = Module(lambda self, x: self.inner(x), inner=Module(keep))
    return Module(lambda self, x: self.middle(x) + self.middle.inner.kept, middle=middle)


def test_capture_records_nested_scopes_and_references():
    entry = after("capture", nn.Sequential(nn.Sequential(linear())), X).entry
    (outer,) = scopes(entry)
    (inner,) = scopes(outer)
    assert (outer.attrs["module"], inner.attrs["module"]) == ("0", "0.0")
    assert callees(inner) == ["reference 0.0.weight", "linear"]


def test_a_reference_becomes_one_chain_of_attribute_reads():
    model = Module(lambda self, x: x @ self.a[0].weight @ self.a[0].weight, a=nn.Sequential(linear()))
    entry = after("explicit-self", model, X).entry
    assert entry.params[0].name == "self"
    assert callees(entry) == ["attribute a", "attribute 0", "attribute weight", "matmul", "matmul"]


def test_an_outer_weight_is_passed_down_through_every_level():
    functions = rushlight.trace(reading_an_outer_weight(), X).functions
    assert "attribute scale" in callees(functions["forward"])
    for name in ("middle.forward", "middle.inner.forward"):
        assert [param.name for param in functions[name].params] == ["self", "x", "scale"]


def test_each_module_reads_a_tied_weight_by_its_own_name():
    model = nn.Sequential(linear(), linear())
    model[1].weight = model[0].weight
    functions = rushlight.trace(model, X).functions
    assert callees(functions["0.forward"]) == callees(functions["1.forward"]) == ["attribute weight", "linear"]


def test_an_escaping_value_is_an_output_of_each_scope_that_it_crosses():
    with pytest.raises(rushlight.Error, match="is a free variable"):
        after("explicit-self", keeping_a_value(), X).verify()
    program = after("scope-outputs", keeping_a_value(), X)
    program.verify()
    (middle,) = scopes(program.entry)
    (inner,) = scopes(middle)
    assert [value.name for value in inner.result] == ["sin", "cos"]
    assert len(middle.result) == 2


def test_results_are_a_tuple_a_value_or_none():
    model = Module(
        lambda self, x: (self.none(x), self.one(self.two(x)[1]))[1],
        none=Module(lambda self, x: None),
        one=Module(lambda self, x: {"y": x.exp()}),
        two=Module(lambda self, x: [x.sin(), x.cos()]),
    )
    entry = after("pack-results", model, X).entry
    assert [str(scope.type.result) for scope in scopes(entry)] == ["None", "(f32[2,2], f32[2,2])", "f32[2,2]"]
    assert callees(entry).count("item") == 1


def test_lambda_lifting_closes_every_scope():
    for name, free in (("pack-results", ["x", "scale"]), ("lambda-lift", [])):
        (middle,) = scopes(after(name, reading_an_outer_weight(), X).entry)
        for scope in (middle, *scopes(middle)):
            assert [value.name for value in ir.free_vars(scope)] == free


def test_repeated_calls_are_numbered_methods():
    model = Module(lambda self, x: self.a(self.a(self.a(x))[0]), a=linear())
    program = after("register-methods", model, X)
    assert callees(program.entry) == ["attribute a", "@a.forward", "@a.forward1", "select", "@a.forward2"]
    assert program.methods() == {"": ["forward"], "a": ["forward", "forward1", "forward2"]}


def test_a_module_with_two_names_goes_by_its_first():
    shared = linear()
    model = Module(lambda self, x: self.first(self.second(x)), first=shared, second=shared)
    assert rushlight.trace(model, X).methods() == {"": ["forward"], "first": ["forward", "forward1"]}


def test_a_plain_function_becomes_one_flat_graph():
    layers = nn.Sequential(linear(), nn.ReLU())
    assert callees(after("register-methods", lambda x: layers(x), X).entry) == ["scope"]
    program = after("inline-scopes", lambda x: layers(x), X)
    assert {name: callees(each) for name, each in program.functions.items()} == {"forward": ["linear", "relu"]}
    assert isinstance(program.entry.body[0].args[1], ir.Constant)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("library", [rushlight, torch.jit])
def test_nested_forks_become_forks_of_lifted_functions(library):
    def outer(x):
        future = library.fork(lambda: x.exp())
        return x.cos() + library.wait(future)

    def model(x):
        future = library.fork(outer, x)
        return x.sin() * library.wait(future)

    assert {name: callees(each) for name, each in rushlight.trace(model, X).functions.items()} == {
        "forward": ["fork", "sin", "wait", "mul"],
        "fork1": ["fork", "cos", "wait", "add"],
        "fork": ["exp"],
    }
    check(model, X)


def test_a_future_may_be_returned_and_waited_for_by_the_caller():
    starts = Module(lambda self, x: rushlight.fork(self.layer, x), layer=linear())
    model = Module(lambda self, x: rushlight.wait(self.starts(x)).relu(), starts=starts)
    program = rushlight.trace(model, X)
    assert callees(program.functions["starts.forward"]) == ["attribute layer", "fork", "wait"]
    assert_close(program(X), model(X))


def test_wait_refuses_what_is_no_future():
    with pytest.raises(rushlight.Error, match="not a Tensor"):
        rushlight.wait(X)


def test_a_tuple_is_passed_on_whole():
    for name, expected in (("make-forks", ["item", "item"]), ("dead-code", [])):
        middle = after(name, keeping_a_value(), X).functions["middle.forward"]
        assert callees(middle) == ["attribute inner", "@middle.inner.forward", *expected]


def test_dead_code_goes_and_its_method_keeps_its_name():
    model = Module(lambda self, x: (self.a(x), rushlight.fork(torch.exp, x), self.a(x))[2], a=linear())
    program = rushlight.trace(model, X)
    assert callees(program.entry) == ["attribute a", "@a.forward1"]
    assert program.methods()["a"] == ["forward", "forward1"]


def nested(depth):
    return nn.ReLU() if depth == 1 else nn.Sequential(nested(depth - 1))


def test_modules_nest_up_to_the_limit():
    program = rushlight.trace(nested(64), X)
    assert len(program.methods()) == 64
    assert_close(rushlight.parse(str(program))(X), X)
    with pytest.raises(rushlight.Error, match="more than 64 deep"):
        rushlight.trace(nested(65), X)


def test_forks_count_towards_the_limit():
    def forked(x, depth=64):
        return rushlight.wait(rushlight.fork(forked, x, depth - 1)) if depth else x.sin()

    with pytest.raises(rushlight.Error, match="more than 64 deep"):
        rushlight.trace(forked, X)
