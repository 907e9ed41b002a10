from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from checks import assert_close
from structure.models import Module
from torch import nn

import rushlight
from rushlight.ir import Builder, Constant, Function, Global, Program, Span, TensorType, Var, Visitor, free_vars
from rushlight.ir.walk import all_calls
from rushlight.passes.order import OPTIMIZE, run_passes

aten = torch.ops.aten


@pytest.fixture(scope="module")
def traced():
    model, x = nn.Sequential(nn.Linear(3, 3), nn.Sequential(nn.ReLU())).eval(), torch.randn(2, 3)
    return model, x, rushlight.trace(model, x)


def relu_to_tanh(rewriter, call):
    return rewriter.call(aten.tanh.default, *call.args) if call.callee is aten.relu.default else None


def test_a_rewrite_keeps_the_span_and_leaves_the_original(traced):
    model, x, program = traced
    rewritten = program.rewrite(relu_to_tanh)
    (old,), (new,) = (each.functions["1.0.forward"].body for each in (program, rewritten))
    assert (old.callee, new.callee) == (aten.relu.default, aten.tanh.default)
    assert new.span == old.span
    assert new.span.module == "1.0"
    assert_close(rushlight.build(rewritten)(x), model[0](x).tanh())


def test_a_rewrite_that_breaks_types_is_refused(traced):
    def to_sum(rewriter, call):
        return rewriter.call(aten.sum.default, *call.args) if call.callee is aten.relu.default else None

    with pytest.raises(rushlight.Error, match=r"@1\.0\.forward"):
        traced[-1].rewrite(to_sum)


def test_spans_survive_optimization(traced):
    layers, x, _ = traced
    program = rushlight.trace(Module(lambda self, x: self.layers(x), layers=layers), x)
    calls = list(all_calls(run_passes(program, OPTIMIZE).entry))
    assert all(call.span.file == __file__ and call.span.line for call in calls)
    spans = {call.callee: call.span for call in calls}
    assert spans[aten.linear.default].module == "layers.0"
    assert (spans[aten.clamp.default].module, spans[aten.clamp.default].origin) == ("layers.1.0", ("aten.relu",))


def test_free_vars_and_the_visitor_see_into_literals():
    a, b, c = (Var(TensorType(torch.float32, ()), name) for name in "abc")
    inner, outer = Builder(), Builder()
    literal = Function([a], inner.body, inner.call(aten.addcmul.default, c, a, b))
    function = Function([b], outer.body, outer.call(literal, b))
    assert free_vars(literal) == [c, b]
    assert free_vars(function) == [c]

    class Callees(Visitor):
        def visit_call(self, call):
            seen.append(call.callee)
            super().visit_call(call)

    seen = []
    Callees().visit_function(function)
    assert seen == [literal, aten.addcmul.default]


def test_free_vars_takes_any_value():
    a, b, c = (Var(TensorType(torch.float32, ()), name) for name in "abc")
    inner, outer = Builder(), Builder()
    product = outer.call(aten.mul.Tensor, outer.call(aten.add.Tensor, c, torch.tensor(1.0)), c)
    literal = Function([a], inner.body, inner.call(aten.add.Tensor, a, product))
    applied = outer.call(literal, b)
    assert free_vars(a) == [a]
    assert free_vars(product) == [c]
    assert free_vars(function=literal) == [product]
    assert free_vars(applied) == [c, b]
    assert free_vars((b, 2, (None, applied))) == [b, c]
    assert free_vars(Constant(torch.ones(2))) == free_vars(Global(literal.type, "f")) == free_vars(1.5) == []
    for _ in range(3000):
        applied = outer.add(applied.type, aten.neg.default, applied)
    assert free_vars(applied) == [c, b]
    with pytest.raises(rushlight.Error, match="not a Tensor"):
        free_vars(torch.ones(2))


def on_relu(change):
    return lambda rewriter, call: change(rewriter, call) if call.callee is aten.relu.default else None


MINE = Span("mine", "my_pass.py", 7)


