"""Appends calls to a function's body."""

from collections.abc import Sequence
from typing import Any

from rushlight.errors import Error
from rushlight.ir.fake import infer_type
from rushlight.ir.nodes import ITEM, Call, Callee, Operand, Span, Value
from rushlight.ir.schema import split_arguments
from rushlight.ir.sizes import Size
from rushlight.ir.types import FunctionType, TupleType, Type
from rushlight.torch_api import OpOverload


class Builder:
    """New calls take `span`, so a rewrite keeps the span of the call that it replaces."""

    def __init__(self, span: Span | None = None) -> None:
        self.body: list[Call] = []
        self.span = span or Span()

    def append(self, call: Call) -> Any:
        """Returns what stands for the call's result. A subclass may put something else in its place."""
        self.body.append(call)
        return call

    def add(self, type: Type, callee: Callee, /, *args: Operand, **attrs: Any) -> Any:
        return self.append(Call(type, "", callee, args, attrs, self.span))

    def call(self, callee: Any, /, *args: Any, type_args: Sequence[Size] = (), **kwargs: Any) -> Any:
        """Calls an operator, with its arguments as Python spells them, or a function. The result's type is inferred."""
        if isinstance(callee, OpOverload):
            tensors, attrs = split_arguments(callee, args, kwargs)
            return self.add(infer_type(callee, tensors, attrs), callee, *tensors, **attrs)
        if not (isinstance(callee, Value) and isinstance(callee.type, FunctionType)):
            raise Error(f"{callee} cannot be called: give a function, or an overload such as aten.add.Tensor")
        result = callee.type.instantiated(type_args).result
        return self.append(Call(result, "", callee, args, kwargs, self.span, tuple(type_args)))

    def item(self, items: Operand, index: int) -> Any:
        if isinstance(items, tuple):
            return items[index]
        assert isinstance(items, Value) and isinstance(items.type, TupleType)
        return self.add(items.type.items[index], ITEM, items, index=index)
