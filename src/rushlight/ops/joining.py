"""Operators that assemble a tensor from parts: each part is copied into a view of the result."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.sizes import Size, largest, lower_bound, simplified, upper_bound
from rushlight.ir.types import TensorType
from rushlight.ops.registry import expands, lowers
from rushlight.ops.views import lower_diagonal, lower_select, lower_slice
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import scalar
from rushlight.plan.views import View

aten = torch.ops.aten


@lowers("cat")
def _cat(plan: Planner, out: TensorType, parts: Sequence[View], dim: int) -> View:
    parts = [part for part in parts if part.count != 0]
    model = next((part for part in parts if not part.is_constant and 1 not in part.shape[1:]), None)
    result = plan.allocate(out, model.order() if model else None)
    start: Size = 0
    for part in parts:
        plan.copy(result.sliced(dim, start, part.shape[dim]), part)
        start += part.shape[dim]
    return result


@expands("pad")
def _pad(builder: Builder, out: TensorType, x: Value, pad: Sequence[Size], mode: str, value: float | None) -> Operand:
    return builder.add(out, aten.constant_pad_nd.default, x, pad=pad, value=value or 0) if mode == "constant" else None


@expands("constant_pad_nd")
def _no_padding(builder: Builder, out: TensorType, x: Value, pad: Sequence[Size], value: Any) -> Operand:
    return x if all(each == 0 for each in pad) else None


@lowers("constant_pad_nd")
def constant_pad(
    plan: Planner, out: TensorType, x: View, pad: Sequence[Size], value: Any, order: Sequence[int] | None = None
) -> View:
    """`pad` holds (before, after) pairs from the last axis backwards. A negative one crops."""
    result = inside = plan.allocate(out, order or x.order())
    for axis, before, after in zip(range(x.rank - 1, -1, -1), pad[::2], pad[1::2], strict=False):
        cut_before, cut_after = map(_cropped, (before, after))
        length = simplified(x.shape[axis] - cut_before - cut_after)
        if isinstance(length, int) and length <= 0:
            plan.store(result, scalar(value, out.dtype))
            return result
        x = x.sliced(axis, cut_before, length)
        before, after = before + cut_before, after + cut_after
        plan.store(inside.sliced(axis, 0, before), scalar(value, out.dtype))
        plan.store(inside.sliced(axis, before + length, after), scalar(value, out.dtype))
        inside = inside.sliced(axis, before, length)
    plan.copy(inside, x)
    return result


def _cropped(pad: Size) -> Size:
    """With dynamic sizes, one amount may pad at some and crop at others."""
    return 0 if lower_bound(pad) >= 0 else -pad if upper_bound(pad) <= 0 else largest(-pad, 0)


def _scatter(view_of: Callable[..., View], plan: Planner, out: TensorType, x: View, part: View, **where: Any) -> View:
    type = TensorType(out.dtype, part.shape)
    if view_of(plan, type, x, **where).is_same_place(part):  # The part was changed where it is.
        return x
    result = plan.writable(x)
    plan.copy(view_of(plan, type, result, **where), part)
    return result


lowers("slice_scatter")(partial(_scatter, lower_slice))
lowers("select_scatter")(partial(_scatter, lower_select))
lowers("diagonal_scatter")(partial(_scatter, lower_diagonal))
