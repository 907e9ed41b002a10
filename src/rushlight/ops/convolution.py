"""Convolution in one and two dimensions, on images with their channels last."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from rushlight import kernels
from rushlight.errors import UnsupportedError
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Call, Operand, Value
from rushlight.ir.sizes import Shape, product, static
from rushlight.ir.types import TensorType
from rushlight.ops.epilogue import Epilogue
from rushlight.ops.joining import constant_pad
from rushlight.ops.matmul import gemm_blocking, multiply
from rushlight.ops.registry import expands, layer
from rushlight.ops.windows import CHANNELS_LAST, Window, channels_last, pair, require_float32
from rushlight.ops.winograd import suits_winograd, winograd
from rushlight.plan.packing import PANEL, pack
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Argument
from rushlight.plan.views import View

aten = torch.ops.aten
_FEW_CHANNELS = 8


@expands("conv1d conv2d")
def _as_convolution(builder: Builder, out: TensorType, x: Value, weight: Value, bias: Operand, **attrs: Any) -> Operand:
    if out.rank != weight.tensor_type.rank:  # PyTorch's own rule adds the missing batch axis.
        return None
    return builder.call(aten.convolution.default, x, weight, bias, transposed=False, output_padding=(0,), **attrs)


def takes_padding(convolution: Call, pad: Call) -> bool:
    """Whether the kernel can treat a call before it as more of its own padding."""
    if convolution.callee is not aten.convolution.default or pad.callee is not aten.constant_pad_nd.default:
        return False
    amounts = pad.attrs["pad"]
    is_spatial = len(amounts) <= 2 * (pad.tensor_type.rank - 2)
    return is_spatial and pad.attrs["value"] == 0 and all(isinstance(each, int) and each >= 0 for each in amounts)


@layer("convolution")
def _convolution(
    plan: Planner,
    out: TensorType,
    epilogue: Epilogue,
    x: View,
    weight: View,
    bias: View | None,
    *,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> View:
    if transposed or out.rank > 4:
        raise UnsupportedError(f"{'transposed' if transposed else '3-D'} convolution is not supported")
    require_float32(x)
    order = (0, *range(2, out.rank), 1)
    result = plan.allocate(out, order)
    if out.count == 0:
        return result
    left, _, top, *_ = (*epilogue.padding, 0, 0, 0)
    window = Window(weight.shape[2:], pair(stride), pair(dilation), (top + padding[0], left + padding[-1]))
    if out.rank == 3:
        window = Window((1, *window.taps), (1, stride[0]), (1, dilation[0]), (0, window.padding[1]))
    x, weight, y = (plan.reshape(view, _as_images(view.shape)) for view in (x, weight, result))

    fused = epilogue.arguments(plan, bias, order)
    if groups == x.shape[1] == y.shape[1] > 1:
        _depthwise(plan, channels_last(plan, x), weight, y, window, fused)
    elif groups == 1 and suits_winograd(weight, y, window):
        winograd(plan, channels_last(plan, x), weight, y, window, fused)
    else:
        _dense(plan, x, weight, y, window, groups, fused)
    return result


def _as_images(shape: Shape) -> Shape:
    return shape if len(shape) == 4 else (*shape[:2], 1, shape[2])


def _zeros(plan: Planner, count: int) -> View:
    return plan.constant(np.zeros(count, np.float32))


def _depthwise(plan: Planner, x: View, weight: View, y: View, window: Window, fused: dict[str, Argument]) -> None:
    weights = plan.dense(weight, (1, 2, 3, 0))
    arguments = {"weights": weights, "channels": x.shape[1], **window.arguments(x, y), **fused}
    rows = product((y.shape[0], y.shape[2]))
    if window.taps == (3, 3) and window.stride[1] <= 2 and window.dilation[1] == 1 and fused["residual"] is None:
        plan.call(kernels.DEPTHWISE_3X3, rows, zeros=_zeros(plan, PANEL), **arguments)
    else:
        plan.call(kernels.DEPTHWISE, rows, **arguments)


def _dense(
    plan: Planner, x: View, weight: View, y: View, window: Window, groups: int, fused: dict[str, Argument]
) -> None:
    columns, depth = y.shape[1] // groups, static(weight.shape[1], "the number of channels")
    rows, whole_depth = product((y.shape[0], *y.shape[2:])), product(weight.shape[1:])
    matrices = plan.reshape(weight.permuted(CHANNELS_LAST), (1, groups, columns, whole_depth))
    weights = pack(plan, matrices.permuted((0, 1, 3, 2))).selected(0, 0)

    if window == Window((1, 1)) and x.shape[2:] == y.shape[2:]:
        x, y = (plan.rows(channels_last(plan, each).permuted(CHANNELS_LAST)) for each in (x, y))
        x, y = plan.reshape(x, (rows, groups, depth)), plan.reshape(y, (rows, groups, columns))
        multiply(plan, x.moved(1, 0), weights, y.moved(1, 0), fused)
        return

    row_floats = depth * min(product(window.stride), product(window.taps))
    if groups == 1 and depth < _FEW_CHANNELS and window.dilation[1] == 1:
        x, window, depth = _whole_rows_as_taps(plan, x, y, window)
    x = channels_last(plan, x)
    work, row_block = gemm_blocking(groups, rows, columns, row_floats, whole_depth * columns)
    plan.call(
        kernels.CONVOLUTION,
        work,
        **{"x_batch": depth, "x_step": 0, "y_batch": columns, "y_step": y.shape[1]},
        **{"weights": weights, "weights_batch": weights.strides[0], "zeros": _zeros(plan, depth)},
        **{"rows": rows, "columns": columns, "depth": depth, "row_block": row_block},
        **window.arguments(x, y),
        **fused,
    )


def _whole_rows_as_taps(plan: Planner, x: View, y: View, window: Window) -> tuple[View, Window, int]:
    """With few channels a tap is too short to loop over. Once the sides are padded, a row of taps is one long tap."""
    (taps_y, taps_x), left = window.taps, window.padding[1]
    reach = (y.shape[3] - 1) * window.stride[1] + taps_x - left - x.shape[3]
    right = max(reach, 0) if isinstance(reach, int) else taps_x + left
    if left or right:
        padded = TensorType(x.dtype, (*x.shape[:3], x.shape[3] + left + right))
        x = constant_pad(plan, padded, x, (left, right), 0, CHANNELS_LAST)
    window = replace(window, taps=(taps_y, 1), padding=(window.padding[0], 0))
    return plan.dense(x, CHANNELS_LAST), window, static(taps_x * x.shape[1], "the window")
