"""Convolution in one to three dimensions, on images with their channels last."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from rushlight import kernels
from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Call, Operand, Value
from rushlight.ir.sizes import Size, blocks, product, same, static
from rushlight.ir.types import TensorType
from rushlight.ops.control import either
from rushlight.ops.epilogue import Epilogue
from rushlight.ops.joining import constant_pad
from rushlight.ops.matmul import gemm_blocking, multiply
from rushlight.ops.patches import covering_patch, overlap_add
from rushlight.ops.registry import expands, layer
from rushlight.ops.sparse import multiply_sparse, suits_sparse
from rushlight.ops.windows import Loops, Window, channels_last, channels_last_order, tap_places, widened
from rushlight.ops.winograd import suits_winograd, winograd
from rushlight.plan.packing import PANEL, pack
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import reduce
from rushlight.plan.steps import Argument
from rushlight.plan.views import View

aten = torch.ops.aten
_FEW_CHANNELS = 8


def _as_convolution(builder: Builder, out: TensorType, x: Value, weight: Value, bias: Operand, **attrs: Any) -> Operand:
    if out.rank == weight.tensor_type.rank:
        return builder.add(out, aten.convolution.default, x, weight, bias, **attrs)
    batch_of_one, x = replace(out, shape=(1, *out.shape)), builder.call(aten.unsqueeze.default, x, 0)
    return builder.add(
        out, aten.reshape.default, _as_convolution(builder, batch_of_one, x, weight, bias, **attrs), shape=out.shape
    )


_forward = partial(_as_convolution, transposed=False, output_padding=(0,))
expands("conv1d conv2d conv3d")(_forward)
expands("conv_transpose1d conv_transpose2d.input conv_transpose3d.input")(partial(_as_convolution, transposed=True))


@expands("conv1d.padding conv2d.padding conv3d.padding")
def _named_padding(
    builder: Builder, out: TensorType, x: Value, weight: Value, bias: Operand, padding: str, **attrs: Any
) -> Operand:
    """Padding to the same size puts the odd element at the end."""
    window = Window.of(weight.tensor_type.rank - 2, weight.tensor_type.shape[2:], dilation=attrs["dilation"])
    totals = [(taps - 1) * gap * (padding == "same") for taps, gap in zip(window.taps, window.dilation, strict=True)]
    x = builder.call(aten.constant_pad_nd.default, x, [each for total in totals[::-1] for each in (0, total % 2)])
    return _forward(builder, out, x, weight, bias, padding=tuple(total // 2 for total in totals), **attrs)


@expands("_convolution")
def _without_backend_flags(builder: Builder, out: TensorType, *tensors: Operand, **attrs: Any) -> Operand:
    flags = ("benchmark", "deterministic", "cudnn_enabled", "allow_tf32")
    return builder.add(out, aten.convolution.default, *tensors, **{k: v for k, v in attrs.items() if k not in flags})


@expands("conv_tbc")
def _time_first(builder: Builder, out: TensorType, x: Value, weight: Value, bias: Value, pad: int) -> Operand:
    x, weight = builder.call(aten.permute.default, x, (1, 2, 0)), builder.call(aten.permute.default, weight, (2, 1, 0))
    return builder.call(
        aten.permute.default, builder.call(aten.conv1d.default, x, weight, bias, (1,), (pad,)), (2, 0, 1)
    )


def takes_padding(convolution: Call, pad: Call) -> bool:
    """Whether the kernel can treat a call before it as more of its own padding."""
    if convolution.callee is not aten.convolution.default or pad.callee is not aten.constant_pad_nd.default:
        return False
    amounts = pad.attrs["pad"]
    is_spatial = len(amounts) <= 2 * (pad.tensor_type.rank - 2) and not convolution.attrs["transposed"]
    return is_spatial and pad.attrs["value"] == 0 and all(isinstance(each, int) and each >= 0 for each in amounts)


@layer("convolution")
def convolution(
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
    output_padding: Sequence[int],  # It decides only the result's shape.
    groups: int,
) -> View:
    order = channels_last_order(out.rank)
    y = plan.allocate(out, order)
    if out.count == 0:
        return y
    window = Window.of(out.rank - 2, weight.shape[2:], stride, dilation, padding).padded(epilogue.padding)
    # From here on, weights are [group, output, input, *taps].
    weight = plan.reshape(weight, (groups, weight.shape[0] // groups, *weight.shape[1:]))
    weight = weight.moved(1, 2) if transposed else weight

    if out.dtype != torch.float32:
        _in_any_dtype(plan, x, weight, bias, y, window, transposed)
    else:
        (_transposed if transposed else _ordinary)(plan, x, weight, y, window, epilogue.arguments(plan, bias, order))
    return y


def _in_any_dtype(
    plan: Planner, x: View, weight: View, bias: View | None, y: View, window: Window, transposed: bool
) -> None:
    """One nest over [image, group, output, *places, input, *taps]."""
    groups, columns, depth = weight.shape[:3]
    x = plan.reshape(x, (x.shape[0], groups, depth, *x.shape[2:]))
    y = plan.reshape(y, (y.shape[0], groups, columns, *y.shape[2:]))
    loops = Loops(y.shape + weight.shape[2:])
    summed = range(y.rank, len(loops.shape))
    outputs, taps = ([loops.counter(axis) for axis in axes] for axes in (range(3, y.rank), summed[1:]))
    inside, places = (covering_patch if transposed else tap_places)(window, outputs, taps, x.shape[3:])
    term = loops.read_where(inside, x, (0, 1, summed[0], *places), 0) * loops.read(weight, (1, 2, *summed))
    total = reduce("sum", term)
    if bias:
        total += loops.read(plan.reshape(bias, (groups, columns)), (1, 2))
    plan.store(loops.spread(y, range(y.rank)), total, summed)


def _transposed(plan: Planner, x: View, weight: View, y: View, window: Window, fused: dict[str, Argument]) -> None:
    """A matrix product turns each input pixel into a patch, and the patches are added where they overlap."""
    mirrored = [
        (taps - 1) * gap - pad for taps, gap, pad in zip(window.taps, window.dilation, window.padding, strict=True)
    ]
    if set(window.stride) == {1} and all(isinstance(each, int) and each >= 0 for each in mirrored):
        for axis, taps in enumerate(window.taps, 3):  # With no stride, it is an ordinary convolution in a mirror.
            weight = weight.sliced(axis, taps - 1, taps, -1)
        _ordinary(plan, x, weight, y, replace(window, padding=tuple(mirrored)), fused)
        return

    groups, columns, depth = weight.shape[:3]
    pixels, taps = product((x.shape[0], *x.shape[2:])), product(window.taps)
    rows = plan.reshape(plan.rows(x.moved(1, -1)), (pixels, groups, depth))
    weight = plan.reshape(weight, (groups, columns, depth, taps))
    patches = plan.allocate(TensorType(y.dtype, (pixels, groups, taps, columns)), (0, 2, 1, 3) if depth == 1 else None)
    if depth == 1:
        loops, weight = Loops(patches.shape), plan.dense(weight.selected(2, 0), (2, 0, 1))
        plan.store(patches, loops.read(rows.selected(2, 0), (0, 1)) * loops.read(weight, (1, 3, 2)))
    else:
        matrices = plan.reshape(weight.moved(1, 3), (1, groups, depth, taps * columns))
        products = plan.reshape(patches, (pixels, groups, taps * columns)).moved(1, 0)
        multiply(
            plan, rows.moved(1, 0), pack(plan, matrices).selected(0, 0), products, Epilogue().arguments(plan, None)
        )
    patches = plan.reshape(patches.moved(1, 2), (x.shape[0], *x.shape[2:], *window.taps, y.shape[1]))
    overlap_add(plan, patches.moved(-1, 1), y, window, fused)


def _ordinary(plan: Planner, x: View, weight: View, y: View, window: Window, fused: dict[str, Argument]) -> None:
    groups, columns, depth = weight.shape[:3]
    x, y, window = widened(plan, x, 2), widened(plan, y, 2), window.widened(2)
    weight = plan.reshape(weight, (groups, columns, depth, *window.taps))
    if groups != 1 and columns == depth == 1:
        _depthwise(plan, channels_last(plan, x), weight, y, window, fused)
    elif groups == 1 and _is_sparse_1x1(plan, x, weight, y, window):
        for axis, stride in enumerate(window.stride, 2):
            x = x.sliced(axis, 0, y.shape[axis], static(stride, "the stride"))
        rows, results = (plan.rows(each.moved(1, -1)) for each in (x, y))
        multiply_sparse(plan, rows, plan.reshape(weight, (columns, depth)), results, fused)
    elif window == Window.of(window.rank, (1,)) and x.shape[2:] == y.shape[2:]:
        _pixel_by_pixel(plan, x, weight, y, fused)
    else:
        either(
            plan,
            suits_winograd(weight.selected(0, 0), y, window) if groups == 1 and plan.has(kernels.WINOGRAD) else 0,
            lambda: winograd(plan, channels_last(plan, x), weight.selected(0, 0), y, window, fused),
            lambda: _dense(plan, x, weight, y, window, fused),
        )


def _is_sparse_1x1(plan: Planner, x: View, weight: View, y: View, window: Window) -> bool:
    sizes = tuple(blocks(size, stride) for size, stride in zip(x.shape[2:], window.stride, strict=True))
    if set(window.taps) != {1} or any(window.padding) or not all(map(same, sizes, y.shape[2:])):
        return False
    return suits_sparse(plan, plan.reshape(weight, weight.shape[1:3]), product((y.shape[0], *sizes)))


def zeros(plan: Planner, count: int) -> View:
    return plan.constant(np.zeros(count, np.float32))


def _depthwise(plan: Planner, x: View, weight: View, y: View, window: Window, fused: dict[str, Argument]) -> None:
    weights = plan.dense(weight, (*range(1, weight.rank), 0))
    arguments = {"weights": weights, "channels": x.shape[1], **window.arguments(x, y), **fused}
    rows = product((y.shape[0], *y.shape[2:-1]))
    can_slide = window.taps == (3, 3) and window.stride[1] <= 2 and window.dilation[1] == 1
    if window.rank == 3:
        plan.call(kernels.DEPTHWISE_3D, rows, **arguments)
    elif can_slide and fused["residual"] is None and plan.has(kernels.DEPTHWISE_3X3):
        plan.call(kernels.DEPTHWISE_3X3, rows, zeros=zeros(plan, PANEL), **arguments)
    else:
        plan.call(kernels.DEPTHWISE, rows, **arguments)


def _packed(plan: Planner, weight: View, planes: Size = 1) -> View:
    """[plane, group, panel, tap and input, PANEL], for each plane of the window apart."""
    groups, columns, depth, *taps = weight.shape
    matrices = plan.reshape(weight.moved(2, -1), (groups, columns, planes, product((*taps, depth)) // planes))
    return pack(plan, matrices.permuted((2, 0, 3, 1)))


def _pixel_by_pixel(plan: Planner, x: View, weight: View, y: View, fused: dict[str, Argument]) -> None:
    def by_group(images: View) -> View:
        rows = plan.rows(channels_last(plan, images).moved(1, -1))
        return plan.reshape(rows, (rows.shape[0], weight.shape[0], rows.shape[1] // weight.shape[0])).moved(1, 0)

    weights = _packed(plan, weight).selected(0, 0)
    multiply(plan, by_group(x), weights, by_group(y), fused)


def _dense(plan: Planner, x: View, weight: View, y: View, window: Window, fused: dict[str, Argument]) -> None:
    """A volume is computed a plane at a time, and images all at once."""
    groups, columns, depth = *weight.shape[:2], static(weight.shape[2], "the number of channels")
    is_volume = window.rank == 3
    weights = _packed(plan, weight, window.taps[0] if is_volume else 1)
    rows = product((1 if is_volume else y.shape[0], *y.shape[-2:]))
    row_floats = depth * min(product(window.stride), product(window.taps))
    work, row_block = gemm_blocking(groups, rows, columns, row_floats, product((columns, *weight.shape[2:])))

    if takes_whole_rows(groups, depth, window.dilation):
        x, window, depth = whole_rows_as_taps(plan, x, y, window)
    arguments: dict[str, Argument] = {
        **{"x_batch": depth, "x_step": 0, "y_batch": columns, "y_step": y.shape[1]},
        **{"weights": weights, "weights_batch": weights.strides[1], "zeros": zeros(plan, depth)},
        **{"rows": rows, "columns": columns, "depth": depth, "row_block": row_block},
        **window.arguments(channels_last(plan, x), y),
        **fused,
    }
    if is_volume:
        whole = product((y.shape[0], y.shape[2], work))
        plan.call(kernels.CONVOLUTION_3D, whole, plane_work=work, weights_plane=weights.strides[0], **arguments)
    else:
        plan.call(kernels.CONVOLUTION, work, **arguments)


def takes_whole_rows(groups: Size, channels: int, dilation: Sequence[Size]) -> bool:
    """With few channels a tap is too short to loop over."""
    return bool(groups == 1 and channels < _FEW_CHANNELS and dilation[-1] == 1)


def whole_rows_as_taps(plan: Planner, x: View, y: View, window: Window, zero: int = 0) -> tuple[View, Window, int]:
    """Once the sides are padded, a row of taps is one long tap."""
    taps, left, order = window.taps[-1], window.padding[-1], channels_last_order(x.rank)
    reach = (y.shape[-1] - 1) * window.stride[-1] + taps - left - x.shape[-1]
    right = max(reach, 0) if isinstance(reach, int) else taps + left
    if left or right:
        padded = TensorType(x.dtype, (*x.shape[:-1], x.shape[-1] + left + right))
        x = constant_pad(plan, padded, x, (left, right), zero, order)
    window = window[:-1] + Window.of(1, (1,), window.stride[-1:])
    starts = plan.dense(x, order).sliced(x.rank - 1, 0, x.shape[-1] - taps + 1)  # So no tap reaches past the buffer.
    return starts, window, static(taps * x.shape[1], "the window")
