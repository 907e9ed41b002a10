"""Cuts images into patches, and adds overlapping patches together again, as transposed convolution does too."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from rushlight.ir.sizes import Shape, blocks, product, simplified
from rushlight.ir.types import TensorType
from rushlight.kernels.common.layer import Epilogue
from rushlight.kernels.common.window import Window, channels_last_order
from rushlight.kernels.convolution import OVERLAP_ADD, Patches
from rushlight.ops.registry import lowers
from rushlight.plan.loops import Loops, all_of, is_inside
from rushlight.plan.padding import constant_pad
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, apply, position, reduce
from rushlight.plan.views import View


def _patch_counts(window: Window, sizes: Shape) -> Shape:
    by_axis = zip(sizes, window.taps, window.stride, window.dilation, window.padding, strict=True)
    return tuple(blocks(size + 2 * pad - gap * (taps - 1), stride) for size, taps, stride, gap, pad in by_axis)


@lowers("im2col")
def _cut(plan: Planner, out: TensorType, x: View, kernel_size: Sequence[int], **sliding: Sequence[int]) -> View:
    window = Window.of(2, kernel_size, **sliding)
    counts, (top, left) = _patch_counts(window, x.shape[-2:]), window.padding
    if top or left:
        padded = TensorType(x.dtype, (*x.shape[:-2], x.shape[-2] + 2 * top, x.shape[-1] + 2 * left))
        x = constant_pad(plan, padded, x, (left, left, top, top), 0)
    steps = (simplified(a * b) for a, b in zip(x.strides[-2:] * 2, window.dilation + window.stride, strict=True))
    patches = replace(x, shape=(*x.shape[:-2], *window.taps, *counts), strides=(*x.strides[:-2], *steps))
    return plan.reshape(patches, out.shape)


@lowers("col2im")
def _fold(
    plan: Planner, out: TensorType, x: View, output_size: Shape, kernel_size: Sequence[int], **sliding: Sequence[int]
) -> View:
    window = Window.of(2, kernel_size, **sliding)
    images = (product(out.shape[:-3]), out.shape[-3])
    patches = plan.reshape(x, (*images, *window.taps, *_patch_counts(window, out.shape[-2:])))
    patches = patches.permuted((0, 1, 4, 5, 2, 3))
    y = plan.allocate(TensorType(out.dtype, (*images, *out.shape[-2:])), channels_last_order(4))
    if out.dtype == torch.float32:
        OVERLAP_ADD.lower(plan, Patches(patches, y, window, Epilogue()))
    else:
        loops = Loops(y.shape + window.taps)
        outputs, taps = ([loops.counter(axis) for axis in axes] for axes in ((2, 3), (4, 5)))
        covers, places = covering_patch(window, outputs, taps, patches.shape[2:4])
        term = loops.read_where(covers, patches, (0, 1, *places, 4, 5), 0)
        plan.store(loops.spread(y, range(4)), reduce("max" if out.dtype == torch.bool else "sum", term), (4, 5))
    return plan.reshape(y, out.shape)


def covering_patch(
    window: Window, outputs: Sequence[Scalar], taps: Sequence[Scalar], counts: Shape
) -> tuple[Scalar, list[Scalar]]:
    """Whether there is a patch whose tap lands on an output, and which."""
    tests, places = [], []
    for axis, (output, tap) in enumerate(zip(outputs, taps, strict=True)):
        corner = output + position(window.padding[axis]) - tap * position(window.dilation[axis])
        stride = position(window.stride[axis])
        places.append(apply("quotient", corner, stride))
        tests.append((places[-1] * stride).equals(corner) & is_inside(places[-1], counts[axis]))
    return all_of(tests), places
