"""Lets an expansion be written as a formula."""

from __future__ import annotations

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Value
from rushlight.ir.schema import aten_operator
from rushlight.ir.sizes import Shape
from rushlight.ir.types import TensorType
from rushlight.torch_api import tree_map_only


@dataclass(frozen=True, eq=False)
class Term:
    """A tensor whose operators add calls to a builder."""

    builder: Builder
    value: Value

    @property
    def dtype(self) -> torch.dtype:
        return self.value.tensor_type.dtype

    @property
    def shape(self) -> Shape:
        return self.value.tensor_type.shape

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Term:
        """Calls an operator such as "exp" or "sum.dim_IntList", of which this is the first argument."""
        return self.make(name, self, *args, **kwargs)

    def make(self, name: str, /, *args: Any, **kwargs: Any) -> Term:
        """Calls an operator with just these arguments."""
        args, kwargs = tree_map_only(Term, attrgetter("value"), (args, kwargs))
        return Term(self.builder, self.builder.call(aten_operator(name), *args, **kwargs))

    def to(self, dtype: torch.dtype) -> Term:
        return self if dtype == self.dtype else self.call("_to_copy", dtype=dtype)

    def reshaped(self, shape: Shape) -> Term:
        """The shape is taken on trust, so that dynamic sizes keep their spelling."""
        type = TensorType(self.dtype, shape)
        return Term(self.builder, self.builder.add(type, torch.ops.aten.reshape.default, self.value, shape=shape))

    def expanded(self, shape: Shape) -> Term:
        if shape == self.shape:
            return self
        type, expand = TensorType(self.dtype, shape), torch.ops.aten.expand.default
        return Term(self.builder, self.builder.add(type, expand, self.value, size=shape, implicit=False))

    def number(self, value: Any, shape: Shape = ()) -> Term:
        """A number or a dynamic size as a tensor of this dtype."""
        return self.make("full", shape, value, dtype=self.dtype)

    def choose(self, yes: Term, no: Term) -> Term:
        return self.call("where.self", yes, no)

    def compare(self, name: str, other: Any) -> Term:
        return self.call(f"{name}.{'Tensor' if isinstance(other, Term) else 'Scalar'}", other)

    def __add__(self, other: Any) -> Term:
        return self.call("add.Tensor", other)

    def __sub__(self, other: Any) -> Term:
        return self.call("sub.Tensor", other)

    def __mul__(self, other: Any) -> Term:
        return self.call("mul.Tensor", other)

    def __truediv__(self, other: Any) -> Term:
        return self.call("div.Tensor", other)

    def __neg__(self) -> Term:
        return self.call("neg")

    def __and__(self, other: Term) -> Term:
        return self.call("logical_and", other)

    def __or__(self, other: Term) -> Term:
        return self.call("logical_or", other)
