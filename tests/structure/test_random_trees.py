"""Whatever a module tree does, each pass keeps its meaning."""

import pytest
import torch
from checks import assert_close, check
from hypothesis import given, settings
from structure.models import scopes
from structure.trees import grow, trees

import rushlight
from rushlight.driver.trace import trace_through
from rushlight.passes.order import STRUCTURE, passes_until

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit:DeprecationWarning")


def stages(model, x, last):
    program = trace_through({}, model, x)
    yield "capture", program
    for name, run in passes_until(last).items():
        yield name, (program := run(program))


@settings(max_examples=16)
@given(trees())
def test_every_pass_keeps_the_meaning(specs):
    model, x = grow(specs)
    other = torch.randn_like(x)
    for name, program in stages(model, x, "fuse-loops"):
        assert_close(program(other), model(other))
        if name not in ("capture", "explicit-self"):  # Until then, values are read outside their scopes.
            program.verify(infer_operators=name == "verify")


@settings(max_examples=6)
@given(trees())
def test_every_pass_keeps_the_meaning_of_a_plain_function(specs):
    model, x = grow(specs)
    expected = model(x)
    for _, program in stages(lambda x: model(x), x, list(STRUCTURE)[-1]):
        assert_close(program(x), expected)
    assert program.methods() == {}
    assert not any(map(scopes, program.functions.values()))


@settings(max_examples=8)
@given(trees())
def test_the_text_and_the_fx_view_mean_the_same(specs):
    model, x = grow(specs)
    program = rushlight.trace(model, x)
    parsed = rushlight.parse(str(program), model.state_dict())
    assert str(parsed) == str(program)
    for form in (
        parsed,
        parsed.flatten(),
        program.to_fx(),
        program.flatten(leaves=list(program.methods())[1::2]).to_fx(),
    ):
        assert_close(form(x), model(x))


@settings(max_examples=4)
@given(trees())
def test_trees_compile(specs):
    check(*grow(specs))


@settings(max_examples=10)
@given(trees(calls_strangers=False))
def test_methods_are_named_as_torch_jit_names_them(specs):
    model, x = grow(specs)
    traced = torch.jit.trace(model, x, check_trace=False)
    first_name = {module: path for path, module in model.named_modules()}  # torch.jit may use any of its names.
    expected = {
        first_name[model.get_submodule(path)]: sorted(names)
        for path, module in traced.named_modules()
        if (names := module._c._method_names())
    }
    assert {path: sorted(names) for path, names in rushlight.trace(model, x).methods().items()} == expected
