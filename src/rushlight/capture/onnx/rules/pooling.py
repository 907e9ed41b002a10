"""Pooling. A window that PyTorch has no spelling for is padded first, or summed as a view."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from rushlight.capture.onnx import known
from rushlight.capture.onnx.node import Node, rule
from rushlight.capture.onnx.rules.windows import Window, checked_outputs, window_of
from rushlight.capture.onnx.tensors import Tensor, replaced
from rushlight.errors import UnsupportedError
from rushlight.ir.sizes import Size, product
from rushlight.ir.types import TensorType, TupleType


def _as_in_pytorch(window: Window, outputs: Sequence[Size]) -> bool | None:
    """The ceil_mode at which equal padding on both sides gives these outputs, if there is one."""
    if not all(isinstance(pad, int) and pad <= taps // 2 for pad, taps in zip(window.before, window.taps, strict=True)):
        return None
    even = window._replace(after=window.before)
    return next((each for each in (False, True) if even.outputs(each) == outputs), None)


def _padded(x: Tensor, window: Window, outputs: Sequence[Size], value: Any) -> Tensor:
    """To just what the windows cover."""
    by_axis = zip(outputs, window.strides, window.reaches, window.before, x.shape[2:], strict=True)
    after = [(count - 1) * stride + reach - before - size for count, stride, reach, before, size in by_axis]
    return x.pad(window.before, after, value)


def _sums(x: Tensor, window: Window, outputs: Sequence[Size]) -> Tensor:
    x = _padded(x, window, outputs, 0)
    for axis, (count, stride, reach) in enumerate(zip(outputs, window.strides, window.reaches, strict=True)):
        x = x.shaped((*replaced(x.shape, 2 + axis, count), reach), "unfold", 2 + axis, reach, stride)
        x = x.slice(-1, 0, window.taps[axis], window.dilations[axis]).sum([-1], keeps=False)
    return x


@rule("MaxPool")
def _max_pool(node: Node, x: Tensor, ceil_mode: int = 0, storage_order: int = 0, **attrs: Any) -> Any:
    window, name = window_of(x.shape[2:], **attrs), f"max_pool{x.rank - 2}d"
    outputs = checked_outputs(x, window, bool(ceil_mode))
    shape, padding, source = (*x.shape[:2], *outputs), window.before, x.to(torch.promote_types(x.dtype, torch.float32))
    if (rounds_up := _as_in_pytorch(window, outputs)) is None:
        source, padding, rounds_up = _padded(source, window, outputs, -math.inf), [0] * len(outputs), False
    arguments = window.taps, window.strides, padding, window.dilations, rounds_up
    if not node.gives(1):
        return source.shaped(shape, name, *arguments).to(x.dtype)
    type = TupleType((TensorType(source.dtype, shape), TensorType(torch.int64, shape)))
    maxima, places = source.call(f"{name}_with_indices", *arguments, type=type)
    pad = partial(_padded, window=window, outputs=outputs, value=-1) if source.shape != x.shape else lambda same: same
    return [maxima.to(x.dtype), _places_in_input(x, places, storage_order, pad)]


def _places_in_input(x: Tensor, places: Tensor, is_column_major: int, pad: Callable[[Tensor], Tensor]) -> Tensor:
    """PyTorch counts within a plane of what it pooled, and ONNX through the whole input."""
    order = (0, 1, *reversed(range(2, x.rank))) if is_column_major else tuple(range(x.rank))
    numbers = pad(x.graph.arange(x.count).reshape([x.shape[axis] for axis in order]).permute(*order))
    numbers, flat = (each.reshape((*x.shape[:2], product(each.shape[2:]))) for each in (numbers, places))
    return numbers.shaped(flat.shape, "gather", 2, flat).reshape(places.shape)


@rule("AveragePool")
def average_pool(node: Node, x: Tensor, ceil_mode: int = 0, count_include_pad: int = 0, **attrs: Any) -> Tensor:
    window = window_of(x.shape[2:], **attrs)
    outputs = checked_outputs(x, window, bool(ceil_mode))
    rounds_up, is_even = _as_in_pytorch(window, outputs), list(window.before) == list(window.after)
    if rounds_up is not None and set(window.dilations) == {1} and (is_even or not count_include_pad):
        arguments = window.taps, window.strides, window.before, rounds_up, bool(count_include_pad)
        return x.shaped((*x.shape[:2], *outputs), f"avg_pool{x.rank - 2}d", *arguments)
    if count_include_pad and set(window.dilations) != {1} and outputs != window.outputs():
        raise UnsupportedError("ONNX and ONNX Runtime disagree on the divisor of a dilated window that hangs over")
    counted = node.graph.full((1, 1, *x.shape[2:]), 1, x.dtype).pad(window.before, window.after, count_include_pad)
    return _sums(x, window, outputs) / _sums(counted, window._replace(before=[0] * len(outputs)), outputs)


def _norms(x: Tensor, p: float, add_up: Callable[[Tensor], Tensor]) -> Tensor:
    return add_up(x.like("abs").like("pow.Tensor_Scalar", p)).like("pow.Tensor_Scalar", 1 / p)


@rule("LpPool")
def _norm_pool(node: Node, x: Tensor, p: int = 2, ceil_mode: int = 0, **attrs: Any) -> Tensor:
    window = window_of(x.shape[2:], **attrs)
    return _norms(x, p, partial(_sums, window=window, outputs=checked_outputs(x, window, bool(ceil_mode))))


@rule("GlobalLpPool")
def _global_norm(node: Node, x: Tensor, p: int = 2) -> Tensor:
    return _norms(x, p, lambda powers: powers.sum(range(2, x.rank)))


@rule("GlobalAveragePool")
def _global_average(node: Node, x: Tensor) -> Tensor:
    return x.reduce("mean.dim", range(2, x.rank))


@rule("GlobalMaxPool")
def _global_maximum(node: Node, x: Tensor) -> Tensor:
    return x.reduce("amax", range(2, x.rank))


@rule("MaxUnpool")
def _unpool(node: Node, x: Tensor, places: Tensor, shape: Tensor | None = None, **attrs: Any) -> Tensor:
    window = window_of(x.shape[2:], **attrs)
    by_axis = zip(window.sizes, window.strides, window.taps, window.before, window.after, strict=True)
    sizes = known.sizes(shape) or [*x.shape[:2], *((n - 1) * step + taps - a - b for n, step, taps, a, b in by_axis)]
    empty = node.graph.full((product(sizes),), 0, x.dtype)
    return empty.like("scatter.src", 0, places.reshape((x.count,)), x.reshape((x.count,))).reshape(sizes)
