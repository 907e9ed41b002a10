"""Convolution with each channel in a plane of its own, and vectors that run along its rows."""

from dataclasses import replace
from math import prod

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, product, typical
from rushlight.kernels.common.layer import Convolution
from rushlight.kernels.common.window import widened
from rushlight.kernels.convolution import Patches
from rushlight.kernels.planar.staging import Staged
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE
from rushlight.plan.views import View

# In multiply-adds of whole vectors: a load across two cache lines, finding a vector's place, storing it,
# and an activation, of which only the share of idle lanes counts.
_LOAD, _PLACING, _FINISHING, _ACTIVATING = 2, 14, 10, 20
_PASSING = 0.5  # to find the next few taps of a sliding window
_TILE_COLUMNS = 8
_SLIDING = c_source.constants("kernels/common/sliding.h")
_SLIDING_ROWS, _SLIDING_TAPS = _SLIDING["RL_SLIDING_PIXELS"], _SLIDING["RL_SLIDING_TAPS"]
_ADDING_ALONE = 24  # multiply-adds, which take as long as adding one float by itself


class PlanarConvolution(Kernel[Convolution]):
    scratch = "scratch"

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        has_fixed_weights = all(isinstance(each, int) for each in problem.weight.shape)
        if not (has_fixed_weights and Staged.suits(problem.x, problem.window, machine)):
            return False
        return 4 * self._staged(problem).cut(machine).floats <= machine.l2_bytes

    def cycles(self, problem: Convolution, machine: Machine) -> float:
        """Each unit reads all of its group's weights, which is slow once they overflow the cache."""
        weight_bytes = 4 * prod(problem.weight.shape)
        slowing = 1 + (weight_bytes / problem.groups / machine.l2_bytes) ** 4
        return machine.cycles(self._staged(problem).cut(machine).operations * slowing, weight_bytes)

    def tile_shapes(self, problem: Convolution, machine: Machine) -> set[str]:
        largest = {_TILE_COLUMNS if each.constant("RL_REGISTERS") >= 32 else 6 for each in machine.variants}
        rests = {problem.columns % each for each in largest}
        uses = {"RL_PLANAR_TILE": problem.columns >= min(largest), "RL_FOUR_PLANE_TILE": rests & {4, 6, 7}}
        uses |= {"RL_THREE_PLANE_TILE": rests & {3, 5, 7}, "RL_TWO_PLANE_TILE": rests & {2, 5, 6}}
        return {name for name, is_used in uses.items() if is_used} | self._staged(problem).tile_shapes()

    def weights(self, plan: Planner, problem: Convolution) -> Arguments:
        return {"weights": plan.dense(problem.weight)}

    def units(self, problem: Convolution, machine: Machine) -> Size:
        return self._staged(problem).units(machine)

    def arguments(self, plan: Planner, problem: Convolution) -> Arguments:
        return self._staged(problem).arguments(plan) | problem.epilogue.arguments()

    def _staged(self, problem: Convolution) -> Staged:
        groups, columns, *depth = problem.weight.shape
        per_tap = columns + max(_LOAD - columns % _TILE_COLUMNS, 0) * (columns % _TILE_COLUMNS > 0)
        x, y = _in_long_rows(problem)
        return Staged(x, y, problem.window, groups, prod(depth) * per_tap + _PLACING + columns * _finishing(problem, y))


class PlanarSliding(PlanarConvolution):
    def applies(self, problem: Convolution, machine: Machine) -> bool:
        window = problem.window.widened(3)
        return window.taps[1] != 1 and window.dilation[1] == 1 and super().applies(problem, machine)

    def tile_shapes(self, problem: Convolution, machine: Machine) -> set[str]:
        return self._staged(problem).tile_shapes()

    def _staged(self, problem: Convolution) -> Staged:
        (groups, columns, *depth), window = problem.weight.shape, problem.window.widened(3)
        taps, stride = window.taps[1], window.stride[1]
        passes = sum(blocks(len(range(phase, taps, stride)), _SLIDING_TAPS) for phase in range(stride))
        loads = (taps + passes * (_SLIDING_ROWS - 1)) / _SLIDING_ROWS
        per_tap = (max(taps, loads * _LOAD) + passes * _PASSING) / taps
        per_vector = columns * (prod(depth) * per_tap + _finishing(problem, problem.y))
        return Staged(problem.x, problem.y, problem.window, groups, per_vector, _SLIDING_ROWS)


class PlanarOverlapAdd(Kernel[Patches]):
    def applies(self, problem: Patches, machine: Machine) -> bool:
        return not machine.is_compact

    def cycles(self, problem: Patches, machine: Machine) -> float:
        width = max(problem.x.shape[problem.y.rank - 1], 1)
        share_alone = min(CACHE_LINE / 2 / width, 1) if problem.window.stride[-1] == 2 else 1
        return super().cycles(problem, machine) + machine.cycles(problem.x.count * share_alone * _ADDING_ALONE)

    def units(self, problem: Patches, machine: Machine) -> Size:
        *planes, height = problem.y.shape[:-1] + (1,) * (problem.y.rank == 3)
        return product((*planes, blocks(height, self._band(problem, machine)))) if problem.y.count != 0 else 0

    def arguments(self, plan: Planner, problem: Patches) -> Arguments:
        rank = problem.y.rank
        patches = plan.dense(problem.x, (0, 1, *range(rank, problem.x.rank), *range(2, rank)))
        corners = replace(patches, shape=patches.shape[:rank], strides=patches.strides[:rank])
        window = problem.window.widened(3).arguments(widened(plan, corners, 3), widened(plan, problem.y, 3))
        sizes = {"channels": corners.shape[1], "tap_step": product(corners.shape[2:])}
        return {**window, **sizes, "band": self._band(problem, plan.machine), **problem.epilogue.arguments()}

    def _band(self, problem: Patches, machine: Machine) -> Size:
        """The output rows that stay in half of the first-level cache while patches are added to them."""
        return blocks(machine.l1_bytes // 2, 4 * max(typical(problem.y.shape[-1]), 1))


def _finishing(problem: Convolution, y: View) -> float:
    width = max(typical(y.shape[-1]), 1)
    idle = -width % CACHE_LINE / (width + -width % CACHE_LINE) * (problem.epilogue.activation is not None)
    return float(_FINISHING + idle * _ACTIVATING)


def _in_long_rows(problem: Convolution) -> tuple[View, View]:
    """Where each pixel is computed from itself alone, a plane can be one row, and then no vector is part empty."""
    x, y = problem.x, problem.y
    if not problem.is_pointwise:
        return x, y
    row = (*[1] * (y.rank - 3), product(y.shape[2:]))
    flat_x, flat_y = (each.reshaped((*each.shape[:2], *row)) for each in (x, y))
    return (flat_x, flat_y) if flat_x and flat_y else (x, y)


PLANAR_CONVOLUTION = PlanarConvolution("rl_f32_planar_convolution", "kernels/planar/convolution.h")
PLANAR_SLIDING = PlanarSliding("rl_f32_planar_sliding", "kernels/planar/sliding.h")
PLANAR_OVERLAP_ADD = PlanarOverlapAdd("rl_f32_planar_overlap_add", "kernels/planar/overlap_add.h")
