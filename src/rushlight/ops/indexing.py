"""Operators that read at positions held in tensors. Every index is checked before it is used."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from rushlight.errors import UnsupportedError
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.sizes import Shape
from rushlight.ir.types import TensorType
from rushlight.ops.registry import expands, lowers
from rushlight.plan.packing import PANEL, pack_rows
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, apply, checked, load, position, where
from rushlight.plan.views import View

aten = torch.ops.aten
_MASKS = (torch.bool, torch.uint8)


def _spread(index: View, shape: Shape, axes_after: int) -> Scalar:
    """An index tensor whose last axis is followed by `axes_after` more in the result."""
    widened = replace(index, shape=index.shape + (1,) * axes_after, strides=index.strides + (0,) * axes_after)
    return load(widened.broadcast(shape)).to(torch.int64)


def _gathered(plan: Planner, out: TensorType, x: View, strides: Shape, displacement: Scalar) -> View:
    result = plan.allocate(out)
    plan.store(result, load(View(x.buffer, out.shape, strides, x.offset), displacement))
    return result


@lowers("embedding")
def _embedding(plan: Planner, out: TensorType, table: View, indices: View, **only_for_training: Any) -> View:
    row = checked(_spread(indices, out.shape, 1), table.shape[0])
    if table not in plan.tied:
        return _gathered(plan, out, table, (0,) * indices.rank + table.strides[1:], row * position(table.strides[0]))
    # A linear layer has the same weights, so the rows are read from its panels and stored once.
    packed = pack_rows(plan, table)
    displacement = apply("quotient", row, PANEL) * position(packed.strides[0]) + (row & PANEL - 1)
    return _gathered(plan, out, packed, (0,) * indices.rank + (PANEL,), displacement)


@lowers("index_select")
def _index_select(plan: Planner, out: TensorType, x: View, index: View, dim: int) -> View:
    if x.rank == 0 or index.rank == 0:
        x, index = plan.reshape(x, x.shape or (1,)), plan.reshape(index, (index.count,))
        return plan.reshape(_index_select(plan, replace(out, shape=out.shape or (1,)), x, index, dim), out.shape)
    return _along(plan, out, x, dim, _spread(index, out.shape, x.rank - 1 - dim % x.rank))


@lowers("gather")
def _gather(plan: Planner, out: TensorType, x: View, index: View, dim: int, sparse_grad: bool) -> View:
    if out.count == 0:
        return plan.allocate(out)
    x, index = plan.reshape(x, x.shape or (1,)), plan.reshape(index, index.shape or (1,))
    return plan.reshape(_along(plan, replace(out, shape=index.shape), x, dim, load(index)), out.shape)


def _along(plan: Planner, out: TensorType, x: View, axis: int, index: Scalar) -> View:
    strides = tuple(0 if each == axis % x.rank else stride for each, stride in enumerate(x.strides))
    return _gathered(plan, out, x, strides, checked(index, x.shape[axis]) * position(x.strides[axis]))


@expands("_unsafe_index.Tensor")
def _checked_anyway(builder: Builder, out: TensorType, x: Value, indices: Sequence[Operand]) -> Operand:
    return builder.call(aten.index.Tensor, x, indices)


@expands("index_put")
def _filled_under_mask(
    builder: Builder, out: TensorType, x: Value, indices: Sequence[Value | None], value: Value, accumulate: bool
) -> Operand:
    """x[mask] = number. Any other write at indices is a scatter, which has no kernel."""
    *skipped, mask = indices
    if mask is None or any(skipped) or mask.tensor_type.dtype != torch.bool or value.tensor_type.count != 1:
        return None
    axes_after = out.rank - len(skipped) - mask.tensor_type.rank
    spread = builder.call(aten.reshape.default, mask, mask.tensor_type.shape + (1,) * axes_after)
    number = builder.call(aten.reshape.default, value, ())
    return builder.call(aten.where.self, spread, builder.call(aten.add.Tensor, x, number) if accumulate else number, x)


@lowers("index.Tensor")
def _index(plan: Planner, out: TensorType, x: View, indices: Sequence[View | None]) -> View:
    """The indices broadcast together. Their axes replace the indexed ones if those are adjacent, else come first."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype in _MASKS for index in given.values()):
        raise UnsupportedError("indexing by a mask gives a size that depends on the data; use torch.where")
    kept = [stride for axis, stride in enumerate(x.strides) if axis not in given]
    before = min(given) if max(given) - min(given) + 1 == len(given) else 0
    displacement = None
    for axis, index in given.items():
        signed = _spread(index, out.shape, len(kept) - before)
        step = checked(where(signed < 0, signed + position(x.shape[axis]), signed), x.shape[axis])
        step *= position(x.strides[axis])
        displacement = step if displacement is None else displacement + step
    assert displacement is not None
    return _gathered(plan, out, x, (*kept[:before], *[0] * (out.rank - len(kept)), *kept[before:]), displacement)


@expands("one_hot")
def _one_hot(builder: Builder, out: TensorType, x: Value, num_classes: int) -> Operand:
    """Each class is looked up before it is compared, so that one out of range is an error and not a row of zeros."""
    if num_classes < 0:
        return None
    classes = builder.call(aten.arange.default, num_classes)
    chosen = builder.call(aten.embedding.default, builder.call(aten.unsqueeze.default, classes, 1), x)
    return builder.call(aten._to_copy.default, builder.call(aten.eq.Tensor, chosen, classes), dtype=out.dtype)
