"""Attention that never stores its scores."""

from dataclasses import dataclass, replace

from rushlight import c_source
from rushlight.ir.sizes import Size, blocks, product, same, typical, upper_bound
from rushlight.kernels.gemm.blocking import COLUMN_BLOCK, rows_computed, tile_shapes
from rushlight.kernels.gemm.packing import pack
from rushlight.kernels.registry import Arguments, Choice, Kernel
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.threads import WORTH_SHARING
from rushlight.plan.views import View

_QUERY_BLOCK = c_source.constants("kernels/attention/attention.h")["RL_QUERY_BLOCK"]
# In multiply-adds of a tile, for each element of a key or value. They put the kernels level at 2.5 queries.
_PACKING, _WITHOUT_TILES = 6, 4


@dataclass(frozen=True)
class Attention(Problem):
    """Each is [batch, head, row, column]. Runs of heads may share their keys and values."""

    q: View
    k: View
    v: View
    mask: View | None
    y: View
    is_causal: bool
    scale: float

    @property
    def rows(self) -> Size:
        return self.y.shape[2]

    @property
    def depth(self) -> Size:
        return self.q.shape[3]

    @property
    def operations_per_query(self) -> Size:
        return product((*self.y.shape[:2], self.k.shape[2], self.depth + self.y.shape[3]))

    @property
    def multiply_adds(self) -> Size:
        return self.rows * self.operations_per_query


class Tiled(Kernel[Attention]):
    def cycles(self, problem: Attention, machine: Machine) -> float:
        passes = rows_computed(problem.rows) + _PACKING * (problem.k.buffer.data is None)
        return machine.cycles(problem.operations_per_query * passes)

    def weights(self, plan: Planner, problem: Attention) -> Arguments:
        return _strided("keys", pack(plan, problem.k.moved(2, 3)), 2) | _strided("values", pack(plan, problem.v), 2)

    def tile_shapes(self, problem: Attention, machine: Machine) -> set[str]:
        """A causal head's strips have every number of keys."""
        keys = COLUMN_BLOCK - 1 if problem.is_causal else problem.k.shape[2]
        return tile_shapes(problem.rows, keys) | tile_shapes(problem.rows, problem.y.shape[3])

    def units(self, problem: Attention, machine: Machine) -> Size:
        return product((*problem.y.shape[:2], blocks(problem.rows, _QUERY_BLOCK)))

    def arguments(self, plan: Planner, problem: Attention) -> Arguments:
        (_, heads, queries, value_depth), (_, shared, length, depth) = problem.y.shape, problem.k.shape
        return {
            **{"heads": heads, "group": heads // (shared or 1), "queries": queries, "length": length, "depth": depth},
            **{"value_depth": value_depth, "is_causal": problem.is_causal, "scale": problem.scale},
            **_strided("q", problem.q, 3) | _strided("mask", problem.mask, 3) | _strided("y", problem.y, 3),
        }


class RowByRow(Tiled):
    """It reads keys and values where they are."""

    def applies(self, problem: Attention, machine: Machine) -> bool:
        """Where queries and keys are equally many, few queries mean too little work to be worth a second kernel."""
        return not same(problem.rows, problem.k.shape[2])

    def cycles(self, problem: Attention, machine: Machine) -> float:
        return machine.cycles(problem.operations_per_query * problem.rows * _WITHOUT_TILES)

    def prepare(self, plan: Planner, problem: Attention) -> Attention:
        k, v = (each if each.has_unit_stride() else plan.dense(each) for each in (problem.k, problem.v))
        return replace(problem, k=k, v=v)

    def weights(self, plan: Planner, problem: Attention) -> Arguments:
        return _strided("keys", problem.k, 3) | _strided("values", problem.v, 3)

    def tile_shapes(self, problem: Attention, machine: Machine) -> set[str]:
        return set()

    def units(self, problem: Attention, machine: Machine) -> Size:
        return product(problem.y.shape[:3])

    def grain(self, problem: Attention, estimate: int) -> int:
        """Threads matter once a cache is long. Heads that share keys stay on one, unless all of them share."""
        (_, shared, length, _), heads = problem.k.shape, problem.y.shape[1]
        together = typical(heads) // typical(shared) if typical(shared) > 1 else 1
        units = min(estimate, -(-WORTH_SHARING // max(upper_bound(length * problem.depth), 1)))
        return units + -units % together


def _strided(name: str, view: View | None, axes: int) -> Arguments:
    strides = view.strides if view else (0,) * axes
    return {name: view} | {f"{name}_{axis}": strides[i] for i, axis in enumerate(("batch", "head", "step")[:axes])}


ATTENTIONS = Choice[Attention]()
TILED = Tiled("rl_f32_attention", "kernels/attention/attention.h", solves=[ATTENTIONS])
ROW_BY_ROW = RowByRow("rl_f32_row_attention", "kernels/attention/row_attention.h", solves=[ATTENTIONS])
