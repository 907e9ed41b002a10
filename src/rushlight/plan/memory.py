"""Places the workspace's buffers, so that two share bytes only if no step has both alive."""

from dataclasses import dataclass

import numpy as np

from rushlight.ir.sizes import upper_bound
from rushlight.plan.steps import Plan
from rushlight.plan.views import Buffer

ALIGNMENT = 64


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


@dataclass(frozen=True)
class Workspace:
    offsets: dict[Buffer, int]
    size: int


def lifetimes(plan: Plan) -> dict[Buffer, range]:
    """The steps during which each workspace buffer holds something."""
    callers = {view.buffer for view in (*plan.inputs, *plan.outputs)}
    alive: dict[Buffer, range] = {}
    for number, step in enumerate(plan.steps):
        for buffer in step.buffers():
            if buffer.data is None and buffer not in callers:
                alive[buffer] = range(alive[buffer].start if buffer in alive else number, number + 1)
    return alive


def place_workspace(plan: Plan) -> Workspace:
    """Largest first, each in the lowest gap among the buffers that are alive with it."""
    alive = lifetimes(plan)
    sizes = {buffer: aligned(upper_bound(buffer.count) * buffer.dtype.itemsize) for buffer in alive}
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
