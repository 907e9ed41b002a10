"""What convolution and pooling share: images with their channels last, and a window that slides over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from rushlight.errors import UnsupportedError
from rushlight.ir.sizes import Shape, Size
from rushlight.plan.planner import Planner
from rushlight.plan.steps import Argument
from rushlight.plan.views import View

CHANNELS_LAST = (0, 2, 3, 1)


def require_float32(view: View) -> None:
    if view.dtype != torch.float32:
        raise UnsupportedError(f"it is computed only in float32, not {view.dtype}")


def channels_last(plan: Planner, images: View) -> View:
    return images if images.has_unit_stride(1) else plan.dense(images, CHANNELS_LAST)


def pair(values: Sequence[Size]) -> tuple[Size, Size]:
    """ATen lets one number stand for both axes."""
    return values[0], values[-1]


@dataclass(frozen=True)
class Window:
    """Each field is (down, across). `padding` is what comes before the image."""

    taps: Shape
    stride: Shape = (1, 1)
    dilation: Shape = (1, 1)
    padding: Shape = (0, 0)

    def arguments(self, x: View, y: View) -> dict[str, Argument]:
        """The fields of rl_window, for [image, channel, row, column] views."""
        pairs = {
            ("height", "width"): x.shape[2:],
            ("out_height", "out_width"): y.shape[2:],
            ("row_step", "pixel_step"): x.strides[2:],
            ("taps_y", "taps_x"): self.taps,
            ("stride_y", "stride_x"): self.stride,
            ("dilation_y", "dilation_x"): self.dilation,
            ("pad_top", "pad_left"): self.padding,
        }
        fields = {name: value for names, values in pairs.items() for name, value in zip(names, values, strict=True)}
        return {"x": x, "y": y, "image_step": x.strides[0], **fields}
