"""Plans as a model file: a header, the weights, the entries, and a description for tools."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rushlight import model_file
from rushlight.emit.buffers import describe_buffers
from rushlight.emit.interface import Interface
from rushlight.emit.step_table import Slots, StepTable
from rushlight.plan.memory import Workspace, place_workspace
from rushlight.plan.steps import Plan
from rushlight.plan.views import View
from rushlight.plan.weights import Weights, place_buffers
from rushlight.runtime.emit.statements import EntryWriter
from rushlight.runtime.emit.steps import PackedStep
from rushlight.runtime.emit.words import Words


def write_model_file(
    path: Path, entries: Sequence[tuple[Interface, Plan]], steps: Mapping[int, PackedStep], description: Any
) -> None:
    """`steps` has the packed form of each step, by its `id`."""
    views = [word for step in steps.values() for word in step.arguments if isinstance(word, View)]
    buffers = [each for _, plan in entries for each in plan.buffers()]
    weights = place_buffers([*buffers, *(view.buffer for view in views)], model_file.WEIGHTS_AT)
    words, workspaces = Words(weights.size), [place_workspace(plan) for _, plan in entries]
    writers = [
        EntryWriter(words, Slots(plan, weights, workspace), steps)
        for (_, plan), workspace in zip(entries, workspaces, strict=True)
    ]
    listed = words.list([writer.entry(*entry) for writer, entry in zip(writers, entries, strict=True)])
    sizes = _describe_sizes([plan for _, plan in entries], weights, workspaces)
    described = words.text(json.dumps({**description, "sizes": sizes}, separators=(",", ":")))
    header = model_file.Header(
        size=weights.size + len(words.data),
        workspace_bytes=max(each.size for each in workspaces),
        variables=max(len(writer.variables) for writer in writers) + 1,
        most_arguments=max((len(step.arguments) for step in steps.values()), default=0),
        entries=listed,
        description=described,
    )
    with path.open("wb") as file:
        file.write(header.to_bytes())
        for offset, array in weights.arrays.items():
            file.seek(offset)
            file.write(array.data)
        file.seek(weights.size)
        file.write(words.data)
    model_file.seal(path)


def _describe_sizes(plans: Sequence[Plan], weights: Weights, workspaces: Sequence[Workspace]) -> dict[str, Any]:
    """What `size` cannot read off the steps. They are numbered through all the entries."""
    steps, table = [step for plan in plans for step in plan.steps], StepTable()
    table.starts.update((id(step), number) for number, step in enumerate(steps))
    return {"modules": [step.span.module for step in steps], **describe_buffers(plans, weights, workspaces, table)}
