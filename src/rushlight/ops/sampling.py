"""Reads images at the points of a grid, whose coordinates run from -1 to 1 and name the last axis first."""

import itertools
import operator
from dataclasses import replace
from functools import reduce

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.sizes import Shape, Size, typical
from rushlight.ir.terms import Term
from rushlight.ir.types import TensorType
from rushlight.kernels.common.window import channels_last, channels_last_order
from rushlight.kernels.resampling import GRID_SAMPLE, Sampling
from rushlight.ops.elements import computed
from rushlight.ops.registry import expands, lowers
from rushlight.ops.resizing import CUBIC, LINEAR, Filter, magnitude
from rushlight.plan.loops import Loops, all_of
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, apply, position, where
from rushlight.plan.views import View

_FILTERS = (LINEAR, None, CUBIC)  # by interpolation mode; None takes the nearest pixel
_ZEROS, _BORDER, _REFLECTION = range(3)
_OUTSIDE = -1
_FEW_CHANNELS = 6


@lowers("grid_sampler grid_sampler_2d grid_sampler_3d _grid_sampler_2d_cpu_fallback")
def _sample(
    plan: Planner, out: TensorType, x: View, grid: View, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> View:
    filter, result = _FILTERS[interpolation_mode], plan.allocate(out, channels_last_order(out.rank))
    if out.count == 0:
        return result
    if filter is LINEAR and padding_mode != _REFLECTION and (out.dtype, out.rank) == (torch.float32, 4):
        problem = Sampling(x, grid, result, align_corners, padding_mode == _BORDER)
        if plan.machine.holds(GRID_SAMPLE.name) and GRID_SAMPLE.applies(problem, plan.machine):
            return _by_kernel(plan, problem)
    x, loops, points = channels_last(plan, x), Loops(out.shape), (0, *range(2, out.rank))
    by_axis = []
    for axis, size in enumerate(x.shape[2:]):
        tables = _taps(plan, grid.selected(-1, x.rank - 3 - axis), size, filter, padding_mode, align_corners)
        taps = range(tables[0].shape[0])
        by_axis.append([[loops.read(table.selected(0, tap), points) for table in tables] for tap in taps])

    def term(corner: tuple[list[Scalar], ...]) -> Scalar:
        places = [tap[0].to(torch.int64) for tap in corner]
        inside = all_of([place > _OUTSIDE for place in places])
        value = loops.read_where(inside, x, (0, 1, *places), 0)
        if filter is None:
            return value
        weight: Scalar = reduce(operator.mul, (tap[1] for tap in corner))
        # A coordinate that is not finite gives NaN in an image, and nothing in a volume.
        return value * (weight if x.rank == 4 else where(inside, weight, 0))

    plan.store(result, reduce(operator.add, map(term, itertools.product(*by_axis))))
    return result


def _by_kernel(plan: Planner, problem: Sampling) -> View:
    """With more than a few channels, turning the image costs less than gathering each pixel."""
    x = channels_last(plan, problem.x) if typical(problem.x.shape[1]) > _FEW_CHANNELS else problem.x
    problem = replace(problem, x=x)
    y = problem.y if problem.has_channels_last else View.dense(problem.y.buffer, problem.y.shape)
    GRID_SAMPLE.lower(plan, replace(problem, y=y))
    return y


def _taps(
    plan: Planner, coordinates: View, size: Size, filter: Filter | None, padding: int, aligns_corners: bool
) -> list[View]:
    """Positions along one axis and, for a filter, their weights. Each is [tap, image, *points], and of floats."""
    loops, dtype = Loops((filter.width if filter else 1, *coordinates.shape)), coordinates.dtype
    length = position(size).to(dtype)
    share = loops.read(coordinates, range(1, len(loops.shape))) + 1
    source = share * ((length - 1) / 2) if aligns_corners else share * (length / 2) - 0.5
    if filter is not CUBIC:  # That one pads each tap, and the others the point itself.
        source = _padded(source, length, padding, aligns_corners)
    if filter is None:
        place, weights = apply("round", source), []
    else:
        place = apply("floor", source) + (loops.counter(0) - (filter.width // 2 - 1)).to(dtype)
        weights = [filter.weight(magnitude(source - place))]
        place = _padded(place, length, padding, aligns_corners) if filter is CUBIC else place
    place = where((place >= 0) & (place < length), place, _OUTSIDE)
    return [computed(plan, TensorType(dtype, loops.shape), value) for value in (place, *weights)]


def _padded(place: Scalar, length: Scalar, padding: int, aligns_corners: bool) -> Scalar:
    if padding == _ZEROS:
        return place
    if padding == _REFLECTION:
        mirror, period = (0.0, (length - 1) * 2) if aligns_corners else (-0.5, length * 2)
        distance = magnitude(place - mirror)
        rest = distance - apply("trunc", distance / period) * period
        place = apply("minimum", rest, period - rest) + mirror
    return apply("minimum", where(place > 0, place, 0), length - 1)


@expands("affine_grid_generator")
def _affine_grid(builder: Builder, out: TensorType, theta: Value, size: Shape, align_corners: bool) -> Operand:
    axes = out.rank - 2
    matrix = Term(builder, theta).reshaped((out.shape[0], *[1] * axes, axes, axes + 1))
    grid = matrix.call("select.int", -1, axes)
    for axis, count in enumerate(out.shape[1:-1]):
        from_centre = matrix.make("arange", count, dtype=out.dtype) * 2 - (count - 1)
        coordinates = from_centre / matrix.number(count - int(align_corners)).call("clamp", 1)
        column = matrix.call("select.int", -1, axes - 1 - axis)
        grid = grid + coordinates.reshaped((count, *[1] * (axes - axis))) * column
    return grid.value
