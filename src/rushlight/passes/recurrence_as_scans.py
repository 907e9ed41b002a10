"""Spells each recurrent layer as one matrix product for the whole input, and a loop over time for the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import SCAN, Call, Function, Operand, Value, Var, type_of, values_in
from rushlight.ir.rewriter import Rewriter, rewrite
from rushlight.ir.schema import operator_name
from rushlight.ir.types import TensorType, TupleType

aten = torch.ops.aten

# (builder, the input's share of the gates, the hidden state's share, *states) -> the new states
Cell = Callable[..., tuple[Value, ...]]


def recurrence_as_scans(function: Function) -> Function:
    return rewrite(function, _layers)


def _plain(activation: Any, b: Builder, from_input: Value, from_hidden: Value, hidden: Value) -> tuple[Value, ...]:
    return (b.call(activation, b.call(aten.add.Tensor, from_hidden, from_input)),)


def _gates(b: Builder, gates: Value, count: int) -> list[Value]:
    width = gates.tensor_type.shape[1] // count
    return [b.call(aten.slice.Tensor, gates, 1, gate * width, (gate + 1) * width) for gate in range(count)]


def _lstm(b: Builder, from_input: Value, from_hidden: Value, hidden: Value, cell: Value) -> tuple[Value, ...]:
    def gated(gate: Value, value: Value) -> Any:
        return b.call(aten.mul.Tensor, b.call(aten.sigmoid.default, gate), value)

    enter, forget, new, leave = _gates(b, b.call(aten.add.Tensor, from_hidden, from_input), 4)
    cell = b.call(aten.add.Tensor, gated(forget, cell), gated(enter, b.call(aten.tanh.default, new)))
    return gated(leave, b.call(aten.tanh.default, cell)), cell


def _gru(b: Builder, from_input: Value, from_hidden: Value, hidden: Value) -> tuple[Value, ...]:
    *shares, (new_input, new_hidden) = zip(_gates(b, from_input, 3), _gates(b, from_hidden, 3), strict=True)
    reset, keep = (b.call(aten.sigmoid.default, b.call(aten.add.Tensor, *pair)) for pair in shares)
    new = b.call(aten.tanh.default, b.call(aten.add.Tensor, new_input, b.call(aten.mul.Tensor, reset, new_hidden)))
    return (b.call(aten.add.Tensor, new, b.call(aten.mul.Tensor, keep, b.call(aten.sub.Tensor, hidden, new))),)


CELLS: dict[object, Cell] = {
    aten.lstm.input: _lstm,
    aten.gru.input: _gru,
    aten.rnn_tanh.input: partial(_plain, aten.tanh.default),
    aten.rnn_relu.input: partial(_plain, aten.relu.default),
}


def _layers(b: Rewriter, call: Call) -> Operand:
    if call.callee not in CELLS or (call.attrs["train"] and call.attrs["dropout"]):
        return None
    b.span = replace(call.span, origin=(*call.span.origin, operator_name(call.callee)))
    x, states, weights = call.args[0], list(values_in(call.args[1])), list(values_in(call.args[2]))
    directions = 2 if call.attrs["bidirectional"] else 1
    count = call.attrs["num_layers"] * directions
    each_has, finals = len(weights) // count, []

    def time_first(sequence: Operand) -> Any:
        return b.call(aten.permute.default, sequence, (1, 0, 2)) if call.attrs["batch_first"] else sequence

    x = time_first(x)
    for first in range(0, count, directions):
        outputs = []
        for index in range(first, first + directions):
            initial = [b.call(aten.select.int, each, 0, index) for each in states]
            own = weights[index * each_has : (index + 1) * each_has]
            *final, output = _scan(b, CELLS[call.callee], x, initial, own, reverse=index > first)
            finals.append(final)
            outputs.append(output)
        x = b.call(aten.cat.default, outputs, 2) if directions == 2 else outputs[0]
    return time_first(x), *(b.call(aten.stack.default, each) for each in zip(*finals, strict=True))


def _scan(b: Builder, cell: Cell, x: Any, initial: Sequence[Value], weights: Sequence[Value], reverse: bool) -> Any:
    """`weights` are the input's and the hidden state's, then perhaps their biases, then perhaps a projection."""
    input_bias, hidden_bias = weights[2:4] if len(weights) >= 4 else (None, None)
    from_inputs = b.call(aten.linear.default, x, weights[0], input_bias)
    length, *row = from_inputs.tensor_type.shape

    step = Builder(b.span)
    states, from_input = [Var(each.type, "state") for each in initial], Var(TensorType(x.type.dtype, tuple(row)), "x")
    hidden, *others = cell(
        step, from_input, step.call(aten.linear.default, states[0], weights[1], hidden_bias), *states
    )
    if len(weights) % 2:
        hidden = step.call(aten.linear.default, hidden, weights[-1])
    body = Function([*states, from_input], step.body, (hidden, *others, hidden))
    type = TupleType((*map(type_of, initial), TensorType(x.type.dtype, (length, *hidden.tensor_type.shape))))
    results = b.add(type, SCAN, body, tuple(initial), (from_inputs,), (), reverse=reverse)
    return [b.item(results, index) for index in range(len(type.items))]
