"""Runs functions by calling PyTorch, which makes PyTorch the meaning of every operator."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import sympy
import torch

from rushlight.errors import Error, first_line
from rushlight.ir.nodes import (
    ATTRIBUTE,
    COND,
    FORK,
    ITEM,
    REFERENCE,
    REQUIRE,
    SCAN,
    WAIT,
    WHILE,
    Call,
    Constant,
    Function,
    Global,
    Value,
    join_path,
)
from rushlight.ir.noise.distributions import is_draw
from rushlight.ir.noise.stream import Stream
from rushlight.ir.schema import invoke
from rushlight.ir.sizes import Dimension, dimensions_in, value_at
from rushlight.ir.types import ModuleType, NumberType, TensorType, TupleType, Type
from rushlight.ir.walk import free_vars, last_reads
from rushlight.torch_api import OpOverload

Tensors = tuple[torch.Tensor, ...]
Body = Callable[..., Any]


def _cond(test: Any, yes: Body, no: Body, args: Tensors) -> Any:
    return (yes if test else no)(*args, type_args=())


def _while_loop(test: Body, body: Body, carried: Tensors, args: Tensors) -> Tensors:
    while test(*carried, *args, type_args=()):
        carried = body(*carried, *args, type_args=())
    return carried


def _scan(body: Body, carried: Tensors, sequences: Tensors, args: Tensors, reverse: bool) -> Tensors:
    direction, rows = -1 if reverse else 1, []
    for step in range(len(sequences[0]))[::direction]:
        results = body(*carried, *(each[step] for each in sequences), *args, type_args=())
        carried = results[: len(carried)]
        rows.append(results[len(carried) :])
    return (*carried, *(torch.stack(column) for column in zip(*rows[::direction], strict=True)))


_CONTROL_FLOW: dict[object, Body] = {COND: _cond, WHILE: _while_loop, SCAN: _scan}


class Interpreter:
    """One run. A module's value is its path and a future's is its result; `observe` sees each call's result.

    If that returns anything, it stands for the result from there on. With no `stream`, noise is PyTorch's own.
    """

    def __init__(
        self,
        functions: Mapping[str, Function],
        weights: Mapping[str, torch.Tensor],
        observe: Callable[[Call, Any], Any] = lambda call, result: None,
        stream: Stream | None = None,
    ) -> None:
        self.functions, self.weights, self.observe, self.stream = functions, weights, observe, stream
        self.sizes: dict[Dimension, Any] = {}
        self.values: dict[Value, Any] = {}
        self._last_reads = cache(last_reads)

    def run(self, function: Function, *args: Any) -> Any:
        return self._run(function, args, self._last_reads(function))

    def _run(self, function: Function, args: Sequence[Any], done_with: Mapping[Call, list[Call]]) -> Any:
        for param, arg in zip(function.params, args, strict=True):
            self._define(param, arg)
        for call in function.body:
            self._define(call, self._call(call))
            if (replacement := self.observe(call, self.values[call])) is not None:
                self.values[call] = replacement
            for value in done_with.get(call, ()):
                del self.values[value]
        return self._evaluate(function.result)

    def _closure(self, function: Function) -> Callable[..., Any]:
        captured, sizes = {value: self.values[value] for value in free_vars(function)}, self.sizes

        def run(*args: Any, type_args: Sequence[int] | None = None) -> Any:
            """With `type_args`, even none, the sizes that it learns stay inside."""
            frame = Interpreter(self.functions, self.weights, self.observe, self.stream)
            frame.values, frame._last_reads = dict(captured), self._last_reads
            frame.sizes = (
                sizes if type_args is None else sizes | dict(zip(function.type_params, type_args, strict=True))
            )
            return frame.run(function, *args)

        return run

    def _define(self, value: Value, result: Any) -> None:
        self.values[value] = result
        self._learn_sizes(value.type, result)

    def _learn_sizes(self, type: Type, result: Any) -> None:
        if isinstance(type, TupleType):
            for item_type, item in zip(type.items, result, strict=True):
                self._learn_sizes(item_type, item)
        elif isinstance(type, NumberType) and isinstance(type.size, Dimension):
            self.sizes[type.size] = int(result)
        elif isinstance(type, TensorType):
            if type.rank != result.dim():
                raise Error(f"a tensor that was traced as {type} has shape {tuple(result.shape)} at these sizes")
            for size, actual in zip(type.shape, result.shape, strict=True):
                unknown = [each for each in dimensions_in(size) if each not in self.sizes]
                if len(unknown) == 1 and (
                    solutions := sympy.solve(sympy.S(size).subs(self.sizes) - actual, unknown[0])
                ):
                    self.sizes[unknown[0]] = solutions[0]

    def _evaluate(self, operand: Any) -> Any:
        if isinstance(operand, Constant):
            return operand.tensor
        if isinstance(operand, Function | Global):
            return self._closure(operand if isinstance(operand, Function) else self.functions[operand.name])
        if isinstance(operand, Value):
            return self.values[operand]
        if isinstance(operand, tuple):
            return tuple(map(self._evaluate, operand))
        if isinstance(operand, sympy.Basic):
            number = value_at(operand, self.sizes)
            return int(number) if number.is_Integer else float(number)
        return operand

    def _call(self, call: Call) -> Any:
        args: Sequence[Any] = self._evaluate(call.args)
        if isinstance(call.callee, Function) and not call.type_args and "composite" not in call.callee.attrs:
            return self._run(call.callee, args, {})  # In this frame: a scoped trace reads values after their scope.
        if isinstance(call.callee, Value):
            return self._evaluate(call.callee)(*args, type_args=self._evaluate(call.type_args) or None)
        if call.callee is FORK:
            return args[0](*args[1:])
        if call.callee is WAIT:
            return args[0]
        if isinstance(call.callee, OpOverload):
            return self._operator(call, call.callee, args)
        if call.callee is ITEM:
            return args[0][call.attrs["index"]]
        if call.callee is ATTRIBUTE:
            path = join_path(args[0], call.attrs["name"])
            return path if isinstance(call.type, ModuleType) else self.weights[path]
        if call.callee is REFERENCE:
            return self.weights[call.attrs["path"]]
        if call.callee is REQUIRE:
            if not args[0]:
                raise Error(f"a check in {call.span} does not hold for these inputs")
            return None
        if call.callee in _CONTROL_FLOW:
            return _CONTROL_FLOW[call.callee](*args, **call.attrs)
        if call.callee.meaning:
            return call.callee.meaning(self._at_these_sizes(call.type), *args, **self._attrs(call))
        raise Error(f"{call.callee} in {call.span} is not supported")

    def _operator(self, call: Call, operator: OpOverload, args: Sequence[Any]) -> Any:
        through = partial(self.stream, operator) if self.stream and is_draw(call) else None
        try:
            return invoke(operator, args, self._attrs(call), through)
        except (RuntimeError, IndexError, ValueError) as error:
            raise Error(f"{operator} in {call.span} failed: {first_line(error)}") from error

    def _attrs(self, call: Call) -> dict[str, Any]:
        return {name: self._evaluate(value) for name, value in call.attrs.items()}

    def _at_these_sizes(self, type: Type) -> Type:
        if isinstance(type, TupleType):
            return TupleType(tuple(map(self._at_these_sizes, type.items)))
        return TensorType(type.dtype, self._evaluate(type.shape)) if isinstance(type, TensorType) else type
