"""Max and average pooling."""

from collections.abc import Mapping
from dataclasses import dataclass

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, lower_bound, product, typical
from rushlight.kernels.common.window import Window, widened
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.steps import Argument
from rushlight.plan.threads import CACHE_LINE
from rushlight.plan.views import View

_PLANAR = "kernels/pooling/planar.h"
_FLOATS, _LINE = (c_source.constants(_PLANAR)[name] for name in ("RL_POOLED_FLOATS", "RL_POOLED_LINE"))
_PER_TAP, _PER_VECTOR, _PER_PIXEL = 5, 16, 12  # in multiply-adds of whole vectors
_PER_PLANAR_TAP, _PER_GATHERED_TAP, _PER_PLANE = 3, 40, 300


@dataclass(frozen=True)
class Pooling(Problem):
    """Of [image, channel, row, column]. `options` has the kernel's further arguments."""

    x: View
    y: View
    window: Window
    options: Mapping[str, Argument]

    @property
    def rows(self) -> Size:
        return product((self.y.shape[0], self.y.shape[2]))


class Pool(Kernel[Pooling]):
    def cycles(self, problem: Pooling, machine: Machine) -> float:
        (images, channels, *places), taps = problem.y.shape, product(problem.window.taps)
        taps = taps or problem.x.count // max(problem.y.count, 1)
        per_pixel = blocks(channels, CACHE_LINE) * (taps * _PER_TAP + _PER_VECTOR) + _PER_PIXEL
        return machine.cycles(product((images, *places)) * per_pixel * CACHE_LINE)

    def arguments(self, plan: Planner, problem: Pooling) -> Arguments:
        return {"channels": problem.x.shape[1], **problem.window.arguments(problem.x, problem.y), **problem.options}


class PlanarPool(Kernel[Pooling]):
    """Of one to three axes. Its one option is `divisor`, which is 0 for maxima."""

    def applies(self, problem: Pooling, machine: Machine) -> bool:
        window = problem.window
        is_fixed = all(isinstance(each, int) and each > 0 for each in (*window.taps, *window.stride, *window.dilation))
        has_pixels = all(lower_bound(each) > 0 for each in problem.x.shape[1:])
        return is_fixed and has_pixels and not machine.is_compact and _pitch(window, _LINE) <= _FLOATS

    def cycles(self, problem: Pooling, machine: Machine) -> float:
        (*outer, taps), stride = problem.window.taps, problem.window.stride[-1]
        down = blocks(problem.x.shape[-1], _LINE) * (product(outer) + 1) * _PER_PLANAR_TAP
        per_tap = stride * _PER_PLANAR_TAP if stride <= 2 else _PER_GATHERED_TAP
        along = blocks(problem.y.shape[-1], _LINE) * (taps + 1) * per_tap
        rows = product(problem.y.shape[:-1]) * (down + along)
        return machine.cycles((rows + self.units(problem, machine) * _PER_PLANE) * _LINE)

    def tile_shapes(self, problem: Pooling, machine: Machine) -> set[str]:
        return {"RL_MAXIMA_TILE" if problem.options["divisor"] == 0 else "RL_AVERAGES_TILE"}

    def units(self, problem: Pooling, machine: Machine) -> Size:
        (images, channels, *places), (band, segment) = problem.y.shape, self._cut(problem)
        *planes, height, width = 1, *places
        return product((images, channels, *planes, blocks(height, band), blocks(width, segment)))

    def arguments(self, plan: Planner, problem: Pooling) -> Arguments:
        x = widened(plan, problem.x if problem.x.has_unit_stride() else plan.dense(problem.x), 3)
        band, segment = self._cut(problem)
        sizes = {"channels": x.shape[1], "channel_step": x.strides[1], "band": band, "segment": segment}
        return {**problem.window.widened(3).arguments(x, widened(plan, problem.y, 3)), **sizes, **problem.options}

    def _cut(self, problem: Pooling) -> tuple[int, int]:
        """The rows and pixels of a unit, which are as many as its lines hold."""
        *_, height, width = (max(typical(each), 1) for each in (1, *problem.y.shape[2:]))
        segments = range(_LINE, min(width + _LINE, _FLOATS), _LINE)
        segment = max(each for each in segments if _pitch(problem.window, each) <= _FLOATS)
        return blocks(height, blocks(height, _FLOATS // _pitch(problem.window, segment))), segment


def _pitch(window: Window, segment: int) -> int:
    return int(blocks(segment * window.stride[-1] + (window.taps[-1] - 1) * window.dilation[-1], _LINE) * _LINE)


PLANAR_POOL = PlanarPool("rl_f32_planar_pool", _PLANAR)
MAX_POOL = Pool("rl_f32_max_pool", "kernels/pooling/pool.h")
AVERAGE_POOL = Pool("rl_f32_average_pool", "kernels/pooling/pool.h")
