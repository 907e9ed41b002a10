"""Sums, clamps, concatenation and pooling of quantized values."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rushlight.ir.sizes import Shape, Size
from rushlight.ir.types import TensorType
from rushlight.kernels.common.window import Window, channels_last, channels_last_order, widened
from rushlight.kernels.pooling import Pooling
from rushlight.kernels.quantized import ADD, POOL, Sum
from rushlight.kernels.quantized.tensors import QuantizedView, allocate, result_arguments, with_spare_bytes
from rushlight.ops.pooling import MAXIMA, averaging
from rushlight.ops.quantized.conversions import Result
from rushlight.ops.registry import QUANTIZED, quantized
from rushlight.plan.planner import Planner
from rushlight.plan.views import View


@quantized("add.Tensor")
def _add(plan: Planner, out: Result, a: QuantizedView, b: QuantizedView, alpha: Any) -> View:
    y = out.allocate(plan, a.qvalues.order())
    ADD.lower(plan, Sum(y, out.qparams, (a, b), out.epilogue.low, out.epilogue.high))
    return y


@quantized("clamp")
def _clamp(plan: Planner, out: Result, x: QuantizedView, min: Any, max: Any) -> View:
    y = out.allocate(plan, x.qvalues.order())
    bounds = {name: float(end) for name, end in {"low": min, "high": max}.items() if end is not None}
    ADD.lower(plan, Sum(y, out.qparams, (x,), **bounds))
    return y


@quantized("cat")
def _cat(plan: Planner, out: Result, parts: Sequence[QuantizedView], dim: int) -> View:
    y = out.allocate(plan, parts[0].qvalues.order())
    start: Size = 0
    for part in parts:
        ADD.lower(plan, Sum(y.sliced(dim, start, part.qvalues.shape[dim]), out.qparams, (part,)))
        start += part.qvalues.shape[dim]
    return y


def _pool(plan: Planner, out: Result, x: QuantizedView, window: Window, **kind: Size) -> View:
    """On [image, channel] and one or two more axes."""
    shape = (*x.qvalues.shape[:2], *(out.type.shape[2:] or (1,) * window.rank))
    result = allocate(plan, TensorType(out.type.dtype, shape), out.qparams, channels_last_order(len(shape)))
    with with_spare_bytes(plan):
        images, y = widened(plan, channels_last(plan, x.readable(plan)), 2), widened(plan, result, 2)
    options = result_arguments(y, out.qparams) | {"x_scale": x.scale, "x_zero": x.zero, **kind}
    POOL.lower(plan, Pooling(images, y, window.widened(2), options))
    return plan.reshape(result, out.type.shape)


def _maxima(plan: Planner, out: Result, x: QuantizedView, **fields: Shape) -> View:
    return _pool(plan, out, x, Window(**fields), is_average=False, divisor=1, counts_padding=False)


def _average(axes: int, plan: Planner, out: Result, x: QuantizedView, **attrs: Any) -> View:
    window, divisor, counts_padding = averaging(axes, **attrs)
    return _pool(plan, out, x, window, is_average=True, divisor=divisor or 0, counts_padding=counts_padding)


@quantized("mean.dim")
def _global_average(plan: Planner, out: Result, x: QuantizedView, **attrs: Any) -> View:
    return _average(x.qvalues.rank - 2, plan, out, x, output_size=1)


QUANTIZED[MAXIMA] = _maxima
quantized("avg_pool1d adaptive_avg_pool1d")(partial(_average, 1))
quantized("avg_pool2d adaptive_avg_pool2d _adaptive_avg_pool2d")(partial(_average, 2))
