"""The kernels that find indices by the order of each row's elements."""

import math

import torch

from rushlight import c_source
from rushlight.ir.sizes import Size, upper_bound
from rushlight.ir.types import TensorType
from rushlight.kernels.common.rows import Rows
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner

ROW_TYPES = {
    getattr(torch, name.removesuffix("_rows")): number
    for name, number in c_source.enumeration("kernels/sorting/items.h", "rl_row_type").items()
}
_FEW_IN = c_source.constants("kernels/sorting/top.h")["RL_FEW_IN"]
_CYCLES_TO_COMPARE = 8  # Half of the branches are mispredicted.


class Order(Kernel[Rows]):
    dtype = None
    scratch = "scratch"

    def cycles(self, problem: Rows, machine: Machine) -> float:
        return float(problem.x.count * math.log2(problem.y.shape[-1] + 2) * _CYCLES_TO_COMPARE)

    def arguments(self, plan: Planner, problem: Rows) -> Arguments:
        x, scratch = problem.x, plan.allocate(TensorType(torch.int64, (self._items(problem), 2)))
        return {
            **{"x": x, "x_step": x.strides[0], "length": x.shape[1], "type": ROW_TYPES[x.dtype]},
            **{"indices": problem.y, "scratch": scratch, "is_descending": False, **problem.options},
        }

    def _items(self, problem: Rows) -> Size:
        """How many keys the scratch holds, each with its index."""
        return problem.x.shape[1]


class Sort(Order):
    def _items(self, problem: Rows) -> Size:
        return problem.x.shape[1] * (1 + upper_bound(problem.options["is_stable"]))


class Top(Order):
    def _items(self, problem: Rows) -> Size:
        kept, length = problem.y.shape[-1], problem.x.shape[1]
        return kept if upper_bound(kept * _FEW_IN - length) <= 0 else length


SORT = Sort("rl_sort", "kernels/sorting/sort.h")
TOP = Top("rl_top", "kernels/sorting/top.h")
KTH = Order("rl_kth", "kernels/sorting/kth.h")
MODE = Order("rl_mode", "kernels/sorting/mode.h")
