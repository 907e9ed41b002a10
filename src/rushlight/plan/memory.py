"""Places the workspace's buffers, so that two share bytes only if no step has both alive."""

from dataclasses import dataclass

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
    offsets: dict[Buffer, int] = {}
    placed_at_step: list[list[Buffer]] = [[] for _ in plan.steps]
    for buffer in sorted(alive, key=sizes.__getitem__, reverse=True):
        neighbours = {other for step in alive[buffer] for other in placed_at_step[step]}
        offset = 0
        for other in sorted(neighbours, key=offsets.__getitem__):
            if offsets[other] >= offset + sizes[buffer]:
                break
            offset = max(offset, offsets[other] + sizes[other])
        offsets[buffer] = offset
        for step in alive[buffer]:
            placed_at_step[step].append(buffer)
    return Workspace(offsets, max((offsets[buffer] + sizes[buffer] for buffer in alive), default=0))
