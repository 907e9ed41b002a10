"""Operators that make, cut, join and rearrange tensors."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

import sympy
import torch

from rushlight.capture.onnx import known
from rushlight.capture.onnx.extents import at_most, blocks, equal, extent, least, most, quotient
from rushlight.capture.onnx.node import Node, choice, dtype_of, rule
from rushlight.capture.onnx.shape_arithmetic import ceiled
from rushlight.capture.onnx.tensors import ShapeError, Tensor, common_shape, concatenated, inside
from rushlight.ir.sizes import Shape, Size, product


@rule("Constant")
def _constant(node: Node, **value: Any) -> Tensor:
    ((kind, given),) = value.items()
    dtypes = {"value": None, "value_float": torch.float32, "value_int": torch.int64}
    dtype = choice("the kind of constant", kind.removesuffix("s"), dtypes)
    return node.graph.constant(given, dtype) if dtype else given


@rule("Shape")
def _shape(node: Node, x: Tensor, start: int = 0, end: int | None = None) -> Tensor:
    return node.graph.of_sizes(x.shape[start:end])


@rule("Size")
def _size(node: Node, x: Tensor) -> Tensor:
    return node.graph.of_sizes(x.count)


def _extents(node: Node, shape: Any) -> list[Size]:
    sizes = known.sizes(shape)
    for each in sizes:
        node.graph.require(at_most(0, each), "a size is negative")
    return [most(each, 0) for each in sizes]


@rule("ConstantOfShape")
def _filled(node: Node, shape: Tensor, value: Tensor | None = None) -> Tensor:
    return node.graph.full(_extents(node, shape), value.number if value else 0, value.dtype if value else torch.float32)


@rule("EyeLike")
def _eye(node: Node, x: Tensor, dtype: int = 0, k: int = 0) -> Tensor:
    rows, columns = map(node.graph.arange, x.shape)
    return columns.compare("eq", rows.unsqueeze(1) + k).to(dtype_of(dtype) if dtype else x.dtype)


@rule("Range")
def _range(node: Node, start: Tensor, limit: Tensor, delta: Tensor, stash_type: int = 1) -> Tensor:
    step, is_float = known.number(delta), start.dtype.is_floating_point
    if is_float and start.data is not None and limit.data is not None:
        count: Size = max(math.ceil((limit.number - start.number) / step), 0)
    else:
        length = (limit - start) if is_float and limit.sizes is None else None
        if length:  # It is from the data, or from inputs that are then frozen.
            steps = (length / step).like("ceil").clamp(0).to(torch.int64)
            steps.name, steps.origins = node.outputs[0], start.origins | limit.origins
            count = known.size(steps)
        else:
            first, last = (sympy.Rational(x.number) if x.data is not None else known.size(x) for x in (start, limit))
            count = most(ceiled((last - first) / sympy.Rational(step)), 0)
    numbers = node.graph.arange(count, start.dtype)
    numbers = numbers if step == 1 else numbers * step
    return numbers if start.number == 0 else numbers + start.reshape(())


@rule("Reshape")
def _reshape(node: Node, x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    sizes = known.sizes(shape, (-1, max(extent(each)[1] for each in (x.count, *x.shape))))
    sizes = [x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(sizes)]
    for each in (each for each in sizes if each != -1):
        node.graph.require(at_most(0, each), "a size is negative")
    sizes = [each if each == -1 else most(each, 0) for each in sizes]
    if -1 in sizes:
        sizes[sizes.index(-1)] = _left_over(x.shape, [each for each in sizes if each != -1])
    return x.reshape(sizes)


def _left_over(shape: Shape, taken: Sequence[Size]) -> Size:
    """Equal sizes cancel first, since they may be 0."""
    remaining, divisors = list(shape), []
    for size in taken:
        remaining.remove(size) if size in remaining else divisors.append(size)
    if product(divisors) == 0:
        raise ShapeError("a size of -1 stands beside one of 0")
    return quotient(product(remaining), most(product(divisors), 1))


@rule("Flatten")
def _flatten(node: Node, x: Tensor, axis: int = 1) -> Tensor:
    return x.reshape((product(x.shape[:axis]), product(x.shape[axis:])))


@rule("Squeeze")
def _squeeze(node: Node, x: Tensor, axes: Any = None) -> Tensor:
    if not (dropped := {x.axis(each) for each in known.numbers(axes)}):
        dropped = {axis for axis, size in enumerate(x.shape) if size == 1}
        for size in (each for each in x.shape if each != 1):  # The result's rank is fixed.
            node.graph.require(1 - equal(size, 1), "it depends on a size")
    for axis in dropped:
        x = x.sized(axis, 1)
    return x.reshape([size for axis, size in enumerate(x.shape) if axis not in dropped])


@rule("Unsqueeze")
def _unsqueeze(node: Node, x: Tensor, axes: Any) -> Tensor:
    added, shape = known.numbers(axes), list(x.shape)
    for axis in sorted(x.axis(each, len(added)) for each in added):
        shape.insert(axis, 1)
    return x.reshape(shape)


@rule("Transpose")
def _transpose(node: Node, x: Tensor, perm: Sequence[int] | None = None) -> Tensor:
    if perm is not None and sorted(perm) != list(range(x.rank)):
        raise ShapeError(f"{list(perm)} is no order of the axes of {x.type}")
    return x.permute(*(perm or reversed(range(x.rank))))


@rule("Expand")
def _expand(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    sizes = _extents(node, shape)
    common = common_shape(x.shape, sizes)
    for own, size in zip(common[::-1], sizes[::-1], strict=False):
        node.graph.require(most(equal(own, size), equal(size, 1)), f"{x.type} does not broadcast to {sizes}")
    return x.expand(common)


@rule("Tile")
def _tile(node: Node, x: Tensor, repeats: Tensor) -> Tensor:
    pairs = list(zip(_extents(node, repeats), x.shape, strict=True))
    apart = x.reshape([*chain(*((1, size) for size in x.shape))])
    return apart.expand([*chain(*pairs)]).reshape([*map(product, pairs)])


@rule("Concat")
def _concat(node: Node, *parts: Tensor, axis: int) -> Tensor:
    return concatenated(parts, axis)


@rule("Split")
def split(node: Node, x: Tensor, split: Any = None, axis: int = 0, num_outputs: int = 0) -> list[Tensor]:
    size, count = x.shape[x.axis(axis)], num_outputs or len(node.outputs)
    lengths = known.sizes(split, (0, extent(size)[1]))
    lengths = lengths or [*[blocks(size, count)] * (count - 1), size - blocks(size, count) * (count - 1)]
    node.graph.require(least(equal(sum(lengths), size), at_most(0, lengths[-1])), f"{lengths} do not make {size}")
    starts = accumulate(lengths, initial=0)
    return [x.slice(axis, start, most(length, 0)) for start, length in zip(starts, lengths, strict=False)]


@rule("Slice")
def _slice(node: Node, x: Tensor, starts: Tensor, ends: Tensor, axes: Any = None, steps: Any = None) -> Tensor:
    longest = 1 + max((extent(each)[1] for each in x.shape), default=0)
    firsts, lasts = (known.sizes(each, (-longest, longest)) for each in (starts, ends))
    along, strides = known.numbers(axes) or range(len(firsts)), known.numbers(steps) or [1] * len(firsts)
    for axis, start, end, step in zip(along, firsts, lasts, strides, strict=True):
        size, step = x.shape[x.axis(axis)], max(-longest, min(step, longest))
        start, end = (least(most(each, -longest), longest) for each in (start, end))
        if step > 0:
            start, end = inside(start, size, 0, size), inside(end, size, 0, size)
            x = x.slice(axis, start, blocks(most(end - start, 0), step), step)
            continue
        start, end = inside(start, size, 0, size - 1), inside(end, size, -1, size - 1)
        length = blocks(most(start - end, 0), -step)
        x = x.slice(axis, most(start + (length - 1) * step, 0), length, -step).like("flip", [axis])
    return x


@rule("Pad")
def _pad(node: Node, x: Tensor, pads: Tensor, value: Any = None, axes: Any = None, mode: str = "constant") -> Tensor:
    along = [x.axis(each) for each in known.numbers(axes)] or list(range(x.rank))
    amounts = known.sizes(pads)
    before, after = (
        [dict(zip(along, half, strict=True)).get(axis, 0) for axis in range(x.rank)]
        for half in (amounts[: len(along)], amounts[len(along) :])
    )
    for sizes in zip(x.shape, before, after, strict=True):
        node.graph.require(at_most(0, sum(sizes)), "it crops more than there is")
    if mode != "constant":
        return _from_edges(x, before, after, mode)
    if value is None or value.count == 0 or value.number is not None:
        return x.pad(before, after, (value and value.number) or 0)
    return node.graph.full(x.shape, True, torch.bool).pad(before, after).choose(x.pad(before, after), value.reshape(()))


def _from_edges(x: Tensor, before: Sequence[Size], after: Sequence[Size], mode: str) -> Tensor:
    name = choice("mode", mode, {"reflect": "reflection", "edge": "replication", "wrap": None})
    padded = [axis for axis in range(x.rank) if (before[axis], after[axis]) != (0, 0)]
    amounts = [each for axis in reversed(range(min(padded, default=0), x.rank)) for each in (before[axis], after[axis])]
    is_plain = all(isinstance(each, int) and each >= 0 for each in amounts) and x.dtype.is_floating_point
    fits = [at_most(most(before[axis], after[axis]) + 1, x.shape[axis]) for axis in padded if mode == "reflect"]
    for each in filter(None, fits):  # ONNX Runtime reflects only once.
        x.graph.require(each, "")
    if padded and name and is_plain and 0 not in fits and x.rank - (axes := len(amounts) // 2) in (1, 2) and axes <= 3:
        return x.shaped([*map(sum, zip(x.shape, before, after, strict=True))], f"{name}_pad{axes}d", amounts)
    for axis in padded:
        start = most(-before[axis], 0)
        size = x.shape[axis] - start - most(-after[axis], 0)
        places = x.graph.arange(x.shape[axis] + before[axis] + after[axis]) - most(before[axis], 0)
        if mode == "edge":
            places = places.clamp(0, size - 1)
        else:
            places = places.like("remainder.Scalar", size if mode == "wrap" else most(2 * size - 2, 1))
        if mode == "reflect":
            places = places.compare("lt", size).choose(places, -places + (2 * size - 2))
        x = x.take(axis, places + start)
    return x


@rule("Trilu")
def _triangle(node: Node, x: Tensor, k: Tensor | None = None, upper: int = 1) -> Tensor:
    if k is None or k.number is not None:
        return x.like("triu" if upper else "tril", known.number(k, 0))
    rows, columns = map(node.graph.arange, x.shape[-2:])
    return (columns - rows.unsqueeze(1)).compare("ge" if upper else "le", k.reshape(())).choose(x, 0)


@rule("DepthToSpace")
def _channels_to_pixels(node: Node, x: Tensor, blocksize: int, mode: str = "DCR") -> Tensor:
    images, channels, height, width = x.shape
    depth, square = quotient(channels, blocksize**2), (blocksize, blocksize)
    if choice("mode", mode, {"DCR": False, "CRD": True}):
        apart = x.reshape((images, depth, *square, height, width)).permute(0, 1, 4, 2, 5, 3)
    else:
        apart = x.reshape((images, *square, depth, height, width)).permute(0, 3, 4, 1, 5, 2)
    return apart.reshape((images, depth, height * blocksize, width * blocksize))


@rule("SpaceToDepth")
def _pixels_to_channels(node: Node, x: Tensor, blocksize: int, mode: str = "DCR") -> Tensor:
    (images, channels), (height, width) = x.shape[:2], (quotient(each, blocksize) for each in x.shape[2:])
    order = choice("mode", mode, {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)})
    apart = x.reshape((images, channels, height, blocksize, width, blocksize)).permute(*order)
    return apart.reshape((images, channels * blocksize**2, height, width))
