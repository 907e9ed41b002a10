"""Common expressions that a runtime computes in one instruction, and so in one pass over a block."""

import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from rushlight.ops.registry import POINTWISE
from rushlight.plan.nests import Operation, operations_of
from rushlight.plan.scalars import MATH, Scalar

aten = torch.ops.aten
_Bound = dict[int, int]  # from an idiom's arguments to operations


@dataclass(frozen=True)
class Idiom:
    """Its operations are on vectors of float32. An argument's `access` is its place among the operands, from 1."""

    operations: tuple[Operation, ...]

    @staticmethod
    def of(formula: Callable[..., Scalar]) -> "Idiom":
        parameters = inspect.signature(formula).parameters.values()
        arguments = [Scalar("argument", torch.float32) for each in parameters if each.default is each.empty]
        return Idiom(operations_of(formula(*arguments), arguments, arguments))

    def needs_only(self, functions: Collection[tuple[str, torch.dtype]]) -> bool:
        return all((each.op, each.dtype) in functions for each in self.operations if each.op in MATH)

    def operands(self, operations: Sequence[Operation], number: int) -> list[int] | None:
        """What its arguments stand for, if that operation is this expression."""
        bound = next(self._matches([(len(self.operations) - 1, number)], operations, {}), None)
        return [bound[place] for place in sorted(bound)] if bound else None

    def _matches(
        self, pairs: list[tuple[int, int]], operations: Sequence[Operation], bound: _Bound
    ) -> Iterator[_Bound]:
        if not pairs:
            yield bound
            return
        (place, number), *rest = pairs
        own, found = self.operations[place], operations[number]
        if own.access:
            if found.dtype == own.dtype and bound.get(own.access, number) == number:
                yield from self._matches(rest, operations, bound | {own.access: number})
        elif (own.op, own.dtype, own.literal) == (found.op, found.dtype, found.literal):
            for order in (found.operands, *[found.operands[::-1]] * (own.op in ("add", "mul"))):
                yield from self._matches([*zip(own.operands, order, strict=True), *rest], operations, bound)


# Model files know them by name. The first that matches is taken.
IDIOMS = {
    "tanh_gelu": Idiom.of(partial(POINTWISE[aten.gelu.default].formula, approximate="tanh")),
    "silu": Idiom.of(POINTWISE[aten.silu.default].formula),
    "mish": Idiom.of(POINTWISE[aten.mish.default].formula),
    "elu": Idiom.of(partial(POINTWISE[aten.elu.default].formula, alpha=1, scale=1, input_scale=1)),
    "leaky_relu": Idiom.of(POINTWISE[aten.leaky_relu.default].formula),
    "hardswish": Idiom.of(POINTWISE[aten.hardswish.default].formula),
    "multiply_add": Idiom.of(lambda a, b, c: a * b + c),
}
