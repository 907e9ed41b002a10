"""The backend SparseCPU: linear layers and 1x1 convolutions whose weights are mostly zeros, where that wins."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight.ir.program import Program
from rushlight.ir.sizes import Size, at_most, blocks, product, typical
from rushlight.ir.types import TensorType
from rushlight.kernels import Kernel
from rushlight.ops.control import either
from rushlight.plan.packing import PANEL
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Argument, Step
from rushlight.plan.views import View

BACKEND = "SparseCPU"
ROWS = Kernel("rl_sparse_rows", "kernels/sparse/rows.h", BACKEND)
PANELS = Kernel("rl_sparse_panels", "kernels/sparse/panels.h", BACKEND)
PACK = Kernel("rl_sparse_pack", "kernels/sparse/panels.h", BACKEND)

_SLICE = 4  # RL_SLICE
_COLUMN_BLOCK = 64  # RL_COLUMN_BLOCK
_DEEPEST = 1 << 16  # A place has 16 bits.
_BYTES_EACH = 6
_FEW_ROWS = 2
# The share of weights that may be stored. Each is about where the dense kernel catches up on AVX-512, since a wider
# vector helps that one more, and a weights file serves every instruction set.
_LIMIT_FOR_ONE_ROW, _LIMIT_FOR_FULL_PANELS, _LIMIT_FOR_ANY_ROWS = 0.2, 0.27, 0.125


def _slices(weight: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The columns of [columns, depth] weights in the order in which they are stored, and where each slice starts."""
    lengths = np.pad(np.count_nonzero(weight, axis=1), (0, -len(weight) % _SLICE))
    order = np.lexsort((lengths, np.arange(len(lengths)) // _COLUMN_BLOCK))
    return order, np.append(0, lengths[order].reshape(-1, _SLICE).max(1).cumsum() * _SLICE)


def sparse_bytes(weight: NDArray[Any]) -> int:
    return int(_slices(weight)[1][-1]) * _BYTES_EACH + 2 * len(weight)


def sparse_wins(weight: NDArray[Any], rows: Size) -> bool:
    """Of [columns, depth] weights. docs/sparsity.md has the measurements behind the limits."""
    count = max(typical(rows), 1)
    filled = count / (blocks(count, PANEL) * PANEL)
    limit = _LIMIT_FOR_ONE_ROW if count == 1 else max(_LIMIT_FOR_FULL_PANELS * filled, _LIMIT_FOR_ANY_ROWS)
    if weight.shape[1] > _DEEPEST or np.count_nonzero(weight) > limit * weight.size or not np.isfinite(weight).all():
        return False
    return bool(
        _slices(weight)[1][-1] + sum(weight.shape) <= limit * weight.size
    )  # Each row and column costs a weight.


def suits_sparse(plan: Planner, weight: View, rows: Size) -> bool:
    return weight.is_constant and plan.has(ROWS) and sparse_wins(weight.array(), rows)


def is_mostly_zeros(tensor: torch.Tensor) -> bool:
    return bool((tensor != 0).sum() <= _LIMIT_FOR_FULL_PANELS * tensor.numel())


def may_be_sparse(program: Program) -> bool:
    """Of a program as it was traced, where a pruning mask is a weight too. It errs towards yes."""
    weights = (each for name, each in program.weights.items() if each.dim() > 1 and name not in program.updates)
    return any(map(is_mostly_zeros, weights))


def sparse_modules(steps: Iterable[Step]) -> list[str]:
    return list(dict.fromkeys(step.span.module for step in steps if step.kernel in (ROWS, PANELS)))


def multiply_sparse(plan: Planner, x: View, weight: View, y: View, epilogue: dict[str, Argument]) -> None:
    """x[rows, depth] times a constant [columns, depth] into y[rows, columns]."""
    (rows, depth), columns = x.shape, y.shape[1]
    if weight.contents not in plan.stored:
        plan.stored[weight.contents] = {name: plan.constant(each) for name, each in _compressed(weight.array()).items()}
    arguments = {"y": y, "y_step": y.strides[0], "rows": rows, "columns": columns, "depth": depth}
    arguments |= plan.stored[weight.contents] | epilogue

    def row_by_row() -> None:
        plan.call(ROWS, product((rows, blocks(columns, _COLUMN_BLOCK))), x=x, x_step=x.strides[0], **arguments)

    def in_panels() -> None:
        packed = plan.allocate(TensorType(torch.float32, (panels := blocks(rows, PANEL), depth, PANEL)))
        plan.call(PACK, panels, x=x, x_step=x.strides[0], y=packed, rows=rows, depth=depth)
        plan.call(PANELS, product((panels, blocks(columns, _COLUMN_BLOCK))), x=packed, x_step=0, **arguments)

    either(plan, at_most(rows, _FEW_ROWS), row_by_row, in_panels)


def _compressed(weight: NDArray[Any]) -> dict[str, NDArray[Any]]:
    order, starts = _slices(weight)
    columns, depths = weight.nonzero()
    turns, stored = np.arange(len(columns)) - np.searchsorted(columns, columns), order.argsort()[columns]
    at = starts[stored // _SLICE] + turns * _SLICE + stored % _SLICE
    values, places = np.zeros(starts[-1], np.float32), np.zeros(starts[-1], np.uint16)
    values[at], places[at] = weight[columns, depths], depths
    owners = (order % _COLUMN_BLOCK).astype(np.uint8)
    return {"values": values, "places": places, "starts": starts.astype(np.int32), "owners": owners}
