"""Appends calls to a function's body."""

from typing import Any

from torch._ops import OpOverload

from rushlight.ir.fake import infer_type
from rushlight.ir.nodes import ITEM, Call, Callee, Operand, Span, Value
from rushlight.ir.schema import split_arguments
from rushlight.ir.types import FunctionType, TupleType, Type


class Builder:
    """New calls take `span`, so a rewrite keeps the span of the call that it replaces."""

    def __init__(self, span: Span | None = None) -> None:
        self.body: list[Call] = []
        self.span = span or Span()

    def append(self, call: Call) -> Any:
        """Returns what stands for the call's result. A subclass may put something else in its place."""
        self.body.append(call)
        return call

    def add(self, type: Type, callee: Callee, *args: Operand, **attrs: Any) -> Any:
        return self.append(Call(type, "", callee, args, attrs, self.span))

    def aten(self, operator: OpOverload, *args: Any, **kwargs: Any) -> Any:
        """Calls an operator as Python would, and infers the result's type."""
        tensors, attrs = split_arguments(operator, args, kwargs)
        return self.add(infer_type(operator, tensors, attrs), operator, *tensors, **attrs)

    def apply(self, function: Value, *args: Operand) -> Any:
        assert isinstance(function.type, FunctionType)
        return self.add(function.type.result, function, *args)

    def item(self, items: Operand, index: int) -> Any:
        if isinstance(items, tuple):
            return items[index]
        assert isinstance(items, Value) and isinstance(items.type, TupleType)
        return self.add(items.type.items[index], ITEM, items, index=index)
