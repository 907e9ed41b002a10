"""Operators that write at positions held in tensors. Every index is checked, and the last write to a place wins."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rushlight.errors import UnsupportedError
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Primitive, Value
from rushlight.ir.sizes import Size
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels.indexing import SCATTER_ADD, Lookup
from rushlight.ops.data_dependent import running_count
from rushlight.ops.elements import computed, identity_of, read
from rushlight.ops.indexing import Index, clamped_indices, displacement_of, indexed
from rushlight.ops.registry import decomposes, expands, lowers
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, apply, checked, load, put, scalar, where
from rushlight.plan.views import View

aten = torch.ops.aten

_COMBINE: dict[str | None, Callable[[Scalar, Scalar], Scalar]] = {
    None: lambda old, new: new,
    **dict.fromkeys(("sum", "add", "mean"), operator.add),
    **dict.fromkeys(("prod", "multiply"), operator.mul),
    "amax": partial(apply, "maximum"),
    "amin": partial(apply, "minimum"),
}


def _write(plan: Planner, target: View, indices: Sequence[Index], source: View | Scalar, reduce: str | None) -> None:
    adds = _COMBINE[reduce] is operator.add and len(indices) == 1
    if adds and isinstance(source, View) and source.dtype == target.dtype:
        lookup = Lookup(target, source.broadcast(target.shape), *indices[0])
        if SCATTER_ADD.applies(lookup, plan.machine):
            return SCATTER_ADD.lower(plan, lookup)
    value, displacement = read(source, target.shape) if isinstance(source, View) else source, displacement_of(indices)
    return plan.store(target, put(_COMBINE[reduce](load(target, displacement), value.to(target.dtype)), displacement))


@expands("index_put")
def _filled_under_mask(
    builder: Builder, out: TensorType, x: Value, indices: Sequence[Value | None], value: Value, accumulate: bool
) -> Operand:
    """x[mask] = number needs no indices."""
    *skipped, mask = indices
    if mask is None or any(skipped) or mask.tensor_type.dtype != torch.bool or value.tensor_type.count != 1:
        return None
    axes_after = out.rank - len(skipped) - mask.tensor_type.rank
    spread = builder.call(aten.reshape.default, mask, mask.tensor_type.shape + (1,) * axes_after)
    number = builder.call(aten.reshape.default, value, ())
    return builder.call(aten.where.self, spread, builder.call(aten.add.Tensor, x, number) if accumulate else number, x)


@lowers("index_put _unsafe_index_put")
def _index_put(
    plan: Planner, out: TensorType, x: View, indices: Sequence[View | None], values: View, accumulate: bool
) -> View:
    picked, result = indexed(plan, x, indices, values.shape), plan.writable(x)
    while values.rank > len(picked.shape):
        values = values.selected(0, 0)
    _write(plan, *picked.locate(result), values, "sum" if accumulate else None)
    return result


@decomposes("_unsafe_masked_index_put_accumulate")
def _masked_index_add(x: Tensor, mask: Tensor, indices: Sequence[Tensor | None], values: Tensor) -> Any:
    if x.numel() == 0:
        return x.clone()
    return aten.index_put(x, clamped_indices(x, indices), values.masked_fill(~mask, 0), accumulate=True)


@lowers("scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_reduce.two")
def _scatter(
    plan: Planner,
    out: TensorType,
    x: View,
    index: View,
    source: View | None = None,
    *,
    dim: int,
    value: Any = None,
    reduce: str | None = None,
    include_self: bool = True,
) -> View:
    if index.count == 0:
        return x
    result, index = plan.writable(x), plan.reshape(index, index.shape or (1,))

    def write(into: View, element: View | Scalar, how: str | None) -> None:
        into = plan.reshape(into, into.shape or (1,))
        strides = tuple(0 if axis == dim % into.rank else stride for axis, stride in enumerate(into.strides))
        along = Index(index, into.shape[dim], into.strides[dim])
        _write(plan, replace(into, shape=index.shape, strides=strides), [along], element, how)

    if reduce and not include_self:
        write(result, scalar(identity_of(reduce, x.dtype), x.dtype), None)
    if source is None:
        write(result, scalar(value, x.dtype), reduce)
    else:  # It may be larger than the index.
        write(result, replace(plan.reshape(source, source.shape or (1,)), shape=index.shape), reduce)
    if reduce == "mean":
        if x.dtype == torch.bool:
            raise UnsupportedError("bools have no mean")
        counts = computed(plan, TensorType(torch.int64, x.shape), scalar(include_self, torch.int64))
        write(counts, scalar(1, torch.int64), "sum")
        plan.store(result, _divided(load(result), apply("maximum", load(counts), 1)))
    return result


lowers("scatter_add")(partial(_scatter, reduce="sum"))


def _divided(total: Scalar, count: Scalar) -> Scalar:
    """An integer mean rounds down."""
    if total.dtype.is_floating_point:
        return total / count
    total = total.to(torch.int64)
    return apply("quotient", total, count) - (apply("remainder", total, count) < 0).to(torch.int64)


def _as_scatter(
    scatter: Any, b: Builder, out: TensorType, x: Value, index: Value, source: Value, dim: int, **how: Any
) -> Operand:
    """The same index serves a whole slice."""
    count, rank = index.tensor_type.count, max(out.rank, 1)
    shape = tuple(count if axis == dim % rank else size for axis, size in enumerate(out.shape or (1,)))
    column = b.call(aten.reshape.default, index, [count if axis == dim % rank else 1 for axis in range(rank)])
    source = b.call(aten.reshape.default, source, shape)
    if (alpha := how.pop("alpha", 1)) != 1:
        source = b.call(aten.mul.Tensor, source, b.call(aten.scalar_tensor.default, alpha, dtype=out.dtype))
    return b.add(out, scatter, x, b.call(aten.expand.default, column, shape), source, dim=dim, **how)


expands("index_copy")(partial(_as_scatter, aten.scatter.src))
expands("index_add")(partial(_as_scatter, aten.scatter_add.default))
expands("index_reduce")(partial(_as_scatter, aten.scatter_reduce.two))


@expands("index_fill.int_Scalar index_fill.int_Tensor")
def _index_fill(b: Builder, out: TensorType, x: Value, index: Value, value: Operand, dim: int) -> Operand:
    fill = (aten._to_copy if isinstance(value, Value) else aten.scalar_tensor).default
    x, value = b.call(aten.reshape.default, x, out.shape or (1,)), b.call(fill, value, dtype=out.dtype)
    indices = (*[None] * (dim % x.tensor_type.rank), index)
    filled = b.add(x.type, aten.index_put.default, x, indices, value, accumulate=False)
    return b.call(aten.reshape.default, filled, out.shape)


@expands("put")
def _put(b: Builder, out: TensorType, x: Value, index: Value, source: Value, accumulate: bool) -> Operand:
    x, index, source = (b.call(aten.reshape.default, each, (each.tensor_type.count,)) for each in (x, index, source))
    written = b.add(x.type, aten.index_put.default, x, (index,), source, accumulate=accumulate)
    return b.call(aten.reshape.default, written, out.shape)


@lowers("masked_scatter")
def _masked_scatter(plan: Planner, out: TensorType, x: View, mask: View, source: View) -> View:
    x, mask = (plan.reshape(each.broadcast(out.shape), (out.count,)) for each in (x, mask))
    # Where the mask is false, the read goes to one spare element in front.
    padded, result = plan.allocate(TensorType(out.dtype, (source.count + 1,))), plan.allocate(out)
    plan.store(padded.sliced(0, 0, 1), scalar(0, out.dtype))
    plan.copy(plan.reshape(padded.sliced(0, 1, source.count), source.shape), source)
    place = checked(where(load(mask), load(running_count(plan, mask)), 0), padded.count)
    element = load(replace(padded, shape=x.shape, strides=(0,)), place)
    plan.store(plan.reshape(result, x.shape), where(load(mask), element, load(x)))
    return result


@decomposes("segment_reduce")
def _segment_reduce(
    x: Tensor,
    reduce: str,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Tensor:
    """What lies before the first segment, or after the last, goes to a spare one at that end."""
    if offsets is None:
        assert lengths is not None
        offsets = torch.constant_pad_nd(lengths.cumsum(-1), (1, 0))
        if not unsafe:
            aten._assert_async((lengths >= 0).all() & (offsets[..., -1] == x.shape[axis]).all())
    axis, how = axis % x.dim(), {"max": "amax", "min": "amin", "mean": "sum"}.get(reduce, reduce)
    to_rank = (..., *[None] * (x.dim() - axis - 1))
    segment = torch.searchsorted(offsets, torch.arange(x.shape[axis]).expand(x.shape[: axis + 1]), right=True)
    shape = (*x.shape[:axis], offsets.shape[-1] + 1, *x.shape[axis + 1 :])
    start = x.new_full(shape, identity_of(how, x.dtype) if initial is None else initial)
    totals = start.scatter_reduce(axis, segment[to_rank].expand(x.shape), x, how).narrow(axis, 1, shape[axis] - 2)
    counts = offsets.diff()[to_rank]
    return totals / (counts if initial is None else counts.clamp(min=1)) if reduce == "mean" else totals


@decomposes("embedding_renorm")
def _shorten_rows(table: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    rows = aten.index(table, [indices])
    norms = torch.linalg.vector_norm(rows, norm_type, -1, keepdim=True)
    return table.index_put((indices,), torch.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows))


@expands("embedding_bag.padding_idx")
def _padded_bag(b: Builder, out: TupleType, table: Value, *rest: Any, **attrs: Any) -> Operand:
    """Here a negative index counts from the end. In the other forms it means that there is no padding."""
    if attrs["padding_idx"] is not None:
        attrs["padding_idx"] %= table.tensor_type.shape[0]
    return _embedding_bag(b, out, table, *rest, **attrs)


@expands("embedding_bag _embedding_bag _embedding_bag_forward_only")
def _embedding_bag(
    b: Builder,
    out: TupleType,
    table: Value,
    indices: Value,
    offsets: Value,
    weights: Operand,
    mode: int,
    include_last_offset: bool,
    padding_idx: Size | None = None,
    **only_for_training: bool,
) -> Operand:
    """Each row is added to its bag. Padding goes to one spare bag at the end."""
    result, *saved = out.items
    assert isinstance(result, TensorType)
    (bags, width), count = result.shape, indices.tensor_type.count
    indices, starts = (b.call(aten._to_copy.default, each, dtype=torch.int64) for each in (indices, offsets))
    marks = b.call(aten.zeros.default, (count + 1,), dtype=torch.int64)
    marks = b.call(aten.scatter_add.default, marks, 0, starts, b.call(aten.ones_like.default, starts))
    bag = b.call(aten.sub.Tensor, b.call(aten.slice.Tensor, b.call(aten.cumsum.default, marks, 0), 0, 0, count), 1)
    if padding_idx is not None:
        bag = b.call(aten.masked_fill.Scalar, bag, b.call(aten.eq.Scalar, indices, padding_idx), bags)
    rows = b.call(aten.embedding.default, table, indices)
    if weights is not None:
        rows = b.call(aten.mul.Tensor, rows, b.call(aten.unsqueeze.default, weights, 1))
    zeros = b.call(aten.zeros.default, (bags + 1, width), dtype=result.dtype)
    how = {"reduce": ("sum", "mean", "amax")[mode], "include_self": False}
    totals = _as_scatter(aten.scatter_reduce.two, b, zeros.type, zeros, bag, rows, 0, **how)
    by_bag = b.call(aten.slice.Tensor, totals, 0, 0, bags)
    return by_bag, *(b.add(each, Primitive("a bag's saved indices")) for each in saved)
