"""Pads a tensor with a constant."""

from collections.abc import Sequence
from typing import Any

from rushlight.ir.sizes import Size, largest, lower_bound, simplified, upper_bound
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


def _cropped(pad: Size) -> Size:
    """With dynamic sizes, one amount may pad at some and crop at others."""
    return 0 if lower_bound(pad) >= 0 else -pad if upper_bound(pad) <= 0 else largest(-pad, 0)
