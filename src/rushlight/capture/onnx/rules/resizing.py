"""Resizing and sampling. What PyTorch's kernels do not compute is a weighted sum along one axis at a time."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import sympy
import torch

from rushlight.capture.onnx import known
from rushlight.capture.onnx.extents import equal, extent, least
from rushlight.capture.onnx.graph import Graph
from rushlight.capture.onnx.node import Node, choice, rule
from rushlight.capture.onnx.shape_arithmetic import floored, scaled
from rushlight.capture.onnx.tensors import Tensor
from rushlight.errors import Error, UnsupportedError
from rushlight.ir.sizes import Size, static

_HALF_PIXEL = ("half_pixel", "pytorch_half_pixel")
_TIE = 1e-6  # ONNX Runtime takes what is this near to a half for one.
# The fractions at which each rounds up.
_ROUNDINGS = {"round_prefer_floor": ("gt", 0.5 + _TIE), "round_prefer_ceil": ("ge", 0.5 - _TIE)}
_ROUNDINGS |= {"floor": ("ge", 1), "ceil": ("gt", 0)}


@dataclass(frozen=True)
class _Axis:
    """With no `factor`, its scale is the ratio of its sizes. `region` is the part that is kept, from 0 to 1."""

    number: int
    size: Size
    outputs: Size
    factor: float | None
    region: tuple[float, float] = (0, 1)

    def fixed_scale(self) -> float | None:
        ratio = sympy.cancel(sympy.S(self.outputs) / self.size)
        return self.factor or (float(np.float32(float(ratio))) if ratio.is_Rational else None)


@dataclass(frozen=True)
class _Method:
    mode: str = "nearest"
    coordinate_transformation_mode: str = "half_pixel"
    nearest_mode: str = "round_prefer_floor"
    cubic_coeff_a: float = -0.75
    antialias: int = 0
    exclude_outside: int = 0
    extrapolation_value: float = 0.0


@rule("Resize")
def _resize(
    node: Node,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
    **attrs: Any,
) -> Tensor:
    method, numbers = _Method(**attrs), [*map(x.axis, axes)] or list(range(x.rank))
    own = [x.shape[each] for each in numbers]
    if sizes and sizes.count != 0:
        targets = _to_sizes(own, known.sizes(sizes), keep_aspect_ratio_policy)
    else:
        targets = [(_scaled(x.graph, size, each), each) for size, each in zip(own, known.numbers(scales), strict=True)]
    along = [_Axis(number, x.shape[number], *target) for number, target in zip(numbers, targets, strict=True)]
    if method.coordinate_transformation_mode == "tf_crop_and_resize":
        ends = known.numbers(roi)
        along = [replace(each, region=(ends[n], ends[n + len(along)])) for n, each in enumerate(along)]
    along = [each for each in along if (each.outputs, each.fixed_scale(), each.region) != (each.size, 1, (0, 1))]
    if any(each.factor not in (None, 1) for each in along) and not isinstance(x.count, int):
        is_unchanged = reduce(least, (equal(each.outputs, each.size) for each in along))
        x.graph.require(1 - is_unchanged, "ONNX Runtime overlooks a scale that changes no size, and ONNX does not")
    if along and (result := _in_pytorch(x, along, method)):
        return result
    if along and method.mode != "nearest" and not x.dtype.is_floating_point:
        raise UnsupportedError("it interpolates integers")
    for axis in along:
        x = _resized(x, axis, method)
    return x


@rule("Upsample")
def _upsample(node: Node, x: Tensor, scales: Tensor, mode: str = "nearest") -> Tensor:
    return _resize(node, x, None, scales, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode="floor")


def _scaled(graph: Graph, size: Size, factor: float) -> Size:
    if factor <= 0:
        raise Error(f"its scale {factor} is not above 0")
    if (length := scaled(size, factor)) is not None:
        return floored(length)
    product = (graph.full((), size, torch.float32) * factor).like("floor")
    return known.read(product, graph.new_size(0, math.ceil(extent(size)[1] * factor)))


def _to_sizes(own: Sequence[Size], wanted: Sequence[Size], policy: str) -> list[tuple[Size, float | None]]:
    if not (
        pick := choice("keep_aspect_ratio_policy", policy, {"stretch": None, "not_larger": min, "not_smaller": max})
    ):
        return [(each, None) for each in wanted]
    factor = pick(static(new, "a size") / static(old, "a size") for new, old in zip(wanted, own, strict=True))
    return [(int(factor * size + 0.5), factor) for size in own]


def _in_pytorch(x: Tensor, along: Sequence[_Axis], method: _Method) -> Tensor | None:
    transform, rank, changed = method.coordinate_transformation_mode, x.rank - 2, {x.number: x for x in along}
    if not 1 <= rank <= 3 or min(changed) < 2 or x.dtype != torch.float32 or method.antialias or method.exclude_outside:
        return None
    axes = [changed.get(number, _Axis(number, x.shape[number], x.shape[number], 1.0)) for number in range(2, x.rank)]
    sizes, factors = [each.outputs for each in axes], [each.factor for each in axes]
    if any(
        each.factor and each.factor % 1 and equal(each.outputs, each.size * int(each.factor)) != 0 for each in along
    ):
        return None  # PyTorch would overlook the fraction.
    if method.mode == "nearest":
        is_same = all(_is_pytorchs_nearest(each, method) for each in along)
        return x.shaped((*x.shape[:2], *sizes), f"upsample_nearest{rank}d", sizes, *factors) if is_same else None
    is_halfway = transform == "half_pixel" or (
        transform in _HALF_PIXEL and all(extent(x.outputs)[0] > 1 for x in along)
    )
    if not is_halfway and transform != "align_corners":
        return None
    if method.mode == "cubic" and (rank != 2 or method.cubic_coeff_a != -0.75):
        return None
    name = choice(
        "mode", method.mode, {"linear": ("linear1d", "bilinear2d", "trilinear3d")[rank - 1], "cubic": "bicubic2d"}
    )
    return x.shaped((*x.shape[:2], *sizes), f"upsample_{name}", sizes, not is_halfway, *factors)


def _is_pytorchs_nearest(axis: _Axis, method: _Method) -> bool:
    """It rounds a product where ONNX rounds a quotient, so the two are compared at each place."""
    transform, rounding, scale = method.coordinate_transformation_mode, method.nearest_mode, axis.fixed_scale()
    if scale is None:
        return False
    places, ratio = (
        np.arange(extent(axis.outputs)[1], dtype=np.float32),
        sympy.cancel(sympy.S(axis.size) / axis.outputs),
    )
    theirs = np.floor(places * np.float32(1 / axis.factor if axis.factor else float(ratio)))
    if (transform, rounding) == ("asymmetric", "floor"):
        return np.array_equal(np.floor(places / np.float32(scale)), theirs)
    is_repeating = transform in _HALF_PIXEL and rounding.startswith("round") and scale % 1 == 0
    return is_repeating and np.array_equal(places // scale, theirs)


def _sources(graph: Graph, axis: _Axis, scale: Tensor, transform: str) -> Tensor:
    """Where each output lies in the input. It is computed in float32, as ONNX Runtime does."""
    places, (start, end) = graph.arange(axis.outputs, torch.float32), axis.region
    last, gaps = (graph.full((), each - 1, torch.float32) for each in (axis.size, axis.outputs))
    centres, is_single = (places + 0.5) / scale - 0.5, gaps.compare("eq", 0)
    formulas = {
        "half_pixel": lambda: centres,
        "half_pixel_symmetric": lambda: centres + ((last + 1) - (gaps + 1) / scale) * 0.5,
        "pytorch_half_pixel": lambda: is_single.choose(0, centres),
        "align_corners": lambda: is_single.choose(0, places * last / gaps),
        "asymmetric": lambda: places / scale,
        "tf_half_pixel_for_nn": lambda: (places + 0.5) / scale,
        "tf_crop_and_resize": lambda: is_single.choose(
            last * ((start + end) / 2), last * start + places * (end - start) * last / gaps
        ),
    }
    result: Tensor = choice("coordinate_transformation_mode", transform, formulas)()
    return result


def _resized(x: Tensor, axis: _Axis, method: _Method) -> Tensor:
    graph, transform = x.graph, method.coordinate_transformation_mode
    scale = graph.full((), axis.factor or axis.outputs, torch.float32)
    sources = _sources(graph, axis, scale if axis.factor else scale / axis.size, transform)
    if method.mode == "nearest":
        below = sources.like("floor")
        rounds_up = (sources - below).compare(*choice("nearest_mode", method.nearest_mode, _ROUNDINGS))
        result = x.take(axis.number, (below.to(torch.int64) + rounds_up.to(torch.int64)).clamp(0, axis.size - 1))
    else:
        places, weights = _taps(sources, axis, method)
        taps = (
            x.take(axis.number, places.select(1, tap)) * weights.select(1, tap).to(x.dtype).along(axis.number, x.rank)
            for tap in range(places.shape[1])
        )
        result = reduce(operator.add, taps)
    if transform != "tf_crop_and_resize":
        return result
    is_outside = sources.compare("lt", 0) | sources.compare("gt", axis.size - 1)
    return is_outside.along(axis.number, x.rank).choose(method.extrapolation_value, result)


def _taps(sources: Tensor, axis: _Axis, method: _Method) -> tuple[Tensor, Tensor]:
    """Places and weights, as [output, tap]. Against aliasing, the filter is as wide as the outputs lie apart."""
    if (scale := axis.fixed_scale() if method.antialias else 1) is None:
        raise UnsupportedError("with antialiasing, its scale must not be dynamic")
    reach = math.ceil(choice("mode", method.mode, {"linear": 1, "cubic": 2}) / min(scale, 1))
    places = sources.like("floor").unsqueeze(1) + (sources.graph.arange(2 * reach, torch.float32) + (1 - reach))
    gaps, a = (places - sources.unsqueeze(1)).like("abs") * min(scale, 1), method.cubic_coeff_a
    if method.mode == "linear":
        weights = (-gaps + 1).clamp(0)
    else:
        near, far = (gaps * (a + 2) - (a + 3)) * gaps * gaps + 1, (((gaps - 5) * gaps + 8) * gaps - 4) * a
        weights = gaps.compare("le", 1).choose(near, gaps.compare("lt", 2).choose(far, 0))
    if method.exclude_outside:
        weights = (places.compare("lt", 0) | places.compare("ge", axis.size)).choose(0, weights)
    weights = weights / weights.sum([1]) if method.antialias or method.exclude_outside else weights
    return places.to(torch.int64).clamp(0, axis.size - 1), weights


@rule("GridSample")
def _grid_sample(
    node: Node, x: Tensor, grid: Tensor, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> Tensor:
    kind = choice("mode", mode.removeprefix("bi"), {"linear": 0, "nearest": 1, "cubic": 2})
    padding = choice("padding_mode", padding_mode, {"zeros": 0, "border": 1, "reflection": 2})
    if x.rank not in (4, 5) or (x.rank, kind) == (5, 2):
        raise UnsupportedError("it must have two spatial axes, or three unless it is cubic")
    grid = grid.to(x.dtype).sized(0, x.shape[0])
    return x.shaped((*x.shape[:2], *grid.shape[1:-1]), "grid_sampler", grid, kind, padding, bool(align_corners))
