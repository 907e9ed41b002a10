"""Functions as text."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from torch._ops import OpOverload

from rushlight.ir.nodes import Call, Constant, Function, Global, Value
from rushlight.ir.schema import parameters


def format_function(name: str, function: Function) -> str:
    return "\n".join(_Printer().function(f"fn @{_quoted(name)}", function))


def operator_name(operator: object) -> str:
    return str(operator).removesuffix(".default")


def _quoted(name: str) -> str:
    return name if name.isascii() and name.replace(".", "").replace("_", "").isalnum() else repr(name)


class _Printer:
    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.taken: Counter[str] = Counter()

    def name(self, value: Value) -> str:
        if value not in self.names:
            count = self.taken[value.name]
            self.taken[value.name] += 1
            self.names[value] = _quoted(f"{value.name}.{count}".lstrip(".") if count or not value.name else value.name)
        return self.names[value]

    def function(self, head: str, function: Function) -> Iterator[str]:
        params = ", ".join(f"%{self.name(param)}: {param.type}" for param in function.params)
        attrs = f" [{', '.join(self.attrs(function.attrs))}]" if function.attrs else ""
        yield f"{head}({params}){attrs} {{"
        for call in function.body:
            yield from (f"  {line}" for line in self.call(call).split("\n"))
        yield from (f"  {line}" for line in f"return {self.operand(function.result)}".split("\n"))
        yield "}"

    def call(self, call: Call) -> str:
        attrs = call.attrs
        if isinstance(call.callee, OpOverload):
            defaults = {each.name: each.default for each in parameters(call.callee)}
            attrs = {name: value for name, value in attrs.items() if value != defaults[name]}
        callee = self.operand(call.callee) if isinstance(call.callee, Value) else operator_name(call.callee)
        arguments = ", ".join([*map(self.operand, call.args), *self.attrs(attrs)])
        return f"%{self.name(call)}: {call.type} = {callee}({arguments})"

    def attrs(self, attrs: Mapping[str, Any]) -> list[str]:
        return [f"{name}={self.operand(value)}" for name, value in attrs.items()]

    def operand(self, operand: Any) -> str:
        if isinstance(operand, Function):
            return "\n".join(self.function("fn", operand))
        if isinstance(operand, Global):
            return f"@{_quoted(operand.name)}"
        if isinstance(operand, Constant):
            return f"${self.name(operand)}: {operand.type}"
        if isinstance(operand, Value):
            return f"%{self.name(operand)}"
        if isinstance(operand, tuple):
            return f"({', '.join(map(self.operand, operand))}{',' * (len(operand) == 1)})"
        return repr(operand) if isinstance(operand, str) else str(operand)
