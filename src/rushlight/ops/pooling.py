"""Pooling in two dimensions. PyTorch's own rules bring one dimension here."""

from collections.abc import Sequence
from typing import Any

import torch

from rushlight import kernels
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Operand, Primitive, Value
from rushlight.ir.sizes import product
from rushlight.ir.types import TensorType, TupleType
from rushlight.kernels import Kernel
from rushlight.ops.registry import LOWERINGS, expands, lowers
from rushlight.ops.windows import CHANNELS_LAST, Window, channels_last, pair, require_float32
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Argument
from rushlight.plan.views import View

aten = torch.ops.aten
_ADAPTIVE_MAXIMA = Primitive("adaptive_max_pool2d")  # ATen has no form of it without the indices.
_ADAPTIVE = Window(taps=(0, 0))


@expands("max_pool2d_with_indices")
def _without_indices(builder: Builder, out: TupleType, x: Value, **attrs: Any) -> Operand:
    """The indices are dead code in most models, and refused by name in the rest."""
    indices = builder.add(out.items[1], Primitive("max pooling's indices"), x)
    return builder.call(aten.max_pool2d.default, x, **attrs), indices


@expands("adaptive_avg_pool2d _adaptive_avg_pool2d")
def _global_average(builder: Builder, out: TensorType, x: Value, output_size: Any) -> Operand:
    return builder.call(aten.mean.dim, x, (-2, -1), True) if out.shape[-2:] == (1, 1) else None


@expands("adaptive_max_pool2d")
def _adaptive_without_indices(builder: Builder, out: TupleType, x: Value, output_size: Any) -> Operand:
    values, indices = out.items
    assert isinstance(values, TensorType)
    unavailable = builder.add(indices, Primitive("max pooling's indices"), x)
    if values.shape[-2:] == (1, 1):
        return builder.call(aten.amax.default, x, (-2, -1), True), unavailable
    return builder.add(values, _ADAPTIVE_MAXIMA, x), unavailable


@lowers("max_pool2d")
def _max_pool(
    plan: Planner,
    out: TensorType,
    x: View,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,  # It decides only the result's shape.
) -> View:
    window = Window(pair(kernel_size), pair(stride or kernel_size), pair(dilation), pair(padding))
    return _pool(plan, kernels.MAX_POOL, out, x, window)


@lowers("avg_pool2d")
def _average_pool(
    plan: Planner,
    out: TensorType,
    x: View,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> View:
    window = Window(pair(kernel_size), pair(stride or kernel_size), padding=pair(padding))
    return _pool(plan, kernels.AVERAGE_POOL, out, x, window, divisor=divisor_override, counts_padding=count_include_pad)


@lowers("adaptive_avg_pool2d _adaptive_avg_pool2d")
def _adaptive_average_pool(plan: Planner, out: TensorType, x: View, output_size: Any) -> View:
    return _pool(plan, kernels.AVERAGE_POOL, out, x, _ADAPTIVE, divisor=None, counts_padding=False)


LOWERINGS[_ADAPTIVE_MAXIMA] = lambda plan, out, x: _pool(plan, kernels.MAX_POOL, out, x, _ADAPTIVE)


def _pool(plan: Planner, kernel: Kernel, out: TensorType, x: View, window: Window, **extra: Argument) -> View:
    require_float32(x)
    batch = product(out.shape[:-3])
    x = channels_last(plan, plan.reshape(x, (batch, *x.shape[-3:])))
    y = plan.allocate(TensorType(out.dtype, (batch, *out.shape[-3:])), CHANNELS_LAST)
    plan.call(kernel, product((batch, y.shape[2])), channels=x.shape[1], **window.arguments(x, y), **extra)
    return plan.reshape(y, out.shape)
