"""Walks an optimized function and has each call add its steps to a Plan."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from rushlight.errors import Error, UnsupportedError
from rushlight.ir import nodes
from rushlight.ir.fused import Fused, clamp_bounds
from rushlight.ir.grouping import is_composite
from rushlight.ir.nodes import Call, Constant, Function, Operand, Span, Value, map_values, values_in
from rushlight.ir.program import Program
from rushlight.ir.quantized import QuantParams, Rounded
from rushlight.ir.schema import is_random, operator_name
from rushlight.ir.sizes import same
from rushlight.ir.types import TensorType, TupleType, Type
from rushlight.kernels.common.layer import Epilogue
from rushlight.kernels.quantized.tensors import QuantizedView
from rushlight.lower.extern import lower_extern
from rushlight.lower.in_place import Readers
from rushlight.lower.joins import Joins
from rushlight.lower.look_ahead import layers_alike, near_outputs
from rushlight.lower.loops import lower_loop
from rushlight.machine.processors import Machine
from rushlight.ops.elements import as_activation
from rushlight.ops.quantized.conversions import Result
from rushlight.ops.registry import FOREIGN_LOWERINGS, LAYERS, LOWERINGS, POINTWISE, QUANTIZED, REDUCTIONS
from rushlight.plan.planner import Planner, check_dtype
from rushlight.plan.steps import Plan
from rushlight.plan.views import Buffer, View
from rushlight.torch_api import OpOverload

aten = torch.ops.aten


def choose_kernels(
    program: Program, machine: Machine, state: Mapping[str, View], derived: dict[Hashable, View]
) -> Plan:
    """`state` is what the program's references read. Entries share the constants in `derived`."""
    return _Lowering(program.functions, state, Planner(machine, derived)).plan(program.entry)


def _placeholder(type: Type) -> Any:
    if isinstance(type, TupleType):
        return tuple(map(_placeholder, type.items))
    return View.dense(Buffer(type.dtype, type.count), type.shape) if isinstance(type, TensorType) else None


