import pytest
import torch
from checks import assert_close
from torch import nn

import rushlight
from rushlight.ir import Builder, Function, TensorType, Var, Visitor, free_vars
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
    calls = list(all_calls(run_passes(traced[-1], OPTIMIZE).entry))
    spans = {call.callee: call.span for call in calls}
    assert spans[aten.linear.default].module == "0"
    assert (spans[aten.clamp.default].module, spans[aten.clamp.default].origin) == ("1.0", ("aten.relu",))
    assert all(call.span.line for call in calls)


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
