"""A model to a checked folder."""

import ctypes
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rushlight.driver.compile import compile_program
from rushlight.driver.divergence import explain_divergence
from rushlight.driver.entries import trace_entries
from rushlight.driver.publish import check_folder, publish, staging, writing_to
from rushlight.driver.quantize import Quantization, quantization_of, quantized
from rushlight.driver.quantized_check import Entries, Interpreted, QuantizedBuild, check_quantized
from rushlight.driver.self_check import self_check
from rushlight.driver.trace import ONE_THREAD_AT_A_TIME, trace
from rushlight.driver.trials import MismatchError, Runner
from rushlight.emit.interface import Interface, interface_of
from rushlight.emit.text import check_name
from rushlight.errors import Error
from rushlight.ir.binding import imported_functions
from rushlight.ir.nodes import ENTRY
from rushlight.ir.program import Program
from rushlight.ir.uses import Use
from rushlight.loader.folder import Manifest
from rushlight.loader.library import Library
from rushlight.passes.order import optimize
from rushlight.toolchain.targets import Target, find_target


def build(
    model_or_program: Any,
    inputs: Any = None,
    out: str | os.PathLike[str] | None = None,
    name: str = "model",
    target: str = "native",
    dynamic_shapes: Any = None,
    entries: Mapping[str, Any] | None = None,
    quantize: str | None = None,
    calibration: Any = None,
    keep_float: Iterable[str] | None = None,
) -> Library:
    """Compiles a model into the folder `out`, checks it against PyTorch, and loads it.

    With no `out`, the library lives only as long as the object that is returned. `entries` gives example inputs for
    further methods of the model, by name. `quantize` is "int8", "int4" or "float16"; `calibration` is batches of
    inputs that give int8 static scales; and `keep_float` names the modules that are left as they are.
    """
    quantization = quantization_of(quantize, calibration, keep_float)
    chosen = check_options(None if out is None else Path(out), name, target)
    with ONE_THREAD_AT_A_TIME, tempfile.TemporaryDirectory(prefix="rushlight-") as scratch:
        programs = trace_all(model_or_program, inputs, entries, dynamic_shapes)
        if obstacle := why_not_runnable(programs, chosen):
            raise Error(f"the library could not be loaded, as {obstacle}. `rushlight build` can still build it")
        folder = Path(scratch if out is None else out)
        _, library = build_folder(programs, folder, name, chosen, quantization=quantization)
    assert library
    return library


def trace_all(model: Any, inputs: Any, entries: Any, dynamic_shapes: Any) -> dict[str, Program]:
    if entries is None:
        return {ENTRY: trace(model, inputs, dynamic_shapes)}
    return trace_entries(model, inputs, entries, dynamic_shapes)


def why_not_runnable(programs: Mapping[str, Program], target: Target) -> str | None:
    """Why a library could not be loaded in this process, and so not be checked either."""
    if not target.runs_here():
        return f"this processor lacks {target.isa.name}"
    imported = (name for program in programs.values() for name in imported_functions(program))
    missing = [name for name in imported if not hasattr(ctypes.CDLL(None), name)]
    if missing:
        return f"it imports {', '.join(missing)}: give bind the source, or load its library with ctypes.RTLD_GLOBAL"
    return None


def check_options(folder: Path | None, name: str, target: str) -> Target:
    """What can be refused before the slow work starts."""
    check_name(name)
    if folder is not None:
        with writing_to(folder):
            check_folder(folder, name)
    return find_target(target)


def build_folder(
    programs: Mapping[str, Program],
    folder: Path,
    name: str,
    target: Target,
    progress: Callable[[str], None] = lambda stage: None,
    quantization: Quantization | None = None,
) -> tuple[Manifest, Library | None]:
    """The folder changes only once the library has passed its check. One that cannot run here goes unchecked."""
    interfaces = interfaces_of(programs, name)
    with writing_to(folder), staging(folder) as stage:
        progress("Optimizing")
        optimized, uses = dict[str, Program](), list[Use]()
        for entry, program in programs.items():
            optimized[entry], held = optimize(program)
            uses += held
        final, report = quantized(programs, optimized, quantization, progress)
        progress("Compiling")
        entries = [(interfaces[entry], program) for entry, program in final.items()]
        manifest, library = compile_program(entries, target, stage, uses), None
        manifest |= {"error": None, **report}
        if not why_not_runnable(programs, target):
            check_room(manifest["memory_bytes"], interfaces.values())
            library = Library(stage, manifest)  # Once it is published, another build may replace it.
            progress("Checking against PyTorch")
            twin = QuantizedBuild(entries, partial(_built, target)) if report else None
            manifest["error"] = checked_error(library, programs, optimized, interfaces, target, twin)
        publish(stage, folder, manifest)
    return manifest, library


def _built(target: Target, entries: Entries, folder: Path) -> Library:
    return Library(folder, compile_program(entries, target, folder))


def interfaces_of(programs: Mapping[str, Program], name: str) -> dict[str, Interface]:
    if any(program.examples is None for program in programs.values()):
        raise Error("there are no example inputs to check the library on: pass inputs=(x, ...), or export with them")
    return {entry: interface_of(program, name, entry) for entry, program in programs.items()}


def checked_error(
    library: Runner,
    programs: Mapping[str, Program],
    optimized: Mapping[str, Program],
    interfaces: Mapping[str, Interface],
    target: Target,
    quantized_build: QuantizedBuild | None = None,
) -> float:
    """A quantized library is held to its own graph, and the float graph that this came from to PyTorch."""
    if quantized_build:
        checked_error(Interpreted(programs, optimized), programs, optimized, interfaces, target)
        return check_quantized(programs, library, quantized_build)
    try:
        return self_check(programs, library)
    except MismatchError as mismatch:
        entry = mismatch.trial.entry
        where = explain_divergence(programs, optimized[entry], interfaces[entry], target, mismatch.trial)
        raise Error(f"{mismatch}\n{where} {mismatch.trial.advice}".strip()) from None
    finally:
        library.reset()


def check_room(memory_bytes: int, interfaces: Iterable[Interface]) -> None:
    """The check runs at the bounds, and PyTorch needs as much memory again."""
    needed = memory_bytes + max(each.most_bytes() for each in interfaces)
    if needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 3:
        raise Error(
            f"the inputs, outputs and workspace take up to {needed / 1e9:,.1f} GB, and more than a third of this "
            "machine's memory cannot be checked: lower the bounds of the dynamic sizes"
        )
