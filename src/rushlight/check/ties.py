"""Compares the graph of a model that came quantized with the model itself.

A value midway between two levels may round either way, and that one step can grow. So the limit is how far the outputs
move when all such values are rounded the other way. Where there are none, it is the usual limit.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from rushlight import accuracy
from rushlight.check.trials import settled
from rushlight.ir.nodes import Call, Constant, map_values, values_in
from rushlight.ir.program import Program
from rushlight.ir.quantized import ROUND
from rushlight.passes.split_complex import without_complex

_NEARLY_MIDWAY = 1 / 64  # of a step. PyTorch's integer kernels round their bias and their scales' ratio on the way.
_MARGIN = 2
SATURATION = (
    "On an x86 processor without VNNI, the int8 kernels of torch.ao overflow, so the model itself may be at fault: "
    "quantize it with reduce_range, as the x86 qconfig does, and give examples within the range that it observed."
)


def are_explained_by_ties(
    actual: Sequence[Any],
    expected: Sequence[Tensor],
    program: Program,
    inputs: Sequence[Tensor],
    state: Callable[[], dict[str, Tensor]],
) -> bool:
    """Each output has its own limit."""
    if len(actual) != len(expected) or not any(call.callee is ROUND for call in program.entry.body):
        return False
    inputs = without_complex(inputs)
    usual = settled(program.run(inputs, state=state()))
    runs = [settled(program.run(inputs, _nudging(program, inputs, each), state())) for each in _directions()]
    for found, wanted, base, *others in zip(actual, expected, usual, *runs, strict=True):
        spread = max(filter(math.isfinite, (_distance(each, base) for each in others)), default=0)
        if _distance(found, wanted) > max(_MARGIN * spread, accuracy.LIMIT):
            return False
    return True


def _distance(found: Any, wanted: Tensor) -> float:
    """For integers, it is the share that differ."""
    if wanted.is_floating_point() or wanted.is_complex() or found.shape != wanted.shape or not wanted.numel():
        return accuracy.error(found, wanted)
    return float((torch.as_tensor(found) != wanted).double().mean())


def _directions() -> Iterator[Callable[[Tensor], Any]]:
    generator = torch.Generator().manual_seed(0)
    yield from (lambda x: 1, lambda x: -1)
    yield from [lambda x: torch.randn(x.shape, generator=generator).sign()] * 2


def _nudging(program: Program, inputs: Sequence[Tensor], direction: Callable[[Tensor], Any]) -> Callable[..., Any]:
    results: dict[object, Any] = dict(zip(program.inputs, inputs, strict=True))
    roundings = {call for call in program.entry.body if call.callee is ROUND}
    operands = {value for call in roundings for value in values_in(call.args)}

    def observe(call: Call, result: Any) -> Any:
        if call in operands:
            results[call] = result
        if call not in roundings or not ROUND.meaning:
            return None
        x, scale, zero = map_values(
            call.args, lambda each: each.tensor if isinstance(each, Constant) else results[each]
        )
        return ROUND.meaning(None, x + direction(x) * _NEARLY_MIDWAY * scale, scale, zero, **call.attrs)

    return observe
