"""Rounded weights in the layouts that their kernels read. All are panels of `width` columns."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight.ir.quantized import GROUP, IN_QUADS, Rounded
from rushlight.plan.planner import Planner
from rushlight.plan.views import View

Array = NDArray[Any]


def filled_out(array: Array, axis: int, multiple: int) -> Array:
    widths = [(0, -size % multiple * (each == axis % array.ndim)) for each, size in enumerate(array.shape)]
    return np.pad(array, widths)


def by_panel(array: Array, width: int) -> Array:
    """[group, column, ...] to [panel, ..., width], each group in whole panels."""
    return np.moveaxis(filled_out(array, 1, width).reshape(-1, width, *array.shape[2:]), 1, -1)


def by_column(plan: Planner, numbers: Array, groups: int = 1) -> View:
    """One number for each column, with each group filled out to whole panels."""
    return plan.constant(by_panel(numbers.reshape(groups, -1), plan.machine.panel).reshape(-1))


def packed(plan: Planner, weight: Rounded, groups: int = 1, width: int = 0) -> View:
    """[panel, all that it holds], with a convolution's channels last. The machine has the usual `width`."""
    width = width or plan.machine.panel

    def in_panels() -> Array:
        qvalues = weight.qvalues.movedim(1, -1).reshape(groups, len(weight.qvalues) // groups, -1).numpy()
        panels = _LAYOUTS[weight.scheme](weight, qvalues, width)
        return np.ascontiguousarray(panels).reshape(len(panels), -1)

    return plan.derived((weight, groups, width), in_panels)


def _quads(weight: Rounded, qvalues: Array, width: int) -> Array:
    taps = filled_out(qvalues.reshape(*qvalues.shape[:2], -1, weight.tap_depth), -1, 4)
    return by_panel(taps.reshape(*qvalues.shape[:2], -1, 4), width).swapaxes(-1, -2)


def _bytes_after_scales(weight: Rounded, qvalues: Array, width: int) -> Array:
    scales = np.ascontiguousarray(by_panel(weight.scales.numpy().reshape(qvalues.shape[:2]), width))
    return np.concatenate([scales.view(np.int8), by_panel(qvalues, width).reshape(len(scales), -1)], 1)


def _halves(weight: Rounded, qvalues: Array, width: int) -> Array:
    return by_panel(qvalues.view(np.int16), width)


def _nibbles(weight: Rounded, qvalues: Array, width: int) -> Array:
    pairs = filled_out(qvalues, -1, GROUP).reshape(*qvalues.shape[:2], -1, GROUP // 2, 2)
    qparams_of = torch.stack([weight.leasts, weight.scales], -1).bfloat16().view(torch.int32)
    return _after_words(qparams_of, pairs[..., 0], pairs[..., 1], width)


def _symmetric_nibbles(weight: Rounded, qvalues: Array, width: int) -> Array:
    pairs = (qvalues + 8).reshape(*qvalues.shape[:2], -1, GROUP // 2, 2)
    scales = weight.scales.repeat_interleave(weight.group // GROUP, 1)
    return _after_words(scales[..., None].view(torch.int32), pairs[..., 0], pairs[..., 1], width)


def _nibbles_in_quads(weight: Rounded, qvalues: Array, width: int) -> Array:
    """Scales lie among them, but multipliers do not."""
    quads = (qvalues + 8).reshape(*qvalues.shape[:2], -1, weight.group // 8, 2, 4)
    low, high = (quads[..., half, :].reshape(*quads.shape[:3], -1) for half in range(2))
    scales = weight.scales[..., None].view(torch.int32)
    return _after_words(scales if weight.scheme == "dot int4" else scales[..., :0], low, high, width)


def _after_words(first: torch.Tensor, low: Array, high: Array, width: int) -> Array:
    """For each group of weights its `first` word, and then bytes with these halves."""
    words = np.ascontiguousarray(low | high << 4).view(np.int32)
    return by_panel(np.concatenate([first.numpy()[None], words], -1), width)


_LAYOUTS = {
    **dict.fromkeys(IN_QUADS, _quads),
    **{"int8": _bytes_after_scales, "float16": _halves},
    **{"int4": _nibbles, "symmetric int4": _symmetric_nibbles},
    **dict.fromkeys(("dot int4", "int4 multiples"), _nibbles_in_quads),
}
