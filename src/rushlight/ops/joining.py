"""Operators that assemble a tensor from parts: each part is copied into a view of the result."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.sizes import Size
from rushlight.ir.types import TensorType
from rushlight.ops.registry import expands, lowers
from rushlight.ops.views import lower_diagonal, lower_select, lower_slice
from rushlight.plan.padding import constant_pad
from rushlight.plan.planner import Planner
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


def _scatter(view_of: Callable[..., View], plan: Planner, out: TensorType, x: View, part: View, **where: Any) -> View:
    type = TensorType(out.dtype, part.shape)
    if view_of(plan, type, x, **where).is_same_place(part):  # The part was changed where it is.
        return x
    result = plan.writable(x)
    plan.copy(view_of(plan, type, result, **where), part)
    return result


lowers("constant_pad_nd")(constant_pad)
lowers("slice_scatter")(partial(_scatter, lower_slice))
lowers("select_scatter")(partial(_scatter, lower_select))
lowers("diagonal_scatter")(partial(_scatter, lower_diagonal))
