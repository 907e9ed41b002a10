"""Operators that assemble a tensor from parts: each part is copied into a view of the result."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rushlight.ir.sizes import Size
from rushlight.ir.types import TensorType
from rushlight.ops.registry import lowers
from rushlight.ops.views import lower_diagonal, lower_select, lower_slice
from rushlight.plan.planner import Planner
from rushlight.plan.views import View


@lowers("cat")
def _cat(plan: Planner, out: TensorType, parts: Sequence[View], dim: int) -> View:
    parts = [part for part in parts if part.count != 0]
    model = next((part for part in parts if not part.is_constant and 1 not in part.shape[1:]), None)
    result = plan.allocate_result(model.order() if model else None)
    start: Size = 0
    for part in parts:
        if not (place := result.sliced(dim, start, part.shape[dim])).is_same_place(part):
            plan.copy(place, part)
        start += part.shape[dim]
    return result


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
