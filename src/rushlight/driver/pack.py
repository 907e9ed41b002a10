"""A model to a checked model file, for a shared runtime."""

import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rushlight.driver.build import check_room, checked_error, interfaces_of, trace_all
from rushlight.driver.compile import describe_entry, plan_entries
from rushlight.driver.fitting import require_kernels, require_operators
from rushlight.driver.publish import writing_to
from rushlight.driver.trace import ONE_THREAD_AT_A_TIME
from rushlight.emit.interface import Interface
from rushlight.emit.shared.model_file import write_model_file
from rushlight.emit.shared.steps import packed_step
from rushlight.errors import Error
from rushlight.ir.program import Program
from rushlight.loader.folder import RUNTIME, Manifest, reading
from rushlight.loader.library import Library
from rushlight.model_file import MAGIC, read_header
from rushlight.passes.order import OPTIMIZE, run_passes
from rushlight.plan.steps import Extern
from rushlight.toolchain.targets import INSTRUCTION_SETS, Target


class Packed(NamedTuple):
    """One that cannot run here has no library, and goes unchecked for the reason in `obstacle`."""

    library: Library | None
    error: float | None
    obstacle: str | None = None


def pack(
    model_or_program: Any,
    inputs: Any = None,
    *,
    runtime: str | os.PathLike[str],
    out: str | os.PathLike[str],
    dynamic_shapes: Any = None,
    entries: Mapping[str, Any] | None = None,
) -> Library | None:
    """Writes a model file for the shared runtime in the folder `runtime`, checks it against PyTorch, and loads it.

    It gives None for one that cannot run in this process. The other arguments are those of `build`.
    """
    check_options(Path(runtime), Path(out))
    with ONE_THREAD_AT_A_TIME:
        return pack_file(trace_all(model_or_program, inputs, entries, dynamic_shapes), Path(runtime), Path(out)).library


def check_options(runtime: Path, path: Path) -> Manifest:
    """What can be refused before the slow work starts."""
    with reading(runtime) as manifest:
        if "runtime" not in manifest:
            raise Error(f"{runtime} is one model's own library: give a folder that `rushlight runtime` wrote")
    with writing_to(path):
        if path.exists():
            with path.open("rb") as file:
                if not MAGIC.startswith(file.read(len(MAGIC))):
                    raise Error(f"{path} is not a model file, and will not be overwritten: choose another name")
    return manifest


def pack_file(
    programs: Mapping[str, Program], runtime: Path, path: Path, progress: Callable[[str], None] = lambda stage: None
) -> Packed:
    """The file changes only once the new one has passed its check."""
    manifest, interfaces = check_options(runtime, path), interfaces_of(programs, RUNTIME)
    require_operators(programs.values(), manifest, runtime)
    progress("Optimizing")
    optimized = {entry: run_passes(program, OPTIMIZE) for entry, program in programs.items()}
    progress("Packing")
    entries = [(interfaces[entry], program) for entry, program in optimized.items()]
    plans, reset = plan_entries(entries, manifest["runtime"]["kernels"])
    plans.append((Interface(RUNTIME, [], [], [], "reset"), reset))
    steps = [step for _, plan in plans for step in plan.steps]
    packed = {id(step): packed_step(step) for step in steps}
    require_kernels([(step, packed[id(step)]) for step in steps], manifest, runtime)

    target = Target(manifest["target"]["architecture"], INSTRUCTION_SETS[manifest["target"]["isa"]])
    bound = [step.operator for step in steps if isinstance(step.kernel, Extern)]
    description = {
        "entries": {entry: describe_entry(interfaces[entry], program) for entry, program in optimized.items()}
    }
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".rushlight-", dir=path.parent) as scratch:
            write_model_file(staged := Path(scratch, path.name), plans, packed, description)
            if bound:
                result = Packed(None, None, f"the application must supply {bound[0]}")
            elif not target.runs_here():
                result = Packed(None, None, f"this processor lacks {target.isa.name}")
            else:
                progress("Checking against PyTorch")
                check_room(read_header(staged).workspace_bytes, interfaces.values())
                with reading(runtime) as manifest:
                    library = Library(runtime, manifest, model=staged)
                result = Packed(library, checked_error(library, programs, optimized, interfaces, target))
            staged.replace(path)
    return result
