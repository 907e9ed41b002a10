"""The source of all noise: SplitMix64, whose n-th word can be computed without those before it.

A seed's words are the keys of its draws, and a key's words are the elements of that draw, in row-major order.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from rushlight.ir.builder import Builder
from rushlight.ir.nodes import Primitive, Value
from rushlight.ir.sizes import Shape, typical
from rushlight.ir.terms import Term
from rushlight.ir.types import TensorType

# The generator's state, which is two int64 scalars. No weight of a module has a name that starts with a dot.
SEED, DRAWS = ".seed", ".draws"
WORD = TensorType(torch.int64, ())

STEP = 0x9E3779B97F4A7C15
ROUNDS, LAST_SHIFT = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)), 31
DIGITS = {torch.float16: 11, torch.bfloat16: 8, torch.float32: 24, torch.float64: 53}


def signed(number: int) -> int:
    """The int64 that has the same low 64 bits."""
    return (number + 2**63) % 2**64 - 2**63


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for shift, factor in ROUNDS:
        words = (words ^ words >> np.uint64(shift)) * np.uint64(factor)
    return words ^ words >> np.uint64(LAST_SHIFT)


def _draw(out: TensorType, seed: torch.Tensor, number: torch.Tensor) -> torch.Tensor:
    start, steps = (each.numpy().reshape(1).view(np.uint64) for each in (seed, number))
    key = _mixed(_mixed(start) + steps * np.uint64(STEP))
    shape = [*map(typical, out.shape)]
    words = _mixed(key + np.arange(1, math.prod(shape) + 1, dtype=np.uint64) * np.uint64(STEP))
    if out.dtype == torch.int64:
        return torch.from_numpy(words.view(np.int64)).reshape(shape)
    digits = DIGITS[out.dtype]
    return torch.from_numpy((words >> np.uint64(64 - digits)) * 2.0**-digits).to(out.dtype).reshape(shape)


# draw(seed, number): whole words as int64, or their leading bits as a float in [0, 1), which takes no rounding
DRAW = Primitive("draw", _draw)


@dataclass
class Generator:
    """Adds each draw to a builder. `draws` is the value that counts those so far."""

    builder: Builder
    seed: Value
    draws: Value

    def draw(self, dtype: torch.dtype, shape: Shape) -> Term:
        self.draws = (Term(self.builder, self.draws) + 1).value
        return Term(self.builder, self.builder.add(TensorType(dtype, shape), DRAW, self.seed, self.draws))
