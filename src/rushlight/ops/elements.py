"""One element of a pointwise call's result, as an expression."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch

from rushlight.errors import UnsupportedError
from rushlight.ir.nodes import Call, Constant, Operand, Value
from rushlight.ir.sizes import Shape
from rushlight.ir.types import TensorType
from rushlight.ops.registry import POINTWISE, REDUCTIONS
from rushlight.plan.nests import is_vectorizable, operations_of
from rushlight.plan.planner import Planner, check_dtype
from rushlight.plan.scalars import Scalar, in_order, load, position, scalar
from rushlight.plan.steps import Activation
from rushlight.plan.views import View


@dataclass(frozen=True)
class Element:
    """One element of a call's result, within a nest of `rank` loops."""

    type: TensorType
    rank: int

    @property
    def dtype(self) -> torch.dtype:
        return self.type.dtype

    def index(self, axis: int) -> Scalar:
        """Its index along an axis, counted from the last: -1, -2."""
        return index_along(axis, self.rank) if self.type.shape[axis] != 1 else position(0, (0,) * self.rank)


def index_along(axis: int, rank: int) -> Scalar:
    """The counter of one of a nest's loops."""
    return position(0, tuple(int(place == axis % rank) for place in range(rank)))


def loop_shape(root: Call) -> TensorType:
    """What the loops run over: a pointwise call's result, or a reduction's operand."""
    looped = root.args[0] if root.callee in REDUCTIONS else root
    assert isinstance(looped, Value)
    return looped.tensor_type


def element_of(call: Call, elements: Callable[[Value], Scalar], rank: int) -> Scalar:
    """One element of a pointwise call's result, given a way to get one of each operand."""
    rule, dtype = POINTWISE[call.callee], call.tensor_type.dtype
    check_dtype(dtype)
    attrs = dict(call.attrs)
    operands: list[Any] = [*call.args, *([attrs.pop("other")] if "other" in attrs else [])]
    given = [elements(each) if isinstance(each, Value) else each for each in operands]
    if rule.operands == "raw":
        return rule.formula(Element(call.tensor_type, rank), *given, **attrs).to(dtype)
    common = dtype if rule.operands == "result" else _promoted(operands)
    check_dtype(common)
    return rule.formula(*(each if each is None else scalar(each, common) for each in given), **attrs).to(dtype)


def _promoted(operands: Sequence[Operand]) -> torch.dtype:
    def stand_in(operand: Any) -> Any:
        if isinstance(operand, Value):
            return torch.empty((1,) * operand.tensor_type.rank, dtype=operand.tensor_type.dtype)
        return (1 if operand.is_integer else 1.0) if isinstance(operand, sympy.Basic) else operand

    return torch.result_type(stand_in(operands[0]), stand_in(operands[-1]))


def read(view: View, shape: Shape) -> Scalar:
    """A lone constant goes into the code."""
    if view.is_constant and view.buffer.count == 1 and view.count != 0:
        return scalar(view.array().flat[0].item(), view.dtype)
    return load(view.broadcast(shape))


def computed(plan: Planner, type: TensorType, element: Scalar, order: Sequence[int] | None = None) -> View:
    """A new tensor, filled by one nest."""
    result = plan.allocate(type, order)
    plan.store(result, element)
    return result


def identity_of(kind: str, dtype: torch.dtype) -> float:
    """What a reduction of this kind starts from."""
    if not kind.endswith(("max", "min")):
        return -math.inf if kind == "logsumexp" else int(kind == "prod")
    if dtype.is_floating_point or dtype == torch.bool:
        low, high = (-math.inf, math.inf) if dtype.is_floating_point else (0, 1)
    else:
        low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    return low if kind.endswith("max") else high


def reduced_axes(dim: int | Sequence[int] | None, rank: int) -> list[int]:
    """No axes means all of them."""
    axes = [dim] if isinstance(dim, int) else dim or range(rank)
    return sorted(axis % rank for axis in axes) if rank else []


def as_activation(source: Value, calls: Sequence[Call]) -> Activation | None:
    """The calls as one function of a vector, if they are one. Their other operands are lone constants."""
    argument = Scalar("argument", torch.float32)
    elements = {source: argument}

    def element(value: Value) -> Scalar:
        return scalar(value.tensor.item(), value.tensor.dtype) if isinstance(value, Constant) else elements[value]

    try:
        for call in calls:
            elements[call] = element_of(call, element, source.tensor_type.rank)
    except UnsupportedError:
        return None
    result = elements[calls[-1]]
    if any(part.op in ("position", "quotient", "remainder") for part in in_order(result)):
        return None
    operations = operations_of(result, varying=[argument])
    return Activation(operations, calls) if is_vectorizable(operations) else None
