"""The generator's draws, as loops over integers. ir/noise/ says what they are, and spells the random operators."""

import torch

from rushlight.ir.noise.generator import DIGITS, DRAW, LAST_SHIFT, ROUNDS, STEP, WORD, signed
from rushlight.ir.types import TensorType
from rushlight.ops.elements import computed, index_along, read
from rushlight.ops.registry import LOWERINGS
from rushlight.plan.planner import Planner
from rushlight.plan.scalars import Scalar, apply
from rushlight.plan.views import View


def _shifted(word: Scalar, bits: int) -> Scalar:
    """With zeros from the left, as if it had no sign."""
    return apply("shift_right", word, bits) & ((1 << 64 - bits) - 1)


def _mixed(word: Scalar) -> Scalar:
    for shift, factor in ROUNDS:
        word = (word ^ _shifted(word, shift)) * signed(factor)
    return word ^ _shifted(word, LAST_SHIFT)


def _draw(plan: Planner, out: TensorType, seed: View, number: View) -> View:
    """It is fused with nothing. So all draws share a kernel, and the loops that read them still run on vectors."""
    key = computed(plan, WORD, _mixed(_mixed(read(seed, ())) + read(number, ()) * signed(STEP)))
    flat = TensorType(out.dtype, (out.count,))
    element = _mixed(read(key, flat.shape) + (index_along(0, 1) + 1) * signed(STEP))
    if out.dtype.is_floating_point:
        digits = DIGITS[out.dtype]
        # Small processors convert only 32 bits in hardware.
        leading = _shifted(element, 64 - digits).to(torch.int32 if digits < 32 else torch.int64)
        element = leading.to(out.dtype) * 2.0**-digits
    return plan.reshape(computed(plan, flat, element), out.shape)


LOWERINGS[DRAW] = _draw
