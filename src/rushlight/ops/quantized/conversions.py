"""The ways into and out of quantized values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from rushlight.ir.quantized import DEQUANTIZE, HADAMARD, QUANTIZE, QUANTIZE_ROWS, ROUND, SHIFT, QuantParams
from rushlight.ir.sizes import product
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels.common.layer import Epilogue
from rushlight.kernels.common.rows import Rows
from rushlight.kernels.quantized import ADD, ENCODE, ENCODE_ROWS, MIX, Encoding, Sum
from rushlight.kernels.quantized.tensors import QuantizedView, allocate, with_spare_bytes
from rushlight.ops.elements import computed, read
from rushlight.ops.registry import LOWERINGS
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import apply, where
from rushlight.plan.views import View


@dataclass(frozen=True)
class Result:
    """What a group makes of its main call's result. With no `qparams`, it stays in floats."""

    type: TensorType
    epilogue: Epilogue
    qparams: QuantParams | None

    def allocate(self, plan: Planner, order: Sequence[int] | None = None) -> View:
        return allocate(plan, self.type, self.qparams, order)


def _quantize(plan: Planner, out: TensorType, x: View, scale: float, zero: int) -> View:
    order, qparams = x.order(), QuantParams(scale, zero)
    qvalues = allocate(plan, out, qparams, order)
    ENCODE.lower(plan, Encoding(plan.dense(x, order), qvalues, qparams))
    return qvalues


def _quantize_rows(plan: Planner, out: TupleType, x: View, axes: Sequence[int]) -> tuple[View, ...]:
    others = [axis for axis in range(x.rank) if axis not in axes]
    order = [*others, *(axis for axis in x.order() if axis in axes)]
    with with_spare_bytes(plan):
        qvalues, scales, zeros = (plan.allocate(each, order) for each in out.items if isinstance(each, TensorType))
    shape = (scales.count, product(x.shape[axis] for axis in axes))
    rows = plan.rows(plan.reshape(x.permuted(order), shape))
    ENCODE_ROWS.lower(plan, Rows(rows, qvalues, {"scales": scales, "zeros": zeros}))
    return qvalues, scales, zeros


def _dequantize(plan: Planner, out: TensorType, qvalues: View, scale: Any, zero: Any) -> View:
    if isinstance(scale, View) or not plan.machine.holds(ADD.name):
        steps = _element(qvalues, out).to(torch.float32) - _element(zero, out)
        return computed(plan, out, steps * _element(scale, out), qvalues.order())
    y = plan.allocate(replace(out, dtype=torch.float32), qvalues.order())
    ADD.lower(plan, Sum(y, None, (QuantizedView(qvalues, scale, zero),)))
    return y


def _round(plan: Planner, out: TensorType, x: View, scale: Any, zero: Any, top: int) -> View:
    inverse = 1 / _element(scale, out) if isinstance(scale, View) else float(1 / np.float32(scale))
    level = apply("round", _element(x, out) * inverse) + _element(zero, out)
    level = where(level > 0, apply("minimum", top, level), 0)
    if not plan.machine.holds(ENCODE.name):
        return computed(plan, out, level.to(out.dtype), x.order())
    levels = computed(plan, replace(out, dtype=torch.float32), level, x.order())  # Loops run on vectors only in floats.
    return _quantize(plan, out, levels, 1.0, 0)


def _shift(plan: Planner, out: TensorType, qvalues: View, low: int) -> View:
    return computed(plan, out, (_element(qvalues, out).to(torch.int32) + low).to(out.dtype), qvalues.order())


def _element(operand: Any, out: TensorType) -> Any:
    return read(operand, out.shape) if isinstance(operand, View) else operand


def _hadamard(plan: Planner, out: TensorType, x: View) -> View:
    MIX.lower(plan, Rows(plan.rows(x), y := plan.allocate(out), {}))
    return y


CONVERSIONS: dict[Any, Any] = {
    **{QUANTIZE: _quantize, QUANTIZE_ROWS: _quantize_rows},
    **{DEQUANTIZE: _dequantize, HADAMARD: _hadamard},
}
LOWERINGS.update(CONVERSIONS | {ROUND: _round, SHIFT: _shift})
