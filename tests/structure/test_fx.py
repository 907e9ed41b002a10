"""To and from torch.fx."""

import pytest
import torch
from checks import assert_close, check
from structure.models import Module
from torch import fx, nn

import rushlight

X = torch.linspace(-1, 1, 12).reshape(3, 4)


def converted(model, leaves=None):
    graph_module = rushlight.trace(model, X).flatten(leaves).to_fx()
    graph_module.graph.lint()
    assert_close(graph_module(X * 2), model(X * 2))
    return graph_module


def targets(graph_module, opcode="call_module"):
    return [node.target for node in graph_module.graph.nodes if node.op == opcode]


def test_a_graph_module_is_a_model():
    model = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.ReLU(), nn.Linear(4, 2))).eval()
    check(fx.symbolic_trace(model), X)
    check(converted(model), X)


def test_a_layer_is_the_models_own_with_one_target_for_every_call():
    model = Module(lambda self, x: self.a[0](self.a[0](x @ self.a[0].weight)), a=nn.Sequential(nn.Linear(4, 4)))
    graph_module = converted(model)
    assert targets(graph_module) == ["a.0", "a.0"]
    assert targets(graph_module, "get_attr") == ["a.0.weight"]
    assert graph_module.get_submodule("a.0") is model.a[0]


@pytest.mark.parametrize(
    ("layer", "call"),
    [
        (nn.LSTM(4, 2), lambda self, x: self.layer(x)[1][1]),
        (nn.MultiheadAttention(4, 2), lambda self, x: self.layer(x, x, x)),
    ],
)
def test_a_layer_may_take_and_return_several_tensors(layer, call):
    assert converted(Module(call, layer=layer)).layer is layer


def test_a_layer_that_wrote_in_place_no_longer_does():
    model = Module(lambda self, x: self.relu(self.relu(x.clone()) - 1), relu=nn.ReLU(inplace=True))
    graph_module = converted(model)
    assert targets(graph_module) == ["relu", "relu"]
    assert (graph_module.relu.inplace, model.relu.inplace) == (False, True)


def hooked():
    layer = nn.Linear(4, 4)
    layer.register_forward_hook(lambda module, args, result: result * 2)
    return layer


@pytest.mark.parametrize(
    ("layer", "call"),
    [
        (nn.MultiheadAttention(4, 2), lambda self, x: self.layer(x, x, x, attn_mask=x @ x.T)),
        (nn.MultiheadAttention(4, 2), lambda self, x: self.layer(x, x, x, average_attn_weights=False)),
        (hooked(), lambda self, x: self.layer(x)),
    ],
)
def test_a_layer_whose_call_is_more_than_its_tensors_runs_as_traced(layer, call):
    assert isinstance(converted(Module(call, layer=layer)).layer, fx.GraphModule)


def test_a_layer_that_is_called_by_keyword_stays_a_layer():
    model = Module(lambda self, x: self.layer(target=x.softmax(1), input=x), layer=nn.CrossEntropyLoss())
    assert converted(model).layer is model.layer


def test_a_rewritten_layer_runs_as_rewritten():
    def relu_to_neg(rewriter, call):
        return rewriter.call(torch.ops.aten.neg.default, *call.args) if "relu" in str(call.callee) else None

    assert_close(rushlight.trace(nn.Sequential(nn.ReLU()), X).rewrite(relu_to_neg).to_fx()(X), -X)


def test_a_layer_that_has_changed_since_is_not_used():
    model, ids = nn.Sequential(nn.Embedding(9, 2)), torch.tensor([8])
    program = rushlight.trace(model, ids)
    model[0].weight = nn.Parameter(torch.cat([model[0].weight[:8], torch.zeros(1, 2)]))
    assert_close(program.to_fx()(ids), program(ids))


def test_calls_that_were_traced_alike_share_a_target():
    scale = Module(lambda self, x, factor: x * factor)
    model = Module(lambda self, x: self.scale(self.scale(self.scale(x, 2.0), 3.0), 2.0), scale=scale)
    assert targets(converted(model, ["scale"])) == ["scale", "scale_", "scale"]


def test_names_that_python_or_fx_reserve():
    names = ["class", "graph", "code", "meta", "a b", "a-b"]
    model = nn.Sequential()
    for name in names:
        model.add_module(name, nn.Linear(4, 4))
    assert len(set(targets(converted(model)))) == len(names)
    assert_close(rushlight.trace(lambda self: -self, X).to_fx()(X), -X)


def test_a_module_is_given_the_sizes_that_only_its_caller_knows():
    model = Module(lambda self, x: x + self.ones(x.shape[0]), ones=Module(lambda self, rows: torch.ones(rows, 4)))
    program = rushlight.trace(model, X, dynamic_shapes=({0: torch.export.Dim("rows")},))
    assert_close(program.to_fx()(torch.zeros(7, 4)), torch.ones(7, 4))


def test_a_module_is_given_a_number_that_was_read_from_a_tensor():
    model = Module(lambda self, x: self.scale(x, x.max().item()), scale=Module(lambda self, x, factor: x * factor))
    assert targets(converted(model, ["scale"])) == ["scale"]