def span_for_the_rest(rewriter, call):
    rewriter.span = MINE
    return rewriter.call(aten.relu.default, *call.args)


@pytest.mark.parametrize(
    "change",
    [
        lambda rewriter, call: rewriter.call(aten.relu.default, *call.args, span=MINE),
        lambda rewriter, call: setattr(call, "span", MINE),
        span_for_the_rest,
    ],
)
def test_a_pass_sets_a_span(traced, change):
    program = traced[-1]
    rewritten = rushlight.parse(str(program.rewrite(on_relu(change))), program.weights)
    assert [each.functions["1.0.forward"].body[0].span == MINE for each in (program, rewritten)] == [False, True]
    spans = {call.callee: call.span for call in all_calls(run_passes(rewritten, OPTIMIZE).entry)}
    assert spans[aten.clamp.default] == replace(MINE, origin=("aten.relu",))
    assert spans[aten.linear.default].module == "0"


def test_a_plain_tensor_becomes_a_constant(traced):
    model, x, program = traced
    scale, shift, order = (
        nn.Parameter(torch.tensor([1.0, 2, 3])),
        np.arange(3, dtype="f4")[::-1],
        torch.tensor([2, 0, 1]),
    )
    expected = torch.cat([model[0](x)[:1] * scale + torch.tensor([4.0, 2, 0]), torch.ones(1, 3)])[:, order]

    def change(rewriter, call):
        y = rewriter.call(aten.mul.Tensor, rewriter.call(aten.slice.Tensor, *call.args, 0, 0, np.int64(1)), scale)
        y = rewriter.call(aten.add.Tensor, y, other=shift, alpha=np.float32(2))
        y = rewriter.call(aten.cat.default, [y, torch.ones(1, 3)])
        return rewriter.call(aten.index.Tensor, y, [None, order])

    rewritten = program.rewrite(on_relu(change))
    scale.data.zero_()
    assert_close(rushlight.parse(str(rewritten), model.state_dict())(x), expected)
    assert_close(rushlight.build(rewritten)(x), expected)
    assert_close(program.rewrite(on_relu(lambda *_: torch.ones(2, 3)))(x), torch.ones(2, 3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r, call: r.call(aten.add.Tensor, *call.args, 1, alpha=torch.ones(())), "no tensor as 'alpha'"),
        (lambda r, call: r.call(aten.clamp.default, *call.args, *call.args), "no tensor as 'min'"),
        (lambda r, call: r.call(aten.add.Tensor, *call.args, torch.ones(2, 3).to_sparse()), "dense tensor"),
        (lambda r, call: r.call(aten.add.Tensor, *call.args, np.array(["a"])), "cannot be a constant"),
        (lambda r, call: r.append(replace(call, args=(torch.ones(2, 3),))), "an argument is a Tensor.*ir.Constant"),
        (lambda r, call: r.append(replace(call, attrs={"by": torch.ones(2)})), "'by' holds a tensor"),
        (lambda r, call: r.call(aten.relu.default, *call.args, span="here"), "a span is an ir.Span"),
        (lambda r, call: r.call(aten.relu.default, *call.args, span=Span("a", Path("b"), 1)), "a span is an ir.Span"),
    ],
)
def test_what_no_build_could_take_is_refused_at_once(traced, change, message):
    with pytest.raises(rushlight.Error, match=message):
        traced[-1].rewrite(on_relu(change))


def test_the_text_of_a_literal_that_is_used_many_times_round_trips():
    a, b, x = (Var(TensorType(torch.float32, (3,)), name) for name in ("v", "", "v"))
    inner, middle, outer = Builder(), Builder(), Builder()
    shift = Function([a], inner.body, inner.call(aten.add.Tensor, a, x))
    twice = Function([b], middle.body, middle.call(shift, middle.call(shift, b)))
    program = Program.of(Function([x], outer.body, outer.call(twice, outer.call(shift, outer.call(twice, x)))))
    parsed = rushlight.parse(str(program))
    assert str(parsed) == str(program)
    assert parsed(torch.ones(3)).tolist() == [6, 6, 6]
