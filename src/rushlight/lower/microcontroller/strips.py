"""On a microcontroller, runs neighbouring calibrated layers in strips of rows, where that lowers the peak of RAM.

The tensors between them are never whole. Each strip computes again the rows that it shares with the one before.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import torch

from rushlight.kernels.quantized.sweeps import Sweep
from rushlight.kernels.quantized.tensors import SPARE_BYTES
from rushlight.lower.microcontroller.overlaps import lead_over, overlap_results
from rushlight.machine.processors import Machine
from rushlight.plan.memory import lifetimes, place_workspace, room_for
from rushlight.plan.steps import Plan, Statement, Step, walk
from rushlight.plan.views import Buffer, View

_LONGEST_CHAIN = 4
_STRIP_COUNTS = (2, 3, 4, 6, 8, 12)
# In multiply-adds, from instruction counts on a Cortex-M4: finishing an output, and reading and starting a step.
_OUTPUT, _STEP = 12, 2000
_STEP_BYTES = 32  # of flash, in the table
_WORTH_OF_TIME = 4  # A model may get 1% slower for each 4% of memory that it saves.


class _Way(NamedTuple):
    """To run some neighbouring statements."""

    covers: int
    statements: Sequence[Statement]
    peak: int  # of bytes in use, as an estimate


def run_in_strips(plan: Plan, machine: Machine) -> Plan:
    if not (machine.is_compact and any(map(Sweep.of, plan.body))):
        return plan
    ways = _Ways(plan).from_each_statement()
    plans, peak = [plan], max(each[0].peak for each in ways)
    while (body := _quickest(ways, peak * 7 // 8)) and peak:
        plans.append(replace(plan, body=[statement for way in body for statement in way.statements]))
        peak = max(way.peak for way in body)

    def cost(candidate: Plan) -> float:
        memory = place_workspace(overlap_results(candidate, machine)).size + _STEP_BYTES * len(candidate.body)
        return memory * float(_effort(candidate.body) / _effort(plan.body)) ** _WORTH_OF_TIME

    return min(plans, key=cost) if len(plans) > 1 else plan


def _effort(statements: Sequence[Statement]) -> int:
    sweeps = filter(None, map(Sweep.of, statements))
    return sum(each.step.problem.multiply_adds + each["rows"] * each["columns"] * _OUTPUT + _STEP for each in sweeps)


def _quickest(ways: Sequence[Sequence[_Way]], most_bytes: int) -> list[_Way] | None:
    best: dict[int, tuple[int, list[_Way]]] = {0: (0, [])}
    for start, own in enumerate(ways):
        for way in (each for each in own if each.peak <= most_bytes and start in best):
            effort, end = best[start][0] + _effort(way.statements), start + way.covers
            if end not in best or effort < best[end][0]:
                best[end] = effort, [*best[start][1], way]
    return best[len(ways)][1] if len(ways) in best else None


class _Ways:
    def __init__(self, plan: Plan) -> None:
        self.body, self.alive = plan.body, lifetimes(plan)
        self.uses = Counter(plan.buffers())
        self.places = {id(each): place for place, each in enumerate(walk(plan.body))}

    def from_each_statement(self) -> list[list[_Way]]:
        """The first is to run it whole."""
        return [[self._way([each], [each]), *self._in_strips(start)] for start, each in enumerate(self.body)]

    def _in_strips(self, start: int) -> Iterator[_Way]:
        chain: list[Sweep] = []
        for sweep in map(Sweep.of, self.body[start : start + _LONGEST_CHAIN]):
            if not sweep or (chain and not self._hands_on(chain[-1], sweep)):
                return
            chain.append(sweep)
            if len(chain) > 1 and (widths := _widths(chain)):
                every = filter(None, (_strips(chain, widths, count) for count in _STRIP_COUNTS))
                yield from (self._way([each.step for each in chain], steps) for steps in every)

    def _hands_on(self, first: Sweep, second: Sweep) -> bool:
        y, x = first.result, second["x"]
        is_private = y.buffer in self.alive and self.uses[y.buffer] == 2 and y.buffer is x.buffer
        return bool(is_private and y.offset == x.offset and first["y_step"] == second["pixel_step"])

    def _way(self, whole: Sequence[Statement], statements: Sequence[Statement]) -> _Way:
        first, last = self.places[id(whole[0])], self.places[id(whole[-1])]
        between = {sweep.result.buffer for each in whole[:-1] if (sweep := Sweep.of(each))}
        held = {each for each, life in self.alive.items() if life.start <= last and first < life.stop} - between
        own = (
            sum(room_for(each) for each in step.buffers() if each.data is None and each not in self.uses)
            for step in statements
            if isinstance(step, Step)
        )
        peak, saved = sum(map(room_for, held)) + max(own, default=0), 0
        if (sweep := Sweep.of(whole[-1])) and (result := sweep.result.buffer) in held:
            for operand in (each for each in held - {result} if self.alive[each].stop <= last + 1):
                if (lead := lead_over(result, operand, statements)) is not None:
                    saved = max(saved, min(room_for(operand), room_for(result) - lead))
        return _Way(len(whole), statements, peak - saved)


def _widths(chain: Sequence[Sweep]) -> list[int] | None:
    """The pixels in a row of each layer's results, if all are of one image and each reads the last one's as it lies."""
    width = next((each["width"] for each in chain if each.has_window), 1)
    pixels, widths = None, []
    for each in chain:
        if each.has_window:
            is_as_made = pixels is None or (each["width"], each["row_step"]) == (width, width * each["pixel_step"])
            if not is_as_made or each["rows"] != each["out_height"] * each["out_width"]:
                return None
        if pixels not in (None, each["height"] * width if each.has_window else each["rows"]):
            return None
        pixels, width = each["rows"], each["out_width"] if each.has_window else width
        widths.append(width)
    return widths


def _strips(chain: Sequence[Sweep], widths: Sequence[int], count: int) -> list[Step] | None:
    height, steps = chain[-1]["rows"] // widths[-1], []
    for top, bottom in pairwise(height * number // count for number in range(count + 1)):
        rows = [range(top, bottom)]
        for each in chain[::-1]:
            rows.insert(0, each.input_rows(rows[0]))
        if not all(rows):
            return None
        x = None
        for each, width, own in zip(chain, widths, rows[1:], strict=True):
            size = len(own) * width * each["y_step"]
            y = None if each is chain[-1] else View.dense(Buffer(torch.uint8, size + SPARE_BYTES), (size,))
            steps.append(each.strip(own, width, x, y))
            x = y
    return steps
