"""The one measure of how far a result is from the oracle's."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

LIMIT = 1e-4
_SMALLEST_SCALE = 0.01


def error(actual: Any, expected: Any) -> float:
    """The largest difference, over the largest expected magnitude or 0.01.

    It is infinite unless the shapes, the integers and bools, and the places of NaN and infinity all agree.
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
    found, wanted = actual[finite].astype(np.float64), expected[finite].astype(np.float64)
    worst = float(np.abs(found - wanted).max() / max(np.abs(wanted).max(), _SMALLEST_SCALE))
    return math.inf if math.isnan(worst) else worst


def worst_error(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    return max(map(error, actual, expected), default=0.0) if len(actual) == len(expected) else math.inf
