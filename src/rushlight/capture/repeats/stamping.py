"""Gives each copy of a layer the calls that were traced for its original."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rushlight.capture.module_tree import weights_by_name
from rushlight.capture.repeats.finding import Copies, Copy
from rushlight.ir.nodes import REFERENCE, Call, Constant, Function, Value, Var, map_values, values_in
from rushlight.ir.program import Program


class NotRepeatedError(Exception):
    """A trace shows that a layer is not the copy that it seemed."""


def stamp(program: Program, model: Any, copies: Copies) -> Program:
    """For a scoped trace."""
    entry = program.entry
    stamper = _Stamper(
        copies, dict(zip(program.updates, [*values_in(entry.result)][len(program.outputs) :], strict=True))
    )
    body = stamper.block(entry.body)
    updates = {name: stamper.new.get(value, value) for name, value in stamper.updates.items()}
    result = (*(stamper.new.get(each, each) for each in program.outputs), *updates.values())
    stamped = Function(entry.params, body, result, {**entry.attrs, **({"updates": tuple(updates)} if updates else {})})
    held = weights_by_name(model)
    added = {name: held[name].detach() for name in stamper.referenced if name not in program.weights}
    changed = {"weights": {**program.weights, **added}, "embedded": program.embedded.union(added)}
    return replace(program.with_entry(stamped), **changed)  # type: ignore[arg-type]


@dataclass
class _Stamper:
    copies: Copies
    updates: dict[str, Value]
    new: dict[Value, Value] = field(default_factory=dict)  # what takes the place of a value
    traced: dict[str, Call] = field(default_factory=dict)  # each layer's call, as it was traced
    referenced: set[str] = field(default_factory=set)

    def renewed(self, operand: Any) -> Any:
        return map_values(operand, lambda value: self.new.get(value, value))

    def block(self, body: Sequence[Call]) -> list[Call]:
        calls = []
        for call in body:
            callee = call.callee
            if isinstance(callee, Function):
                self.traced[path := callee.attrs.get("module", "")] = call
                is_copy = path in self.copies
                callee = self.copied(path) if is_copy else callee.with_body(self.block(callee.body), callee.result)
                callee = callee if is_copy else callee.with_body(callee.body, self.renewed(callee.result))
            calls.append(replace(call, callee=callee, args=self.renewed(call.args)))
            self.new[call] = calls[-1]
        return calls

    def copied(self, path: str) -> Function:
        copy, call = self.copies[path], self.traced[path]
        original = self.traced[copy.original]
        if [each.type for each in values_in(original.args)] != [each.type for each in values_in(call.args)]:
            raise NotRepeatedError
        cloner = _Cloner(path, copy, dict(zip(values_in(original.args), self.renewed(call.args), strict=True)))
        assert isinstance(original.callee, Function) and isinstance(call.callee, Function)
        function = cloner.function(original.callee)
        self.new |= zip(values_in(call.callee.result), values_in(function.result), strict=True)
        self.referenced |= cloner.referenced
        written = {
            name: value for name, value in self.updates.items() if isinstance(value, Call) and value in cloner.made
        }
        self.updates |= {copy.weights[name]: cloner.clones[value] for name, value in written.items()}
        return function


@dataclass
class _Cloner:
    path: str
    copy: Copy
    clones: dict[Value, Value]
    made: set[Call] = field(default_factory=set)
    referenced: set[str] = field(default_factory=set)

    def module(self, path: str) -> str:
        is_inside = f"{path}.".startswith(f"{self.copy.original}.")
        return self.path + path[len(self.copy.original) :] if is_inside else path

    def value(self, value: Value) -> Value:
        if isinstance(value, Function):
            return self.function(value)
        if value not in self.clones and not isinstance(value, Constant):
            raise NotRepeatedError
        return self.clones.get(value, value)

    def function(self, function: Function) -> Function:
        params = [Var(each.type, each.name) for each in function.params]
        self.clones |= zip(function.params, params, strict=True)
        body = [*map(self.call, function.body)]
        attrs = {key: self.module(each) if key == "module" else each for key, each in function.attrs.items()}
        return Function(params, body, map_values(function.result, self.value), attrs, function.type_params)

    def call(self, call: Call) -> Call:
        attrs = call.attrs
        if call.callee is REFERENCE:
            if attrs["path"] not in self.copy.weights:
                raise NotRepeatedError
            attrs = {"path": self.copy.weights[attrs["path"]]}
            self.referenced.add(attrs["path"])
        callee = self.value(call.callee) if isinstance(call.callee, Value) else call.callee
        span = replace(call.span, module=self.module(call.span.module))
        self.made.add(call)
        clone = self.clones[call] = replace(
            call, callee=callee, args=map_values(call.args, self.value), attrs=attrs, span=span
        )
        return clone
