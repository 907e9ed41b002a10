"""A layer, a depthwise convolution and a 1x1 convolution as one step, where the tensors between them are large."""

from dataclasses import dataclass
from typing import Any

import torch

from rushlight.ir.sizes import Size, same, typical
from rushlight.ir.types import TensorType
from rushlight.kernels.common.layer import Convolution, Layer, Product
from rushlight.kernels.convolution import DENSE
from rushlight.kernels.depthwise import DEPTHWISE_3X3
from rushlight.kernels.gemm import MATMUL
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.steps import Step

_NARROWEST = 24  # A shorter row wastes too much of its last tile.


@dataclass(frozen=True)
class Chain(Problem):
    """Three steps, of which each hands its whole result to the next alone."""

    first: Step
    middle: Step
    last: Step

    @property
    def rows(self) -> Size:
        return self.middle.work

    @property
    def depth(self) -> Size:
        return self.last.problem.depth

    @property
    def multiply_adds(self) -> Size:
        return sum(each.problem.multiply_adds for each in vars(self).values())


class Strips(Kernel[Chain]):
    """No shared runtime has this one, since reach checks take at most 64 arguments."""

    scratch = "scratch"

    def grain(self, problem: Any, estimate: int) -> int:
        """Each thread recomputes the two rows that it shares with its neighbour."""
        return max(estimate, 7)

    has_parts = True

    def applies(self, problem: Chain, machine: Machine) -> bool:
        first, middle, last = (each.problem for each in vars(problem).values())
        kernels = [each.kernel for each in vars(problem).values()]
        if kernels not in ([MATMUL, DEPTHWISE_3X3, MATMUL], [DENSE, DEPTHWISE_3X3, MATMUL]):
            return False
        assert isinstance(first, Layer) and isinstance(middle, Convolution) and isinstance(last, Product)
        wide, channels = middle.x, middle.groups
        equal = [  # All three are dense and ungrouped, over the same pixels.
            *((1, size) for size in (first.groups, last.groups, middle.window.dilation[0])),
            *((channels, size) for size in (first.columns, last.depth, last.x.strides[1])),
            *((first.y.count, wide.count), (last.rows, middle.rows)),
            *(zip(first.y.shape, wide.shape, strict=True) if isinstance(first, Convolution) else ()),
        ]
        fits = wide.is_dense((0, 2, 3, 1)) and first.epilogue.residual is None and all(same(a, b) for a, b in equal)
        return fits and typical(wide.count) * 4 > machine.l2_bytes and typical(wide.shape[-1]) >= _NARROWEST

    def cycles(self, problem: Chain, machine: Machine) -> float:
        return float(sum(each.cycles for each in vars(problem).values()))

    def tile_shapes(self, problem: Chain, machine: Machine) -> set[str]:
        return {*problem.first.tile_shapes, *problem.last.tile_shapes}

    def arguments(self, plan: Planner, problem: Chain) -> Arguments:
        arguments: Arguments = dict.fromkeys(each.name for each in self.fields)
        for part, step in vars(problem).items():
            arguments |= {f"{part}.{name}": value for name, value in step.arguments.items()}
        middle = problem.middle.problem
        assert isinstance(middle, Convolution)
        floats = (3 * middle.x.shape[-1] + middle.y.shape[-1]) * middle.groups
        between = dict.fromkeys(["first.y", "middle.x", "middle.y", "last.x"])
        return arguments | between | {"scratch": plan.allocate(TensorType(torch.float32, (floats,)))}


STRIPS = Strips("rl_f32_strips", "kernels/strips/strips.h")
