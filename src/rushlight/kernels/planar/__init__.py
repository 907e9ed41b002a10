"""Convolution and pooling with each channel in a plane of its own, and vectors that run along its rows."""

from math import prod

from rushlight.ir.sizes import Size, typical
from rushlight.kernels.common.layer import Convolution
from rushlight.kernels.planar.staging import Staged
from rushlight.kernels.pooling import Pooling
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE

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
        slowing = 1 + weight_bytes / problem.groups / machine.l2_bytes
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
        width = max(typical(problem.y.shape[-1]), 1)
        idle = -width % CACHE_LINE / (width + -width % CACHE_LINE) * (problem.epilogue.activation is not None)
        per_vector = prod(depth) * per_tap + _PLACING + columns * (_FINISHING + idle * _ACTIVATING)
        return Staged(problem.x, problem.y, problem.window, groups, per_vector)


class PlanarPool(Kernel[Pooling]):
    scratch = "scratch"

    def applies(self, problem: Pooling, machine: Machine) -> bool:
        if not Staged.suits(problem.x, problem.window, machine):
            return False
        return 4 * self._staged(problem).cut(machine).floats <= machine.l2_bytes

    def cycles(self, problem: Pooling, machine: Machine) -> float:
        return machine.cycles(self._staged(problem).cut(machine).operations)

    def units(self, problem: Pooling, machine: Machine) -> Size:
        return self._staged(problem).units(machine)

    def arguments(self, plan: Planner, problem: Pooling) -> Arguments:
        return self._staged(problem).arguments(plan) | dict(problem.options)

    def _staged(self, problem: Pooling) -> Staged:
        per_vector = prod(problem.window.taps) * _LOAD + _PLACING + _FINISHING
        return Staged(problem.x, problem.y, problem.window, problem.x.shape[1], per_vector)


PLANAR_CONVOLUTION = PlanarConvolution("rl_f32_planar_convolution", "kernels/planar/convolution.h")
PLANAR_POOL = PlanarPool("rl_f32_planar_pool", "kernels/planar/pool.h")
