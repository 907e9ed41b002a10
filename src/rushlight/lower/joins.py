"""Gives each part of a concatenation its place in the whole, so that it need not be copied there."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from rushlight.ir.nodes import Call, Function, Value, is_call, values_in
from rushlight.ir.sizes import Size, is_from_data, product, typical
from rushlight.plan.planner import Planner
from rushlight.plan.threads import CACHE_LINE
from rushlight.plan.views import View


class _Place(NamedTuple):
    whole: Call
    axis: int
    start: Size
    leads: bool  # No part is larger, so it may decide how the whole lies in memory.


def _has_size_from_data(part: Value) -> bool:
    """Such a size may have no value yet when another part is made."""
    return any(map(is_from_data, part.tensor_type.shape))


class Joins:
    """Allocates the results of one function's calls. A concatenation is allocated by the first part that needs it."""

    def __init__(self, function: Function, plan: Planner, views: Mapping[Value, Any]) -> None:
        self.plan, self.views = plan, views
        self.places: dict[Value, _Place] = {}
        self.results: dict[Call, View] = {}
        for call in function.body:
            if is_call(call, torch.ops.aten.cat.default) and not any(map(_has_size_from_data, values_in(call.args))):
                self._place_parts(call)

    def _place_parts(self, whole: Call) -> None:
        parts = [each for each in values_in(whole.args) if each.tensor_type.count != 0]
        axis, start = whole.attrs["dim"] % whole.tensor_type.rank, 0
        largest = max((typical(each.tensor_type.count) for each in parts), default=0)
        for part in parts:
            type = part.tensor_type
            if type.dtype == whole.tensor_type.dtype == torch.float32:
                leads = typical(type.count) == largest and 1 not in type.shape[1:]
                self.places.setdefault(part, _Place(whole, axis, start, leads))
            start += type.shape[axis]

    def allocate(self, call: Call, order: Sequence[int] | None) -> View:
        if call not in self.results:
            part = self._in_whole(call, order or range(call.tensor_type.rank)) if call in self.places else None
            self.results[call] = part or self.plan.allocate(call.tensor_type, order)
        return self.results[call]

    def _in_whole(self, call: Call, order: Sequence[int]) -> View | None:
        """Only where its adjacent elements fill vectors, and the whole has its axes in the same order."""
        (whole, axis, start, leads), shape = self.places[call], call.tensor_type.shape
        adjacent = product(shape[each] for each in order[order.index(axis) :])
        if typical(adjacent) < CACHE_LINE or not (leads or whole in self.results):
            return None
        part = self.allocate(whole, order).sliced(axis, start, shape[axis])
        found, wanted = ([each for each in axes if shape[each] != 1] for axes in (part.order(), order))
        # Threads would not share a loop that reads the buffer which it writes.
        operands = (self.views.get(each) for each in values_in(call.args))
        is_apart = all(each is None or each.buffer is not part.buffer for each in operands)
        return part if found == wanted and is_apart else None
