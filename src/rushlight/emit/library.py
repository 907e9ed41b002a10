"""Everything in a built folder that is not the compiler's output."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from rushlight import weights_file
from rushlight.emit.example import example_source
from rushlight.emit.header import header_source
from rushlight.emit.interface import Interface
from rushlight.emit.source import library_source
from rushlight.emit.step_table import StepTable
from rushlight.plan.memory import ALIGNMENT, place_workspace
from rushlight.plan.steps import Plan, Step
from rushlight.plan.weights import place_weights
from rushlight.toolchain.targets import InstructionSet


@dataclass(frozen=True)
class Emitted:
    fingerprint: bytes
    weights_bytes: int
    memory_bytes: int
    steps: list[dict[str, Any]]


def emit_library(plan: Plan, interface: Interface, isa: InstructionSet, folder: Path) -> Emitted:
    """Writes NAME.h, NAME.c, NAME.weights and example.c."""
    weights, workspace = place_weights(plan), place_workspace(plan)
    table = StepTable(plan, weights, workspace)
    # Steps count too, for models that have no weights. Comments, names and the instruction set do not.
    encoded = "".join(line for line in table.lines if not line.startswith("/*"))
    nests = repr([*table.kernels, *table.activations])
    fingerprint = hashlib.sha256(weights.digest + (encoded + nests).encode()).digest()[:16]
    memory_bytes = workspace.size + ALIGNMENT  # The library aligns whatever it is given.

    name, magic = interface.name, weights_file.header(weights.size, fingerprint)
    header = header_source(interface, weights.size, memory_bytes)
    sources = {
        f"{name}.h": header,
        f"{name}.c": library_source(interface, header, table, isa, magic),
        "example.c": example_source(interface),
    }
    for file, text in sources.items():
        (folder / file).write_text(text, encoding="utf-8")
    weights_file.write_weights(folder / f"{name}.weights", weights.arrays, weights.size, fingerprint)
    return Emitted(fingerprint, weights.size, memory_bytes, [_describe(step, table) for step in plan.steps])


def _describe(step: Step, table: StepTable) -> dict[str, Any]:
    """A source file goes by its name alone, so that a built folder is the same wherever it was made."""
    span = replace(step.span, file=PurePath(step.span.file).name)
    return {"kernel": table.kernel_name(step.kernel), "operator": step.operator, **vars(span)}
