"""Sums, clamps, concatenation and pooling, from codes to codes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rushlight.ir.quantized import Grid
from rushlight.ir.sizes import Shape, Size
from rushlight.ir.types import TensorType
from rushlight.kernels.common.layer import Epilogue
from rushlight.kernels.common.window import Window, channels_last, channels_last_order, widened
from rushlight.kernels.pooling import Pooling
from rushlight.kernels.quantized import ADD, POOL, Sum
from rushlight.kernels.quantized.tensors import Coded, allocate, result_arguments, with_spare_bytes
from rushlight.ops.pooling import MAXIMA, pool_window
from rushlight.ops.registry import QUANTIZED, quantized
from rushlight.plan.planner import Planner
from rushlight.plan.views import View


@quantized("add.Tensor")
def _add(plan: Planner, out: TensorType, epilogue: Epilogue, grid: Grid, a: Coded, b: Coded, alpha: Any) -> View:
    y = allocate(plan, out, grid, a.codes.order())
    ADD.lower(plan, Sum(y, grid, (a, b), epilogue.low, epilogue.high))
    return y


@quantized("clamp")
def _clamp(plan: Planner, out: TensorType, epilogue: Epilogue, grid: Grid, x: Coded, min: Any, max: Any) -> View:
    y = allocate(plan, out, grid, x.codes.order())
    bounds = {name: float(end) for name, end in {"low": min, "high": max}.items() if end is not None}
    ADD.lower(plan, Sum(y, grid, (x,), **bounds))
    return y


@quantized("cat")
def _cat(plan: Planner, out: TensorType, epilogue: Epilogue, grid: Grid, parts: Sequence[Coded], dim: int) -> View:
    y = allocate(plan, out, grid, parts[0].codes.order())
    start: Size = 0
    for part in parts:
        ADD.lower(plan, Sum(y.sliced(dim, start, part.codes.shape[dim]), grid, (part,)))
        start += part.codes.shape[dim]
    return y


def _pool(plan: Planner, out: TensorType, grid: Grid, x: Coded, window: Window, **kind: Size) -> View:
    """On [image, channel] and one or two more axes."""
    shape = (*x.codes.shape[:2], *(out.shape[2:] or (1,) * window.rank))
    result = allocate(plan, TensorType(out.dtype, shape), grid, channels_last_order(len(shape)))
    with with_spare_bytes(plan):
        images, y = widened(plan, channels_last(plan, x.readable(plan)), 2), widened(plan, result, 2)
    options = result_arguments(y, grid) | {"x_scale": x.scale, "x_zero": x.zero, **kind}
    POOL.lower(plan, Pooling(images, y, window.widened(2), options))
    return plan.reshape(result, out.shape)


def _maxima(plan: Planner, out: TensorType, epilogue: Epilogue, grid: Grid, x: Coded, **fields: Shape) -> View:
    return _pool(plan, out, grid, x, Window(**fields), is_average=False, divisor=1, counts_padding=False)


def _average(
    axes: int,
    plan: Planner,
    out: TensorType,
    epilogue: Epilogue,
    grid: Grid,
    x: Coded,
    count_include_pad: bool = False,
    divisor_override: int | None = None,
    **attrs: Any,
) -> View:
    kind = {"is_average": True, "divisor": divisor_override or 0, "counts_padding": count_include_pad}
    return _pool(plan, out, grid, x, pool_window(axes, **attrs), **kind)


@quantized("mean.dim")
def _global_average(plan: Planner, out: TensorType, epilogue: Epilogue, grid: Grid, x: Coded, **attrs: Any) -> View:
    return _average(x.codes.rank - 2, plan, out, epilogue, grid, x, output_size=1)


QUANTIZED[MAXIMA] = _maxima
quantized("avg_pool1d adaptive_avg_pool1d")(partial(_average, 1))
quantized("avg_pool2d adaptive_avg_pool2d _adaptive_avg_pool2d")(partial(_average, 2))
