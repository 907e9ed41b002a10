"""The ways into and out of quantized values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from rushlight.ir.quantized import DEQUANTIZE, QUANTIZE, QUANTIZE_ROWS, QuantParams
from rushlight.ir.sizes import product
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels.common.layer import Epilogue
from rushlight.kernels.common.rows import Rows
from rushlight.kernels.quantized import ADD, ENCODE, ENCODE_ROWS, Encoding, Sum
from rushlight.kernels.quantized.tensors import QuantizedView, allocate, with_spare_bytes
from rushlight.ops.registry import LOWERINGS
from rushlight.plan.planner import Planner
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


def _dequantize(plan: Planner, out: TensorType, qvalues: View, scale: float, zero: int) -> View:
    y = plan.allocate(replace(out, dtype=torch.float32), qvalues.order())
    ADD.lower(plan, Sum(y, None, (QuantizedView(qvalues, scale, zero),)))
    return y


CONVERSIONS: dict[Any, Any] = {QUANTIZE: _quantize, QUANTIZE_ROWS: _quantize_rows, DEQUANTIZE: _dequantize}
LOWERINGS.update(CONVERSIONS)
