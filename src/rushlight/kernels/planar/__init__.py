"""Convolution with each channel in a plane of its own, and vectors that run along its rows."""

from math import prod

from rushlight.ir.sizes import Size, product, typical
from rushlight.kernels.common.layer import Convolution
from rushlight.kernels.planar.staging import Staged
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE
from rushlight.plan.views import View

# In multiply-adds of whole vectors: a load across two cache lines, finding a vector's place, storing it,
# and an activation, of which only the share of idle lanes counts.
_LOAD, _PLACING, _FINISHING, _ACTIVATING = 2, 14, 10, 20
_TILE_COLUMNS = 8


class PlanarConvolution(Kernel[Convolution]):
    scratch = "scratch"

    def applies(self, problem: Convolution, machine: Machine) -> bool:
        has_fixed_weights = all(isinstance(each, int) for each in problem.weight.shape)
        if not (has_fixed_weights and Staged.suits(problem.x, problem.window, machine)):
            return False
        return 4 * self._staged(problem).cut(machine).floats <= machine.l2_bytes

    def cycles(self, problem: Convolution, machine: Machine) -> float:
        """Each block of pixels reads all of its group's weights, which is slow once they overflow the cache."""
        weight_bytes = 4 * prod(problem.weight.shape)
        slowing = 1 + (weight_bytes / problem.groups / machine.l2_bytes) ** 2
        return machine.cycles(self._staged(problem).cut(machine).operations * slowing, weight_bytes)

    def tile_shapes(self, problem: Convolution, machine: Machine) -> set[str]:
        largest = {_TILE_COLUMNS if each.constant("RL_REGISTERS") >= 32 else 6 for each in machine.variants}
        rests = {problem.columns % each for each in largest}
        uses = {"RL_PLANAR_TILE": problem.columns >= min(largest), "RL_FOUR_PLANE_TILE": rests & {4, 6, 7}}
        uses |= {"RL_THREE_PLANE_TILE": rests & {3, 5, 7}, "RL_TWO_PLANE_TILE": rests & {2, 5, 6}}
        return {name for name, is_used in uses.items() if is_used}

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
        width = max(typical(y.shape[-1]), 1)
        idle = -width % CACHE_LINE / (width + -width % CACHE_LINE) * (problem.epilogue.activation is not None)
        per_vector = prod(depth) * per_tap + _PLACING + columns * (_FINISHING + idle * _ACTIVATING)
        return Staged(x, y, problem.window, groups, per_vector)


def _in_long_rows(problem: Convolution) -> tuple[View, View]:
    """Where each pixel is computed from itself alone, a plane can be one row, and then no vector is part empty."""
    x, y = problem.x, problem.y
    if not problem.is_pointwise:
        return x, y
    row = (*[1] * (y.rank - 3), product(y.shape[2:]))
    flat_x, flat_y = (each.reshaped((*each.shape[:2], *row)) for each in (x, y))
    return (flat_x, flat_y) if flat_x and flat_y else (x, y)


PLANAR_CONVOLUTION = PlanarConvolution("rl_f32_planar_convolution", "kernels/planar/convolution.h")
