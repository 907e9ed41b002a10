"""Batch and layer norms, and softmax."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Value
from rushlight.ir.sizes import Size, product, typical
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels.common.rows import Rows
from rushlight.kernels.normalization import COLUMN_SOFTMAX, LAYER_NORM, SOFTMAX
from rushlight.ops.creation import full
from rushlight.ops.registry import expands, lowers
from rushlight.plan.planner import Planner, require_float32
from rushlight.plan.threads import CACHE_LINE
from rushlight.plan.views import View

aten = torch.ops.aten
_SHORT_ROW, _MANY_ROWS = 8, 256  # Such rows leave half of a wide vector idle, and are worth turning into columns.


def scale_and_shift(builder: Builder, x: Value, scale: Operand, shift: Operand) -> Any:
    """Each holds one number for each channel, or is None."""
    shape = (x.tensor_type.shape[1], *[1] * (x.tensor_type.rank - 2))
    for operator, operand in ((aten.mul.Tensor, scale), (aten.add.Tensor, shift)):
        if operand is not None:
            x = builder.call(operator, x, builder.call(aten.reshape.default, operand, shape))
    return x


@expands("_native_batch_norm_legit_no_training")
def _batch_norm(builder: Builder, out: TupleType, x: Value, *tensors: Operand, momentum: float, eps: float) -> Operand:
    weight, bias, mean, variance = tensors
    scale = builder.call(aten.rsqrt.default, builder.call(aten.add.Tensor, variance, eps))
    scale = scale if weight is None else builder.call(aten.mul.Tensor, scale, weight)
    shift = builder.call(aten.neg.default, builder.call(aten.mul.Tensor, mean, scale))
    shift = shift if bias is None else builder.call(aten.add.Tensor, shift, bias)
    saved = (full(builder, each, 0) for each in out.items[1:] if isinstance(each, TensorType))  # They are empty.
    return scale_and_shift(builder, x, scale, shift), *saved


@expands("layer_norm")
def _layer_norm_of_doubles(
    builder: Builder, out: TensorType, x: Value, *affine: Operand, normalized_shape: Any, eps: float, cudnn_enable: bool
) -> Operand:
    if out.dtype != torch.float64:
        return None
    return builder.item(builder.call(aten.native_layer_norm.default, x, normalized_shape, *affine, eps), 0)


@lowers("layer_norm")
def _layer_norm(
    plan: Planner,
    out: TensorType,
    x: View,
    weight: View | None,
    bias: View | None,
    normalized_shape: Sequence[Size],
    eps: float,
    cudnn_enable: bool,
) -> View:
    require_float32(x)
    rows = plan.rows(plan.reshape(x, (*x.shape[: -len(normalized_shape)], product(normalized_shape))))
    result = plan.allocate(out)
    affine = {"weight": weight and plan.dense(weight), "bias": bias and plan.dense(bias)}
    LAYER_NORM.lower(plan, Rows(rows, result, {**affine, "epsilon": float(eps)}))
    return result


def _in_result_dtype(operator: Any, builder: Builder, out: TensorType, x: Value, dim: int, dtype: Any) -> Operand:
    return builder.call(operator, builder.call(aten._to_copy.default, x, dtype=out.dtype), dim, False)


def _of_doubles(is_log: bool, builder: Builder, out: TensorType, x: Value, dim: int, half_to_float: bool) -> Operand:
    if out.dtype != torch.float64:
        return None
    if out.count == 0:
        return x
    shifted = builder.call(aten.sub.Tensor, x, builder.call(aten.amax.default, x, (dim,), True))
    weights = builder.call(aten.exp.default, shifted)
    total = builder.call(aten.sum.dim_IntList, weights, (dim,), True)
    if is_log:
        return builder.call(aten.sub.Tensor, shifted, builder.call(aten.log.default, total))
    return builder.call(aten.div.Tensor, weights, total)


def _as_columns(x: View, axis: int) -> View | None:
    """As [matrix, axis, column], if the columns are adjacent and fill vectors no worse than the axis would."""
    ordered, place = x.permuted(x.order()), x.order().index(axis)
    columns = product(ordered.shape[place + 1 :])
    matrices = ordered.reshaped((product(ordered.shape[:place]), x.shape[axis], columns))
    is_wide = typical(columns) >= min(typical(x.shape[axis]), CACHE_LINE // 2) and columns != 1 and x.count != 0
    return matrices if matrices and is_wide and matrices.has_unit_stride() else None


def _softmax(is_log: bool, plan: Planner, out: TensorType, x: View, dim: int, half_to_float: bool) -> View:
    require_float32(x)
    x = plan.reshape(x, x.shape or (1,))
    length, has_columns = typical(x.shape[dim]), plan.machine.holds(COLUMN_SOFTMAX.name)
    is_short = 1 < length <= _SHORT_ROW and typical(x.count) >= _MANY_ROWS * length and x.has_unit_stride(dim)
    if has_columns and is_short and not plan.machine.is_compact:
        x = plan.dense(x, [dim % x.rank, *(axis for axis in x.order() if axis != dim % x.rank)])
    if has_columns and (matrices := _as_columns(x, dim % x.rank)):
        y = plan.allocate(TensorType(out.dtype, x.shape), x.order())
        COLUMN_SOFTMAX.lower(plan, Rows(matrices, y, {"is_log": is_log}))
        return y
    order = [*(axis for axis in x.order() if axis != dim % x.rank), dim % x.rank]
    rows = plan.rows(x.permuted(order))
    y = plan.allocate(TensorType(out.dtype, x.shape), order)
    SOFTMAX.lower(plan, Rows(rows, y, {"is_log": is_log}))
    return plan.reshape(y, out.shape)


expands("softmax.int")(partial(_in_result_dtype, aten._softmax.default))
expands("log_softmax.int")(partial(_in_result_dtype, aten._log_softmax.default))
expands("_softmax")(partial(_of_doubles, False))
expands("_log_softmax")(partial(_of_doubles, True))
lowers("_softmax")(partial(_softmax, False))
lowers("_log_softmax")(partial(_softmax, True))
