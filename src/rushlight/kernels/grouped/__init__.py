"""Convolutions whose groups are narrower than a vector."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks
from rushlight.kernels.common.layer import CONVOLUTIONS, Convolution
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE

_HEADER = "kernels/grouped/grouped.h"
_BLOCK, _MOST_TAPS = (c_source.constants(_HEADER)[name] for name in ("RL_GROUPED_BLOCK", "RL_MOST_TAPS"))
_TURNING = 2  # Moving a sum to its lane and adding it, in taps.


def _by_turn(weight: NDArray[Any]) -> NDArray[Any]:
    """[group, output, input, *taps] to [turn, tap, channel], with rows of an odd number of cache lines."""
    groups, width = weight.shape[:2]
    inputs = np.arange(width)
    turns = weight.reshape(groups, width, width, -1)[:, inputs[:, None] ^ inputs, inputs]
    rows = turns.transpose(1, 3, 0, 2).reshape(width, -1, groups * width)
    return np.pad(rows, [(0, 0), (0, 0), (0, (blocks(groups * width, CACHE_LINE) | 1) * CACHE_LINE - groups * width)])


class Grouped(Kernel[Convolution]):
    def applies(self, problem: Convolution, machine: Machine) -> bool:
        if machine.is_compact or not problem.weight.is_constant or problem.window.rank != 2:
            return False
        is_narrow = problem.columns == problem.depth and problem.depth in (4, 8, 16) and problem.groups > 1
        return bool(is_narrow and problem.y.shape[1] >= CACHE_LINE and prod(problem.window.taps) <= _MOST_TAPS)

    def cycles(self, problem: Convolution, machine: Machine) -> float:
        channels = blocks(problem.y.shape[1], CACHE_LINE) * CACHE_LINE
        return machine.cycles(problem.rows * channels * problem.depth * (prod(problem.window.taps) + _TURNING))

    def prepare(self, plan: Planner, problem: Convolution) -> Convolution:
        return problem.with_channels_last(plan)

    def weights(self, plan: Planner, problem: Convolution) -> Arguments:
        weights = plan.derived((self.name, problem.weight.contents), lambda: _by_turn(problem.weight.array()))
        return {"weights": weights, "weights_step": weights.shape[2]}

    def units(self, problem: Convolution, machine: Machine) -> Size:
        return blocks(problem.rows, _BLOCK)

    def arguments(self, plan: Planner, problem: Convolution) -> Arguments:
        channels = problem.y.shape[1]
        sizes = {"channels": channels, "group": problem.depth, "rows": problem.rows, "zeros": plan.zeros(channels)}
        return sizes | problem.window.arguments(problem.x, problem.y) | problem.epilogue.arguments()


GROUPED = Grouped("rl_f32_grouped", _HEADER, solves=[CONVOLUTIONS])
