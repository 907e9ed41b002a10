"""What the kernels on the GEMM tile share: how they cut a product into units of work, and what its tiles cost."""

from typing import Any, TypeVar

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, largest, lower_bound, product, quotient, typical, upper_bound
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.threads import CACHE_LINE

P = TypeVar("P", bound=Problem)

COLUMN_BLOCK, _CACHED_ROWS = (
    c_source.constants("kernels/gemm/gemm.h")[n] for n in ("RL_COLUMN_BLOCK", "RL_CACHED_ROWS")
)
_JOINED_BLOCK = 12  # rows, where one thread's neighbouring blocks are joined again
_USUAL_BLOCK = 120  # rows, over which a block's weights are read often enough to hide their fetching
_NARROWEST_TILE, _SHORTEST_TILE = 8, 3  # of the full and short tiles, in any instruction set
_TILE_OVERHEAD = 8  # Starting and storing a tile's sums, in steps of its depth.
_LONE_VECTOR = 6  # more columns, whose time a tile of one wide vector takes, since it waits for its loads


class Blocked(Kernel[P]):
    """A unit of work is COLUMN_BLOCK columns of a block of rows, in one group."""

    shortest_block = 30  # rows, which are whole tiles of 5 or 6
    joins_blocks = False

    def taps(self, problem: P) -> int:
        return 1

    def tile_shapes(self, problem: P, machine: Machine) -> set[str]:
        return tile_shapes(*self.shape(problem)[1:])

    def shape(self, problem: Any) -> Any:
        """(groups, rows, columns)"""
        return problem.shape

    def footprint(self, problem: P) -> tuple[Size, Size]:
        """The floats that a row of the input brings into cache, and those of a column's weights."""
        return problem.depth, problem.depth

    def units(self, problem: P, machine: Machine) -> Size:
        groups, rows, columns = self.shape(problem)
        return product((groups, blocks(rows, self._row_block(problem, machine)), blocks(columns, COLUMN_BLOCK)))

    def arguments(self, plan: Planner, problem: P) -> Arguments:
        (_, rows, columns), row_block = self.shape(problem), self._row_block(problem, plan.machine)
        return {"rows": rows, "columns": columns, "depth": problem.depth, "row_block": row_block}

    def _row_block(self, problem: P, machine: Machine) -> Size:
        """Each block of rows reads all the weights. If those stay in cache, short blocks write the output in order;
        if not, blocks are as tall as the cache allows, so that the weights come from memory as seldom as possible.
        """
        (groups, rows, columns), (row_floats, column_floats) = self.shape(problem), self.footprint(problem)
        can_join = self.joins_blocks and machine.cuts_finely
        if can_join and upper_bound(rows) <= min(_CACHED_ROWS, lower_bound(columns) * self.taps(problem)):
            return _JOINED_BLOCK
        cached_floats = machine.l2_bytes // 4 * 3 // 4  # The last quarter is for what streams by.
        multiple = blocks(self.shortest_block, machine.tile_rows) * machine.tile_rows
        tallest = max(cached_floats // max(typical(row_floats), 1), _USUAL_BLOCK)
        for_threads = typical(groups * rows * blocks(columns, COLUMN_BLOCK)) // (2 * machine.threads)
        if typical(columns * column_floats) <= cached_floats // 2:
            tallest = multiple if for_threads < _USUAL_BLOCK else _USUAL_BLOCK
        else:
            tallest = min(tallest, max(for_threads, 2 * multiple))
        row_blocks = largest(quotient(rows + tallest // 2, tallest), 1)
        return multiple if tallest == multiple else largest(blocks(rows, row_blocks * multiple), 1) * multiple


def tile_shapes(rows: Size, columns: Size) -> set[str]:
    """Those in tile.h that products of these sizes would use, with any width of vector."""
    is_wide, is_wider = (upper_bound(columns) >= each for each in (_NARROWEST_TILE, COLUMN_BLOCK // 2))
    is_tall, is_few = upper_bound(rows) > _SHORTEST_TILE, isinstance(columns, int) and columns < COLUMN_BLOCK
    uses = {
        "RL_FULL_TILE": is_wide and is_tall,
        "RL_SHORT_TILE": is_wide
        and (rows != 1 or not isinstance(columns, int) or columns % COLUMN_BLOCK >= CACHE_LINE),
        "RL_ONE_ROW_TILE": is_wider and lower_bound(rows) <= 1,
        "RL_TWO_ROW_TILE": is_wider and rows == 2,
        "RL_THREE_ROW_TILE": is_wider and rows == 3,
        "RL_NARROW_TILE": not isinstance(columns, int) or columns % COLUMN_BLOCK > CACHE_LINE,
        "RL_PART_PANEL_TILE": is_tall and is_few and columns % CACHE_LINE > _NARROWEST_TILE,
    }
    return {name for name, is_used in uses.items() if is_used}


def rows_computed(rows: int) -> int:
    """A lone row waits on its loads, and a few take as long as the shortest tile."""
    return 2 if rows == 1 else max(rows, 4)


def gemm_cycles(machine: Machine, shape: tuple[int, int, int], depth: int, weight_bytes: float = 4) -> float:
    """Of (batch, rows, columns). Tiles reach into the zeros that fill out a panel."""
    batch, rows, columns = shape
    width = batch * blocks(columns, machine.panel) * machine.panel
    slowed = width + batch * _LONE_VECTOR * (0 < columns % (2 * CACHE_LINE) <= CACHE_LINE and not machine.is_compact)
    return machine.cycles(rows_computed(rows) * slowed * (depth + _TILE_OVERHEAD), width * depth * weight_bytes)
