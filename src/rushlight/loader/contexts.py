"""Opens a built folder in whichever way this machine can."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from rushlight.errors import CannotRunError, Error, UnsuitedProcessorError
from rushlight.loader.emulated import EmulatedContext, EmulatedPackedContext
from rushlight.loader.files import POOL_FILE, Files, read_code, read_weights
from rushlight.loader.folder import file_in
from rushlight.loader.manifest import Manifest
from rushlight.loader.model import AnyContext
from rushlight.loader.native import Context
from rushlight.loader.packed import PackedContext, read_model
from rushlight.loader.threads import check_threads
from rushlight.machine.instruction_sets import INSTRUCTION_SETS
from rushlight.toolchain.emulators import emulator_for, obstacle_to_running
from rushlight.toolchain.targets import Target, described_target, find_target


@dataclass
class UnrunnableContext:
    """Stands for a library that was built, and that nothing here can run."""

    description: dict[str, Any]
    obstacle: str

    def call(self, *arguments: object, **named: object) -> NoReturn:
        raise CannotRunError(self.obstacle)

    reset = seed = task_calls = call


def is_emulated(target: Target) -> bool:
    """If no emulator can help either, a library for this machine is left to say what the processor lacks."""
    return not (target.runs_here() or (target.is_this_machines() and obstacle_to_running(target)))


def check_model_given(folder: Path, manifest: Manifest, model: Path | None) -> None:
    if "runtime" in manifest and model is None:
        raise Error(f"{folder} is a shared runtime, which runs the files that `rushlight pack` makes: give a model")
    if "runtime" not in manifest and model is not None:
        raise Error(f"{folder} is one model's own library, and runs no model file: give a shared runtime")


def open_context(
    folder: Path,
    manifest: Manifest,
    code: Path | None,
    model: Path | None,
    variant: str | None,
    threads: int,
    mapped: bool,
) -> AnyContext:
    check_threads(threads)
    check_model_given(folder, manifest, model)
    built_for = described_target(manifest["target"])
    target = built_for.at_variant(INSTRUCTION_SETS[variant]) if variant else built_for
    context: Context | PackedContext | EmulatedContext | EmulatedPackedContext | None = None
    if target.is_this_machines() and not (variant and is_emulated(target)):
        path = code or file_in(folder, target.system.library.format(manifest["name"]))
        library = read_code(path, manifest)
        weights = read_model(model, mapped) if model else read_weights(folder, manifest, mapped)
        files = Files(manifest, path, library, weights, _pool(folder, manifest) if threads > 1 else None, model)
        try:
            context = (PackedContext if model else Context)(files, threads)
        except UnsuitedProcessorError:
            if not ((emulator := emulator_for(target)) and emulator.is_installed()):
                raise
    context = context or _emulated(folder, manifest, model, target, threads)
    if variant and len(variants := built_for.machine.linked_variants) > 1:
        context.use_variant(variants.index(target.machine.isa))
    return context


def _pool(folder: Path, manifest: Manifest) -> bytes:
    """The earliest folders have none, and neither has one for Android."""
    if (path := file_in(folder, POOL_FILE)).exists():
        return read_code(path, manifest)
    try:
        from rushlight.toolchain.pool import compiled_pool
    except ImportError as error:
        raise Error(f"{path} is missing, and threads need it: build the model again, or pass threads=1") from error
    return compiled_pool(find_target("portable"))


def _emulated(
    folder: Path, manifest: Manifest, model: Path | None, target: Target, threads: int
) -> EmulatedContext | EmulatedPackedContext:
    try:
        context = (
            EmulatedPackedContext(folder, manifest, model, target)
            if model
            else EmulatedContext(folder, manifest, target)
        )
    except CannotRunError as error:
        where = target.label or f"{target.architecture} on {target.system.name}"
        raise CannotRunError(error.reason, f"{folder} was built for {where}, and") from error
    if threads > 1:
        raise Error(f"{folder} runs under an emulator here, and so on one thread")
    return context
