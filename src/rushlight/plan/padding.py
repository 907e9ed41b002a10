"""Pads a tensor with a constant, or with its own edges."""

from collections.abc import Sequence
from typing import Any

from rushlight.ir.sizes import Size, at_most, largest, lower_bound, simplified, upper_bound
from rushlight.ir.types import TensorType
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import scalar
from rushlight.plan.views import View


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


def edge_pad(plan: Planner, out: TensorType, x: View, pad: Sequence[int], mode: str) -> View:
    """Each corner, each side and the middle is a copy of a view of x, which runs backwards or stands still."""
    regions, step = [(result := plan.allocate(out, x.order()), x)], -1 if mode == "reflect" else 0
    for axis, before, after in zip(range(x.rank - 1, -1, -1), pad[::2], pad[1::2], strict=False):
        size = x.shape[axis]
        plan.require(at_most(max(before, after) * -step + 1, size))
        # Where each starts in the result, its length, where it starts in x, and its step there.
        parts = [(0, before, before * -step, step), (before, size, 0, 1), (before + size, after, size - 1 + step, step)]
        regions = [
            (to.sliced(axis, place, length), source.sliced(axis, start, length, direction))
            for to, source in regions
            for place, length, start, direction in parts
        ]
    for to, source in regions:
        plan.copy(to, source)
    return result


def _cropped(pad: Size) -> Size:
    """With dynamic sizes, one amount may pad at some and crop at others."""
    return 0 if lower_bound(pad) >= 0 else -pad if upper_bound(pad) <= 0 else largest(-pad, 0)
