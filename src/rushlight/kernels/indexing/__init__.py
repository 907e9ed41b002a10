"""Gathering floats from a table, and adding them into one, at the places that a tensor of indices names."""

from dataclasses import dataclass, replace

import torch

from rushlight.ir.sizes import Size, product
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.nests import in_fewest_loops
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.views import View

_HEADER = "kernels/indexing/indexing.h"
_LOOPS = ("outer", "middle", "inner")


@dataclass(frozen=True)
class Lookup(Problem):
    """The views have one shape. Each index moves its element of `table` on by so many times `step`."""

    table: View
    picked: View
    indices: View
    size: Size
    step: Size
    wraps: bool

    def loops(self) -> list[View]:
        return in_fewest_loops(self.table, self.picked, self.indices)


class Gather(Kernel[Lookup]):
    def applies(self, problem: Lookup, machine: Machine) -> bool:
        """A single loop is quicker when it is generated, and threads can share it."""
        has_dtypes = (problem.picked.dtype, problem.indices.dtype) == (torch.float32, torch.int64)
        return has_dtypes and machine.holds(self.name) and 1 < problem.loops()[0].rank <= len(_LOOPS)

    def prepare(self, plan: Planner, problem: Lookup) -> Lookup:
        table, picked, indices = (each.broadcast((1, *each.shape)[-len(_LOOPS) :]) for each in problem.loops())
        return replace(problem, table=table, picked=picked, indices=indices)

    def units(self, problem: Lookup, machine: Machine) -> Size:
        return product(problem.table.shape[:2])

    def arguments(self, plan: Planner, problem: Lookup) -> Arguments:
        stepped = {"table": problem.table, "picked": problem.picked, "index": problem.indices}
        return {
            **{"table": problem.table, "picked": problem.picked, "indices": problem.indices},
            **{"size": problem.size, "step": problem.step, "wraps": problem.wraps},
            **dict(zip(_LOOPS, problem.table.shape, strict=True)),
            **{f"{name}_{loop}": view.strides[n] for name, view in stepped.items() for n, loop in enumerate(_LOOPS)},
        }


class ScatterAdd(Gather):
    def units(self, problem: Lookup, machine: Machine) -> Size:
        return 1


GATHER = Gather("rl_f32_gather", _HEADER)
SCATTER_ADD = ScatterAdd("rl_f32_scatter_add", _HEADER)
