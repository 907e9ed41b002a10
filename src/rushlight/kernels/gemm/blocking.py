"""How the kernels on the GEMM tile cut a product into units of work, and what its tiles cost."""

from typing import NamedTuple

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, largest, product, quotient, typical
from rushlight.machine.processors import Machine

COLUMN_BLOCK = c_source.constants("kernels/gemm/gemm.h")["RL_COLUMN_BLOCK"]
_SHORTEST_BLOCK = 30  # rows, which repay the finding of a block
_USUAL_BLOCK = 120  # rows, over which a block's weights are read often enough to hide their fetching
_TILE_OVERHEAD = 8  # Starting and storing a tile's sums, in steps of its depth.


class Blocking(NamedTuple):
    units: Size
    row_block: Size


def gemm_blocking(
    machine: Machine,
    shape: tuple[Size, Size, Size],
    row_floats: Size,
    weight_floats: Size,
    shortest: int = _SHORTEST_BLOCK,
) -> Blocking:
    """Of (batch, rows, columns), given how many floats a row of the input brings into cache.

    Each block of rows reads all the weights. If those stay in cache, short blocks write the output in order;
    if not, blocks are as tall as the cache allows, so that the weights come from memory as seldom as possible.
    """
    (batch, rows, columns), cached_floats = shape, machine.l2_bytes // 4 * 3 // 4  # The rest is for what streams by.
    multiple = blocks(shortest, machine.tile_rows) * machine.tile_rows
    tallest = max(cached_floats // max(typical(row_floats), 1), _USUAL_BLOCK)
    if typical(weight_floats) <= cached_floats // 2:
        is_few = typical(batch * rows * blocks(columns, COLUMN_BLOCK)) < machine.threads * _USUAL_BLOCK
        tallest = multiple if is_few else _USUAL_BLOCK
    row_blocks = largest(quotient(rows + tallest // 2, tallest), 1)
    row_block = multiple if tallest == multiple else largest(blocks(rows, row_blocks * multiple), 1) * multiple
    return Blocking(product((batch, blocks(rows, row_block), blocks(columns, COLUMN_BLOCK))), row_block)


def rows_computed(rows: int) -> int:
    """A lone row waits on its loads, and a few take as long as the shortest tile."""
    return 2 if rows == 1 else max(rows, 4)


def gemm_cycles(machine: Machine, shape: tuple[int, int, int], depth: int, weight_bytes: float = 4) -> float:
    """Of (batch, rows, columns). Tiles reach into the zeros that fill out a panel."""
    batch, rows, columns = shape
    width = batch * blocks(columns, machine.panel) * machine.panel
    return machine.cycles(rows_computed(rows) * width * (depth + _TILE_OVERHEAD), width * depth * weight_bytes)
