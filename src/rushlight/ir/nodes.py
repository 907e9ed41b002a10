"""Values, and the one node that computes them. A value is its own identity; rewrites make new ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import torch
from torch._ops import OpOverload

from rushlight.ir.sizes import Size
from rushlight.ir.types import FunctionType, NoneType, NumberType, TensorType, TupleType, Type


@dataclass(frozen=True)
class Span:
    """Where a call came from. `origin` lists the operators that were decomposed to reach it, outermost first."""

    module: str = ""
    file: str = ""
    line: int = 0
    origin: tuple[str, ...] = ()

    def __str__(self) -> str:
        module = f"module {self.module!r}" if self.module else "the top module"
        return f"{module} ({self.file}:{self.line})" if self.file else module


@dataclass(frozen=True)
class Primitive:
    """A built-in operator that is not ATen's."""

    name: str

    def __str__(self) -> str:
        return self.name


ITEM = Primitive("item")  # item(tuple, index=)
ATTRIBUTE = Primitive("attribute")  # attribute(module, name=)
REFERENCE = Primitive("reference")  # reference(path=): a weight by its qualified name, in a scoped trace


@dataclass(eq=False, repr=False)
class Value:
    type: Type
    name: str

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}: {self.type}>"

    @property
    def tensor_type(self) -> TensorType:
        assert isinstance(self.type, TensorType), self
        return self.type


class Var(Value):
    """A parameter of a function."""


class Global(Value):
    """A function or method of the program, by name."""


class Constant(Value):
    def __init__(self, tensor: torch.Tensor, name: str = "") -> None:
        super().__init__(TensorType(tensor.dtype, tuple(tensor.shape)), name)
        self.tensor = tensor


@dataclass(eq=False, repr=False)
class Call(Value):
    """Tensors are positional; everything else is an attribute."""

    callee: Callee
    args: tuple[Operand, ...]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    span: Span = Span()


class Function(Value):
    """Calls in the order in which they run. A function literal may read values from the functions around it."""

    def __init__(
        self, params: tuple[Var, ...], body: list[Call], result: Operand, attrs: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(FunctionType(tuple(param.type for param in params), type_of(result)), "")
        self.params, self.body, self.result, self.attrs = params, body, result, attrs or {}


Operator: TypeAlias = OpOverload | Primitive
Callee: TypeAlias = Operator | Value
Operand: TypeAlias = "Value | tuple[Operand, ...] | bool | int | float | Size | None"


def type_of(operand: Operand) -> Type:
    if isinstance(operand, Value):
        return operand.type
    if isinstance(operand, tuple):
        return TupleType(tuple(map(type_of, operand)))
    return NoneType() if operand is None else NumberType()


def values_in(operand: Operand) -> Iterator[Value]:
    if isinstance(operand, Value):
        yield operand
    elif isinstance(operand, tuple):
        for item in operand:
            yield from values_in(item)


def map_values(operand: Operand, change: Callable[[Value], Any]) -> Any:
    if isinstance(operand, tuple):
        return tuple(map_values(item, change) for item in operand)
    return change(operand) if isinstance(operand, Value) else operand


def is_call(operand: Operand, *callees: Operator) -> bool:
    return isinstance(operand, Call) and any(operand.callee is callee for callee in callees)


def join_path(module: str, name: str) -> str:
    return f"{module}.{name}" if module else name
