"""Resizing images, and sampling images at the points of a grid."""

from dataclasses import dataclass

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, lower_bound, product, typical, upper_bound
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.views import View

_RESIZE, _SAMPLE = "kernels/resampling/resize.h", "kernels/resampling/grid_sample.h"
_COLUMNS, _POINTS = c_source.constants(_RESIZE)["RL_RESIZED_COLUMNS"], c_source.constants(_SAMPLE)["RL_SAMPLED_POINTS"]
_BAND = 32  # rows, which repay finding the places of their columns
_EXACT_FLOATS = 1 << 24


@dataclass(frozen=True)
class Taps:
    """Where the outputs along an axis read, and by what weights. Each is [output, tap]."""

    places: View
    weights: View | None

    def arguments(self, axis: str) -> Arguments:
        return {f"{axis}_places": self.places, f"{axis}_weights": self.weights}


@dataclass(frozen=True)
class Resizing(Problem):
    x: View
    y: View
    down: Taps
    across: Taps


class Resize(Kernel[Resizing]):
    """Of [plane, row, column], whose columns are adjacent. y is dense."""

    def units(self, problem: Resizing, machine: Machine) -> Size:
        return blocks(product(problem.y.shape[:2]), _BAND) * blocks(problem.y.shape[2], _COLUMNS)

    def arguments(self, plan: Planner, problem: Resizing) -> Arguments:
        x, y, down, across = problem.x, problem.y, problem.down, problem.across
        names = ["planes", "height", "width", "out_height", "out_width", "plane_step", "row_step"]
        return {
            **{"x": x, "y": y, "taps": down.places.shape[1], "band": _BAND},
            **down.arguments("row") | across.arguments("column"),
            **dict(zip(names, (*x.shape, *y.shape[1:], *x.strides[:2]), strict=True)),
        }


class ResizePixels(Kernel[Resizing]):
    """Of [image, row, column, channel], whose channels are adjacent, with two taps along each axis."""

    def units(self, problem: Resizing, machine: Machine) -> Size:
        return product(problem.y.shape[:2])

    def arguments(self, plan: Planner, problem: Resizing) -> Arguments:
        x, y = problem.x, problem.y
        names, steps = ["height", "width", "channels", "out_height", "out_width"], ["image", "row", "pixel"]
        return {
            **{"x": x, "y": y},
            **problem.down.arguments("row") | problem.across.arguments("column"),
            **dict(zip(names, (*x.shape[1:], *y.shape[1:3]), strict=True)),
            **{f"{name}_step": x.strides[axis] for axis, name in enumerate(steps)},
            **{f"y_{name}_step": y.strides[axis] for axis, name in enumerate(steps)},
        }


@dataclass(frozen=True)
class Sampling(Problem):
    """x is [image, channel, row, column], and grid [image, row, column, 2]. y is dense, and laid out like x."""

    x: View
    grid: View
    y: View
    aligns_corners: bool
    repeats_border: bool

    @property
    def has_channels_last(self) -> bool:
        return bool(self.x.strides[1] == 1 and self.x.shape[1] != 1)


class GridSample(Kernel[Sampling]):
    operations_per_element = 32

    def applies(self, problem: Sampling, machine: Machine) -> bool:
        x = problem.x
        is_small = all(lower_bound(n) > 0 and upper_bound(n) <= _EXACT_FLOATS for n in x.shape[2:])
        return is_small and upper_bound(x.buffer.count) < 1 << 31 and min(map(typical, x.strides)) >= 0

    def units(self, problem: Sampling, machine: Machine) -> Size:
        return problem.y.shape[0] * blocks(product(problem.y.shape[2:]), _POINTS)

    def arguments(self, plan: Planner, problem: Sampling) -> Arguments:
        x = problem.x
        names = ["channels", "height", "width", "image_step", "channel_step", "row_step", "pixel_step"]
        return {
            **{"x": x, "grid": plan.dense(problem.grid), "y": problem.y, "points": product(problem.y.shape[2:])},
            **{"aligns_corners": problem.aligns_corners, "repeats_border": problem.repeats_border},
            "has_channels_last": problem.has_channels_last,
            **dict(zip(names, (*x.shape[1:], *x.strides), strict=True)),
        }


RESIZE = Resize("rl_f32_resize", _RESIZE)
RESIZE_PIXELS = ResizePixels("rl_f32_resize_pixels", "kernels/resampling/resize_pixels.h")
GRID_SAMPLE = GridSample("rl_f32_grid_sample", _SAMPLE)
