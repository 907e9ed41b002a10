"""An optimized function to the files of a library."""

from pathlib import Path

from rushlight.emit.interface import Interface
from rushlight.emit.library import emit_library
from rushlight.ir.program import Program
from rushlight.loader.folder import Manifest
from rushlight.ops.lower import lower
from rushlight.plan.steps import Extern
from rushlight.toolchain.compiler import compile_library
from rushlight.toolchain.targets import Target


def compile_program(program: Program, interface: Interface, target: Target, folder: Path) -> Manifest:
    """Writes every file but the manifest, which it returns."""
    plan = lower(program.entry)
    emitted = emit_library(plan, interface, target.isa, folder)
    compile_library(folder, interface.name, target, any(isinstance(step.kernel, Extern) for step in plan.steps))
    forward = {
        "dimensions": [
            {"name": each.name, "min": each.low, "max": each.high, "example": each.example}
            for each in interface.dimensions
        ],
        "inputs": [port.description() for port in interface.inputs],
        "outputs": [port.description() for port in interface.outputs],
        "input_structure": program.input_structure,
        "output_structure": program.output_structure,
        "steps": emitted.steps,
    }
    return {
        "name": interface.name,
        "target": {"architecture": target.architecture, "isa": target.isa.name},
        "fingerprint": emitted.fingerprint.hex(),
        "code_bytes": (folder / f"lib{interface.name}.so").stat().st_size,
        "weights_bytes": emitted.weights_bytes,
        "memory_bytes": emitted.memory_bytes,
        "entries": {"forward": forward},
    }
