"""Max and average pooling."""

from collections.abc import Mapping
from dataclasses import dataclass

from rushlight.ir.sizes import Size, blocks, product
from rushlight.kernels.common.window import Window
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.steps import Argument
from rushlight.plan.threads import CACHE_LINE
from rushlight.plan.views import View

_PER_TAP, _PER_VECTOR, _PER_PIXEL = 5, 16, 12  # in multiply-adds of whole vectors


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


MAX_POOL = Pool("rl_f32_max_pool", "kernels/pooling/pool.h")
AVERAGE_POOL = Pool("rl_f32_average_pool", "kernels/pooling/pool.h")