class _Lowering:
    def __init__(self, functions: Mapping[str, Function], state: Mapping[str, View], planner: Planner) -> None:
        self.functions, self.state, self.planner = functions, state, planner
        self.views: dict[Value, Any] = {}
        self.problems: dict[tuple[str, str], dict[Span, None]] = {}

    def plan(self, entry: Function) -> Plan:
        inputs = [_placeholder(param.type) for param in entry.params]
        updated = [self.state[name] for name in entry.attrs.get("updates", ())]
        self.planner.owned.update(view.buffer for view in updated)
        self.run(entry, *inputs)
        if self.problems:
            raise Error(_report(self.problems))

        results, outputs = list(values_in(entry.result)), list[View]()
        claimed = {view.buffer for view in (*inputs, *self.state.values())}
        for value in results[: len(results) - len(updated)]:
            outputs.append(self.output(value, claimed))
            claimed.add(outputs[-1].buffer)
        self.planner.operator, self.planner.span = "state", Span()
        self.planner.assign(updated, self.view(tuple(results[len(outputs) :])))
        return Plan(self.planner.steps, inputs, outputs, list(self.state.values()))

    def run(self, function: Function, *args: View) -> Any:
        """Adds the steps of a function, and returns the views of its result."""
        readers = Readers(function, self.views)
        # State is in use from the start, however late it is first read.
        state = {call: self.state[call.attrs["path"]] for call in function.body if call.callee is nodes.REFERENCE}
        for value, view in (*zip(function.params, args, strict=True), *state.items()):
            readers.define(value, view)
        groups = {call: Fused.of(call) for call in function.body if call not in state}
        weights = [each.main.args[1] for each in groups.values() if each.main.callee is aten.linear.default]
        self.planner.tied |= {self.view(weight) for weight in weights if type(weight) is Constant}
        outer, near, joins = self.planner.calls, near_outputs(function), Joins(function, self.planner, self.views)
        alike = layers_alike(function)
        for call, fused in groups.items():
            self.planner.calls = group = list(fused.roles)
            self.planner.enter(fused.main if is_composite(call.callee, "layer") else group[-1])
            self.planner.spare = readers.reach(call, self.planner.owned)
            self.planner.nears_output, self.planner.layers_alike = call in near, alike.get(call, 1)
            self.planner.allocate_result = partial(joins.allocate, call)
            try:
                result = self.call(call, fused)
            except UnsupportedError as error:
                span = self.planner.span
                operator = span.origin[0] if span.origin else self.planner.operator
                self.problems.setdefault((operator, str(error)), {})[replace(span, origin=())] = None
                result = _placeholder(call.type)  # Planning goes on, to find every problem at once.
            readers.define(call, result)
            for weight in (each for inner in group for each in inner.args if isinstance(each, nodes.Recomputed)):
                if weight in self.views:
                    self.planner.forget(self.views.pop(weight).buffer)
        self.planner.calls = outer
        return map_values(function.result, lambda value: self.views.get(value) or self.view(value))

    def view(self, operand: Any) -> Any:
        return map_values(operand, self._view_of)

    def _view_of(self, value: Value) -> Any:
        if isinstance(value, nodes.Global):
            return partial(self.run, self.functions[value.name])
        if isinstance(value.type, TensorType):
            check_dtype(value.type.dtype)
        if isinstance(value, Constant) and value not in self.views:
            self.views[value] = self.planner.constant(value.tensor.numpy(force=True))
        return self.views[value]

    def call(self, call: Call, fused: Fused) -> Any:
        if isinstance(call.callee, Function) and "extern" in call.callee.attrs:
            return lower_extern(self.planner, call.callee, self.view(call.args))
        if is_composite(call.callee, "layer") or call.callee in LAYERS:
            return self.layer(fused)
        if is_composite(call.callee, "quantized"):
            return self.quantized(fused)
        if is_composite(call.callee, "loop") or call.callee in POINTWISE or call.callee in REDUCTIONS:
            return lower_loop(self.planner, [*fused.roles], {each: self.view(each) for each in values_in(call.args)})
        if call.callee is nodes.ITEM:
            return self.view(call.args[0])[call.attrs["index"]]
        if lowering := LOWERINGS.get(call.callee) or FOREIGN_LOWERINGS.get(operator_name(call.callee)):
            return lowering(self.planner, call.type, *self.view(call.args), **call.attrs)
        raise UnsupportedError(_why_not(call))

    def layer(self, fused: Fused) -> View:
        layer, epilogue = fused.main, _epilogue(fused, self.view)
        return LAYERS[layer.callee](self.planner, layer.type, epilogue, *self.view(fused.args), **layer.attrs)

    def quantized(self, fused: Fused) -> View:
        """The group dequantizes some operands, computes as a layer's does, and may quantize its result."""
        held_quantized: dict[Value, QuantizedView] = {
            call: QuantizedView(*self.view(call.args)) for call in fused.calls("dequantize")
        }
        qparams = next((QuantParams(*self.view(call.args[1:])) for call in fused.calls("quantize")), None)

        def view(operand: Any) -> Any:
            return map_values(operand, lambda v: v if isinstance(v, Rounded) else held_quantized.get(v) or self.view(v))

        main, out = fused.main, Result(fused.main.tensor_type, _epilogue(fused, view), qparams)
        self.planner.enter(main)
        return QUANTIZED[main.callee](self.planner, out, *view(fused.args), **main.attrs)

    def output(self, value: Value, claimed: set[Buffer]) -> View:
        """The kernel that makes an output writes it in place if it can."""
        view: View = self.view(value)
        fills_buffer = view.is_dense() and view.offset == 0 and same(view.count, view.buffer.count)
        if fills_buffer and view.buffer.data is None and view.buffer not in claimed:
            return view
        self.planner.operator, self.planner.span = "output", value.span if isinstance(value, Call) else Span()
        output = self.planner.allocate(value.tensor_type)
        self.planner.copy(output, view)
        return output


def _epilogue(fused: Fused, view: Callable[[Operand], Any]) -> Epilogue:
    epilogue = Epilogue(fused.padding, residual=view(fused.residual))
    if bounds := clamp_bounds(calls := fused.activation):
        return replace(epilogue, low=bounds[0], high=bounds[1])
    if calls:
        activation = as_activation(fused.calls("main", "residual")[-1], calls)
        assert activation
        epilogue = replace(epilogue, activation=activation)
    return epilogue


def _why_not(call: Call) -> str:
    if is_random(call) and call.attrs.get("generator") is not None:
        return "it draws from a torch.Generator, and a library has its own: leave that out, and use library.seed"
    if is_random(call):
        return "it is random, and a library has no sampler for its distribution"
    if isinstance(call.callee, OpOverload) and call.callee.namespace not in ("aten", "prims"):
        return "it has no kernel; give it one in C with rushlight.bind"
    return f"it needs {call.callee}, which has no kernel" if call.span.origin else "it has no kernel"


def _report(problems: Mapping[tuple[str, str], Mapping[Span, None]]) -> str:
    lines = ["the model uses operators that cannot be compiled:"]
    for (operator, reason), spans in problems.items():
        lines += [f"  {operator}: {reason}", *(f"    in {span}" for span in spans)]
    return "\n".join(lines)
