"""Checks that a function is well formed."""

from collections.abc import Mapping

from torch._ops import OpOverload

from rushlight.errors import Error
from rushlight.ir.nodes import Call, Function, Global, Operand, Value, Var, type_of, values_in
from rushlight.ir.schema import parameters
from rushlight.ir.types import FunctionType
from rushlight.ir.walk import operands


def verify(functions: Mapping[str, Function]) -> None:
    for name, function in functions.items():
        _Verifier(name, functions).function(function)


class _Verifier:
    def __init__(self, name: str, functions: Mapping[str, Function]) -> None:
        self.name, self.functions = name, functions
        self.visible: set[Value] = set()

    def fail(self, problem: str) -> Error:
        return Error(f"in @{self.name}: {problem}")

    def function(self, function: Function) -> None:
        self.visible.update(function.params)
        for call in function.body:
            self.read(tuple(operands(call)))
            self.signature(call)
            self.visible.add(call)
        self.read(function.result)
        self.visible.difference_update(function.params, function.body)

    def read(self, operand: Operand) -> None:
        for value in values_in(operand):
            if isinstance(value, Function):
                self.function(value)
            elif isinstance(value, Var | Call) and value not in self.visible:
                raise self.fail(f"%{value.name} is used where it is not defined")
            elif isinstance(value, Global) and value.type != getattr(self.functions.get(value.name), "type", None):
                raise self.fail(f"there is no function @{value.name} of type {value.type}")

    def signature(self, call: Call) -> None:
        if isinstance(call.callee, Value):
            actual = FunctionType(tuple(map(type_of, call.args)), call.type)
            if actual != call.callee.type:
                raise self.fail(f"%{call.name} calls a {call.callee.type} as a {actual}")
        elif isinstance(call.callee, OpOverload):
            tensors = sum(each.is_tensor for each in parameters(call.callee))
            if len(call.args) != tensors:
                raise self.fail(f"%{call.name} gives {call.callee} {len(call.args)} arguments, not {tensors}")
