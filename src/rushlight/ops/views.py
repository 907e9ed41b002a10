"""Operators that only change how elements are addressed."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import sympy
import torch

from rushlight.errors import UnsupportedError
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Constant, Operand, Value
from rushlight.ir.sizes import Shape, Size, simplified, static, upper_bound
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels.common.window import channels_last_order
from rushlight.kernels.quantized.tensors import with_spare_bytes
from rushlight.ops.registry import expands, lowers, refuses
from rushlight.plan.planner import Planner
from rushlight.plan.views import View

aten = torch.ops.aten

# passes/resolve_strides.py rewrites each call of these that it can.
STORAGE_OPERATORS = refuses(
    "as_strided as_strided_copy as_strided_scatter resize resize_as",
    "it may reach memory that no tensor of the model fills, or whose layout is not known; use unfold, slices or views",
)


@expands("alias clone contiguous detach detach_copy lift_fresh_copy positive resolve_conj resolve_neg")
def _itself(builder: Builder, out: TensorType, x: Value, memory_format: Any = None) -> Operand:
    return x


@expands("squeeze squeeze.dim squeeze.dims unsqueeze flatten.using_ints unflatten.int view_copy _reshape_alias")
def _as_reshape(builder: Builder, out: TensorType, x: Value, **shape_given_by_type: Any) -> Operand:
    return builder.call(aten.reshape.default, x, out.shape)


@expands("reshape expand slice.Tensor _to_copy")
def _unless_unchanged(builder: Builder, out: TensorType, x: Value, **given_by_type: Any) -> Operand:
    return x if x.type == out else None


@expands("t transpose.int")
def _transpose(builder: Builder, out: TensorType, x: Value, dim0: int = 0, dim1: int = -1) -> Operand:
    if out.rank < 2:
        return x
    axes = list(range(out.rank))
    axes[dim0], axes[dim1] = axes[dim1], axes[dim0]
    return builder.call(aten.permute.default, x, axes)


@expands("pixel_shuffle")
def _channels_to_pixels(builder: Builder, out: TensorType, x: Value, upscale_factor: int) -> Operand:
    sizes = (upscale_factor, upscale_factor, *x.tensor_type.shape[-2:])
    return _regrouped(builder, out, x, (out.shape[-3], *sizes), (0, 3, 1, 4, 2))


@expands("pixel_unshuffle")
def _pixels_to_channels(builder: Builder, out: TensorType, x: Value, downscale_factor: int) -> Operand:
    sizes = (out.shape[-2], downscale_factor, out.shape[-1], downscale_factor)
    return _regrouped(builder, out, x, (x.tensor_type.shape[-3], *sizes), (0, 2, 4, 1, 3))


def _regrouped(builder: Builder, out: TensorType, x: Value, image: Shape, order: Sequence[int]) -> Operand:
    """Splits each image into five axes and reorders them. PyTorch would spend seconds on proving these types."""
    batch = out.shape[:-3]
    split, moved = (TensorType(out.dtype, (*batch, *each)) for each in (image, [image[axis] for axis in order]))
    axes = (*range(len(batch)), *(len(batch) + axis for axis in order))
    x = builder.add(split, aten.reshape.default, x, shape=split.shape)
    x = builder.add(moved, aten.permute.default, x, dims=axes)
    return builder.add(out, aten.reshape.default, x, shape=out.shape)


@expands("masked_fill.Scalar")
def _unless_nothing_is_masked(builder: Builder, out: TensorType, x: Value, mask: Value, value: Any) -> Operand:
    return x if isinstance(mask, Constant) and x.type == out and not mask.tensor.any() else None


@expands("split.Tensor split_with_sizes unsafe_split.Tensor chunk unsafe_chunk")
def _split(builder: Builder, out: TupleType, x: Value, dim: int, **sizes_given_by_type: Any) -> Operand:
    parts = [part for part in out.items if isinstance(part, TensorType)]
    spans = pairwise(map(simplified, accumulate((part.shape[dim] for part in parts), initial=0)))
    return tuple(
        builder.add(part, aten.slice.Tensor, x, dim=dim, start=start, end=end, step=1)
        for part, (start, end) in zip(parts, spans, strict=True)
    )


@expands("unbind.int")
def _unbind(builder: Builder, out: TupleType, x: Value, dim: int) -> Operand:
    return tuple(builder.call(aten.select.int, x, dim, index) for index in range(len(out.items)))


@expands("native_channel_shuffle")
def _channel_shuffle(builder: Builder, out: TensorType, x: Value, groups: int) -> Operand:
    return builder.call(aten.channel_shuffle.default, x, groups)


@lowers("reshape")
def _reshape(plan: Planner, out: TensorType, x: View, shape: Any) -> View:
    if plan.nears_output or x.reshaped(out.shape):
        return plan.reshape(x, out.shape)
    with with_spare_bytes(plan):  # A layer may read it next.
        y = plan.allocate(out, channels_last_order(out.rank)) if _merges_adjacent_channels(x, out) else None
        if not (y and (unmerged := y.reshaped(x.shape))):
            return plan.reshape(x, out.shape)
    plan.copy(unmerged, x)
    return y


def _merges_adjacent_channels(x: View, out: TensorType) -> bool:
    """As a channel shuffle does. Its copy then keeps them last, which spares a transpose before and after it."""
    is_merge = out.rank > 3 and x.rank == out.rank + 1 and (x.shape[0], *x.shape[3:]) == (out.shape[0], *out.shape[2:])
    return is_merge and 1 in x.strides[1:3]


@lowers("permute")
def _permute(plan: Planner, out: TensorType, x: View, dims: Sequence[int]) -> View:
    return x.permuted(dims)


@lowers("expand")
def _expand(plan: Planner, out: TensorType, x: View, size: Any, implicit: bool) -> View:
    return x.broadcast(out.shape)


@lowers("slice.Tensor")
def lower_slice(plan: Planner, out: TensorType, x: View, dim: int, start: Size | None, end: Any, step: int) -> View:
    return x.sliced(dim, _from_start(start or 0, x.shape[dim]), out.shape[dim], step)


@lowers("select.int")
def lower_select(plan: Planner, out: TensorType, x: View, dim: int, index: Size) -> View:
    return x.selected(dim, _from_start(index, x.shape[dim]))


def _from_start(index: Size, size: Size) -> Size:
    """A negative index counts from the end. One past the end belongs to an empty slice, which reads nothing."""
    return simplified(sympy.Max(size + index, 0)) if is_negative(index, "the index") else index


def is_negative(size: Size, what: str) -> bool:
    """The answer must be the same over the whole range of the dynamic sizes."""
    if upper_bound(size) >= 0 and upper_bound(-size) > 0:
        raise UnsupportedError(f"{what} {size} may be negative or not, depending on the sizes")
    return upper_bound(size) < 0


@lowers("flip")
def _flip(plan: Planner, out: TensorType, x: View, dims: Sequence[int]) -> View:
    for axis in dims if x.rank and x.count != 0 else ():
        x = x.sliced(axis, x.shape[axis] - 1, x.shape[axis], -1)
    return x


@lowers("unfold")
def _unfold(plan: Planner, out: TensorType, x: View, dimension: int, size: int, step: int) -> View:
    if x.rank == 0:
        return x.broadcast(out.shape)
    starts = x.sliced(dimension, 0, out.shape[dimension % x.rank], step)
    return View(x.buffer, out.shape, (*starts.strides, x.strides[dimension]), x.offset)


@lowers("diagonal")
def lower_diagonal(plan: Planner, out: TensorType, x: View, offset: int, dim1: int, dim2: int) -> View:
    offset = static(offset, "the offset")
    others = [stride for axis, stride in enumerate(x.strides) if axis not in (dim1 % x.rank, dim2 % x.rank)]
    start = x.offset + abs(offset) * x.strides[dim2 if offset > 0 else dim1]
    return View(x.buffer, out.shape, (*others, simplified(x.strides[dim1] + x.strides[dim2])), simplified(start))
