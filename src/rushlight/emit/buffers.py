"""What fills the weights file and the memory, for the manifest. Steps go by their places in the table."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from rushlight.emit.step_table import StepTable
from rushlight.ir.sizes import upper_bound
from rushlight.plan.memory import Workspace, lifetimes
from rushlight.plan.steps import Plan
from rushlight.plan.views import Buffer
from rushlight.plan.weights import Weights


def describe_buffers(
    plans: Sequence[Plan], weights: Weights, workspaces: Sequence[Workspace], table: StepTable
) -> dict[str, list[dict[str, Any]]]:
    """A weight or state lists every step that touches it, and a buffer of the workspace the step that fills it."""
    steps: dict[Buffer, list[int]] = defaultdict(list)
    for step in (step for plan in plans for step in plan.steps):
        for buffer in dict.fromkeys(step.buffers()):
            steps[buffer].append(table.starts[id(step)])
    readers: dict[int, set[int]] = defaultdict(set)
    for buffer, offset in weights.offsets.items():
        readers[offset].update(steps[buffer])
    largest, workspace = max(zip(plans, workspaces, strict=True), key=lambda pair: pair[1].size)
    return {
        "weights": [{"bytes": array.nbytes, "steps": sorted(readers[at])} for at, array in weights.arrays.items()],
        "workspace": [
            {"bytes": count, "steps": steps[each][:1]} for each, count in _at_peak(largest, workspace).items()
        ],
        "state": [{"bytes": _bytes(view.buffer), "steps": steps[view.buffer]} for view in largest.state],
    }


def _bytes(buffer: Buffer) -> int:
    return upper_bound(buffer.count) * buffer.dtype.itemsize


def _at_peak(plan: Plan, workspace: Workspace) -> dict[Buffer, int]:
    """Buffers take turns in the workspace, and those of the fullest moment are the reason for its size."""
    alive = lifetimes(plan)
    if not alive:
        return {}

    def at(moment: int) -> dict[Buffer, int]:
        return _own_bytes([buffer for buffer, life in alive.items() if moment in life], workspace)

    if plan.leads:
        return max((at(life.start) for life in alive.values()), key=lambda each: sum(each.values()))
    in_use = np.zeros(max(life.stop for life in alive.values()), np.int64)
    for buffer, life in alive.items():
        in_use[life.start : life.stop] += _bytes(buffer)
    return at(int(in_use.argmax()))


def _own_bytes(buffers: Sequence[Buffer], workspace: Workspace) -> dict[Buffer, int]:
    """Bytes that a result shares with its operand count for the result, which starts first."""
    own, covered = {}, 0
    for buffer in sorted(buffers, key=workspace.offsets.__getitem__):
        start, end = workspace.offsets[buffer], workspace.offsets[buffer] + _bytes(buffer)
        own[buffer], covered = max(end - max(start, covered), 0), max(covered, end)
    return {buffer: own[buffer] for buffer in buffers}
