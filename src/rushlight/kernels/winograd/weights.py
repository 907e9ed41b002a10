"""Which weights suit Winograd's convolutions, and their transforms."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.kernels.gemm.packing import pack_array
from rushlight.plan.views import View

# Three taps as a polynomial: its weighted values at 0, 1, -1 and infinity, and at 2 and -2.
_NEAR_POINTS = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
_FAR_POINTS = np.array([[1, 2, 4], [1, -2, 4]]) / 24
# By width, the nine taps' shares of each plane.
_PLANES = {2: np.kron(_NEAR_POINTS, _NEAR_POINTS)}
_PLANES[4] = np.concatenate([_PLANES[2], np.kron(_NEAR_POINTS, _FAR_POINTS)])
_MIXABLE: dict[Hashable, bool] = {}  # by the weights' contents, since several kernels ask


def can_mix_taps(weight: View) -> bool:
    """Of one group of constant weights."""
    if weight.contents not in _MIXABLE:
        _MIXABLE[weight.contents] = bool(np.isfinite(weight.array()).all()) and not _ignores_inputs(weight.array()[0])
    return _MIXABLE[weight.contents]


def _ignores_inputs(weight: NDArray[Any]) -> bool:
    """Whether an output has a tap's worth of zeros, as in a masked or pruned layer. Dead channels do not count.

    Winograd mixes the taps, so what a zero weight ignores would still leave its rounding.
    """
    is_used = (weight != 0).reshape(*weight.shape[:2], -1)
    counts, channels = is_used.sum((1, 2)), is_used.any((0, 2)).sum()
    return bool(((counts > 0) & (counts <= (is_used.shape[2] - 1) * channels)).any())


def is_hand_written(weight: NDArray[Any]) -> bool:
    """Weights of at most four bits, such as ones, count exactly. F(2, 3) only halves them, but F(4, 3) takes thirds."""
    return not (weight.view(np.uint32) << 12).any()


def influence(weight: NDArray[Any]) -> NDArray[Any]:
    """A channel that the weights ignore must not make a window of zeros look bright."""
    sizes = np.abs(weight).max((0, 2, 3))
    shares = sizes / (sizes.max() or 1)
    return np.where(shares > np.finfo(np.float32).eps, shares, np.float32(0))


def transformed(weight: NDArray[Any], width: int, panel: int) -> NDArray[Any]:
    planes = np.tensordot(_PLANES[width].astype(np.float32), weight.reshape(*weight.shape[:2], 9).T, 1)
    return pack_array(without_subnormals(planes), panel)


def without_subnormals(planes: NDArray[Any]) -> NDArray[Any]:
    """Differences of tiny weights may be subnormal."""
    planes[np.abs(planes) < np.finfo(np.float32).tiny] = 0
    return planes
