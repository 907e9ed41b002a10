"""Linear layers and convolutions with rounded weights: on integers if their input is quantized, and else on floats."""

from dataclasses import replace
from typing import Any

from rushlight.ir.quantized import Rounded
from rushlight.kernels.common.window import Window, channels_last, channels_last_order, widened
from rushlight.kernels.convolution.whole_rows import takes_whole_rows, whole_rows_as_taps
from rushlight.kernels.quantized.layers import ROUNDED_LAYERS, RoundedLayer, inverse_scales, is_depthwise, is_static
from rushlight.kernels.quantized.pixel_runs import in_runs, run_length
from rushlight.kernels.quantized.tensors import QuantizedView, with_spare_bytes
from rushlight.ops.convolution import convolution
from rushlight.ops.quantized.conversions import Result
from rushlight.ops.quantized.embedding import widened_weight
from rushlight.ops.registry import quantized
from rushlight.plan.planner import Planner
from rushlight.plan.views import View


@quantized("linear")
def _linear(plan: Planner, out: Result, x: Any, weight: Rounded, bias: View | None) -> View:
    y = out.allocate(plan)
    with with_spare_bytes(plan):
        elements, source = _elements(plan, x)
        layer = RoundedLayer(plan.rows(elements), source, weight, bias, y, out.qparams, out.epilogue)
        ROUNDED_LAYERS.lower(plan, layer)
    return y


@quantized("convolution")
def _convolution(plan: Planner, out: Result, x: Any, weight: Rounded, bias: View | None, **attrs: Any) -> View:
    groups, shape, rank = attrs["groups"], weight.qvalues.shape, out.type.rank
    if not isinstance(x, QuantizedView) and (attrs["transposed"] or rank > 4 or is_depthwise(weight.qvalues, groups)):
        return convolution(plan, out.type, out.epilogue, x, widened_weight(plan, weight), bias, **attrs)
    order = channels_last_order(rank)
    y = out.allocate(plan, order)
    window = Window.of(rank - 2, shape[2:], attrs["stride"], attrs["dilation"], attrs["padding"])
    window = window.padded(out.epilogue.padding).widened(2)
    with with_spare_bytes(plan):
        elements, source = _elements(plan, x)
        images, results = widened(plan, elements, 2), widened(plan, y, 2)
        layer = RoundedLayer(images, source, weight, bias, y, out.qparams, out.epilogue, groups, order)
        if window == Window.of(2, (1,)) and images.shape[2:] == results.shape[2:]:
            layer = replace(layer, x=plan.rows(channels_last(plan, images).moved(1, -1)))
        elif (length := run_length(shape, attrs, y.shape[-1])) > 1 and _can_take_runs(plan, layer):
            layer = in_runs(plan, replace(layer, y=results, window=window), length)
        else:
            if takes_whole_rows(groups, shape[1], window.dilation):
                zero = source.zero if source and isinstance(source.zero, int) else 0
                images, window = whole_rows_as_taps(plan, images, results, window, zero)
                layer = replace(layer, merged_taps=shape[-1])
            layer = replace(layer, x=channels_last(plan, images), y=results, window=window)
        ROUNDED_LAYERS.lower(plan, layer)
    return y


def _can_take_runs(plan: Planner, layer: RoundedLayer) -> bool:
    return is_static(layer) and inverse_scales(layer) is None and not plan.machine.is_compact


def _elements(plan: Planner, x: View | QuantizedView) -> tuple[View, QuantizedView | None]:
    return (x.readable(plan), x) if isinstance(x, QuantizedView) else (x, None)
