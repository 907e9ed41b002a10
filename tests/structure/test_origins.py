"""Modules, wrapped functions and source lines, from models that do not show them by running."""

import pytest
import torch
from checks import IS_PINNED_TORCH, assert_close
from structure.models import Module, calls
from torch import fx, nn

import rushlight
from rushlight.errors import Note
from rushlight.ir.walk import all_calls

X = torch.linspace(-1, 1, 32).reshape(2, 16)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.act = nn.Linear(16, 16), nn.ReLU(inplace=True)

    def forward(self, x):
        return self.act(self.fc(x)).add(x)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.twice, self.stages = Block(), nn.Sequential(Block(), nn.Tanh())

    def forward(self, x):
        return self.stages(self.twice(self.twice(x))) * 2


def exported(model, *args, **options):
    return torch.export.export(model, args, **options).module()


def spans(program):
    """Those of the operators."""
    flat = all_calls(program.flatten(leaves=[]).entry)
    return [call.span for call in flat if str(call.callee).startswith("aten")]


GRAPH_MODULES = {
    "symbolic_trace": lambda model, program: fx.symbolic_trace(model),
    "export": lambda model, program: exported(model, X),
    "to_fx": lambda model, program: program.to_fx(),
    "leaves": lambda model, program: program.flatten().to_fx(),
    "flattened twice": lambda model, program: program.flatten([Block]).flatten([]).to_fx(),
}


@pytest.fixture(scope="module")
def net():
    model = Net().eval()
    return model, rushlight.trace(model, X)


@pytest.mark.parametrize("kind", GRAPH_MODULES)
def test_a_graph_module_keeps_its_modules(net, kind):
    model, original = net
    graph_module = GRAPH_MODULES[kind](model, original)
    program = rushlight.trace(graph_module, X)
    assert program.methods() == original.methods()
    assert program.weights.keys() == original.weights.keys()
    assert calls(program.flatten()) == calls(original.flatten()) or kind == "export"  # It has lost the spelling.
    assert [each.module for each in spans(program)] == [each.module for each in spans(original)]
    if kind != "symbolic_trace":  # It records no lines.
        assert [(each.file, each.line) for each in spans(program)] == [(x.file, x.line) for x in spans(original)]
    assert_close(program(-X), model(-X))
    assert "forward" not in vars(graph_module)

    for part, count in ((Block, 3), (nn.ReLU, 3), ("twice.act", 2), (lambda _, path: path == "stages.1", 1)):
        bound = rushlight.bind(program, part, "mine")
        assert str(bound).count("extern='mine'") == count
        assert_close(bound(X), model(X))


def test_an_exported_module_is_built_with_a_module_kept_in_float(net):
    library = rushlight.build(exported(net[0], X), X, quantize="int8", keep_float="twice")
    assert [layer["module"] for layer in library.quantization["layers"]] == ["stages.0.fc"]


def test_a_graph_module_inside_a_model_keeps_its_modules_under_its_path(net):
    model = Module(lambda self, x: self.inner(self.inner(x)))
    model.inner = exported(net[0].twice, X)
    expected = {path: ["forward", "forward1"] for path in ("inner", "inner.fc", "inner.act")}
    assert rushlight.trace(model, X).methods() == {"": ["forward"], **expected}


def test_a_node_that_a_pass_added_does_not_cut_a_call_in_two(net):
    graph_module = fx.symbolic_trace(net[0])
    for node in graph_module.graph.find_nodes(op="call_module", target="twice.act"):
        with graph_module.graph.inserting_before(node):
            node.args = (graph_module.graph.call_function(torch.neg, node.args),)
    graph_module.recompile()
    program = rushlight.trace(graph_module, X)
    assert program.methods() == net[1].methods()
    assert_close(program(X), graph_module(X))


class Unusual(nn.Module):
    def __init__(self):
        super().__init__()
        self.frozen, self.branch = Block(), nn.Linear(16, 16)
        self.register_buffer("total", torch.zeros(16))

    def forward(self, pair, *, low, high):
        with torch.no_grad():
            y = self.frozen(pair["a"] - 2 * pair["b"])
        self.total.add_(y.detach().sum(0))
        return torch.cond(y.sum() > 0, lambda y: self.branch(y), lambda y: -y, (y,)) * low + self.total / high


