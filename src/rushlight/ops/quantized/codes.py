"""Activations as codes, and the ways into and out of them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from rushlight.ir.quantized import DEQUANTIZE, QUANTIZE, QUANTIZE_ROWS, Grid
from rushlight.ir.sizes import blocks, lower_bound, product
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels import Kernel
from rushlight.ops.registry import LOWERINGS
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Argument
from rushlight.plan.views import View

BACKEND = "QuantizedCPU"
ENCODE = Kernel("rl_int8_encode", "kernels/quantized/encode.h", BACKEND, can_fail=True)
ENCODE_ROWS = Kernel("rl_int8_encode_rows", "kernels/quantized/encode.h", BACKEND)
ADD = Kernel("rl_int8_add", "kernels/quantized/add.h", BACKEND)
SPARE_BYTES = 15  # RL_SPARE_BYTES
_ENCODE_BLOCK = 4096  # RL_ENCODE_BLOCK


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


def result_arguments(y: View, grid: Grid | None) -> dict[str, Argument]:
    """The fields of rl_result."""
    if grid is None:
        return {"y": y, "codes": None, "inverse_scale": None, "y_zero": None}
    return {"y": None, "codes": y, "inverse_scale": float(1 / np.float32(grid.scale)), "y_zero": grid.zero}


def add(
    plan: Planner, y: View, grid: Grid | None, *terms: Coded, low: float = -math.inf, high: float = math.inf
) -> None:
    """y = clamp(the sum of one or two terms). They are read in y's order, in rows as long as all of them allow."""
    order = y.order()
    with with_spare_bytes(plan):
        views = [each.permuted(order) for each in (y, *(term.readable(plan) for term in terms))]
        for outer in range(min(y.rank, 2) - 1, y.rank + 1):
            shape = (product(views[0].shape[:outer]), product(views[0].shape[outer:]))
            if (rows := views[0].reshaped(shape)) and rows.has_unit_stride():
                break
        y, *sources = (plan.rows(plan.reshape(each, shape)) for each in views)
    arguments = {"other": None, "other_step": None, "other_scale": None, "other_zero": None} | result_arguments(y, grid)
    for name, source, term in zip(("x", "other"), sources, terms, strict=False):
        arguments |= {name: source, f"{name}_step": source.strides[0]}
        arguments |= {f"{name}_scale": term.scale, f"{name}_zero": term.zero}
    plan.call(ADD, shape[0], columns=shape[1], y_step=y.strides[0], low=low, high=high, **arguments)


def _quantize(plan: Planner, out: TensorType, x: View, scale: float, zero: int) -> View:
    order, grid = x.order(), Grid(scale, zero)
    codes = allocate(plan, out, grid, order)
    result = {name: value for name, value in result_arguments(codes, grid).items() if name != "y"}
    plan.call(ENCODE, blocks(out.count, _ENCODE_BLOCK), x=plan.dense(x, order), count=out.count, **result)
    return codes


def _quantize_rows(plan: Planner, out: TupleType, x: View, axes: Sequence[int]) -> tuple[View, ...]:
    others = [axis for axis in range(x.rank) if axis not in axes]
    order = [*others, *(axis for axis in x.order() if axis in axes)]
    with with_spare_bytes(plan):
        codes, scales, zeros = (plan.allocate(each, order) for each in out.items if isinstance(each, TensorType))
    shape = (scales.count, product(x.shape[axis] for axis in axes))
    rows = plan.rows(plan.reshape(x.permuted(order), shape))
    arguments = {"codes": codes, "scales": scales, "zeros": zeros}
    plan.call(ENCODE_ROWS, shape[0], x=rows, x_step=rows.strides[0], columns=shape[1], **arguments)
    return codes, scales, zeros


def _dequantize(plan: Planner, out: TensorType, codes: View, scale: float, zero: int) -> View:
    y = plan.allocate(replace(out, dtype=torch.float32), codes.order())
    add(plan, y, None, Coded(codes, scale, zero))
    return y


CONVERSIONS: dict[Any, Any] = {QUANTIZE: _quantize, QUANTIZE_ROWS: _quantize_rows, DEQUANTIZE: _dequantize}
LOWERINGS.update(CONVERSIONS)
