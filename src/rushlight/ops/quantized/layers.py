"""Linear layers and convolutions with rounded weights: on integers if their input is coded, and else on floats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from rushlight.ir.quantized import Grid, Rounded
from rushlight.ir.sizes import Size, product, static
from rushlight.ir.types import TensorType
from rushlight.kernels import Kernel
from rushlight.ops.convolution import convolution, takes_whole_rows, whole_rows_as_taps, zeros
from rushlight.ops.epilogue import Epilogue
from rushlight.ops.matmul import COLUMN_BLOCK, gemm_blocking
from rushlight.ops.quantized.codes import BACKEND, Coded, allocate, result_arguments, with_spare_bytes
from rushlight.ops.quantized.embedding import widened_weight
from rushlight.ops.quantized.packing import by_column, by_panel, packed
from rushlight.ops.registry import quantized
from rushlight.ops.windows import Window, channels_last, channels_last_order, widened
from rushlight.plan.packing import PANEL
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Argument
from rushlight.plan.views import View

PRODUCT = Kernel("rl_int8_product", "kernels/quantized/product.h", BACKEND, can_fail=True)
DEPTHWISE = Kernel("rl_int8_depthwise", "kernels/quantized/depthwise.h", BACKEND, can_fail=True)
DYNAMIC_PRODUCT = Kernel("rl_int8_dynamic_product", "kernels/quantized/dynamic_product.h", BACKEND)
NARROW_PRODUCTS = {
    "float16": Kernel("rl_float16_weights", "kernels/weight_only/narrow_floats.h", BACKEND, scratch="weights"),
    "int8": Kernel("rl_int8_weights", "kernels/weight_only/narrow_floats.h", BACKEND, scratch="weights"),
    "int4": Kernel("rl_int4_weights", "kernels/weight_only/int4.h", BACKEND, scratch="weights"),
}
_ROW_MULTIPLE = 60  # whole tiles on every instruction set


def is_depthwise(weight: torch.Tensor, groups: int) -> bool:
    return groups != 1 and weight.shape[:2] == (groups, 1)


@dataclass(frozen=True)
class _Product:
    """A layer as [rows, taps * depth] times its weights, for each group. `sources` says where the rows are."""

    y: View
    rows: Size
    depth: int
    groups: int
    sources: dict[str, Argument]
    order: Sequence[int] | None = None

    @staticmethod
    def of_rows(x: View, y: View, groups: int = 1, order: Sequence[int] | None = None) -> "_Product":
        no_window = dict.fromkeys(Window.of(2, (1,)).arguments(*[x.broadcast((1, 1, *x.shape))] * 2), 0)
        sources = no_window | {"x": x, "pixel_step": x.strides[0]}
        return _Product(y, x.shape[0], static(x.shape[1], "the depth") // groups, groups, sources, order)


@quantized("linear")
def _linear(
    plan: Planner, out: TensorType, epilogue: Epilogue, grid: Grid | None, x: Any, weight: Rounded, bias: View | None
) -> View:
    y = allocate(plan, out, grid)
    with with_spare_bytes(plan):
        _multiply(plan, _Product.of_rows(plan.rows(_elements(plan, x)), y), epilogue, grid, x, weight, bias)
    return y


@quantized("convolution")
def _convolution(
    plan: Planner,
    out: TensorType,
    epilogue: Epilogue,
    grid: Grid | None,
    x: Any,
    weight: Rounded,
    bias: View | None,
    **attrs: Any,
) -> View:
    groups, shape = attrs["groups"], weight.codes.shape
    if not isinstance(x, Coded) and (attrs["transposed"] or out.rank > 4 or is_depthwise(weight.codes, groups)):
        return convolution(plan, out, epilogue, x, widened_weight(plan, weight), bias, **attrs)
    order = channels_last_order(out.rank)
    y = allocate(plan, out, grid, order)
    window = Window.of(out.rank - 2, shape[2:], attrs["stride"], attrs["dilation"], attrs["padding"])
    window, depth = window.padded(epilogue.padding).widened(2), shape[1]
    with with_spare_bytes(plan):
        images, results = widened(plan, _elements(plan, x), 2), widened(plan, y, 2)
        if window == Window.of(2, (1,)) and images.shape[2:] == results.shape[2:]:
            layer = _Product.of_rows(plan.rows(channels_last(plan, images).moved(1, -1)), y, groups, order)
        else:
            if takes_whole_rows(groups, depth, window.dilation):
                zero = x.zero if isinstance(x, Coded) and isinstance(x.zero, int) else 0
                images, window, depth = whole_rows_as_taps(plan, images, results, window, zero)
            sources = window.arguments(channels_last(plan, images), results)
            layer = _Product(y, product((out.shape[0], *out.shape[2:])), depth, groups, sources, order)
        _multiply(plan, layer, epilogue, grid, x, weight, bias)
    return y


def _elements(plan: Planner, x: View | Coded) -> View:
    return x.readable(plan) if isinstance(x, Coded) else x


def _multiply(
    plan: Planner, layer: _Product, epilogue: Epilogue, grid: Grid | None, x: Any, weight: Rounded, bias: View | None
) -> None:
    if not isinstance(x, Coded):
        _on_floats(plan, layer, weight, epilogue.arguments(plan, bias, layer.order))
    elif isinstance(x.scale, View):
        _on_grids_from_run_time(plan, layer, epilogue, x, weight, bias)
    else:
        _on_a_fixed_grid(plan, layer, epilogue, grid, x, weight, bias)


def _on_floats(plan: Planner, layer: _Product, weight: Rounded, fused: dict[str, Argument]) -> None:
    channels, whole_depth = len(weight.codes), weight.codes[0].numel()
    columns = channels // layer.groups
    work, row_block = gemm_blocking(layer.groups, layer.rows, columns, layer.depth, columns * whole_depth)
    scratch = TensorType(torch.float32, (min(columns + -columns % PANEL, COLUMN_BLOCK), whole_depth))
    arguments = layer.sources | {
        **{"x_batch": layer.depth, "x_step": layer.sources["pixel_step"]},
        **{"y": layer.y, "y_batch": columns, "y_step": channels},
        **{"weights": plan.allocate(scratch), "weights_batch": 0, "panels": packed(plan, weight, layer.groups)},
        **{"rows": layer.rows, "columns": columns, "depth": layer.depth, "row_block": row_block},
        "zeros": zeros(plan, layer.depth) if layer.sources["taps_y"] else None,
    }
    plan.call(NARROW_PRODUCTS[weight.scheme], work, **arguments, **fused)


def _on_grids_from_run_time(
    plan: Planner, layer: _Product, epilogue: Epilogue, x: Coded, weight: Rounded, bias: View | None
) -> None:
    is_by_row = layer.order is None or x.scale.shape[2:] == x.codes.shape[2:]
    work, arguments = _integer_arguments(plan, layer, epilogue, None, weight.scales.numpy(), _totals(weight))
    arguments |= {
        **{"weights": packed(plan, weight, layer.groups), "padding": _padding(plan, layer, layer.depth, 0)},
        **{"bias": bias and by_column(plan, bias.array(), layer.groups), "x_scales": x.scale, "x_zeros": x.zero},
        "grid_rows": 1 if is_by_row else product(layer.y.shape[2:]),
    }
    plan.call(DYNAMIC_PRODUCT, work, **arguments)


def _on_a_fixed_grid(
    plan: Planner, layer: _Product, epilogue: Epilogue, grid: Grid | None, x: Coded, weight: Rounded, bias: View | None
) -> None:
    scales = (weight.scales * x.scale).numpy()
    steps = np.rint(bias.array() / np.where(scales, scales, 1).astype(np.float64)) if bias else 0
    offsets = (steps - x.zero * _totals(weight).astype(np.int64)).astype(np.int32)
    if is_depthwise(weight.codes, layer.groups):
        kernel, layer, reach = DEPTHWISE, replace(layer, groups=1), COLUMN_BLOCK
        weights = plan.constant(np.ascontiguousarray(by_panel(weight.codes.flatten(1).numpy()[None], PANEL)))
    else:
        kernel, weights, reach = PRODUCT, packed(plan, weight, layer.groups), layer.depth
    work, arguments = _integer_arguments(plan, layer, epilogue, grid, scales, offsets)
    plan.call(kernel, work, weights=weights, padding=_padding(plan, layer, reach, x.zero), **arguments)


def _padding(plan: Planner, layer: _Product, count: int, zero: int) -> View | None:
    return plan.constant(np.full(count + -count % 4, zero, np.uint8)) if layer.sources["taps_y"] else None


def _totals(weight: Rounded) -> Any:
    return weight.codes.flatten(1).sum(1, dtype=torch.int32).numpy()


def _integer_arguments(
    plan: Planner, layer: _Product, epilogue: Epilogue, grid: Grid | None, scales: Any, offsets: Any
) -> tuple[Size, dict[str, Argument]]:
    """The amount of work, and most fields of rl_int8_layer."""
    columns, residual = len(scales) // layer.groups, epilogue.residual
    quads, taps = layer.depth // 4, max(product(layer.sources[f"taps_{axis}"] for axis in "yx"), 1)
    work, row_block = gemm_blocking(layer.groups, layer.rows, columns, quads, columns * taps * quads, _ROW_MULTIPLE)
    arguments: dict[str, Argument] = dict.fromkeys(["coded_residual", "residual_scale", "residual_zero"])
    if isinstance(residual, Coded):
        codes, epilogue = plan.dense(residual.readable(plan), layer.order), replace(epilogue, residual=None)
        arguments = {"coded_residual": codes, "residual_scale": residual.scale, "residual_zero": residual.zero}
    return work, {
        **arguments | layer.sources | result_arguments(layer.y, grid) | epilogue.arguments(plan, None, layer.order),
        **{"scales": by_column(plan, scales, layer.groups), "offsets": by_column(plan, offsets, layer.groups)},
        **{"rows": layer.rows, "columns": columns, "depth": layer.depth, "row_block": row_block, "y_step": len(scales)},
    }
