"""Convolutions in which each channel has a window of its own."""

from math import gcd

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, product
from rushlight.kernels.common.layer import CONVOLUTIONS, Convolution
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE

_SLIDING = "kernels/depthwise/sliding.h"
_PIXELS = c_source.constants(_SLIDING)["RL_SLIDING_PIXELS"]
_FINISHING = 3  # in multiply-adds
_CACHE_WAY = 4096  # bytes. Pixels that lie a large factor of this apart share a few sets of the first cache.
_OVERFLOWING_SETS = 1.5  # times as long, where the window's lines do not fit in those


class Depthwise(Kernel[Convolution]):
    rank = 2
    operations_per_tap = 2.5  # a load, its product, and finding both

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        return bool(problem.groups != 1 and problem.columns == problem.depth == 1 and problem.window.rank == self.rank)

    def cycles(self, problem: Convolution, machine: Machine) -> float:
        channels, taps = blocks(problem.groups, CACHE_LINE) * CACHE_LINE, product(problem.weight.shape[3:])
        return machine.cycles(problem.rows * channels * (taps * self.operations_per_tap + _FINISHING))

    def prepare(self, plan: Planner, problem: Convolution) -> Convolution:
        return problem.with_channels_last(plan)

    def weights(self, plan: Planner, problem: Convolution) -> Arguments:
        return {"weights": plan.dense(problem.weight, (*range(1, problem.weight.rank), 0))}

    def units(self, problem: Convolution, machine: Machine) -> Size:
        return product((problem.y.shape[0], *problem.y.shape[2:-1]))

    def arguments(self, plan: Planner, problem: Convolution) -> Arguments:
        window = problem.window.arguments(problem.x, problem.y)
        return {"channels": problem.groups, **window, **problem.epilogue.arguments()}


class Depthwise3d(Depthwise):
    rank = 3


class Depthwise3x3(Depthwise):
    operations_per_tap = 1  # The window slides in registers.

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        window = problem.window
        can_slide = window.taps == (3, 3) and window.stride[1] <= 2 and window.dilation[1] == 1
        return super().applies(problem, machine) and bool(can_slide) and problem.epilogue.residual is None

    def arguments(self, plan: Planner, problem: Convolution) -> Arguments:
        return super().arguments(plan, problem) | {"zeros": plan.zeros(CACHE_LINE)}  # whole vectors of any width


class Sliding(Depthwise):
    operations_per_tap = 1.25

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        is_wide = isinstance(problem.groups, int) and problem.groups >= CACHE_LINE and not machine.is_compact
        return super().applies(problem, machine) and is_wide and problem.window.dilation[1] == 1

    def cycles(self, problem: Convolution, machine: Machine) -> float:
        width = max(problem.y.shape[-1], 1)
        (rows, taps), lines = problem.window.taps, machine.l1_bytes // gcd(4 * problem.groups, _CACHE_WAY)
        slowing = _OVERFLOWING_SETS if rows * (_PIXELS * problem.window.stride[1] + taps) > lines else 1
        return float(super().cycles(problem, machine) * slowing * blocks(width, _PIXELS) * _PIXELS / width)

    def units(self, problem: Convolution, machine: Machine) -> Size:
        return super().units(problem, machine) * blocks(problem.y.shape[-1], self._segment(problem, machine))

    def arguments(self, plan: Planner, problem: Convolution) -> Arguments:
        return super().arguments(plan, problem) | {"segment": self._segment(problem, plan.machine)}

    def _segment(self, problem: Convolution, machine: Machine) -> Size:
        """About a first-level cache of outputs."""
        return blocks(machine.l1_bytes, 4 * problem.groups * _PIXELS) * _PIXELS


DEPTHWISE = Depthwise("rl_f32_depthwise", "kernels/depthwise/depthwise.h", solves=[CONVOLUTIONS])
DEPTHWISE_3D = Depthwise3d("rl_f32_depthwise_3d", "kernels/depthwise/depthwise_3d.h", solves=[CONVOLUTIONS])
SLIDING = Sliding("rl_f32_depthwise_sliding", _SLIDING, solves=[CONVOLUTIONS])
DEPTHWISE_3X3 = Depthwise3x3("rl_f32_depthwise_3x3", "kernels/depthwise/depthwise_3x3.h", solves=[CONVOLUTIONS])
