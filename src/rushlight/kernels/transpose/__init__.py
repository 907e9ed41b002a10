"""Copies whose source and result have different axes adjacent."""

from dataclasses import dataclass

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, product, same, typical
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.threads import CACHE_LINE
from rushlight.plan.views import View

_INTERLEAVE = "kernels/transpose/interleave.h"
_COLUMNS, _MOST_ROWS = (c_source.constants(_INTERLEAVE)[n] for n in ("RL_INTERLEAVED_COLUMNS", "RL_MOST_INTERLEAVED"))
_BLOCK_SIDE = 64  # A square of these and its copy fill the first-level cache.
_FEWEST_IN_A_SQUARE = 80  # Fewer elements are moved sooner one by one.


@dataclass(frozen=True)
class Transposition(Problem):
    """Both are [outer, middle, inner, row, column]. The columns of x are adjacent, and so are the rows of y."""

    x: View
    y: View


class Transpose(Kernel[Transposition]):
    operations_per_element = 6

    def applies(self, problem: Transposition, machine: Machine) -> bool:
        rows, columns = (min(typical(size), CACHE_LINE) for size in problem.x.shape[3:])
        return not machine.is_compact and problem.x.shape[0] == 1 and rows * columns >= _FEWEST_IN_A_SQUARE

    def units(self, problem: Transposition, machine: Machine) -> Size:
        return product((*problem.x.shape[:3], *map(blocks, problem.x.shape[3:], self._block(problem))))

    def arguments(self, plan: Planner, problem: Transposition) -> Arguments:
        x, y = problem.x, problem.y
        sizes = zip(("inner", "rows", "columns"), x.shape[2:], strict=True)
        block = zip(("row_block", "column_block"), self._block(problem), strict=True)
        steps = {"x_outer": x.strides[1], "x_inner": x.strides[2], "x_step": x.strides[3]}
        steps |= {"y_outer": y.strides[1], "y_inner": y.strides[2], "y_step": y.strides[4]}
        return {"x": x, "y": y, **dict(sizes), **dict(block), **steps}

    def _block(self, problem: Transposition) -> tuple[int, int]:
        """A square, or as many elements of a narrow matrix."""
        lengths = (blocks(typical(size) or 1, CACHE_LINE) * CACHE_LINE for size in problem.x.shape[3:])
        (rows, columns), lines = (min(each, _BLOCK_SIDE) for each in lengths), _BLOCK_SIDE**2 // CACHE_LINE
        return (rows, lines // rows * CACHE_LINE) if rows <= columns else (lines // columns * CACHE_LINE, columns)


class Interleave(Kernel[Transposition]):
    def applies(self, problem: Transposition, machine: Machine) -> bool:
        rows, columns = problem.x.shape[3:]
        is_narrow = isinstance(rows, int) and 2 <= rows <= _MOST_ROWS and same(problem.y.strides[4], rows)
        return is_narrow and not machine.is_compact and typical(columns) >= CACHE_LINE

    def units(self, problem: Transposition, machine: Machine) -> Size:
        return product((*problem.x.shape[:3], blocks(problem.x.shape[4], _COLUMNS)))

    def arguments(self, plan: Planner, problem: Transposition) -> Arguments:
        x, y = problem.x, problem.y
        sizes = zip(("middle", "inner", "rows", "columns"), x.shape[1:], strict=True)
        x_steps = zip(("x_outer", "x_middle", "x_inner", "x_step"), x.strides[:4], strict=True)
        y_steps = zip(("y_outer", "y_middle", "y_inner"), y.strides[:3], strict=True)
        return {"x": x, "y": y, **dict(sizes), **dict(x_steps), **dict(y_steps)}


TRANSPOSES = (
    Interleave("rl_f32_interleave", _INTERLEAVE),
    Transpose("rl_f32_transpose", "kernels/transpose/transpose.h"),
)
