"""With few channels, a row of a window's taps is read as one long tap."""

from collections.abc import Sequence

from rushlight.ir.sizes import Size
from rushlight.ir.types import TensorType
from rushlight.kernels.common.window import Window, channels_last_order
from rushlight.plan.padding import constant_pad
from rushlight.plan.planner import Planner
from rushlight.plan.views import View

_FEW_CHANNELS = 8


def takes_whole_rows(groups: Size, channels: int, dilation: Sequence[Size]) -> bool:
    """A tap of fewer channels costs more to find than to multiply."""
    return bool(groups == 1 and channels < _FEW_CHANNELS and dilation[-1] == 1)


def whole_rows_as_taps(plan: Planner, x: View, y: View, window: Window, zero: int = 0) -> tuple[View, Window]:
    """Once the sides are padded, a row of taps is one long tap."""
    taps, left, order = window.taps[-1], window.padding[-1], channels_last_order(x.rank)
    reach = (y.shape[-1] - 1) * window.stride[-1] + taps - left - x.shape[-1]
    right = max(reach, 0) if isinstance(reach, int) else taps + left
    if left or right:
        padded = TensorType(x.dtype, (*x.shape[:-1], x.shape[-1] + left + right))
        x = constant_pad(plan, padded, x, (left, right), zero, order)
    window = window[:-1] + Window.of(1, (1,), window.stride[-1:])
    starts = plan.dense(x, order).sliced(x.rank - 1, 0, x.shape[-1] - taps + 1)  # So no tap reaches past the buffer.
    return starts, window
