"""Places the workspace's buffers, so that two share bytes only if no step has both alive, or the Plan allows it."""

from dataclasses import dataclass

import numpy as np

from rushlight.c_source import ALIGNMENT
from rushlight.ir.sizes import upper_bound
from rushlight.plan.steps import Let, Plan, Repeat, Step, While, walk
from rushlight.plan.tight_fit import fit_overlapping
from rushlight.plan.views import Buffer


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def room_for(buffer: Buffer) -> int:
    return aligned(upper_bound(buffer.count) * buffer.dtype.itemsize)


@dataclass(frozen=True)
class Workspace:
    offsets: dict[Buffer, int]
    size: int


def lifetimes(plan: Plan) -> dict[Buffer, range]:
    """The steps during which each workspace buffer holds something."""
    callers = {view.buffer for view in (*plan.inputs, *plan.outputs, *plan.state)}
    alive: dict[Buffer, range] = {}
    loops = []
    for number, statement in enumerate(walk(plan.body)):
        if isinstance(statement, Repeat | While):
            loops.append(range(number, number + len(list(walk([statement])))))
        for buffer in statement.buffers() if isinstance(statement, Step | Let) else ():
            if buffer.data is None and buffer not in callers:
                alive[buffer] = range(alive[buffer].start if buffer in alive else number, number + 1)
    # What comes into a loop or out of it must last through every turn.
    for loop in loops:
        for buffer, life in alive.items():
            if (life[0] in loop) != (life[-1] in loop):
                alive[buffer] = range(min(life.start, loop.start), max(life.stop, loop.stop))
    return alive


def place_workspace(plan: Plan) -> Workspace:
    """State comes first, alike for every entry point. Then the rest, by `_place_temporaries`."""
    offsets, start = {}, 0
    for view in plan.state:
        offsets[view.buffer] = start
        start += aligned(upper_bound(view.count) * view.dtype.itemsize)
    rest = _place_temporaries(plan)
    if plan.leads:
        rest = _tightened(plan, rest)
    return Workspace(offsets | {buffer: start + at for buffer, at in rest.offsets.items()}, start + rest.size)


def _tightened(plan: Plan, apart: Workspace) -> Workspace:
    """The least size, found by halving, in which results can be laid over their operands."""
    alive, too_small, best = lifetimes(plan), -ALIGNMENT, apart
    sizes = {buffer: room_for(buffer) for buffer in alive}
    leads = {pair: aligned(lead) for pair, lead in plan.leads.items()}
    while best.size - too_small > ALIGNMENT:
        size = aligned((too_small + best.size + 1) // 2 - ALIGNMENT // 2)
        if (offsets := fit_overlapping(alive, sizes, leads, size)) is None:
            too_small = size
        else:
            best = Workspace(offsets, size)
    return best


def _place_temporaries(plan: Plan) -> Workspace:
    """Largest first, each in the lowest gap among the buffers that are alive with it."""
    alive = lifetimes(plan)
    sizes = {buffer: room_for(buffer) for buffer in alive}
    order = sorted(alive, key=sizes.__getitem__, reverse=True)
    # In arrays, since thousands of buffers may be alive at once.
    first, stop = (np.array([getattr(alive[each], end) for each in order]) for end in ("start", "stop"))
    starts, ends = np.zeros(len(order), np.int64), np.zeros(len(order), np.int64)
    for n, buffer in enumerate(order):
        neighbours = np.flatnonzero((first[:n] < stop[n]) & (first[n] < stop[:n]))
        neighbours = neighbours[starts[neighbours].argsort()]
        gap_starts = np.maximum.accumulate(np.append(0, ends[neighbours]))
        fits = np.append(starts[neighbours] - gap_starts[:-1] >= sizes[buffer], True)
        starts[n] = gap_starts[fits.argmax()]
        ends[n] = starts[n] + sizes[buffer]
    return Workspace(dict(zip(order, starts.tolist(), strict=True)), int(ends.max(initial=0)))
