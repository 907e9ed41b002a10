"""A library's header, source and weights."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import torch

from rushlight import weights_file
from rushlight.c_source import ALIGNMENT
from rushlight.checksums import file_checksum
from rushlight.emit import embedding, seeding
from rushlight.emit.buffers import describe_buffers
from rushlight.emit.entry import entry_function
from rushlight.emit.extension import ON_INIT, ON_RESET, Extension, named
from rushlight.emit.externs import bound_header
from rushlight.emit.header import header_source
from rushlight.emit.interface import Interface
from rushlight.emit.provenance import symbols_by_use
from rushlight.emit.source import library_source
from rushlight.emit.step_table import Slots, StepTable
from rushlight.emit.template import fill
from rushlight.emit.text import indented
from rushlight.ir.uses import Use
from rushlight.machine.processors import Machine
from rushlight.plan.costs import flops, touched_bytes
from rushlight.plan.memory import aligned, place_workspace, room_for
from rushlight.plan.signatures import CKernel
from rushlight.plan.steps import Plan, Step
from rushlight.plan.threads import grain, scratch_bytes
from rushlight.plan.views import Buffer, View
from rushlight.plan.weights import place_weights

_NO_RESET = (
    "int {name}_reset({name}_context *context) {{ return context && context->weights ? RL_OK : RL_BAD_ARGUMENT; }}"
)
_USE_OWN_WEIGHTS = f"    if (!weights) weights = {weights_file.EMBEDDED}, weights_bytes = {{name}}_WEIGHTS_BYTES;\n"


@dataclass(frozen=True)
class Emitted:
    fingerprint: bytes
    weights_bytes: int
    weights_checksum: int | None  # of the file, unless it is embedded
    memory_bytes: int
    thread_bytes: int
    steps: dict[str, list[dict[str, Any]]]  # by entry
    symbols: dict[Use, list[str]]
    buffers: dict[str, list[dict[str, Any]]]


def emit_library(
    entries: Sequence[tuple[Interface, Plan]],
    machine: Machine,
    folder: Path,
    reset: Plan | None = None,
    embeds_weights: bool = False,
    task: Extension | None = None,
    generator: Sequence[View] = (),
) -> Emitted:
    """Writes NAME.h, NAME.c and NAME.weights. `reset` gives the state its initial values.

    A model with noise has a `generator`: the parts of its state that hold the seed and the count of draws.
    With `embeds_weights`, NAME.c lacks only what `embedding.embed_weights` then moves into it.
    """
    interfaces = [interface for interface, _ in entries]
    name, has_state = interfaces[0].name, reset is not None and bool(reset.body)
    if reset and has_state:
        entries = [*entries, (Interface(name, [], [], [], "reset"), reset)]
    tables = [Buffer(torch.uint8, len(task.tables), np.frombuffer(task.tables, np.uint8))] if task else []
    weights, table = place_weights((plan for _, plan in entries), tables), StepTable()
    workspaces = [place_workspace(plan) for _, plan in entries]
    memory_bytes, task_source = max(each.size for each in workspaces), ""
    if task:
        state_bytes = sum(room_for(view.buffer) for view in entries[0][1].state)
        places, memory_bytes = task.place(weights.offsets[tables[0]], state_bytes, memory_bytes)
        task_source = f"\n{places}{named(task.definitions, name)}"
    memory_bytes += ALIGNMENT  # The library aligns whatever it is given.
    on_reset = [ON_RESET] * bool(task)
    functions = [
        "\n".join(entry_function(interface, plan, table, Slots(plan, weights, workspace), on_reset * (plan is reset)))
        for (interface, plan), workspace in zip(entries, workspaces, strict=True)
    ]
    if generator:
        functions.append(seeding.definition(name, [workspaces[0].offsets[view.buffer] for view in generator]))
    # Steps count too, for models that have no weights. Comments, names and the instruction set do not.
    code = [each.name if isinstance(each, CKernel) else astuple(each) for each in table.kernels]
    code += [(tuple(map(astuple, each.operations)),) for each in table.activations]
    fingerprint = hashlib.sha256(weights.digest + table.encoded + repr(code).encode()).digest()[:16]

    entry_points = fill(
        "entry_points.c",
        name=name,
        own_weights=f"{embedding.declaration(name)};\n\n" * embeds_weights,
        use_own_weights=_USE_OWN_WEIGHTS.format(name=name) * embeds_weights,
        weights_header=", ".join(map(str, weights_file.header(weights.size, fingerprint))),
        steps="\n".join(indented(table.lines)),
        alignment=ALIGNMENT,
        first_seed=seeding.ON_INIT.format(name=name) * bool(generator),
        task_init=ON_INIT * bool(task),
        initial_status=f"{name}_reset(context)" if has_state else "RL_OK",
        entries="\n\n".join(functions if has_state else [*functions, _NO_RESET.format(name=name)]),
    )
    scratch = max((scratch_bytes(step) for _, plan in entries for step in plan.steps if grain(step)), default=0)
    thread_bytes = aligned(scratch) + ALIGNMENT if scratch else 0
    sizes = {"weights_bytes": weights.size, "memory_bytes": memory_bytes, "thread_bytes": thread_bytes}
    weights_file.write_weights(folder / f"{name}.weights", weights.arrays, weights.size, fingerprint)
    checksum = None if embeds_weights else file_checksum(folder / f"{name}.weights")
    header = header_source(interfaces, machine, checksum, task, bool(generator), **sizes)
    sources = {
        f"{name}.h": header,
        f"{name}.c": library_source(name, header, table, entry_points + task_source, machine),
        **bound_header(name, table.kernels),
    }
    for file, text in sources.items():
        (folder / file).write_bytes(text.encode())
    steps = {interface.entry: [_describe(step, table) for step in plan.steps] for interface, plan in entries}
    plans = [plan for _, plan in entries]
    buffers = describe_buffers(plans, weights, workspaces, table)
    if task:
        buffers["weights"][-1]["is_task"] = True
        buffers["task"] = [{"bytes": memory_bytes - ALIGNMENT - max(each.size for each in workspaces)}]
    symbols = symbols_by_use(plans, table)
    return Emitted(fingerprint, weights.size, checksum, memory_bytes, thread_bytes, steps, symbols, buffers)


def _describe(step: Step, table: StepTable) -> dict[str, Any]:
    """A source file goes by its name alone, so that a built folder is the same wherever it was made."""
    span = replace(step.span, file=PurePath(step.span.file).name)
    return {
        "kernel": table.kernel_name(step.kernel),
        "backend": step.kernel.backend if isinstance(step.kernel, CKernel) else "CPU",
        "operator": step.operator,
        "place": table.starts[id(step)],
        "flops": flops(step),
        "bytes": touched_bytes(step),
        **{name: value for name, value in vars(span).items() if name != "called"},
    }
