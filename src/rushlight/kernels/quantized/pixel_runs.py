"""A convolution with few outputs fills a panel by computing a run of neighbouring pixels as one.

That is another convolution, with a longer window and stride along the row, whose results lie in the same places.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from rushlight.ir.quantized import Rounded
from rushlight.ir.sizes import Shape, Size
from rushlight.kernels.common.window import Window
from rushlight.kernels.convolution.whole_rows import whole_rows_as_taps
from rushlight.kernels.quantized.layers import RoundedLayer
from rushlight.machine.processors import COMMON_PANEL
from rushlight.plan.planner import Planner
from rushlight.plan.views import View

_HEADROOM_PERIOD = 8  # Weights that move by a multiple of this still share their 16-bit sums with the same others.


def run_length(weight_shape: Shape, attrs: Mapping[str, Any], out_width: Size) -> int:
    """It is 1 unless more than half of the panel's products would then be of use."""
    columns, channels, *_, taps = weight_shape
    is_plain = attrs["groups"] == attrs["stride"][-1] == attrs["dilation"][-1] == 1
    if not (is_plain and isinstance(out_width, int)) or taps == 1 or channels % _HEADROOM_PERIOD:
        return 1
    length = max((each for each in range(2, COMMON_PANEL // columns + 1) if out_width % each == 0), default=1)
    return length if 2 * length * columns * taps > COMMON_PANEL * (taps + length - 1) else 1


def in_runs(plan: Planner, layer: RoundedLayer, length: int) -> RoundedLayer:
    """Of a calibrated layer, whose y has its channels last."""
    assert layer.window and layer.source
    weight, pixels = _for_runs(layer.weight, length), layer.y.moved(1, -1)
    y = plan.reshape(pixels, (*pixels.shape[:-2], pixels.shape[-2] // length, len(weight.qvalues))).moved(-1, 1)
    taps = weight.qvalues.shape[-1]
    window = layer.window[:-1] + Window.of(1, (taps,), (length,), padding=layer.window.padding[-1:])
    x, window = whole_rows_as_taps(plan, layer.x, y, window, layer.source.zero)
    bias: View | None = layer.bias and plan.constant(np.tile(layer.bias.array(), length))
    return replace(layer, x=x, y=y, weight=weight, bias=bias, window=window, merged_taps=taps)


def _for_runs(weight: Rounded, length: int) -> Rounded:
    qvalues = torch.cat([F.pad(weight.qvalues, (place, length - 1 - place)) for place in range(length)])
    row = qvalues.shape[1] * qvalues.shape[-1]
    longer = Rounded(weight.scheme, qvalues, weight.scales.repeat(length), tap_depth=row)
    longer.is_given = weight.is_given
    return longer
