"""Convolutions, and the adding up of patches."""

from collections.abc import Sequence
from typing import Any

from rushlight.capture.onnx import known
from rushlight.capture.onnx.extents import extent, most, quotient
from rushlight.capture.onnx.node import Node, rule
from rushlight.capture.onnx.rules.windows import checked_outputs, halves, taps_of, window_of
from rushlight.capture.onnx.tensors import Tensor
from rushlight.ir.sizes import Size, product, simplified


@rule("Conv")
def convolution(
    node: Node, x: Tensor, weight: Tensor, bias: Any = None, group: int = 1, kernel_shape: Any = None, **attrs: Any
) -> Tensor:
    window = window_of(x.shape[2:], taps_of(weight), **attrs)
    shape, x = (x.shape[0], weight.shape[0], *checked_outputs(x, window)), x.sized(1, weight.shape[1] * group)
    shared = [min(extent(each)[0] for each in pair) for pair in zip(window.before, window.after, strict=True)]
    x = x.pad(*([amount - both for amount, both in zip(side, shared, strict=True)] for side in window[-2:]))
    return x.shaped(shape, f"conv{len(shared)}d", weight, bias, window.strides, shared, window.dilations, group)


@rule("ConvTranspose")
def _transposed(
    node: Node,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    group: int = 1,
    kernel_shape: Any = None,
    auto_pad: str = "NOTSET",
    output_padding: Sequence[int] = (),
    output_shape: Sequence[Size] = (),
    **attrs: Any,
) -> Tensor:
    window, x = window_of(x.shape[2:], taps_of(weight), **attrs), x.sized(1, weight.shape[0])
    axes, (before, after) = range(len(window.sizes)), window[-2:]
    whole = [(window.sizes[n] - 1) * window.strides[n] + window.reaches[n] for n in axes]
    widened = [whole[n] + (output_padding[n] if output_padding else 0) for n in axes]
    if auto_pad.startswith("SAME") and not output_shape:
        output_shape = [window.sizes[n] * window.strides[n] for n in axes]
    if lengths := list(output_shape[-len(axes) :]):
        before, _ = halves([most(widened[n] - lengths[n], 0) for n in axes], auto_pad == "SAME_UPPER")
    lengths = lengths or [simplified(widened[n] - before[n] - after[n]) for n in axes]

    def transposed(sizes: Sequence[Size], bias: Tensor | None, padding: Any, extra: Any) -> Tensor:
        shape = (x.shape[0], weight.shape[1] * group, *sizes)
        return x.shaped(
            shape, "convolution", weight, bias, window.strides, padding, window.dilations, True, extra, group
        )

    extra = [simplified(lengths[n] - whole[n] + 2 * before[n]) for n in axes]
    if all(isinstance(before[n] + extra[n], int) and 0 <= extra[n] < window.strides[n] for n in axes):
        return transposed(lengths, bias, before, extra)
    result = transposed(whole, None, [0] * len(axes), [0] * len(axes))
    result = result.pad([-each for each in before], [lengths[n] + before[n] - whole[n] for n in axes])
    return result + bias.along(1, x.rank) if bias else result


@rule("Col2Im")
def _add_patches(node: Node, x: Tensor, image_shape: Tensor, block_shape: Tensor, **attrs: Any) -> Tensor:
    """Each element is added at its place in the padded image."""
    window = window_of(tuple(known.sizes(image_shape)), known.numbers(block_shape), **attrs)
    rank, counts, graph = len(window.sizes), checked_outputs(x, window), node.graph
    padded, places = [*map(sum, zip(window.sizes, *window[-2:], strict=True))], graph.constant(0)
    for axis in range(rank):
        taps = graph.arange(window.taps[axis]).along(axis, 2 * rank) * window.dilations[axis]
        starts = graph.arange(counts[axis]).along(rank + axis, 2 * rank) * window.strides[axis]
        places = places * padded[axis] + taps + starts
    planes = (x.shape[0], quotient(x.shape[1], product(window.taps)))
    x, image = x.reshape((*planes, places.count)), graph.full((*planes, product(padded)), 0, x.dtype)
    image = image.like("scatter_add", 2, places.reshape((places.count,)).expand(x.shape), x).reshape((*planes, *padded))
    return image.pad(*([-each for each in side] for side in window[-2:]))
