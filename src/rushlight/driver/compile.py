"""Optimized programs to the files of a library."""

from collections.abc import Collection, Sequence
from pathlib import Path

from rushlight.emit.interface import Interface
from rushlight.emit.library import emit_library
from rushlight.emit.provenance import describe_uses
from rushlight.ir.program import Program
from rushlight.ir.uses import Use
from rushlight.loader.folder import Manifest
from rushlight.ops.lower import lower
from rushlight.ops.state import plan_state
from rushlight.plan.steps import Extern, Plan
from rushlight.toolchain.compiler import compile_library
from rushlight.toolchain.targets import Target


def compile_program(
    entries: Sequence[tuple[Interface, Program]], target: Target, folder: Path, uses: Sequence[Use] = ()
) -> Manifest:
    """Writes every file but the manifest, which it returns. It lists `uses` beside those that were compiled."""
    name = entries[0][0].name
    plans, reset = plan_entries(entries)
    emitted = emit_library(plans, target.isa, folder, reset)
    compile_library(
        folder, name, target, any(isinstance(step.kernel, Extern) for _, plan in plans for step in plan.steps)
    )
    return {
        "name": name,
        "target": {"architecture": target.architecture, "isa": target.isa.name},
        "fingerprint": emitted.fingerprint.hex(),
        "code_bytes": (folder / f"lib{name}.so").stat().st_size,
        "weights_bytes": emitted.weights_bytes,
        "memory_bytes": emitted.memory_bytes,
        "state_bytes": sum(view.count * view.dtype.itemsize for view in reset.state),
        "entries": {
            interface.entry: describe_entry(interface, program) | {"steps": emitted.steps[interface.entry]}
            for interface, program in entries
        },
        "reset_steps": emitted.steps.get("reset", []),
        "operators": describe_uses(uses, emitted.symbols),
        "buffers": emitted.buffers,
    }


def plan_entries(
    entries: Sequence[tuple[Interface, Program]], kernels: Collection[str] | None = None
) -> tuple[list[tuple[Interface, Plan]], Plan]:
    """Also gives the plan that resets their state."""
    programs = [program for _, program in entries]
    changing = {each for program in programs for each in (*program.updates, *program.shared_state)}
    state, reset = plan_state({n: weight for each in programs for n, weight in each.weights.items() if n in changing})
    return [(interface, lower(each.entry, each.functions, state, kernels)) for interface, each in entries], reset


def describe_entry(interface: Interface, program: Program) -> dict[str, object]:
    return {
        "dimensions": [
            {"name": each.name, "min": each.low, "max": each.high, "example": each.example}
            for each in interface.dimensions
        ],
        "inputs": [port.description() for port in interface.inputs],
        "outputs": [port.description() for port in interface.outputs],
        "input_structure": program.input_structure,
        "output_structure": program.output_structure,
    }
