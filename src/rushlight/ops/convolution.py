"""Convolution in one to three dimensions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import torch

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Call, Operand, Value
from rushlight.ir.sizes import Shape, blocks, product
from rushlight.ir.types import TensorType
from rushlight.kernels.common.layer import CONVOLUTIONS, Convolution, Epilogue, Product
from rushlight.kernels.common.layouts import prefers_planes, repays_transposes, saved_by_planes
from rushlight.kernels.common.window import Window, channels_last_order, tap_places, widened
from rushlight.kernels.convolution import OVERLAP_ADD, Patches
from rushlight.kernels.gemm import MATMUL
from rushlight.kernels.planar import PLANAR_CONVOLUTION, PLANAR_OVERLAP_ADD, PLANAR_SLIDING
from rushlight.ops.patches import covering_patch
from rushlight.ops.registry import expands, layer
from rushlight.plan.loops import Loops
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import reduce
from rushlight.plan.views import View

aten = torch.ops.aten


def _as_convolution(builder: Builder, out: TensorType, x: Value, weight: Value, bias: Operand, **attrs: Any) -> Operand:
    if out.rank == weight.tensor_type.rank:
        return builder.add(out, aten.convolution.default, x, weight, bias, **attrs)
    batch_of_one, x = replace(out, shape=(1, *out.shape)), builder.call(aten.unsqueeze.default, x, 0)
    batched = _as_convolution(builder, batch_of_one, x, weight, bias, **attrs)
    return builder.add(out, aten.reshape.default, batched, shape=out.shape)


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
    result = builder.call(aten.conv1d.default, x, weight, bias, (1,), (pad,))
    return builder.call(aten.permute.default, result, (2, 0, 1))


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
    y = plan.allocate(out, channels_last_order(out.rank))
    if out.count == 0:
        return y
    window = Window.of(out.rank - 2, weight.shape[2:], stride, dilation, padding).padded(epilogue.padding)
    # From here on, weights are [group, output, input, *taps].
    weight = plan.reshape(weight, (groups, weight.shape[0] // groups, *weight.shape[1:]))
    weight = weight.moved(1, 2) if transposed else weight

    if out.dtype != torch.float32:
        _in_any_dtype(plan, x, weight, bias, y, window, transposed)
        return y
    return (_transposed if transposed else _ordinary)(plan, x, weight, y, window, replace(epilogue, bias=bias))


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


def _transposed(plan: Planner, x: View, weight: View, y: View, window: Window, epilogue: Epilogue) -> View:
    """A matrix product turns each input pixel into a patch, and the patches are added where they overlap."""
    by_axis = zip(window.taps, window.dilation, window.padding, strict=True)
    mirrored = tuple((taps - 1) * gap - pad for taps, gap, pad in by_axis)
    if set(window.stride) == {1} and all(isinstance(each, int) and each >= 0 for each in mirrored):
        for axis, taps in enumerate(window.taps, 3):  # With no stride, it is an ordinary convolution in a mirror.
            weight = weight.sliced(axis, taps - 1, taps, -1)
        return _ordinary(plan, x, weight, y, replace(window, padding=mirrored), epilogue)
    if _has_even_phases(weight, window) and epilogue.residual is None:
        return _by_phases(plan, x, weight, y, window, epilogue)

    if planes := _by_planes(plan, x, weight, y, window, epilogue):
        return planes

    groups, columns, depth = weight.shape[:3]
    pixels, taps = product((x.shape[0], *x.shape[2:])), product(window.taps)
    rows = plan.reshape(plan.rows(x.moved(1, -1)), (pixels, groups, depth))
    weight = plan.reshape(weight, (groups, columns, depth, taps))
    patches = plan.allocate(TensorType(y.dtype, (pixels, groups, taps, columns)), (0, 2, 1, 3) if depth == 1 else None)
    if depth == 1:
        loops, weight = Loops(patches.shape), plan.dense(weight.selected(2, 0), (2, 0, 1))
        plan.store(patches, loops.read(rows.selected(2, 0), (0, 1)) * loops.read(weight, (1, 3, 2)))
    else:
        matrices = plan.reshape(weight.moved(1, 3), (groups, depth, taps * columns)).moved(1, 2)
        products = plan.reshape(patches, (pixels, groups, taps * columns)).moved(1, 0)
        MATMUL.lower(plan, Product(rows.moved(1, 0), matrices, products, Epilogue()))
    patches = plan.reshape(patches.moved(1, 2), (x.shape[0], *x.shape[2:], *window.taps, y.shape[1]))
    epilogue = epilogue.laid_out(plan, epilogue.bias, channels_last_order(y.rank))
    OVERLAP_ADD.lower(plan, Patches(patches.moved(-1, 1), y, window, epilogue))
    return y


def _by_planes(plan: Planner, x: View, weight: View, y: View, window: Window, epilogue: Epilogue) -> View | None:
    """With a plane for each tap of each channel, if that is faster."""
    (groups, columns, depth), (images, channels, *_), places = weight.shape[:3], y.shape, x.shape[2:]
    planes = plan.allocate(TensorType(y.dtype, (images, channels, *window.taps, *places)))
    patches = planes.permuted((0, 1, *range(y.rank, planes.rank), *range(2, y.rank)))
    sums = Patches(patches, View.dense(y.buffer, y.shape), window, Epilogue())

    single = Window.of(max(window.rank, 2), (1,))
    shape = groups, product((columns, *window.taps)), depth, *single.taps
    products = widened(plan, plan.reshape(planes, (images, groups * shape[1], *places)), 2)
    problem = Convolution(widened(plan, x, 2), View.dense(weight.buffer, shape), products, Epilogue(), single)
    saving = saved_by_planes(plan.machine, PLANAR_CONVOLUTION, MATMUL, problem)
    saving += saved_by_planes(plan.machine, PLANAR_OVERLAP_ADD, OVERLAP_ADD, sums)
    if not repays_transposes(plan, saving, y, x, epilogue.residual):
        return None
    PLANAR_CONVOLUTION.lower(plan, replace(problem, weight=plan.reshape(weight.moved(2, -1), shape)))
    PLANAR_OVERLAP_ADD.lower(plan, replace(sums, epilogue=epilogue.laid_out(plan, epilogue.bias)))
    return sums.y


def _has_even_phases(weight: View, window: Window) -> bool:
    by_axis = list(zip(window.taps, window.stride, window.dilation, window.padding, strict=True))
    is_fixed = all(isinstance(each, int) for axis in by_axis for each in axis) and weight.shape[0] == 1
    return is_fixed and all(taps % stride == 0 and gap == 1 and pad < taps for taps, stride, gap, pad in by_axis)


def _by_phases(plan: Planner, x: View, weight: View, y: View, window: Window, epilogue: Epilogue) -> View:
    """The outputs at one phase of the stride are an ordinary convolution. So one with more channels makes them all."""
    (_, columns, depth), axes = weight.shape[:3], range(window.rank)
    taps = [each // stride for each, stride in zip(window.taps, window.stride, strict=True)]
    skipped, cropped = zip(*map(divmod, window.padding, window.stride), strict=True)
    places = [blocks(y.shape[2 + axis] + cropped[axis], window.stride[axis]) for axis in axes]
    wide = product((*window.stride, columns))

    weight = plan.reshape(weight, (columns, depth, *chain(*zip(taps, window.stride, strict=True))))
    for axis in axes:
        weight = weight.sliced(2 + 2 * axis, taps[axis] - 1, taps[axis], -1)
    weight = weight.permuted([*(3 + 2 * axis for axis in axes), 0, 1, *(2 + 2 * axis for axis in axes)])
    bias = epilogue.bias and plan.reshape(epilogue.bias.broadcast((*window.stride, columns)), (wide,))
    phases = _ordinary(
        plan,
        x,
        plan.reshape(weight, (1, wide, depth, *taps)),
        plan.allocate(TensorType(y.dtype, (y.shape[0], wide, *places)), channels_last_order(y.rank)),
        Window.of(window.rank, taps, padding=[taps[axis] - 1 - skipped[axis] for axis in axes]),
        replace(epilogue, bias=bias),
    )
    result = _interleaved(plan, phases, window.stride)
    for axis in axes:
        result = result.sliced(2 + axis, cropped[axis], y.shape[2 + axis])
    return result


def _interleaved(plan: Planner, phases: View, strides: Shape) -> View:
    """[image, phase and channel, *places] as [image, channel, *places and phases], in the same layout."""
    (images, wide, *places), rank = phases.shape, len(strides)
    apart = plan.reshape(phases, (images, *strides, wide // product(strides), *places))
    apart = apart.permuted([0, rank + 1, *chain(*((rank + 2 + axis, 1 + axis) for axis in range(rank)))])
    shape = (*apart.shape[:2], *map(product, zip(places, strides, strict=True)))
    order = channels_last_order(apart.rank) if phases.has_unit_stride(1) else None
    return apart.reshaped(shape) or plan.reshape(plan.dense(apart, order), shape)


def _ordinary(plan: Planner, x: View, weight: View, y: View, window: Window, epilogue: Epilogue) -> View:
    """Returns y, or its buffer as planes."""
    window = window.widened(2)
    weight = plan.reshape(weight, (*weight.shape[:3], *window.taps))
    problem = Convolution(widened(plan, x, 2), weight, widened(plan, y, 2), epilogue, window)
    rival = CONVOLUTIONS.cheapest(problem, plan.machine)
    planar = max(PLANAR_CONVOLUTION, PLANAR_SLIDING, key=lambda k: saved_by_planes(plan.machine, k, rival, problem))
    is_planar = prefers_planes(plan, planar, rival, problem, epilogue.residual)
    order = None if is_planar else channels_last_order(y.rank)
    y = View.dense(y.buffer, y.shape, order)
    problem = replace(problem, y=widened(plan, y, 2), epilogue=epilogue.laid_out(plan, epilogue.bias, order))
    (planar if is_planar else CONVOLUTIONS).lower(plan, problem)
    return y
