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
from rushlight.ir.sizes import product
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


_CELLS: dict[Any, Cell] = {
    aten.lstm: _lstm,
    aten.gru: _gru,
    aten.rnn_tanh: partial(_plain, aten.tanh.default),
    aten.rnn_relu: partial(_plain, aten.relu.default),
}
CELLS: dict[object, Cell] = {form: cell for each, cell in _CELLS.items() for form in (each.input, each.data)}


def _layers(b: Rewriter, call: Call) -> Operand:
    if call.callee not in CELLS or (call.attrs["train"] and call.attrs["dropout"]):
        return None
    b.span = replace(call.span, origin=(*call.span.origin, operator_name(call.callee)))
    x, states, weights = call.args[0], list(values_in(call.args[-2])), list(values_in(call.args[-1]))
    if "batch_first" not in call.attrs:
        return _packed_layers(b, call, states, weights)

    def time_first(sequence: Operand) -> Any:
        return b.call(aten.permute.default, sequence, (1, 0, 2)) if call.attrs["batch_first"] else sequence

    output, *finals = _stacked(b, call, time_first(x), states, weights, None)
    return time_first(output), *finals


def _packed_layers(b: Builder, call: Call, states: Sequence[Value], weights: Sequence[Value]) -> Operand:
    """The rows are spread out by step and sequence, and gathered again. Past its end, a sequence keeps its state."""
    data, batch_sizes = values_in(call.args[:2])
    (rows, _), (steps,), batch = data.tensor_type.shape, batch_sizes.tensor_type.shape, states[0].tensor_type.shape[1]
    counts, columns = b.call(aten.unsqueeze.default, batch_sizes, 1), b.call(aten.arange.default, batch)
    is_valid = b.call(aten.lt.Tensor, columns, counts)
    starts = b.call(aten.sub.Tensor, b.call(aten.cumsum.default, counts, 0), counts)
    row_of = b.call(aten.mul.Tensor, b.call(aten.add.Tensor, starts, columns), is_valid)
    x = b.call(aten.index.Tensor, data, (row_of,))
    output, *finals = _stacked(b, call, x, states, weights, b.call(aten.unsqueeze.default, is_valid, 2))

    # The padding reads row 0, whose place is 0, so it adds 0 there.
    places = b.call(aten.reshape.default, b.call(aten.arange.default, product((steps, batch))), (steps, batch))
    empty, places = b.call(aten.full.default, (rows,), 0, dtype=torch.int64), b.call(aten.mul.Tensor, places, is_valid)
    place_of = b.call(aten.index_put.default, empty, (row_of,), places, True)
    flat = b.call(aten.reshape.default, output, (product((steps, batch)), output.tensor_type.shape[2]))
    return b.call(aten.index_select.default, flat, 0, place_of), *finals


def _stacked(
    b: Builder, call: Call, x: Any, states: Sequence[Value], weights: Sequence[Value], is_valid: Value | None
) -> Any:
    """All layers and directions, on a sequence with time first. Returns the output and the final states."""
    directions = 2 if call.attrs["bidirectional"] else 1
    count = call.attrs["num_layers"] * directions
    each_has, finals = len(weights) // count, []
    for first in range(0, count, directions):
        outputs = []
        for index in range(first, first + directions):
            initial = [b.call(aten.select.int, each, 0, index) for each in states]
            own = weights[index * each_has : (index + 1) * each_has]
            *final, output = _scan(b, CELLS[call.callee], x, initial, own, is_valid, reverse=index > first)
            finals.append(final)
            outputs.append(output)
        x = b.call(aten.cat.default, outputs, 2) if directions == 2 else outputs[0]
    return x, *(b.call(aten.stack.default, each) for each in zip(*finals, strict=True))


def _scan(
    b: Builder,
    cell: Cell,
    x: Any,
    initial: Sequence[Value],
    weights: Sequence[Value],
    is_valid: Value | None,
    reverse: bool,
) -> Any:
    """`weights` are the input's and the hidden state's, then perhaps their biases, then perhaps a projection."""
    input_bias, hidden_bias = weights[2:4] if len(weights) >= 4 else (None, None)
    sequences = (b.call(aten.linear.default, x, weights[0], input_bias), *values_in(is_valid))

    step = Builder(b.span)
    states = [Var(each.type, "state") for each in initial]
    from_input, *flags = (
        Var(TensorType(each.tensor_type.dtype, each.tensor_type.shape[1:]), "x") for each in sequences
    )
    new = [*cell(step, from_input, step.call(aten.linear.default, states[0], weights[1], hidden_bias), *states)]
    if len(weights) % 2:
        new[0] = step.call(aten.linear.default, new[0], weights[-1])
    if flags:
        new = [step.call(aten.where.self, flags[0], *pair) for pair in zip(new, states, strict=True)]
    body = Function([*states, from_input, *flags], step.body, (*new, new[0]))
    outputs = TensorType(x.type.dtype, (x.type.shape[0], *new[0].tensor_type.shape))
    results = b.add(
        TupleType((*map(type_of, initial), outputs)), SCAN, body, tuple(initial), sequences, (), reverse=reverse
    )
    return [b.item(results, index) for index in range(len(initial) + 1)]
