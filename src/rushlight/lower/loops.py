"""Turns a run of pointwise calls, which may end in a reduction, into one loop nest."""

from collections.abc import Iterable, Mapping, Sequence

import torch

from rushlight.ir.nodes import Call, Value
from rushlight.ir.sizes import product, typical
from rushlight.ir.types import TensorType
from rushlight.ops.elements import element_of, loop_shape, read, reduced_axes
from rushlight.ops.registry import POINTWISE, REDUCTIONS
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE
from rushlight.plan.views import View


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
        out = plan.allocate_result(order)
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


def _memory_order(views: Iterable[View], looped: TensorType) -> list[int]:
    """The result lies in memory as its first whole operand does, so that a layout carries through the graph."""
    for view in views:
        spread = view.broadcast(looped.shape)
        if not view.is_constant and all(s != 0 or n == 1 for n, s in zip(spread.shape, spread.strides, strict=True)):
            return spread.order()
    return list(range(looped.rank))


def _laid_out(plan: Planner, view: View, looped: TensorType, order: list[int]) -> View:
    """A weight can be stored in the loop's order for nothing. Another tensor is turned, if it is large."""
    if view.shape != looped.shape or 0 in view.strides:
        return view
    if view.is_constant:
        return plan.dense(view, order) if view.count == view.buffer.count else view
    axes = [axis for axis in order if typical(view.shape[axis]) > 1]
    adjacent = [axis for axis in axes[:-1] if view.strides[axis] == 1]
    is_large = adjacent and min(typical(view.shape[axis]) for axis in (adjacent[0], axes[-1])) >= CACHE_LINE
    is_turned = is_large and view.dtype == torch.float32 and not plan.machine.is_compact
    return plan.dense(view, order) if is_turned else view
