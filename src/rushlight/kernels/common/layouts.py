"""The choice between images with their channels last and planar ones, which counts the transposes that each needs."""

import math
from typing import Any

from rushlight.ir.sizes import blocks, typical
from rushlight.kernels.registry import Kernel, at_sizes
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE
from rushlight.plan.views import View

# In multiply-adds, for an element of a square that is turned on vectors, and for one that is moved otherwise.
_ON_VECTORS, _ALONE = 12, 16
_BEYOND_CACHE = 2  # times as long
_WORTH_ITS_CODE = 1.1  # times as fast. Most libraries that have a planar kernel have its rival too.


def prefers_planes(plan: Planner, planar: Kernel[Any], rival: Kernel[Any], problem: Any, *more: View | None) -> bool:
    """The problem has `x` and `y`, and `more` are laid out like y."""
    saving = saved_by_planes(plan.machine, planar, rival, problem)
    return repays_transposes(plan, saving, problem.y, problem.x, *more)


def saved_by_planes(machine: Machine, planar: Kernel[Any], rival: Kernel[Any], problem: Any) -> float:
    """In cycles. It is minus infinity where the planar kernel cannot be used."""
    if not (machine.holds(planar.name) and planar.applies(problem, machine) and rival.backend == planar.backend):
        return -math.inf
    sized = at_sizes(problem)
    return rival.cycles(sized, machine) - planar.cycles(sized, machine) * _WORTH_ITS_CODE


def repays_transposes(plan: Planner, saving: float, y: View, *operands: View | None) -> bool:
    """An output of the model is planar. Any other reader but a like layer is taken to want the channels last."""
    if saving == -math.inf:
        return False
    machine, given = plan.machine, [each for each in operands if each and not each.is_constant]
    to_planes = sum(_turning(each, machine) for each in given if not each.has_unit_stride(-1))
    from_planes = sum(_turning(each, machine) for each in given if not each.has_unit_stride(1))
    transposes = to_planes - from_planes + _turning(y, machine) * (-1 if plan.nears_output else 1)
    return saving * plan.layers_alike > transposes * machine.cycles(1)


def _turning(images: View, machine: Machine) -> int:
    channels, count = typical(images.shape[1]), typical(images.count)
    if channels <= 1 or count == typical(images.shape[0]) * channels:
        return 0
    per_pixel = min(blocks(channels, CACHE_LINE) * CACHE_LINE * _ON_VECTORS, channels * _ALONE)
    return int(count // channels * per_pixel * (_BEYOND_CACHE if 4 * count > machine.l2_bytes else 1))
