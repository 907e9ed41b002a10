"""Quantized activations in a Plan. Each has spare bytes after it, so that kernels read whole vectors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from rushlight import c_source
from rushlight.ir.quantized import Grid
from rushlight.ir.sizes import lower_bound
from rushlight.ir.types import TensorType
from rushlight.kernels.registry import Arguments
from rushlight.plan.planner import Planner
from rushlight.plan.views import View

SPARE_BYTES = c_source.constants("kernels/quantized/codes.h")["RL_SPARE_BYTES"]


@dataclass(frozen=True)
class Coded:
    """Codes and their grid. Grids that are found at run time are views."""

    codes: View
    scale: Any
    zero: Any

    def readable(self, plan: Planner) -> View:
        """The codes with spare bytes after them, which a copy made by an ordinary operator lacks."""
        view = self.codes
        reach = view.offset + sum((size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True))
        return view if lower_bound(view.buffer.count - reach) > SPARE_BYTES else plan.copied(view)


@contextmanager
def with_spare_bytes(plan: Planner) -> Iterator[None]:
    plan.spare_bytes = SPARE_BYTES
    try:
        yield
    finally:
        plan.spare_bytes = 0


def allocate(plan: Planner, out: TensorType, grid: Grid | None, order: Sequence[int] | None = None) -> View:
    """Codes if there is a grid, and else floats."""
    with with_spare_bytes(plan):
        return plan.allocate(TensorType(torch.uint8 if grid else torch.float32, out.shape), order)


def result_arguments(y: View, grid: Grid | None) -> Arguments:
    """The fields of rl_result."""
    if grid is None:
        return {"y": y, "codes": None, "inverse_scale": None, "y_zero": None}
    return {"y": None, "codes": y, "inverse_scale": float(1 / np.float32(grid.scale)), "y_zero": grid.zero}
