"""Convolutions in which each channel has a window of its own."""

from rushlight.ir.sizes import Size, blocks, product
from rushlight.kernels.common.layer import CONVOLUTIONS, Convolution
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE


class Depthwise(Kernel[Convolution]):
    rank = 2
    operations_per_tap = 2  # a load, and its product

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        return bool(problem.groups != 1 and problem.columns == problem.depth == 1 and problem.window.rank == self.rank)

    def cycles(self, problem: Convolution, machine: Machine) -> float:
        channels, taps = blocks(problem.groups, machine.lanes) * machine.lanes, product(problem.weight.shape[3:])
        return machine.cycles(problem.rows * channels * taps * self.operations_per_tap)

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


DEPTHWISE = Depthwise("rl_f32_depthwise", "kernels/depthwise/depthwise.h", solves=[CONVOLUTIONS])
DEPTHWISE_3D = Depthwise3d("rl_f32_depthwise_3d", "kernels/depthwise/depthwise_3d.h", solves=[CONVOLUTIONS])
DEPTHWISE_3X3 = Depthwise3x3("rl_f32_depthwise_3x3", "kernels/depthwise/depthwise_3x3.h", solves=[CONVOLUTIONS])
