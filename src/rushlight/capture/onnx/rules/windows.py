"""The attributes that convolutions and poolings share."""

from collections.abc import Sequence
from typing import NamedTuple

from rushlight.capture.onnx.extents import at_most, blocks, equal, least, most, quotient
from rushlight.capture.onnx.node import choice
from rushlight.capture.onnx.tensors import Tensor
from rushlight.errors import Error, UnsupportedError
from rushlight.ir.sizes import Shape, Size, simplified, static


class Window(NamedTuple):
    """Each field has an item for each spatial axis."""

    sizes: Shape
    taps: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    before: Sequence[Size]
    after: Sequence[Size]

    @property
    def reaches(self) -> list[int]:
        return [(taps - 1) * gap + 1 for taps, gap in zip(self.taps, self.dilations, strict=True)]

    def outputs(self, rounds_up: bool = False) -> list[Size]:
        """A last window that hangs over must still start ahead of the padding."""
        counts = []
        for size, reach, stride, before, after in zip(self.sizes, self.reaches, self.strides, *self[-2:], strict=True):
            room = size + before + after - reach
            last = least(blocks(room, stride), quotient(size + before - 1, stride)) if rounds_up else None
            counts.append(simplified(1 + (quotient(room, stride) if last is None else last)))
        return counts


def taps_of(weight: Tensor) -> list[int]:
    return [static(each, "the size of a window") for each in weight.shape[2:]]


def window_of(
    sizes: Shape,
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
) -> Window:
    rank = len(sizes)
    pads = pads if pads and auto_pad == "NOTSET" else [0] * 2 * rank
    window = Window(sizes, kernel_shape, strides or [1] * rank, dilations or [1] * rank, pads[:rank], pads[rank:])
    if not 1 <= rank <= 3 or {*map(len, window)} != {rank}:
        raise UnsupportedError(
            f"its window must have one to three axes, as its input does, and it has {len(kernel_shape)}"
        )
    if min(*kernel_shape, *window.strides, *window.dilations) < 1 or min(pads) < 0:
        raise Error("its window has a size or a step below 1, or a negative padding")
    if choice("auto_pad", auto_pad, {"NOTSET": False, "VALID": False, "SAME_UPPER": True, "SAME_LOWER": True}):
        by_axis = zip(sizes, window.strides, window.reaches, strict=True)
        totals = [most((blocks(size, stride) - 1) * stride + reach - size, 0) for size, stride, reach in by_axis]
        before, after = halves(totals, auto_pad == "SAME_UPPER")
        return window._replace(before=before, after=after)
    return window


def halves(totals: Sequence[Size], is_more_after: bool) -> tuple[list[Size], list[Size]]:
    less = [quotient(each, 2) for each in totals]
    more = [simplified(total - each) for total, each in zip(totals, less, strict=True)]
    return (less, more) if is_more_after else (more, less)


def checked_outputs(x: Tensor, window: Window, rounds_up: bool = False) -> list[Size]:
    """A size from the data may be 0, and the result is then empty too."""
    outputs = window.outputs(rounds_up)
    for size, count in zip(window.sizes, outputs, strict=True):
        is_empty = least(equal(size, 0), equal(count, 0))
        x.graph.require(most(at_most(1, count), is_empty), f"{x.type} is smaller than its window")
    return outputs
