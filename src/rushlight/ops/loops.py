"""Turns a run of pointwise calls, which may end in a reduction, into one loop nest."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch

from rushlight.ir.nodes import Call, Operand, Value
from rushlight.ir.sizes import Shape, product
from rushlight.ir.types import TensorType
from rushlight.ops.registry import POINTWISE, REDUCTIONS
from rushlight.plan.planner import Planner, check_dtype
from rushlight.plan.scalars import Scalar, load, position, scalar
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


def lower_loop(plan: Planner, calls: Sequence[Call], views: Mapping[Value, View]) -> View:
    root = calls[-1]
    looped = loop_shape(root)
    order = _memory_order(views.values(), looped)
    elements = {value: read(_laid_out(plan, view, looped, order), looped.shape) for value, view in views.items()}
    for call in calls:
        plan.enter(call)
        if call.callee in POINTWISE:
            elements[call] = element_of(call, elements.__getitem__, looped.rank)
    if root.callee in POINTWISE:
        out = plan.allocate(looped, order)
        plan.store(out, elements[root])
        return out

    attrs = {name: value for name, value in root.attrs.items() if name not in ("dim", "keepdim", "dtype")}
    axes, dtype = reduced_axes(root.attrs.get("dim"), looped.rank), root.tensor_type.dtype
    count = product(looped.shape[axis] for axis in axes)
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(looped.shape))
    out = plan.allocate(TensorType(dtype, kept), order)
    (operand,) = root.args
    assert isinstance(operand, Value)
    plan.store(out.broadcast(looped.shape), REDUCTIONS[root.callee](elements[operand], dtype, count, **attrs), axes)
    return plan.reshape(out, root.tensor_type.shape)


def reduced_axes(dim: int | Sequence[int] | None, rank: int) -> list[int]:
    """No axes means all of them."""
    axes = [dim] if isinstance(dim, int) else dim or range(rank)
    return sorted(axis % rank for axis in axes) if rank else []


def _memory_order(views: Iterable[View], looped: TensorType) -> list[int]:
    """The result lies in memory as its first whole operand does, so that a layout carries through the graph."""
    for view in views:
        spread = view.broadcast(looped.shape)
        if not view.is_constant and all(s != 0 or n == 1 for n, s in zip(spread.shape, spread.strides, strict=True)):
            return spread.order()
    return list(range(looped.rank))


def _laid_out(plan: Planner, view: View, looped: TensorType, order: list[int]) -> View:
    """A weight can be stored in the loop's order for nothing."""
    if view.is_constant and view.shape == looped.shape and view.count == view.buffer.count:
        return plan.dense(view, order)
    return view
