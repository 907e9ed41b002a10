"""Tells small results that merely lie beside large ones from those that are the rounding errors of large ones.

Logits beside a mask are exact to their own size. The empty bins beside the peak of a spectrum are not, in PyTorch
either. The numbers alone do not show which is which, but running the graph on slightly different ones does.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rushlight import accuracy
from rushlight.capture.varied_inputs import is_inexact
from rushlight.check.detections import error_in_any_order
from rushlight.errors import Error
from rushlight.ir.nodes import Call
from rushlight.ir.program import Program
from rushlight.torch_api import tree_map_only

NUDGE = 1e-5  # well above float32's rounding
_RUNS = 2
_JUMP = 100 * NUDGE  # An element that moves this share of the largest has crossed a threshold, as into a mask.
_MIXING = ("fft", "stft", "linalg")  # These round at the size of their whole result, even on whole numbers.


def error_beyond_rounding(
    actual: Sequence[Any],
    expected: Sequence[Tensor],
    program: Program,
    inputs: Sequence[Tensor],
    state: Callable[[], dict[str, Tensor]],
) -> float:
    """`state` gives the state ahead of the call. The graph runs only if that could let the result pass."""
    error = error_in_any_order(actual, expected, program)
    if error <= accuracy.LIMIT or accuracy.worst_error(actual, expected, [math.inf] * len(expected)) > accuracy.LIMIT:
        return error
    try:
        return accuracy.worst_error(actual, expected, _noise(program, inputs, state()))
    except (Error, ValueError):  # The nudges changed a size, or failed a check of the model's.
        return error


def _noise(program: Program, inputs: Sequence[Tensor], state: dict[str, Tensor]) -> list[Tensor]:
    generator = torch.Generator().manual_seed(0)

    def nudged(tensor: Tensor, is_mixed: bool = False) -> Tensor:
        """Whole numbers stay, since masks and counts are computed exactly."""
        if not is_inexact(tensor):
            return tensor
        sizes = tensor.abs()
        scale = sizes.square().nanmean().sqrt() if is_mixed else sizes.where(sizes != sizes.round(), 0)
        return tensor + NUDGE * scale.nan_to_num(0, 0) * torch.randn(tensor.shape, generator=generator).type_as(sizes)

    def observe(call: Call, result: Any) -> Any:
        is_mixed = any(each in str(call.callee) for each in _MIXING)
        return tree_map_only(Tensor, partial(nudged, is_mixed=is_mixed), result)

    exact = program.run(inputs, state=dict(state))
    runs = [program.run([*map(nudged, inputs)], observe, dict(state)) for _ in range(_RUNS)]
    return [_furthest(*each) for each in zip(exact, *runs, strict=True)]


def _furthest(exact: Tensor, *others: Tensor) -> Tensor:
    if not is_inexact(exact) or not exact.numel() or any(each.shape != exact.shape for each in others):
        return torch.zeros(())
    distances = (torch.stack(others) - exact).abs().nan_to_num(0, 0)
    is_jump = distances > _JUMP * exact.abs().nan_to_num(0, 0).max()
    return distances.masked_fill(is_jump, 0).amax(0)
