"""Operators whose result's size depends on the data. The workspace has room for the largest."""

from dataclasses import replace
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.schema import split_arguments
from rushlight.ir.sizes import Size, product
from rushlight.ir.types import NoneType, NumberType, TensorType, TupleType
from rushlight.ops.creation import full
from rushlight.ops.registry import expands, lowers
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import apply, load, position, put, reduce, scalar, where
from rushlight.plan.views import View

aten = torch.ops.aten


def running_count(plan: Planner, flat: View) -> View:
    """How many elements are not zero, up to and including each."""
    counts = plan.allocate(TensorType(torch.int64, flat.shape))
    plan.store(counts, reduce("sum", load(flat).to(torch.bool).to(torch.int64)), [0], is_scan=True)
    return counts


def true_places(plan: Planner, mask: View, count: Size) -> View:
    """[count, rank]: the indices of the elements that are not zero. It settles `count`."""
    flat, total = plan.reshape(mask, (mask.count,)), plan.allocate(TensorType(torch.int64, (1,)))
    plan.store(total.broadcast(flat.shape), reduce("sum", load(flat).to(torch.bool).to(torch.int64)), [0])
    plan.settle(count, total)
    return _first_true_places(plan, mask, count)


@lowers("nonzero argwhere")
def _nonzero(plan: Planner, out: TensorType, x: View) -> View:
    return true_places(plan, x, out.shape[0])


@lowers("nonzero_static")
def _nonzero_static(plan: Planner, out: TensorType, x: View, size: Size, fill_value: int) -> View:
    return _first_true_places(plan, x, size, fill_value)


def _first_true_places(plan: Planner, mask: View, count: Size, fill: int | None = None) -> View:
    flat = plan.reshape(mask, (mask.count,))
    # Whatever is not wanted goes to one spare place at the end.
    places = plan.allocate(TensorType(torch.int64, (count + 1,)))
    if fill is not None:
        plan.store(places, scalar(-1, torch.int64))
    rank = apply("minimum", load(running_count(plan, flat)) - 1, position(count))
    target = where(load(flat), rank, position(count))
    plan.store(replace(places, shape=flat.shape, strides=(0,)), put(position(0, (1,)), target))

    result, place = plan.allocate(TensorType(torch.int64, (count, mask.rank))), load(places.sliced(0, 0, count))
    for axis in range(mask.rank):
        inner, size = (apply("maximum", position(n), 1) for n in (product(mask.shape[axis + 1 :]), mask.shape[axis]))
        index = apply("remainder", apply("quotient", place, inner), size)
        plan.store(result.selected(1, axis), index if fill is None else where(place < 0, fill, index))
    return result


def _typed(builder: Builder, type: Any, operator: Any, *args: Any) -> Any:
    """For a call whose type no rule could infer."""
    tensors, attrs = split_arguments(operator, args, {})
    return builder.add(type, operator, *tensors, **attrs)


def _flat(builder: Builder, x: Value) -> Any:
    return builder.call(aten.reshape.default, x, (x.tensor_type.count,))


@expands("where nonzero_numpy")
def _nonzero_by_axis(b: Builder, out: Any, x: Value) -> Operand:
    x = b.call(aten.reshape.default, x, x.tensor_type.shape or (1,))
    places = _typed(b, TensorType(torch.int64, (out.items[0].count, len(out.items))), aten.nonzero.default, x)
    return tuple(_typed(b, type, aten.select.int, places, 1, axis) for axis, type in enumerate(out.items))


@expands("masked_select")
def _masked_select(builder: Builder, out: TensorType, x: Value, mask: Value) -> Operand:
    shape = builder.call(aten.where.self, mask, x, x).tensor_type.shape
    x, mask = (_flat(builder, builder.call(aten.expand.default, each, shape)) for each in (x, mask))
    return _typed(builder, out, aten.index.Tensor, x, (mask,))


@expands("_unique2")
def _unique(builder: Builder, out: TupleType, x: Value, sorted: bool, **wanted: bool) -> Operand:
    ordered = builder.call(aten.sort.stable, _flat(builder, x), stable=True)
    return _runs(builder, out, builder.item(ordered, 0), 0, builder.item(ordered, 1))


@expands("unique_dim")
def _unique_slices(b: Builder, out: TupleType, x: Value, dim: int, sorted: bool, **wanted: bool) -> Operand:
    """Slices are put in dictionary order by one stable sort for each of their elements, the last first."""
    shape, dim = x.tensor_type.shape, dim % x.tensor_type.rank
    if not isinstance(width := product(shape[:dim] + shape[dim + 1 :]), int):
        return None
    keys = b.call(aten.reshape.default, b.call(aten.movedim.int, x, dim, -1), (width, shape[dim]))
    order = b.call(aten.arange.default, shape[dim])
    for place in reversed(range(width)):
        key = b.call(aten.index_select.default, b.call(aten.select.int, keys, 0, place), 0, order)
        order = b.call(aten.index_select.default, order, 0, b.call(aten.argsort.stable, key, stable=True))
    return _runs(b, out, b.call(aten.index_select.default, x, dim, order), dim, order)


