"""The backend SparseCPU: linear layers and 1x1 convolutions whose weights are mostly zeros."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight.ir.program import Program
from rushlight.ir.sizes import Size, blocks, product, typical
from rushlight.ir.types import TensorType
from rushlight.kernels.common.layer import CONVOLUTIONS, PRODUCTS, Epilogue, Layer, Product
from rushlight.kernels.gemm.blocking import COLUMN_BLOCK, gemm_cycles
from rushlight.kernels.gemm.packing import Packing
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.kernels.sparse.weights import DEEPEST, compressed, stored_count
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner

# The shares of stored weights at which the dense kernel catches up with AVX-512, where it is hardest to beat.
# docs/sparsity.md has the measurements.
_FOR_ONE_ROW, _FOR_FULL_PANELS, _FOR_ANY_ROWS = 0.2, 0.27, 0.125
_STORED: dict[Hashable, int] = {}  # by the weights' contents, since a dynamic layer is costed at many sizes


def is_mostly_zeros(tensor: torch.Tensor) -> bool:
    return bool((tensor != 0).sum() <= _FOR_FULL_PANELS * tensor.numel())


def may_be_sparse(program: Program) -> bool:
    """Of a program as it was traced, where a pruning mask is a weight too. It errs towards yes."""
    weights = (each for name, each in program.weights.items() if each.dim() > 1 and name not in program.updates)
    return any(map(is_mostly_zeros, weights))


def wins_over_dense(weight: NDArray[Any], rows: Size, machine: Machine) -> bool:
    """Whether a linear layer with these [columns, depth] weights would be sparse."""
    if not is_mostly_zeros(torch.from_numpy(weight)):
        return False
    plan = Planner(machine)
    x, y = (plan.allocate(TensorType(torch.float32, (1, typical(rows), size))) for size in weight.shape[::-1])
    return PRODUCTS.cheapest(Product(x, plan.constant(weight[None]), y, Epilogue()), machine).backend == "SparseCPU"


def _matrix(problem: Layer) -> NDArray[Any]:
    return problem.weight.array().reshape(problem.columns, problem.depth)


class SparseRows(Kernel[Layer]):
    """Each row of the input reads all the weights."""

    backend = "SparseCPU"

    def applies(self, problem: Layer, machine: Machine) -> bool:
        if not (problem.weight.is_constant and problem.groups == 1 and problem.is_product) or problem.depth > DEEPEST:
            return False
        weight = _matrix(problem)
        return bool(np.count_nonzero(weight) <= _FOR_FULL_PANELS * weight.size and np.isfinite(weight).all())

    def cycles(self, problem: Layer, machine: Machine) -> float:
        if (key := problem.weight.contents) not in _STORED:
            _STORED[key] = stored_count(_matrix(problem))
        stored = _STORED[key] + problem.columns + problem.depth  # Each row and column costs a weight.
        level = self._break_even(max(problem.rows, 1), machine) * max(problem.weight.count, 1)
        return float(gemm_cycles(machine, problem.shape, problem.depth) * stored / level)

    def prepare(self, plan: Planner, problem: Layer) -> Layer:
        return problem.as_product(plan)

    def weights(self, plan: Planner, problem: Layer) -> Arguments:
        arrays = compressed(_matrix(problem))
        return {name: plan.derived((name, problem.weight.contents), each.view) for name, each in arrays.items()}

    def units(self, problem: Layer, machine: Machine) -> Size:
        return product((problem.x.shape[1], blocks(problem.columns, COLUMN_BLOCK)))

    def arguments(self, plan: Planner, problem: Layer) -> Arguments:
        x, y = problem.x, problem.y
        sizes = {"rows": problem.rows, "columns": problem.columns, "depth": problem.depth}
        return {"x": x, "x_step": x.strides[1], "y": y, "y_step": y.strides[1], **sizes, **problem.epilogue.arguments()}

    def _break_even(self, rows: int, machine: Machine) -> float:
        return min(_FOR_ONE_ROW, 2 * _FOR_ANY_ROWS / rows)


class SparsePanels(SparseRows):
    """The input is packed in panels of rows, which each weight multiplies at once."""

    def prepare(self, plan: Planner, problem: Layer) -> Layer:
        problem, panel = problem.as_product(plan), plan.machine.panel
        packed = plan.allocate(TensorType(torch.float32, (1, 1, blocks(problem.rows, panel), problem.depth, panel)))
        PACK_ROWS.lower(plan, Packing(problem.x, packed))
        return replace(problem, x=packed.selected(0, 0))  # [1, panel, depth, row]

    def arguments(self, plan: Planner, problem: Layer) -> Arguments:
        return super().arguments(plan, problem) | {"x_step": 0}

    def _break_even(self, rows: int, machine: Machine) -> float:
        return float(max(_FOR_FULL_PANELS * rows / (blocks(rows, machine.panel) * machine.panel), _FOR_ANY_ROWS))


class PackRows(Kernel[Packing]):
    backend = "SparseCPU"

    def arguments(self, plan: Planner, problem: Packing) -> Arguments:
        x = problem.x
        return {"x": x, "x_step": x.strides[1], "y": problem.y, "rows": x.shape[1], "depth": problem.depth}


ROWS = SparseRows("rl_sparse_rows", "kernels/sparse/rows.h", solves=[PRODUCTS, CONVOLUTIONS])
PANELS = SparsePanels("rl_sparse_panels", "kernels/sparse/panels.h", solves=[PRODUCTS, CONVOLUTIONS])
PACK_ROWS = PackRows("rl_sparse_pack", "kernels/sparse/panels.h")
