"""Sums, clamps, concatenation and pooling of quantized values."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rushlight.ir.quantized import QuantParams
from rushlight.ir.sizes import Shape, Size
from rushlight.ir.types import TensorType
from rushlight.kernels.common.layer import Epilogue
from rushlight.kernels.common.window import Window, channels_last, channels_last_order, widened
from rushlight.kernels.pooling import Pooling
from rushlight.kernels.quantized import ADD, POOL, Sum
from rushlight.kernels.quantized.tensors import QuantizedView, allocate, result_arguments, with_spare_bytes
from rushlight.ops.pooling import MAXIMA, pool_window
from rushlight.ops.registry import QUANTIZED, quantized
from rushlight.plan.planner import Planner
from rushlight.plan.views import View


@quantized("add.Tensor")
def _add(
    plan: Planner,
    out: TensorType,
    epilogue: Epilogue,
    qparams: QuantParams,
    a: QuantizedView,
    b: QuantizedView,
    alpha: Any,
) -> View:
    y = allocate(plan, out, qparams, a.qvalues.order())
    ADD.lower(plan, Sum(y, qparams, (a, b), epilogue.low, epilogue.high))
    return y


@quantized("clamp")
def _clamp(
    plan: Planner, out: TensorType, epilogue: Epilogue, qparams: QuantParams, x: QuantizedView, min: Any, max: Any
) -> View:
    y = allocate(plan, out, qparams, x.qvalues.order())
    bounds = {name: float(end) for name, end in {"low": min, "high": max}.items() if end is not None}
    ADD.lower(plan, Sum(y, qparams, (x,), **bounds))
    return y


@quantized("cat")
def _cat(
    plan: Planner, out: TensorType, epilogue: Epilogue, qparams: QuantParams, parts: Sequence[QuantizedView], dim: int
) -> View:
    y = allocate(plan, out, qparams, parts[0].qvalues.order())
    start: Size = 0
    for part in parts:
        ADD.lower(plan, Sum(y.sliced(dim, start, part.qvalues.shape[dim]), qparams, (part,)))
        start += part.qvalues.shape[dim]
    return y


def _pool(plan: Planner, out: TensorType, qparams: QuantParams, x: QuantizedView, window: Window, **kind: Size) -> View:
    """On [image, channel] and one or two more axes."""
    shape = (*x.qvalues.shape[:2], *(out.shape[2:] or (1,) * window.rank))
    result = allocate(plan, TensorType(out.dtype, shape), qparams, channels_last_order(len(shape)))
    with with_spare_bytes(plan):
        images, y = widened(plan, channels_last(plan, x.readable(plan)), 2), widened(plan, result, 2)
    options = result_arguments(y, qparams) | {"x_scale": x.scale, "x_zero": x.zero, **kind}
    POOL.lower(plan, Pooling(images, y, window.widened(2), options))
    return plan.reshape(result, out.shape)


def _maxima(
    plan: Planner, out: TensorType, epilogue: Epilogue, qparams: QuantParams, x: QuantizedView, **fields: Shape
) -> View:
    return _pool(plan, out, qparams, x, Window(**fields), is_average=False, divisor=1, counts_padding=False)


def _average(
    axes: int,
    plan: Planner,
    out: TensorType,
    epilogue: Epilogue,
    qparams: QuantParams,
    x: QuantizedView,
    count_include_pad: bool = False,
    divisor_override: int | None = None,
    **attrs: Any,
) -> View:
    kind = {"is_average": True, "divisor": divisor_override or 0, "counts_padding": count_include_pad}
    return _pool(plan, out, qparams, x, pool_window(axes, **attrs), **kind)


@quantized("mean.dim")
def _global_average(
    plan: Planner, out: TensorType, epilogue: Epilogue, qparams: QuantParams, x: QuantizedView, **attrs: Any
) -> View:
    return _average(x.qvalues.rank - 2, plan, out, epilogue, qparams, x, output_size=1)


QUANTIZED[MAXIMA] = _maxima
quantized("avg_pool1d adaptive_avg_pool1d")(partial(_average, 1))
quantized("avg_pool2d adaptive_avg_pool2d _adaptive_avg_pool2d")(partial(_average, 2))