def test_an_exported_module_with_keywords_state_regions_and_branches():
    def inputs(x):
        # On the oldest releases, an exported module takes a dict only in its own order.
        pair = {"b": x, "a": x.cos()} if IS_PINNED_TORCH else {"a": x.cos(), "b": x}
        return {"pair": pair, "high": x.exp(), "low": x.sin()}

    model, rows = Unusual().eval(), {0: torch.export.Dim("rows", max=8)}
    shapes = {"pair": {"a": rows, "b": rows}, "low": rows, "high": rows}
    keywords = {"pair": {"a": X.clone(), "b": -X}, "low": X + 1, "high": X + 2}
    graph_module = exported(model, kwargs=keywords, dynamic_shapes=shapes)
    program = rushlight.trace(graph_module, inputs(X), shapes)
    assert program.methods() == {path: ["forward"] for path in ("", "frozen", "frozen.fc", "frozen.act")}
    for x in (X, torch.randn(5, 16)):
        assert_close(program(**inputs(x)), model(**inputs(x)))


@fx.wrap
def decorated(x):
    return x.sin() * x


fx.wrap("named_to_fx")
fx.wrap("len")
rushlight.wrap("named_to_us")


def named_to_fx(x, factor=2):
    return x.cos() * factor


def named_to_us(x):
    return x.exp() + 1


@fx.wrap
@rushlight.wrap
def wrapped_by_both(x):
    return x.tanh() - 1


class Wrapping(nn.Module):
    def forward(self, x):
        return wrapped_by_both(named_to_us(named_to_fx(decorated(x), factor=len(x))))


WRAPPED = ["decorated", "named_to_fx", "named_to_us", "wrapped_by_both"]


def test_functions_that_are_wrapped_by_name_or_for_fx_stay_whole():
    before = [globals()[name] for name in WRAPPED]
    program = rushlight.trace(Wrapping(), X, ({0: torch.export.Dim("rows", max=8)},))
    assert calls(program.flatten()) == [("call_function", name) for name in WRAPPED]
    assert sorted(program.functions) == sorted(["forward", *WRAPPED])
    assert_close(program(X.repeat(2, 1)), Wrapping()(X.repeat(2, 1)))
    assert [globals()[name] for name in WRAPPED] == before
    assert "len" not in globals()

    assert sorted(rushlight.trace(program.to_fx(), X).functions) == sorted(program.functions)
    from_fx = rushlight.trace(fx.symbolic_trace(Wrapping()), X)
    assert sorted(from_fx.functions) == ["decorated", "forward", "named_to_fx", "wrapped_by_both"]
    assert {call.span.file for call in from_fx.functions["decorated"].body} == {__file__}


def test_wrapped_functions_and_graph_modules_work_in_a_branch(net):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: named_to_us(decorated(x)), lambda x: self.inner(x), (x,))

    model = Module(forward, inner=fx.symbolic_trace(nn.Sequential(nn.Sequential(nn.Linear(16, 16)))))
    program = rushlight.trace(model, X)
    assert_close([program(X + 1), program(X - 1)], [model(X + 1), model(X - 1)])


def test_wrap_says_when_it_can_do_nothing():
    with pytest.raises(rushlight.Error, match="needs a global function"):
        rushlight.wrap("misspelt")
    with pytest.raises(rushlight.Error, match="a function or its name, not a int"):
        rushlight.wrap(3)
    namespace = {"__name__": "elsewhere", "wrap": rushlight.wrap}
    exec("wrap('misspelt')", namespace)
    with pytest.warns(Note, match="elsewhere has no function of that name"):
        rushlight.trace(torch.neg, X)
    namespace.clear()


def test_no_span_points_into_pytorch(tmp_path):
    def lines(program):
        found = (call.span for each in program.functions.values() for call in all_calls(each))
        return {(span.file, span.line) for span in found if span.file}

    model = nn.Sequential(nn.Linear(16, 4), nn.Sequential(nn.ReLU())).eval()
    for each in (model, model[0], torch.export.export(model, (X,)), fx.symbolic_trace(model)):
        assert lines(rushlight.trace(each, X)) == set()
    assert {file for file, _ in lines(rushlight.trace(nn.Sequential(Block()), X))} == {__file__}

    file = tmp_path / "layers.py"
    file.write_text("import torch\ndef make():\n    return torch.nn.Sequential(torch.nn.ReLU()), torch.ones(2)\n")
    assert lines(rushlight.trace(f"{file}:make", X)) == {(str(file.resolve()), 2)}
