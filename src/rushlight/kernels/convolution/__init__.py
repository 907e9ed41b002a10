"""Dense convolution as a matrix product whose rows are output pixels, and the sums of a transposed one."""

from dataclasses import dataclass, replace

from rushlight.ir.sizes import Size, blocks, lower_bound, product, static, typical
from rushlight.kernels.common.layer import CONVOLUTIONS, Convolution, Epilogue
from rushlight.kernels.common.window import Window, channels_last_order, widened
from rushlight.kernels.convolution.whole_rows import takes_whole_rows, whole_rows_as_taps
from rushlight.kernels.gemm.blocking import COLUMN_BLOCK, Blocked, gemm_cycles
from rushlight.kernels.gemm.packing import pack
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.views import View

_TAP_OVERHEAD, _RUN_OVERHEAD = 48, 200  # In multiply-adds: pointing at a tap, and starting and ending a run of floats.


class Dense(Blocked[Convolution]):
    """Images are computed all at once."""

    overwrites_residual = joins_blocks = True

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        return problem.window.rank == 2

    def cycles(self, problem: Convolution, machine: Machine) -> float:
        groups, rows, columns = problem.shape
        channels, taps = problem.weight.shape[2], product(problem.weight.shape[3:])
        is_merged = takes_whole_rows(groups, channels, problem.window.dilation)
        pointers = groups * rows * blocks(columns, COLUMN_BLOCK) * taps / (problem.weight.shape[-1] if is_merged else 1)
        return gemm_cycles(machine, problem.shape, taps * channels) + machine.cycles(pointers * _TAP_OVERHEAD)

    def prepare(self, plan: Planner, problem: Convolution) -> Convolution:
        channels, window = static(problem.depth, "the number of channels"), problem.window
        if takes_whole_rows(problem.groups, channels, window.dilation):
            x, merged = whole_rows_as_taps(plan, problem.x, problem.y, window)
            problem = replace(problem, x=x, window=merged, merged_taps=static(window.taps[-1], "the window"))
        return problem.with_channels_last(plan)

    def weights(self, plan: Planner, problem: Convolution) -> Arguments:
        panels = self._panels(plan, problem, 1)
        return {"weights": panels, "weights_batch": panels.strides[1]}

    def taps(self, problem: Convolution) -> int:
        return lower_bound(product(problem.window.taps[-2:]))

    def footprint(self, problem: Convolution) -> tuple[Size, Size]:
        channels, taps = problem.weight.shape[2], product(problem.weight.shape[3:])
        return channels * min(product(problem.window.stride), taps), channels * taps

    def arguments(self, plan: Planner, problem: Convolution) -> Arguments:
        strides = {"x_batch": problem.depth, "x_step": 0, "y_batch": problem.columns, "y_step": problem.y.shape[1]}
        window = problem.window.arguments(problem.x, problem.y) | {"zeros": plan.zeros(problem.depth)}
        return super().arguments(plan, problem) | strides | window | problem.epilogue.arguments()

    def _panels(self, plan: Planner, problem: Convolution, planes: Size) -> View:
        """[plane, group, panel, tap and channel, column], for each plane of the window apart."""
        shape = problem.groups, problem.columns, planes, product(problem.weight.shape[2:]) // planes
        return pack(plan, plan.reshape(problem.weight.moved(2, -1), shape).permuted((2, 0, 3, 1)))


class Dense3d(Dense):
    """A volume is computed a plane at a time."""

    overwrites_residual = False

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        return problem.window.rank == 3

    def cycles(self, problem: Convolution, machine: Machine) -> float:
        """Each further plane of the window loads the sums and stores them again."""
        again = gemm_cycles(machine, problem.shape, 0) * 2 * (problem.window.taps[0] - 1)
        return float(super().cycles(problem, machine) + again)

    def weights(self, plan: Planner, problem: Convolution) -> Arguments:
        panels = self._panels(plan, problem, problem.window.taps[0])
        return {"weights": panels, "weights_plane": panels.strides[0], "weights_batch": panels.strides[1]}

    def units(self, problem: Convolution, machine: Machine) -> Size:
        return product((problem.y.shape[0], problem.y.shape[2], super().units(problem, machine)))

    def arguments(self, plan: Planner, problem: Convolution) -> Arguments:
        return super().arguments(plan, problem) | {"plane_work": super().units(problem, plan.machine)}

    def shape(self, problem: Convolution) -> tuple[Size, Size, Size]:
        return problem.groups, product(problem.y.shape[-2:]), problem.columns


@dataclass(frozen=True)
class Patches(Problem):
    """Sums x[image, channel, *places, *taps] into y, which is dense. Only a planar kernel has its channels first."""

    x: View
    y: View
    window: Window
    epilogue: Epilogue


class OverlapAdd(Kernel[Patches]):
    def cycles(self, problem: Patches, machine: Machine) -> float:
        runs = problem.x.count // max(problem.y.shape[1] * problem.window.taps[-1], 1)
        pixels = problem.y.count // max(problem.y.shape[1], 1)
        return super().cycles(problem, machine) + machine.cycles((runs + pixels) * _RUN_OVERHEAD)

    def prepare(self, plan: Planner, problem: Patches) -> Patches:
        """x becomes the corners of the patches, and both become volumes."""
        patches, rank = plan.dense(problem.x, channels_last_order(problem.x.rank)), problem.y.rank
        corners = replace(patches, shape=patches.shape[:rank], strides=patches.strides[:rank])
        x, y = widened(plan, corners, 3), widened(plan, problem.y, 3)
        return replace(problem, x=x, y=y, window=problem.window.widened(3))

    def units(self, problem: Patches, machine: Machine) -> Size:
        images, _, planes, height, width = problem.y.shape
        segments = blocks(width, self._segment(problem, machine))
        return product((images, planes, height, segments)) if problem.y.count != 0 else 0

    def arguments(self, plan: Planner, problem: Patches) -> Arguments:
        sizes: Arguments = {"channels": problem.y.shape[1], "segment": self._segment(problem, plan.machine)}
        return sizes | problem.window.arguments(problem.x, problem.y) | problem.epilogue.arguments()

    def _segment(self, problem: Patches, machine: Machine) -> Size:
        """The pixels of an output row that stay in half of the first-level cache while patches are added to them."""
        return blocks(machine.l1_bytes // 2, 4 * max(typical(problem.y.shape[1]), 1))


DENSE = Dense("rl_f32_convolution", "kernels/convolution/convolution.h", solves=[CONVOLUTIONS])
DENSE_3D = Dense3d("rl_f32_convolution_3d", "kernels/convolution/convolution_3d.h", solves=[CONVOLUTIONS])
OVERLAP_ADD = OverlapAdd("rl_f32_overlap_add", "kernels/convolution/overlap_add.h")
