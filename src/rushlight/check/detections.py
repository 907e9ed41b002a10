"""Detections come best first, so two whose scores differ by rounding alone may change places, also across the cut."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rushlight import accuracy
from rushlight.ir.detection import SUPPRESS, is_nms
from rushlight.ir.program import Program
from rushlight.ir.sizes import Size, is_from_data
from rushlight.ir.walk import all_calls


def error_in_any_order(actual: Sequence[Any], expected: Sequence[Tensor], program: Program) -> float:
    error = accuracy.worst_error(actual, expected)
    if error <= accuracy.LIMIT:
        return error
    return min(error, accuracy.worst_error(actual, _in_order_of(actual, expected, program)))


def _in_order_of(actual: Sequence[Any], expected: Sequence[Tensor], program: Program) -> Sequence[Tensor]:
    """The expected outputs, with each list of detections in the library's order if that moves no score."""
    callees = (call.callee for function in program.functions.values() for call in all_calls(function))
    if len(actual) != len(expected) or not any(each is SUPPRESS or is_nms(each) for each in callees):
        return expected
    lists: dict[Size, list[int]] = defaultdict(list)
    for place, output in enumerate(program.flatten(leaves=[]).outputs):
        if is_from_data(*output.tensor_type.shape[:1]):
            lists[output.tensor_type.shape[0]].append(place)
    result = dict(enumerate(expected))
    for places in lists.values():
        found, wanted = [torch.as_tensor(actual[each]) for each in places], [expected[each] for each in places]
        result.update(zip(places, _reordered(found, wanted), strict=True))
    return list(result.values())


def _reordered(found: Sequence[Tensor], wanted: Sequence[Tensor]) -> Sequence[Tensor]:
    """Each has a row for each detection. A few that tie with the last may be ones that the oracle left out."""
    scores = next((each for each in wanted if each.dim() == 1 and each.is_floating_point()), None)
    if scores is None or not len(scores) or [each.shape for each in found] != [each.shape for each in wanted]:
        return wanted
    ties = _are_near(scores, scores)
    is_same, is_last, order = torch.stack([*map(_are_near, found, wanted)]).all(0) & ties, ties[-1], []
    for candidates in is_same:
        order.append(next((each for each in candidates.nonzero().flatten().tolist() if each not in order), -1))
    is_new = torch.tensor(order) < 0
    if (is_new & ~is_last).any() or 2 * is_new.sum() > len(scores):
        return wanted
    new = (is_new.reshape(-1, *[1] * (each.dim() - 1)) for each in wanted)
    return [x if x is scores else own.where(mask, x[order]) for own, x, mask in zip(found, wanted, new, strict=True)]


def _are_near(found: Tensor, wanted: Tensor) -> Tensor:
    """[row of found, row of wanted]"""
    ours, theirs = (each.reshape(len(each), -1).double() for each in (found, wanted))
    distances = torch.cdist(ours, theirs, torch.inf)
    return distances <= accuracy.LIMIT * wanted.abs().max() * wanted.is_floating_point()
