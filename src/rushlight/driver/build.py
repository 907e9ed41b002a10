"""A model to a checked folder."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rushlight.capture.sources import split_inputs
from rushlight.driver.compile import compile_program
from rushlight.driver.divergence import explain_divergence
from rushlight.driver.self_check import MismatchError, self_check
from rushlight.driver.trace import trace, with_examples
from rushlight.emit.interface import interface_of
from rushlight.emit.text import check_name
from rushlight.errors import Error
from rushlight.ir.program import Program
from rushlight.loader.folder import Manifest, own_files, publish, staging
from rushlight.loader.library import Library, forward_entry, load
from rushlight.passes.order import OPTIMIZE, run_passes
from rushlight.toolchain.targets import Target, find_target


def build(
    model_or_program: Any,
    inputs: Any = None,
    out: str | os.PathLike[str] | None = None,
    name: str = "model",
    target: str = "native",
    dynamic_shapes: Any = None,
    entries: None = None,
    quantize: None = None,
    calibration: None = None,
) -> Library:
    """Compiles a model into the folder `out`, checks it against PyTorch, and loads it.

    With no `out`, the library lives only as long as the object that is returned.
    """
    for option, value in {"entries": entries, "quantize": quantize, "calibration": calibration}.items():
        if value is not None:
            raise Error(f"{option} is not supported: a library has one entry, forward, and computes in float32")
    chosen = check_options(None if out is None else Path(out), name, target)
    if not chosen.runs_here():
        raise Error(f"this processor cannot load a library for {target}: use the `rushlight build` command for it")
    program = _as_program(model_or_program, inputs, dynamic_shapes)
    with tempfile.TemporaryDirectory(prefix="rushlight-") as scratch:
        folder = Path(scratch if out is None else out)
        build_folder(program, folder, name, chosen)
        return load(folder)


def _as_program(model: Any, inputs: Any, dynamic_shapes: Any) -> Program:
    if not isinstance(model, Program):
        return trace(model, inputs, dynamic_shapes)
    if dynamic_shapes is not None:
        raise Error("a Program's shapes are already fixed: pass dynamic_shapes to rushlight.trace")
    return model if inputs is None else with_examples(model, *split_inputs(inputs))


def check_options(folder: Path | None, name: str, target: str) -> Target:
    """What can be refused before the slow work starts."""
    check_name(name)
    if folder is not None:
        if folder.exists() and not folder.is_dir():
            raise Error(f"{folder} is a file, and the output must be a folder")
        own_files(folder, name)
    return find_target(target)


def build_folder(
    program: Program, folder: Path, name: str, target: Target, progress: Callable[[str], None] = lambda stage: None
) -> Manifest:
    """The folder changes only once the library has passed its check. `error` is None if it could not be run here."""
    if program.examples is None:
        raise Error("there are no example inputs to check the library on: pass inputs=(x, ...), or export with them")
    interface = interface_of(program, name)
    progress("Optimizing")
    optimized = run_passes(program, OPTIMIZE)
    try:
        with staging(folder) as stage:
            progress("Compiling")
            manifest = compile_program(optimized, interface, target, stage)
            manifest["error"] = None
            if target.runs_here():
                progress("Checking against PyTorch")
                manifest["error"] = self_check(program, interface.dimensions, forward_entry(stage, manifest))
            publish(stage, folder, manifest)
    except MismatchError as mismatch:
        progress("Finding where it diverges")
        where = explain_divergence(program, optimized, interface, target, mismatch.trial)
        raise Error(f"{mismatch}\n{where} {mismatch.trial.advice}".strip()) from None
    except OSError as error:
        raise Error(f"cannot write to {folder}: {error.strerror}") from error
    return manifest
