"""Appends calls to a function's body."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rushlight.errors import Error
from rushlight.ir.fake import infer_type
from rushlight.ir.nodes import ITEM, Call, Callee, Constant, Operand, Span, Value
from rushlight.ir.schema import split_arguments, tensor_attribute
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

    def call(
        self, callee: Any, /, *args: Any, type_args: Sequence[Size] = (), span: Span | None = None, **kwargs: Any
    ) -> Any:
        """Calls an operator, with its arguments as Python spells them, or a function. The result's type is inferred."""
        args, kwargs = as_operand(args), {name: as_operand(each) for name, each in kwargs.items()}
        span = self.span if span is None else span
        if isinstance(callee, OpOverload):
            tensors, attrs = split_arguments(callee, args, kwargs)
            if name := tensor_attribute(attrs):
                raise Error(f"{callee} takes no tensor as {name!r}: give a number, or call another overload")
            return self.append(Call(infer_type(callee, tensors, attrs), "", callee, tensors, attrs, span))
        if not (isinstance(callee, Value) and isinstance(callee.type, FunctionType)):
            raise Error(f"{callee} cannot be called: give a function, or an overload such as aten.add.Tensor")
        result = callee.type.instantiated(type_args).result
        return self.append(Call(result, "", callee, args, kwargs, span, tuple(type_args)))

    def item(self, items: Operand, index: int) -> Any:
        if isinstance(items, tuple):
            return items[index]
        assert isinstance(items, Value) and isinstance(items.type, TupleType)
        return self.add(items.type.items[index], ITEM, items, index=index)


def as_operand(given: Any) -> Any:
    """A tensor or an array becomes a constant. That is a copy, since values never change."""
    if isinstance(given, tuple | list):
        return tuple(map(as_operand, given))
    if isinstance(given, np.generic):
        return given.item()
    if not isinstance(given, torch.Tensor | np.ndarray):
        return given
    try:
        tensor = given.detach() if isinstance(given, torch.Tensor) else torch.from_numpy(given.copy())
    except (TypeError, ValueError) as error:
        raise Error(f"an array of {given.dtype} cannot be a constant: give a tensor") from error
    if not tensor.is_cpu or tensor.is_nested or tensor.is_quantized or tensor.layout != torch.strided:
        raise Error("a constant must be a dense tensor on the CPU: call .to_dense(), .dequantize() or .cpu() on it")
    return Constant(tensor.clone(memory_format=torch.contiguous_format))
