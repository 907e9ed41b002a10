"""What convolution, pooling and resizing share: images with their channels last, and a window that slides over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rushlight.ir.sizes import Shape, Size
from rushlight.plan.loops import all_of, is_inside
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, position
from rushlight.plan.steps import Argument
from rushlight.plan.views import View


def channels_last_order(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank), 1)


def channels_last(plan: Planner, images: View) -> View:
    return images if images.has_unit_stride(1) else plan.dense(images, channels_last_order(images.rank))


def widened(plan: Planner, images: View, axes: int) -> View:
    """[image, channel, ...] with spatial axes of size 1 in front, so that there are at least `axes`."""
    return plan.reshape(images, (*images.shape[:2], *[1] * (axes + 2 - images.rank), *images.shape[2:]))


@dataclass(frozen=True)
class Window:
    """Each field has a number for each spatial axis. `padding` is what comes before the image."""

    taps: Shape
    stride: Shape
    dilation: Shape
    padding: Shape

    @staticmethod
    def of(
        axes: int,
        taps: Sequence[Size],
        stride: Sequence[Size] = (1,),
        dilation: Sequence[Size] = (1,),
        padding: Sequence[Size] = (0,),
    ) -> "Window":
        """ATen lets one number stand for every axis."""
        return Window(*(tuple(each) * (axes // len(each)) for each in (taps, stride, dilation, padding)))

    @property
    def rank(self) -> int:
        return len(self.taps)

    def __getitem__(self, axes: slice) -> "Window":
        return Window(self.taps[axes], self.stride[axes], self.dilation[axes], self.padding[axes])

    def __add__(self, inner: "Window") -> "Window":
        return Window(*(getattr(self, name) + getattr(inner, name) for name in vars(self)))

    def widened(self, axes: int) -> "Window":
        return Window.of(axes - self.rank, (1,)) + self

    def padded(self, pad: Sequence[Size]) -> "Window":
        """With more padding, spelled as in F.pad."""
        more = (*pad[::2], 0, 0, 0)[: self.rank][::-1]
        return replace(self, padding=tuple(a + b for a, b in zip(self.padding, more, strict=True)))

    def arguments(self, x: View, y: View) -> dict[str, Argument]:
        """The fields of rl_window for [image, channel, row, column] views, and of rl_planes if they are volumes."""
        by_axis = {
            "planes height width": x.shape[2:],
            "out_planes out_height out_width": y.shape[2:],
            "plane_step row_step pixel_step": x.strides[2:],
            "taps_z taps_y taps_x": self.taps,
            "stride_z stride_y stride_x": self.stride,
            "dilation_z dilation_y dilation_x": self.dilation,
            "pad_front pad_top pad_left": self.padding,
        }
        fields: dict[str, Argument] = {"x": x, "y": y, "image_step": x.strides[0]}
        for names, values in by_axis.items():
            fields.update(zip(names.split()[-self.rank :], values, strict=True))
        return fields


def tap_places(
    window: Window, outputs: Sequence[Scalar], taps: Sequence[Scalar], sizes: Shape
) -> tuple[Scalar, list[Scalar]]:
    """Whether a tap of an output's window is inside the image, and where."""
    places = [
        output * position(stride) + tap * position(dilation) - position(padding)
        for output, tap, stride, dilation, padding in zip(
            outputs, taps, window.stride, window.dilation, window.padding, strict=True
        )
    ]
    return all_of(list(map(is_inside, places, sizes))), places
