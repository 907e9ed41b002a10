"""Judges a task's answers against those of transformers. A quantized library's are only described."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from rushlight import accuracy
from rushlight.errors import Error

_NEAR_TIE = 10 * accuracy.LIMIT  # of the largest score, within which rounding may pick either of two


def require_close(found: Any, expected: Any, what: str, limit: float = accuracy.LIMIT) -> float:
    error = accuracy.error(np.asarray(found, np.float32), np.asarray(expected, np.float32))
    if error > limit:
        raise Error(
            f"the task does not match transformers: {what} has an error of {error:.2g}, and the limit is {limit:g}"
        )
    return error


class Ties:
    """As the last logits processor, it counts the choices of a token up to the first that is a near tie."""

    def __init__(self) -> None:
        self.were_near, self.clear_choices = False, 0

    def __call__(self, ids: object, scores: Tensor) -> Tensor:
        best, second = scores[0].topk(2).values
        self.were_near |= bool(best - second < _NEAR_TIE * scores[scores.isfinite()].abs().max())
        self.clear_choices += not self.were_near
        return scores


class Answers:
    def __init__(self, is_quantized: bool) -> None:
        self.is_quantized, self.same, self.count = is_quantized, 0, 0

    def compare(self, found: Sequence[Any], expected: Sequence[Any], certain: int | None, question: str) -> None:
        """Only the first `certain` items must agree, or all if that is None."""
        self.same, self.count = self.same + (found == expected), self.count + 1
        if found[:certain] != expected[:certain] and not self.is_quantized:
            raise Error(f"the task gives {found!r} for {question}, and transformers gives {expected!r}")

    def describe(self, what: str) -> str:
        return f"{self.same} of {self.count} {what} are the same as transformers'" + " in float32" * self.is_quantized
