"""From the values that a tensor takes in calibration to its scale and zero point."""

import numpy as np
import torch
from torch import Tensor

from rushlight.ir.nodes import Constant
from rushlight.ir.quantized import QUANT_MAX, SMALLEST_SCALE, QuantParams

_BINS = 1 << 16
# The middle of each bin. Those of infinity and NaN stay empty.
_MIDDLES = np.nan_to_num((np.arange(_BINS, dtype=np.uint32) << 16 | 0x8000).view(np.float32), posinf=0, neginf=0)
_SHARES = 2 ** -np.linspace(0, 4, 33)
_CHANNEL_MARGIN = 1.25  # One channel shows too few values for its largest to be among them.
_QUIET_CHANNEL = 1 / 16  # of the typical range. One that stays below this may only not have fired yet.


class Histogram:
    """A float's upper half is its bin, so the bins fit any range, and one pass over the data is enough."""

    def __init__(self) -> None:
        self.counts, self.low, self.high = np.zeros(_BINS, np.int64), 0.0, 0.0

    def add(self, values: Tensor) -> None:
        """They are finite."""
        if values.numel():
            self.counts += torch.bincount(values.flatten().view(torch.int32) >> 16 & 0xFFFF, minlength=_BINS).numpy()
            self.low, self.high = min(self.low, float(values.min())), max(self.high, float(values.max()))

    def qparams(self) -> QuantParams | None:
        """It holds 0, and cuts off rare values where that lowers the squared error. All zeros give no scale."""
        if self.high - self.low < QUANT_MAX * SMALLEST_SCALE:
            return None
        values, counts = _MIDDLES[self.counts > 0].astype(np.float64), self.counts[self.counts > 0]
        lows, highs = self.low * _SHARES[:, None], self.high * _SHARES[:, None]
        below, above = (np.maximum(beyond, 0) ** 2 @ counts for beyond in (lows - values, values - highs))
        rounded = counts[np.abs(values) > SMALLEST_SCALE].sum()
        errors = below[:, None] + above + rounded * ((highs.T - lows) / QUANT_MAX) ** 2 / 12
        best_low, best_high = np.unravel_index(errors.argmin(), errors.shape)
        low, high = lows[best_low, 0], highs[best_high, 0]
        scale = float(np.float32(max((high - low) / QUANT_MAX, SMALLEST_SCALE)))
        return QuantParams(scale, round(-low / scale))


class ChannelMeans:
    def __init__(self, axis: int) -> None:
        self._axis, self._sums, self._count = axis, torch.zeros((), dtype=torch.float64), 0

    def add(self, values: Tensor) -> None:
        rows = values.movedim(self._axis, -1).reshape(-1, values.shape[self._axis])
        self._sums, self._count = self._sums + rows.sum(0, dtype=torch.float64), self._count + len(rows)

    def means(self) -> Tensor:
        return (self._sums / max(self._count, 1)).float()


class ChannelRanges:
    """Of [image, channel, *places]."""

    def __init__(self) -> None:
        self.lows = self.highs = torch.zeros(())

    def add(self, values: Tensor) -> None:
        if values.numel():
            others = (0, *range(2, values.dim()))
            self.lows = torch.minimum(self.lows, values.amin(others, keepdim=True)[0])
            self.highs = torch.maximum(self.highs, values.amax(others, keepdim=True)[0])

    def qparams(self) -> QuantParams:
        """The channels share the zero point that loses the fewest bits in all."""
        lows, highs = (_with_margin(each.abs()) for each in (self.lows, self.highs))
        floor = ((lows + highs).median() * _QUIET_CHANNEL / QUANT_MAX).clamp(min=SMALLEST_SCALE)

        def scales(zero: int) -> Tensor:
            return torch.maximum(lows / zero, highs / (QUANT_MAX - zero)).clamp(min=floor)

        zero = min(range(1, QUANT_MAX), key=lambda zero: float(scales(zero).log().sum())) if lows.any() else 0
        return QuantParams(Constant(scales(zero) if zero else (highs / QUANT_MAX).clamp(min=floor)), zero)


def _with_margin(ends: Tensor) -> Tensor:
    """None passes the furthest, which may be the bound of an activation."""
    return (ends * _CHANNEL_MARGIN).clamp(max=ends.max())
