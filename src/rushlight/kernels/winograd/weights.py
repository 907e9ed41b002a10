"""Which weights suit Winograd's convolutions, and their transforms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rushlight.kernels.gemm.packing import pack_array

# Three taps as a polynomial: its weighted values at 0, 1, -1 and infinity, and at 2 and -2.
_NEAR_POINTS = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
_FAR_POINTS = np.array([[1, 2, 4], [1, -2, 4]]) / 24
# By width, the nine taps' shares of each plane.
_PLANES = {2: np.kron(_NEAR_POINTS, _NEAR_POINTS)}
_PLANES[4] = np.concatenate([_PLANES[2], np.kron(_NEAR_POINTS, _FAR_POINTS)])


def ignores_inputs(weight: NDArray[Any]) -> bool:
    """Whether an output has a tap's worth of zeros, as in a masked or pruned layer. Dead channels do not count.

    Winograd mixes the taps, so what a zero weight ignores would still leave its rounding.
    """
    is_used = weight != 0
    counts, channels = is_used.sum((1, 2, 3)), is_used.any((0, 2, 3)).sum()
    return bool(((counts > 0) & (counts <= (9 - 1) * channels)).any())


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
    planes[np.abs(planes) < np.finfo(np.float32).tiny] = 0  # Differences of tiny weights may be subnormal.
    return pack_array(planes, panel)
