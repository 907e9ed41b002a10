"""Judges a task's answers against those of transformers. A quantized library's are only described."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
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
    """As the last logits processor, it notes whether any choice of a token was a near tie."""

    def __init__(self) -> None:
        self.were_near = False

    def __call__(self, ids: object, scores: Tensor) -> Tensor:
        best = scores.topk(2).values
        largest = torch.where(scores.isfinite(), scores, 0).abs().amax(-1)
        self.were_near |= bool((best[..., 0] - best[..., 1] < _NEAR_TIE * largest).any())
        return scores


class Answers:
    def __init__(self, is_quantized: bool) -> None:
        self.is_quantized, self.same, self.count = is_quantized, 0, 0

    def compare(self, found: Sequence[Any], expected: Sequence[Any], ties: Ties, question: str) -> None:
        self.same, self.count = self.same + (found == expected), self.count + 1
        if found != expected and not (self.is_quantized or ties.were_near):
            raise Error(f"the task gives {found!r} for {question}, and transformers gives {expected!r}")

    def describe(self, what: str) -> str:
        return f"{self.same} of {self.count} {what} are the same as transformers'" + " in float32" * self.is_quantized
