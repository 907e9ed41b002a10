"""The backend SparseCPU: linear layers and 1x1 convolutions whose weights are mostly zeros, where that wins."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight.ir.program import Program
from rushlight.ir.sizes import Size, at_most, blocks, product
from rushlight.ir.types import TensorType
from rushlight.kernels import Kernel
from rushlight.ops.control import either
from rushlight.plan.packing import PANEL
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Argument, Step
from rushlight.plan.views import View

BACKEND = "SparseCPU"
ROWS = Kernel("rl_sparse_rows", "sparse/rows.h", BACKEND)
PANELS = Kernel("rl_sparse_panels", "sparse/panels.h", BACKEND)
PACK = Kernel("rl_sparse_pack", "sparse/panels.h", BACKEND)

_RUN = 4  # RL_SPARSE_RUN
_COLUMN_BLOCK = 64  # RL_COLUMN_BLOCK
_DEEPEST = 1 << 16  # A place has 16 bits.
_BYTES_EACH = 6
_FEW_ROWS = 2
_DENSEST = 0.5


def sparse_bytes(weight: NDArray[Any]) -> int:
    """Of [columns, depth] weights, once they are compressed."""
    return int(_lengths(weight).sum()) * _BYTES_EACH + 4 * len(weight)


def _lengths(weight: NDArray[Any]) -> NDArray[Any]:
    counts = np.count_nonzero(weight, axis=1)
    return np.asarray(counts + -counts % _RUN)


def sparse_wins(weight: NDArray[Any], rows: Size) -> bool:
    """Costs are in units of one dense weight on one row. docs/sparsity.md has the measurements behind them."""
    return bool(np.count_nonzero(weight) < 0.2 * weight.size)


def suits_sparse(plan: Planner, weight: View, rows: Size) -> bool:
    return weight.is_constant and plan.has(ROWS) and sparse_wins(weight.array(), rows)


def may_be_sparse(program: Program) -> bool:
    """Of a program as it was traced, where a pruning mask is a weight too. It errs towards yes."""
    weights = (each for name, each in program.weights.items() if each.dim() > 1 and name not in program.updates)
    return any(each.count_nonzero() < _DENSEST * each.numel() for each in weights)


def sparse_modules(steps: Iterable[Step]) -> list[str]:
    return list(dict.fromkeys(step.span.module for step in steps if step.kernel in (ROWS, PANELS)))


def multiply_sparse(plan: Planner, x: View, weight: View, y: View, epilogue: dict[str, Argument]) -> None:
    """x[rows, depth] times a constant [columns, depth] into y[rows, columns]."""
    (rows, depth), columns = x.shape, y.shape[1]
    if weight not in plan.stored:
        plan.stored[weight] = {name: plan.constant(each) for name, each in _compressed(weight.array()).items()}
    arguments = {"y": y, "y_step": y.strides[0], "rows": rows, "columns": columns, "depth": depth}
    arguments |= plan.stored[weight] | epilogue

    def row_by_row() -> None:
        plan.call(ROWS, product((rows, blocks(columns, _COLUMN_BLOCK))), x=x, x_step=x.strides[0], **arguments)

    def in_panels() -> None:
        packed = plan.allocate(TensorType(torch.float32, (panels := blocks(rows, PANEL), depth, PANEL)))
        plan.call(PACK, panels, x=x, x_step=x.strides[0], y=packed, rows=rows, depth=depth)
        plan.call(PANELS, product((panels, blocks(columns, _COLUMN_BLOCK))), x=packed, x_step=0, **arguments)

    either(plan, at_most(rows, _FEW_ROWS), row_by_row, in_panels)


def _compressed(weight: NDArray[Any]) -> dict[str, NDArray[Any]]:
    starts = np.append(0, _lengths(weight).cumsum())
    columns, depths = weight.nonzero()
    at = starts[columns] + np.arange(len(columns)) - np.searchsorted(columns, columns)
    values, places = np.zeros(starts[-1], np.float32), np.zeros(starts[-1], np.uint16)
    values[at], places[at] = weight[columns, depths], depths
    return {"values": values, "places": places, "starts": starts.astype(np.int32)}
