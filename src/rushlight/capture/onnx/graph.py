"""Collects the calls that an ONNX graph becomes, and folds those on small constants."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import numpy as np
import sympy
import torch

from rushlight.capture.onnx.tensors import ShapeError, Tensor
from rushlight.ir.builder import Builder
from rushlight.ir.fake import infer_type
from rushlight.ir.nodes import REQUIRE, Constant, Function, Value, Var, map_values, values_in
from rushlight.ir.schema import aten_operator, invoke, split_arguments
from rushlight.ir.sizes import Dimension, Size
from rushlight.ir.types import NoneType, TensorType, TupleType, Type, sizes_in
from rushlight.torch_api import tree_leaves

aten = torch.ops.aten
_SMALL = 4096  # elements. A larger result that outgrows its operands is left to the passes.


class Graph:
    """`limits` bounds the sizes that come from the data, by the name of the tensor that holds them."""

    def __init__(self, limits: Mapping[str, int], has_real_inputs: bool) -> None:
        self.builder, self.limits, self.has_real_inputs = Builder(), limits, has_real_inputs
        self.inputs: dict[str, Tensor] = {}
        self.unbounded: dict[Dimension, str] = {}  # those that lack a limit, with the name to give it by
        self.equalities: list[tuple[Dimension, Size]] = []  # of the inputs' sizes, as nodes have required them
        self.remembered: ChainMap[object, Any] = ChainMap()  # what holds for the rest of the block at hand
        self._numbers = itertools.count()

    def call(self, operator: Any, /, *args: Any, type: Type | None = None, **kwargs: Any) -> Any:
        """Takes an overload, or a name such as "sum.dim_IntList". Without `type`, PyTorch infers it."""
        operator = aten_operator(operator) if isinstance(operator, str) else operator
        tensors, attrs = split_arguments(operator, _values(args), {name: _values(x) for name, x in kwargs.items()})
        type = type or infer_type(operator, tensors, attrs)
        if _can_fold(operator, type, tensors, attrs):
            results = invoke(operator, map_values(tensors, attrgetter("tensor")), attrs)
            name = next((each.name for each in values_in(tensors)), "")
            return self.constant(results, name=name) if torch.is_tensor(results) else [*map(self.constant, results)]
        return self.add(type, operator, *tensors, **attrs)

    def add(self, type: Type, callee: Any, /, *args: Any, **attrs: Any) -> Any:
        result = self.builder.add(type, callee, *_values(args), **attrs)
        if isinstance(type, TupleType):
            return [self.tensor(self.builder.item(result, index)) for index in range(len(type.items))]
        return self.tensor(result) if isinstance(type, TensorType) else None

    def tensor(self, value: Value) -> Tensor:
        return Tensor(self, value.tensor_type, value)

    def constant(self, data: Any, dtype: torch.dtype | None = None, name: str = "") -> Tensor:
        return self.tensor(Constant(torch.as_tensor(data, dtype=dtype), name))

    def of_sizes(self, sizes: Any, dtype: torch.dtype = torch.int64) -> Tensor:
        """From an array of sizes, which may be dynamic."""
        sizes = np.asarray(sizes, object)
        if not any(isinstance(each, sympy.Expr) and each.free_symbols for each in sizes.flat):
            numbers = [float(each) if dtype.is_floating_point else int(each) for each in sizes.flat]
            return self.constant(torch.tensor(numbers, dtype=dtype).reshape(sizes.shape))
        return Tensor(self, TensorType(dtype, sizes.shape), None, sizes)

    def full(self, shape: Sequence[Size], value: Any, dtype: torch.dtype) -> Tensor:
        result: Tensor = self.call("full", shape, value, dtype=dtype, type=TensorType(dtype, tuple(shape)))
        return result

    def arange(self, count: Size, dtype: torch.dtype = torch.int64) -> Tensor:
        result: Tensor = self.call("arange", count, dtype=dtype, type=TensorType(dtype, (count,)))
        return result

    def new_size(self, low: int, high: int) -> Dimension:
        """One that comes from the data."""
        return Dimension(f"u{next(self._numbers)}", min(low, 0), high, high)

    def require(self, truth: Size, problem: str) -> None:
        """Of sizes. What cannot be settled now is checked in each call."""
        if truth == 0:
            raise ShapeError(problem)
        if truth != 1 and truth not in self.remembered:
            self.remembered[truth] = self.add(NoneType(), REQUIRE, truth)

    def assert_all(self, truths: Tensor) -> None:
        self.add(NoneType(), aten._assert_async.default, truths.call("all"))

    @contextmanager
    def block(self) -> Iterator[Builder]:
        """Collects the calls of a branch or of a loop's body."""
        outer = self.builder, self.remembered
        self.builder, self.remembered = Builder(self.builder.span), self.remembered.new_child()
        try:
            yield self.builder
        finally:
            self.builder, self.remembered = outer

    def function(self, types: Sequence[TensorType], body: Callable[..., Any]) -> Function:
        params = [Var(each, "x") for each in types]
        with self.block() as builder:
            return Function(params, builder.body, _values(body(*map(self.tensor, params))))


def _values(operand: Any) -> Any:
    if isinstance(operand, list | tuple):
        return tuple(map(_values, operand))
    return operand.value if isinstance(operand, Tensor) else operand


def _can_fold(operator: Any, type: Type, tensors: Any, attrs: Mapping[str, Any]) -> bool:
    if operator.namespace != "aten" or torch.Tag.nondeterministic_seeded in operator.tags:
        return False
    if not all(isinstance(each, Constant) for each in values_in(tensors)):
        return False
    if any(isinstance(each, sympy.Basic) for each in (*tree_leaves((tensors, dict(attrs))), *sizes_in(type))):
        return False
    types = type.items if isinstance(type, TupleType) else [type]
    room = sum(each.tensor_type.count * each.tensor_type.dtype.itemsize for each in values_in(tensors))
    return all(isinstance(x, TensorType) and (x.count <= _SMALL or x.count * x.dtype.itemsize <= room) for x in types)