@expands("unique_consecutive unique_dim_consecutive")
def _unique_consecutive(builder: Builder, out: TupleType, x: Value, dim: int | None, **wanted: bool) -> Operand:
    if dim is None or x.tensor_type.rank == 0:
        return _runs(builder, out, _flat(builder, x), 0)
    return _runs(builder, out, x, dim % x.tensor_type.rank)


def _runs(b: Builder, out: Any, x: Value, axis: int, order: Operand = None) -> Operand:
    """The value of each run of equal neighbours along an axis, the run of each, and each run's length.

    The types say which are wanted: the others are empty.
    """
    if out.items[0].rank != x.tensor_type.rank:
        return None
    if x.tensor_type.count == 0:
        return tuple(full(b, each, 0) for each in out.items)
    numbers, before = b.call(aten.arange.default, x.tensor_type.shape[axis]), (None,) * axis
    differs = b.call(aten.ne.Tensor, x, b.call(aten.index.Tensor, x, (*before, b.call(aten.sub.Tensor, numbers, 1))))
    if others := [each for each in range(x.tensor_type.rank) if each != axis]:
        differs = b.call(aten.any.dims, differs, others)
    is_start = b.call(aten.logical_or.default, differs, b.call(aten.eq.Scalar, numbers, 0))
    values = _typed(b, out.items[0], aten.index.Tensor, x, (*before, is_start))
    run = b.call(aten.sub.Tensor, b.call(aten.cumsum.default, is_start, 0), 1)
    inverse, counts = (b.call(aten.zeros.default, each.shape, dtype=torch.int64) for each in out.items[1:])
    if inverse.tensor_type.count != 0:
        inverse = run if order is None else b.call(aten.scatter.src, run, 0, order, run)
        inverse = b.call(aten.reshape.default, inverse, out.items[1].shape)
    if counts.tensor_type.count != 0:
        counts = _typed(b, counts.type, aten.scatter_add.default, counts, 0, run, b.call(aten.ones_like.default, run))
    return values, inverse, counts


def require_all(builder: Builder, truths: Value) -> Operand:
    return builder.add(NoneType(), aten._assert_async.default, builder.call(aten.all.default, truths))


def _tally(b: Builder, size: Size, places: Value, amounts: Value) -> Any:
    zeros = b.call(aten.zeros.default, (size,), dtype=amounts.tensor_type.dtype)
    return _typed(b, zeros.type, aten.scatter_add.default, zeros, 0, places, amounts)


@expands("repeat_interleave.Tensor")
def _repeated_indices(b: Builder, out: TensorType, repeats: Value, output_size: Size | None) -> Operand:
    require_all(b, b.call(aten.ge.Scalar, repeats, 0))
    b.add(NumberType(out.count), aten.item.default, b.call(aten.sum.default, repeats))
    ends = b.call(aten.cumsum.default, repeats, 0)
    ending = _tally(b, out.count + 1, ends, b.call(aten.ones_like.default, ends))
    ending = _typed(b, TensorType(torch.int64, out.shape), aten.slice.Tensor, ending, 0, 0, out.count)
    return b.call(aten._to_copy.default, b.call(aten.cumsum.default, ending, 0), dtype=out.dtype)


@expands("repeat_interleave.self_Tensor")
def _repeated(b: Builder, out: TensorType, x: Value, repeats: Value, dim: int | None, output_size: Any) -> Operand:
    x, dim = (_flat(b, x), 0) if dim is None else (x, dim)
    repeats = b.call(aten._to_copy.default, repeats, dtype=torch.int64)
    repeats = b.call(aten.expand.default, repeats, (x.tensor_type.shape[dim],))
    indices = _repeated_indices(b, TensorType(torch.int64, (out.shape[dim],)), repeats, output_size)
    return _typed(b, out, aten.index_select.default, x, dim, indices)


@expands("bincount")
def _bincount(b: Builder, out: TensorType, x: Value, weights: Value | None, minlength: Size) -> Operand:
    x = b.call(aten._to_copy.default, x, dtype=torch.int64)
    sizes = b.call(aten.constant_pad_nd.default, b.call(aten.add.Tensor, x, 1), (0, 1), minlength)
    b.add(NumberType(out.count), aten.item.default, b.call(aten.max.default, sizes))
    amounts = b.call(aten.ones_like.default, x) if weights is None else weights
    return _tally(b, out.count, x, b.call(aten._to_copy.default, amounts, dtype=out.dtype))
