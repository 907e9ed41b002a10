"""Operators that read at positions held in tensors. Every index is checked before it is used."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import zip_longest
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rushlight.errors import UnsupportedError
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.sizes import Shape, Size, equal, lower_bound, simplified, upper_bound
from rushlight.ir.types import TensorType
from rushlight.kernels.gemm.packing import pack_rows
from rushlight.kernels.indexing import GATHER, Lookup
from rushlight.ops.data_dependent import true_places
from rushlight.ops.elements import computed
from rushlight.ops.registry import decomposes, expands, lowers
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, apply, checked, load, position, where
from rushlight.plan.views import View

aten = torch.ops.aten
MASKS = (torch.bool, torch.uint8)


class Index(NamedTuple):
    """Each value, which must be below `size`, stands for so many times `step` elements."""

    values: View
    size: Size
    step: Size
    wraps: bool = False  # A negative value counts from the end.

    def place(self) -> Scalar:
        signed = load(self.values).to(torch.int64)
        return checked(where(signed < 0, signed + position(self.size), signed) if self.wraps else signed, self.size)


def displacement_of(indices: Sequence[Index]) -> Scalar:
    return reduce(operator.add, (each.place() * position(each.step) for each in indices))


def _spread(index: View, shape: Shape, axes_after: int) -> View:
    """An index tensor whose last axis is followed by `axes_after` more in the result."""
    widened = replace(index, shape=index.shape + (1,) * axes_after, strides=index.strides + (0,) * axes_after)
    return widened.broadcast(shape)


def _joined(plan: Planner, indices: Sequence[Index]) -> Sequence[Index]:
    """Several indices as one, where each sum of theirs serves more than one element."""
    shape, strides = indices[0].values.shape, zip(*(each.values.strides for each in indices), strict=True)
    own = tuple(size if any(step != 0 for step in steps) else 1 for size, steps in zip(shape, strides, strict=True))
    if len(indices) == 1 or own == shape or any(lower_bound(each.step) < 0 for each in indices):
        return indices
    sums = displacement_of([each._replace(values=replace(each.values, shape=own)) for each in indices])
    span = simplified(1 + sum((each.size - 1) * each.step for each in indices))
    return [Index(computed(plan, TensorType(torch.int64, own), sums).broadcast(shape), span, 1)]


def _gathered(plan: Planner, out: TensorType, x: View, strides: Shape, indices: Sequence[Index]) -> View:
    table, y = View(x.buffer, out.shape, strides, x.offset), plan.allocate(out)
    indices = _joined(plan, indices) if lower_bound(out.count) else indices
    if len(indices) == 1 and GATHER.applies(lookup := Lookup(table, y, *indices[0]), plan.machine):
        GATHER.lower(plan, lookup)
    else:
        plan.store(y, load(table, displacement_of(indices)))
    return y


@lowers("embedding")
def _embedding(plan: Planner, out: TensorType, table: View, indices: View, **only_for_training: Any) -> View:
    rows = Index(_spread(indices, out.shape, 1), table.shape[0], table.strides[0])
    if table not in plan.tied:
        return _gathered(plan, out, table, (0,) * indices.rank + table.strides[1:], [rows])
    # A linear layer has the same weights, so the rows are read from its panels and stored once.
    packed, panel, row = pack_rows(plan, table), plan.machine.panel, rows.place()
    displacement = apply("quotient", row, panel) * position(packed.strides[0]) + (row & panel - 1)
    columns = View(packed.buffer, out.shape, (0,) * indices.rank + (panel,), packed.offset)
    return computed(plan, out, load(columns, displacement))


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
    return plan.reshape(_along(plan, replace(out, shape=index.shape), x, dim, index), out.shape)


def _along(plan: Planner, out: TensorType, x: View, axis: int, index: View) -> View:
    strides = tuple(0 if each == axis % x.rank else stride for each, stride in enumerate(x.strides))
    return _gathered(plan, out, x, strides, [Index(index, x.shape[axis], x.strides[axis])])


@expands("_unsafe_index.Tensor")
def _checked_anyway(builder: Builder, out: TensorType, x: Value, indices: Sequence[Operand]) -> Operand:
    return builder.call(aten.index.Tensor, x, indices)


@expands("take")
def _take(builder: Builder, out: TensorType, x: Value, index: Value) -> Operand:
    return builder.add(out, aten.index.Tensor, builder.call(aten.reshape.default, x, (x.tensor_type.count,)), (index,))


def clamped_indices(x: Tensor, indices: Sequence[Tensor | None]) -> list[Tensor | None]:
    pairs = zip(indices, x.shape, strict=False)
    return [index if index is None else index.clamp(-size, size - 1) for index, size in pairs]


@decomposes("_unsafe_masked_index")
def _masked_index(x: Tensor, mask: Tensor, indices: Sequence[Tensor | None], fill: Any) -> Any:
    """Where the mask is false, an index may lie anywhere, even along an axis that has no elements."""
    if x.numel() == 0:
        pairs = zip_longest(indices, x.shape)
        x = x.new_full([size if index is None else 1 for index, size in pairs], fill)
    return aten.index(x, clamped_indices(x, indices)).masked_fill(~mask, fill)


@dataclass(frozen=True)
class Indexed:
    """What x[indices] picks: its shape, and for each of its axes the axis of x, or None for those of the indices."""

    shape: Shape
    axes: tuple[int | None, ...]
    indices: Mapping[int, View]

    def locate(self, x: View) -> tuple[View, list[Index]]:
        """The indices say how far each picked element lies from the view's."""
        after = self.axes[::-1].index(None) if None in self.axes else 0
        strides = tuple(0 if axis is None else x.strides[axis] for axis in self.axes)
        return View(x.buffer, self.shape, strides, x.offset), [
            Index(_spread(index, self.shape, after), x.shape[axis], x.strides[axis], wraps=True)
            for axis, index in self.indices.items()
        ]


