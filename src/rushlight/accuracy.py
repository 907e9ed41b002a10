"""The one measure of how far a result is from the oracle's."""

import math
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

LIMIT = 1e-4
_SMALLEST_SCALE = 0.01
# Below this nothing is an outlier, since a few ordinary numbers often leave a gap by chance.
_SMALLEST_OUTLIER = 256.0
_GAP, _FAR_FROM_MEDIAN = 8.0, 1024.0


def is_ordinary(magnitudes: NDArray[Any]) -> NDArray[np.bool_]:
    """False for outliers such as masked logits: those that lie above a gap, however many, or far above the median."""
    if not magnitudes.size or magnitudes.max() < _SMALLEST_OUTLIER:
        return np.ones(magnitudes.shape, bool)
    steps = np.unique(magnitudes)
    above_gaps = steps[1:][(steps[1:] / _GAP >= steps[:-1]) & (steps[1:] >= _SMALLEST_OUTLIER)]
    median = np.quantile(magnitudes[magnitudes > 0], 0.5, method="lower")
    is_far = (magnitudes / _FAR_FROM_MEDIAN > median) & (magnitudes >= _SMALLEST_OUTLIER)
    return np.asarray(~is_far & (magnitudes < above_gaps.min(initial=np.inf)))


def error(actual: Any, expected: Any, noise: Any = None) -> float:
    """The largest difference over the largest expected magnitude or 0.01, with outliers judged among themselves.

    It is infinite unless the shapes, the integers and bools, and the places of NaN and infinity all agree.
    `noise` says how far rounding can move each element. It can raise a scale, up to the largest magnitude of all.
    """
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    if expected.dtype.kind == "c":
        actual, expected = (np.stack([each.real, each.imag]) for each in (actual, expected))
    finite = np.isfinite(expected) if expected.dtype.kind == "f" else np.zeros(expected.shape, bool)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    if not finite.any():
        return 0.0
    with np.errstate(over="ignore"):
        differences, magnitudes = np.abs(actual[finite] - expected[finite]), np.abs(expected[finite])
    noises = None if noise is None else np.broadcast_to(noise, expected.shape)[finite]
    return math.inf if np.isnan(differences).any() else _relative(differences, magnitudes, noises)


def _relative(differences: NDArray[Any], magnitudes: NDArray[Any], noises: NDArray[Any] | None) -> float:
    worst, largest, remaining = 0.0, float(magnitudes.max()), np.ones(len(magnitudes), bool)
    while remaining.any():
        band = remaining.copy()
        band[remaining] = is_ordinary(magnitudes[remaining])
        scales: Any = max(float(magnitudes[band].max()), _SMALLEST_SCALE)
        if noises is not None and (moved := noises[band & (noises > 0)]).size:
            usual = np.quantile(moved, 0.5, method="lower")  # One element's noise may be small by chance.
            scales = np.maximum(np.minimum(np.maximum(noises[band], usual) / LIMIT, largest), scales)
        worst, remaining = max(worst, float((differences[band].astype(float) / scales).max())), remaining & ~band
    return worst


def worst_error(actual: Sequence[Any], expected: Sequence[Any], noises: Sequence[Any] | None = None) -> float:
    if len(actual) != len(expected):
        return math.inf
    return max(map(error, actual, expected, noises or repeat(None)), default=0.0)