def indexed(plan: Planner, x: View, indices: Sequence[View | None], expected: Shape) -> Indexed:
    """The indices broadcast together. Their axes replace the indexed ones if those are adjacent, else come first.

    `expected` broadcasts to the result's shape, and may say how many elements a mask picks.
    """
    widths = [index.rank if index and index.dtype in MASKS else 1 for index in indices]
    given = {sum(widths[:place]): index for place, index in enumerate(indices) if index is not None}
    masks = {axis: index for axis, index in given.items() if index.dtype in MASKS}
    integers = {axis: index for axis, index in given.items() if axis not in masks}
    if any(mask.rank == 0 for mask in masks.values()):
        raise UnsupportedError("a mask with no dimensions is not supported")
    taken = [*integers, *(axis + step for axis, mask in masks.items() for step in range(mask.rank))]
    kept = [axis for axis in range(x.rank) if axis not in taken]
    before = min(taken) if max(taken) - min(taken) + 1 == len(taken) else 0
    if masks:
        hints = [*expected[::-1][len(kept) - before :][:1]]
        hints += [each.shape[-1] for each in integers.values() if each.rank]
        count = next((size for size in hints if size != 1), None)
        if count is None:
            count = plan.variable(0, min(upper_bound(mask.count) for mask in masks.values()))
        for axis, mask in masks.items():
            found = true_places(plan, mask, count)
            integers |= {axis + step: found.selected(1, step) for step in range(mask.rank)}
    sizes = zip_longest(*(index.shape[::-1] for index in integers.values()), fillvalue=1)
    common = [next((size for size in each if size != 1), 1) for each in sizes][::-1]
    shape = (*(x.shape[axis] for axis in kept[:before]), *common, *(x.shape[axis] for axis in kept[before:]))
    return Indexed(shape, (*kept[:before], *[None] * len(common), *kept[before:]), integers)


@lowers("index.Tensor")
def _index(plan: Planner, out: TensorType, x: View, indices: Sequence[View | None]) -> View:
    picked = indexed(plan, x, indices, out.shape)
    for size, found in zip(out.shape, picked.shape, strict=True):
        plan.require(equal(size, found))
    view, located = picked.locate(x)
    return _gathered(plan, out, x, view.strides, located)


@expands("one_hot")
def _one_hot(builder: Builder, out: TensorType, x: Value, num_classes: int) -> Operand:
    """Each class is looked up before it is compared, so that one out of range is an error and not a row of zeros."""
    if num_classes < 0:
        return None
    classes = builder.call(aten.arange.default, num_classes)
    chosen = builder.call(aten.embedding.default, builder.call(aten.unsqueeze.default, classes, 1), x)
    return builder.call(aten._to_copy.default, builder.call(aten.eq.Tensor, chosen, classes), dtype=out.dtype)
